"""Checks of the alerts: their geometry against a reference, and their advice in flight."""
