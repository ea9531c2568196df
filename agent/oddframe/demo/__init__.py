"""Simulated cameras and uploads, and the demo that runs the agent on them."""
