"""Training and scoring of the depth and LIDAR detector."""
