"""Scores and a clock in, alert changes out. Nothing here reads a database or the time."""
