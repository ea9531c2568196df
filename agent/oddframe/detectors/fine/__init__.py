"""Tells whether a frame is like those that a person has marked fine."""
