"""Names a pretrained network exactly, without importing torch."""

from pydantic import BaseModel


class Backbone(BaseModel, frozen=True):
    """The pretrained network of `fit --semantic`."""

    name: str
    """A Hugging Face repository or a folder."""
    revision: str | None
    """The repository's commit."""
    digest: str
    """SHA-256 of its files, which pins a folder too."""
