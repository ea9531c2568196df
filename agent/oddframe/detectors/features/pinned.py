"""Names a pretrained network exactly, without importing torch."""

from pydantic import BaseModel

SIDE = 224
"""Of the view that a backbone sees."""


class Backbone(BaseModel, frozen=True):
    """The network that gives a baseline its pretrained features."""

    name: str
    """A Hugging Face repository or a folder."""
    revision: str | None
    """The repository's commit."""
    digest: str
    """SHA-256 of its files, which pins a folder too."""
