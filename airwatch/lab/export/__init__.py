"""A recording, turned into what other programs read."""
