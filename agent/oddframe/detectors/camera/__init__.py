"""How a frame differs from its source's usual look, in terms that a person can check."""
