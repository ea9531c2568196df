"""Simulated cameras, and the demo that runs the agent on them."""
