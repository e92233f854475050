"""Training and scoring, as the thermal and colour detectors share them."""
