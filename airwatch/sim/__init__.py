"""A simulated world, and devices emulated at wire level."""
