"""The report's charts, as PNG. They hold none of the user's text, which the page shows in its own fonts."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddframe.reports.evaluation.statistics import Floats, ScoredSet, share_below

_NORMAL, _ODD = "#2b6cb0", "#dd6b20"
_HISTOGRAMS = {"surprise": "surprise", "s": "S, bits/dim", "nll": "NLL, bits/dim"}
_CURVES = {"surprise": "#1a202c", "s": "#805ad5", "t": "#38a169", "nll": "#a0aec0"}
_MOST_POINTS = 2000


def charts(normal: ScoredSet, odd: ScoredSet) -> bytes:
    figure = Figure(figsize=(10, 6.2), dpi=150, layout="constrained")
    rows = figure.add_gridspec(2, height_ratios=[2, 3])
    upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    for axes, (score, label) in zip(upper.subplots(1, 3), _HISTOGRAMS.items(), strict=True):
        _histograms(axes, normal.scores[score], odd.scores[score])
        axes.set_xlabel(label)
    left, right = lower.subplots(1, 2)
    _roc_curves(left, normal, odd)
    _likelihood_against_complexity(right, normal, odd)
    upper.axes[0].legend(frameon=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    out = io.BytesIO()
    figure.savefig(out, format="png", metadata={"Software": None})
    return out.getvalue()


def _span(normal: Floats, odd: Floats) -> tuple[float, float]:
    """Wide enough for most of both sets, but never so wide that the normal one becomes a line."""
    low, high = np.quantile(normal, [0.002, 0.998])
    odd_low, odd_high = np.quantile(odd, [0.01, 0.99])
    reach = 4 * max(high - low, 0.25)
    low, high = np.clip(odd_low, low - reach, low), np.clip(odd_high, high, high + reach)
    margin = max(high - low, 0.1) * 0.03
    return low - margin, high + margin


def _histograms(axes: Axes, normal: Floats, odd: Floats) -> None:
    span = _span(normal, odd)
    for label, values, colour in (("normal", normal, _NORMAL), ("odd", odd, _ODD)):
        axes.hist(values.clip(*span), 40, range=span, density=True, color=colour, alpha=0.6, label=label)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _roc_curves(axes: Axes, normal: ScoredSet, odd: ScoredSet) -> None:
    axes.plot([0, 1], [0, 1], ":", color="#cbd5e0")
    for place, (score, colour) in enumerate(_CURVES.items()):
        limits = np.unique([*normal.scores[score], *odd.scores[score], np.inf])
        flagged, caught = (1 - share_below(each.scores[score], limits, ties=0) for each in (normal, odd))
        axes.plot(flagged, caught, color=colour, label=score, zorder=10 - place)
    axes.set(xlabel="share of normal images flagged", ylabel="share of odd images caught")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _likelihood_against_complexity(axes: Axes, normal: ScoredSet, odd: ScoredSet) -> None:
    across, up = (_span(normal.scores[score], odd.scores[score]) for score in ("complexity", "nll"))
    for images, colour in ((normal, _NORMAL), (odd, _ODD)):
        shown = slice(None, None, -(-len(images.images) // _MOST_POINTS))
        points = images.scores["complexity"][shown].clip(*across), images.scores["nll"][shown].clip(*up)
        axes.scatter(*points, s=7, color=colour, alpha=0.4, linewidths=0, clip_on=False)
    axes.axline((across[0], across[0]), slope=1, color="#1a202c", linewidth=0.8, label="S = 0")
    axes.set(xlim=across, ylim=up, xlabel="complexity L′, bits/dim", ylabel="NLL, bits/dim")
    axes.legend(loc="lower right", frameon=False)
