"""Training and scoring the smoke detectors."""
