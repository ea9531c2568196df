"""From an encoded image to what the model and the compressors see."""
