"""Real services and public data for tests and benchmarks."""
