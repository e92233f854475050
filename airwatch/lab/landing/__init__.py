"""Rendered approaches to a smoke-marked site."""
