"""Everything that lives in the world frame. No I/O; time is an argument."""
