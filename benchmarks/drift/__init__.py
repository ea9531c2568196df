"""Drift in uploads and parts."""
