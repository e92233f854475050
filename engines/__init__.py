"""Samples in, observations out. An engine knows no socket, thread or clock."""
