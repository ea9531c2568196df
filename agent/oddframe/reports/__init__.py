"""Pages and pictures for people: evaluations and heat maps."""
