"""Training and scoring of the thermal detector."""
