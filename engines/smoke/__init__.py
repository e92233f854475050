"""Signal smoke, and the wind that it shows."""
