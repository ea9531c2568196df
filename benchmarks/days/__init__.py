"""The real-days benchmark. Run it with `python -m benchmarks.days`."""
