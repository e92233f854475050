"""Scoring the track manager: against peers, for consistency, and on real trajectories."""
