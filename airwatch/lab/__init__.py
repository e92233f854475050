"""Offline work: detect, eval, bench and train."""
