"""Baselines: fitting one, scoring with it, evaluating it."""
