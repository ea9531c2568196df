"""What kind of source it is, and all that follows from that: its detectors and its default tests.

Classes are named as text, so that reading this file imports neither them nor torch.
"""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, computed_field, model_validator

Kind = Literal["camera", "uploads", "parts"]


class Profile(NamedTuple):
    sequential: bool
    """Whether each frame follows from the one before, so that neighbours are near-copies."""
    tests: str
    """The subclass of `rules.limits.Limits` that says how far a frame may stray."""
    backbone: str | None
    """The network that gives it pretrained features by default."""


KINDS: dict[Kind, Profile] = {
    "camera": Profile(True, "oddframe.rules.camera:CameraLimits", None),
    "uploads": Profile(
        False, "oddframe.rules.uploads:UploadLimits", "timm/vit_small_patch14_reg4_dinov2.lvd142m"
    ),
    # This tells kinds of object apart less well, and small flaws better.
    "parts": Profile(False, "oddframe.rules.parts:PartLimits", "timm/resnet18.tv_in1k"),
}
DEFAULT_BACKBONES = {profile.backbone for profile in KINDS.values() if profile.backbone}
# By the name of its part in a baseline's file: the class, and the kinds that it serves. Costly ones come last.
DETECTORS: dict[str, tuple[str, tuple[Kind, ...]]] = {
    "look": ("oddframe.detectors.signals.detector:Signals", tuple(KINDS)),
    "memory": ("oddframe.detectors.camera.detector:FirstLooks", ("camera",)),
    "scene": ("oddframe.detectors.likelihood.views:SceneView", tuple(KINDS)),
    "detail": ("oddframe.detectors.likelihood.views:DetailView", tuple(KINDS)),
    "heat": ("oddframe.detectors.likelihood.heat:Heat", tuple(KINDS)),
    "peak": ("oddframe.detectors.likelihood.heat:Peak", ("parts",)),
    "upright": ("oddframe.detectors.layout.upright:Upright", ("uploads", "parts")),
    "meaning": ("oddframe.detectors.features.neighbours:Neighbours", tuple(KINDS)),
    "patches": ("oddframe.detectors.features.patches:Patches", ("parts",)),
}


class OfAKind(BaseModel):
    """A stored record with a kind. Those from 0.1.1 have only `independent`."""

    kind: Kind

    @model_validator(mode="before")
    @classmethod
    def _kind_from_flag(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "independent" in fields:
            return {"kind": "uploads" if fields["independent"] else "camera"} | fields
        return fields

    @computed_field  # type: ignore[prop-decorator]
    @property
    def independent(self) -> bool:
        """Whether one frame says nothing of the next."""
        return not KINDS[self.kind].sequential
