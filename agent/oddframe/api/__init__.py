"""Whole tasks as functions, for the commands and for Python. Those named here are the public API."""

from oddframe.api.baselines import Baseline, Result, fit, load
from oddframe.api.queries import alerts, top

__all__ = ["Baseline", "Result", "alerts", "fit", "load", "top"]
