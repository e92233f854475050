"""The landing site: plumes seen from a moving aircraft become places on the ground, each with its wind."""

from airwatch.fusion.landing.finder import SiteFinder

__all__ = ["SiteFinder"]
