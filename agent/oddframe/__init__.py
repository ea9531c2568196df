"""Says when a vision pipeline's images stop looking normal."""

from typing import TYPE_CHECKING

from oddframe.errors import OddframeError

if TYPE_CHECKING:
    from oddframe.api import Baseline, Result, alerts, fit, load, top

__all__ = ["Baseline", "OddframeError", "Result", "alerts", "fit", "load", "top"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """On first use, since the command line and the pool's workers import this package too."""
        if name not in __all__:
            raise AttributeError(f"module 'oddframe' has no attribute {name!r}")
        from oddframe import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
