"""Measuring a camera: its lens from pictures of a board, and its mounting and latency from a flight."""
