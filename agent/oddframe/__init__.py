"""Says when a vision pipeline's images stop looking normal."""
