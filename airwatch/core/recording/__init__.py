"""The recording format, which docs/recording.md describes."""
