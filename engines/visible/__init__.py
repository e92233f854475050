"""The colour-camera detector, and the lock on a leader."""
