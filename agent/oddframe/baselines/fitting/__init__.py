"""From normal images to a baseline."""
