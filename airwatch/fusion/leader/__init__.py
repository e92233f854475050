"""The leader's state, and the place to fly behind it."""
