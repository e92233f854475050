"""The sky, and the line where it ends."""
