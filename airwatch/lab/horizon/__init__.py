"""Training and scoring the horizon finders."""
