"""MAVLink autopilots. Import these modules only once one is configured: pymavlink is slow to load."""
