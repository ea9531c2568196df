"""What the rules remember of a source, as it is stored."""

import base64
import json
import struct
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import ConfigDict, Field, TypeAdapter, with_config

from oddframe.pace import Pace
from oddframe.rules.counted import CountedState
from oddframe.rules.drift import DriftState
from oddframe.rules.incidents import Incident
from oddframe.rules.silence import SilenceState

_SIDES_OF_0_1 = """resized+ brightness- brightness+ contrast- contrast+ saturation- saturation+ sharpness- sharpness+
blockiness+ noise+ warmth- warmth+ tint- tint+ colour+ shift+ flipped+ changed+ intact- covered+ blocked+ s+ detail_s+
detail_complexity+ detail_complexity- surprise+"""


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(slots=True)
class Saved:
    frames: int = 0
    """How many have had channels."""
    incidents: list[Incident] = field(default_factory=list)
    checks: dict[str, Annotated[CountedState | DriftState | SilenceState, Field(discriminator="kind")]] = (
        field(default_factory=dict)
    )
    """By kind and name, so that a rule that changes its kind starts afresh."""
    pace: Pace = field(default_factory=Pace)
    """Of the frames that have had channels."""


SAVED = TypeAdapter(Saved)


def load(state: bytes | None) -> Saved:
    return (
        SAVED.validate_json(_named(state) if state.startswith(b'{"scored"') else state) if state else Saved()
    )


def _named(state: bytes) -> str:
    """0.1 kept the tests of `drift` by position, with their levels and onsets at the head of `memory`."""
    old, names = (
        json.loads(state),
        [side + kind for kind in ("", " sporadic") for side in _SIDES_OF_0_1.split()],
    )
    for check in old["detectors"].values():
        if check["kind"] == "counted":
            check["window"] = {"hits": check["window"], "since": check["met_since"]}
        elif check["kind"] == "drift":
            values = struct.unpack_from("<54d54q", base64.urlsafe_b64decode(check["memory"]))
            owners = {
                test: f["fired"]
                for f, own in zip(check["findings"], check["owned"], strict=True)
                for test in own
            }
            check["tracks"] = {
                name: {
                    "level": values[i],
                    "onset": values[54 + i],
                    "measured": old["scored"],
                    "finding": owners.get(i),
                }
                for i, name in enumerate(names)
            }
    return json.dumps({"frames": old["scored"], "incidents": old["incidents"], "checks": old["detectors"]})
