"""Detectors turn a frame into named channels."""
