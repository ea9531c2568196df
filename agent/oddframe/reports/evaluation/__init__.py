"""How well a baseline tells known odd images from normal ones."""
