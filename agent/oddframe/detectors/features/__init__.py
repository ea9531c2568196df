"""Features of a pretrained network."""
