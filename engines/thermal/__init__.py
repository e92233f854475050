"""Aircraft in thermal images."""
