import pytest

from oddframe.baselines.scorer import Scorer
from tests.support.baselines import tiny_baseline


@pytest.fixture(scope="session")
def scorer():
    return Scorer(tiny_baseline(), "cpu")


@pytest.fixture
def brief(monkeypatch):
    """Trains for a few steps only, where a test is not about how well the model fits."""
    monkeypatch.setattr("oddframe.baselines.fitting.trainer._FEWEST_STEPS", 30)
    monkeypatch.setattr("oddframe.baselines.fitting.trainer._LOCAL_EPOCHS", 0)
