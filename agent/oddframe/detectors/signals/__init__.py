"""Signals: how a frame differs from its baseline, in physical terms."""
