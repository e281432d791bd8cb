"""Releases: their folder format, the registry, and which one serves."""
