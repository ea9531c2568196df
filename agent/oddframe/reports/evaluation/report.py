"""An evaluation as one HTML file that needs nothing else."""

import base64
from collections.abc import Iterator, Sequence
from importlib import resources

import jinja2
import numpy as np

from oddframe.baselines.file import Baseline
from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.thumbnail import thumbnail
from oddframe.reports.evaluation.charts import charts
from oddframe.reports.evaluation.statistics import ScoredSet, compare
from oddframe.reports.evaluation.threshold import Threshold
from oddframe.text import printable

_PICTURES = 8
_MEANINGS = {
    "surprise": "all of a frame's statistics together",
    "s": "NLL − L′, with each image's best compressor",
    "detail_s": "the same, on tiles at native resolution",
    "nll": "the model alone",
    "t": "distance from the normal NLL",
    "complexity": "L′: the best compressor alone",
}


def render(
    baseline: Baseline,
    normal: ScoredSet,
    odd_sets: Sequence[ScoredSet],
    threshold: Threshold | None,
    settings: ImageSettings,
    by: str = "surprise",
) -> str:
    """`by` is the score whose worst misses are shown."""

    def worst(images: ScoredSet, sign: int) -> Iterator[dict[str, object]]:
        for index in np.argsort(sign * images.scores[by], kind="stable")[:_PICTURES]:
            name, image = images.images[index]
            try:
                picture = _data_url(thumbnail(image, settings, baseline.preprocessing.mask))
            except ImageError:  # The file went away after it was scored.
                continue
            yield {"name": printable(name), "picture": picture, "value": images.scores[by][index]}

    meanings = dict(_MEANINGS)
    for name in baseline.preprocessing.compressors:
        meanings |= {f"s_{name}": f"NLL − L, with {name}", f"l_{name}": f"{name} alone"}
    sections = [
        {
            "name": printable(odd.name),
            "count": len(odd.images),
            "separations": compare(normal, odd),
            "charts": _data_url(charts(normal, odd)),
            "misses": list(worst(odd, +1)),
        }
        for odd in odd_sets
    ]
    page = resources.files("oddframe.reports.evaluation").joinpath("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(page)
    return template.render(
        baseline=baseline,
        normal={
            "name": printable(normal.name),
            "count": len(normal.images),
            "misses": list(worst(normal, -1)),
        },
        meanings={name: meanings[name] for name in normal.scores},
        sections=sections,
        threshold=threshold,
        by=by,
    )


def _data_url(image: bytes) -> str:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
