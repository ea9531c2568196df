"""Joins the detectors' judgements of a frame into one calibrated score."""
