"""Training and scoring the colour-camera detector and its lock."""
