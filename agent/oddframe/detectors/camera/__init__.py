"""Judges a camera by the healthy looks that it has shown."""
