"""The paper's detector: likelihood against compressed length."""
