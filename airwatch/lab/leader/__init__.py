"""Formation flight, simulated and scored."""
