"""Errors whose message is written for the user."""


class ModelError(Exception):
    """A model cannot be built, trained or run as asked."""


class Diverged(ModelError):
    """The loss stopped being a finite number."""
