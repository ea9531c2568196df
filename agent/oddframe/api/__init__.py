"""The Python API, for a pipeline or a notebook. It runs the code that the commands run."""

from oddframe.api.baselines import Baseline, Result, fit, load
from oddframe.api.queries import alerts, top

__all__ = ["Baseline", "Result", "alerts", "fit", "load", "top"]
