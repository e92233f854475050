"""Configuration, the pipeline, and the supervision around it."""
