import pytest

from oddframe.detectors.features import backbone
from oddframe.errors import BaselineError


def test_a_failure_without_a_message_is_named_by_its_type(monkeypatch):
    def time_out(*_, **__):
        raise TimeoutError

    monkeypatch.setattr("huggingface_hub.snapshot_download", time_out)
    with pytest.raises(BaselineError, match=r"did not give it \(TimeoutError\)"):
        backbone.pin("some/backbone")
