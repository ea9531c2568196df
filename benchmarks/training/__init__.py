"""Trains the network that judges cameras: `python -m benchmarks.training --help`."""
