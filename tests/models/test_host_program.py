"""The models leave a host program's settings as they were, and say when its GPU is of no use."""

import subprocess
import sys

import pytest
import torch
from structlog.testing import capture_logs

from oddframe.service.scorers import Scorers

# In a process of its own, since torch cannot be put back to its defaults.
HOST = """
import sys, torch
from oddframe_models.cudnn import settings
backends, cudnn = torch.backends, torch.backends.cudnn

def state():
    levels = backends, cudnn, cudnn.conv, cudnn.rnn, backends.cuda.matmul
    return [level.fp32_precision for level in levels], cudnn.enabled, cudnn.benchmark, cudnn.deterministic

for step in sys.argv[1:]:
    exec(step)
    before = state()
    for tf32 in (False, True):
        with settings(benchmark=tf32, tf32=tf32):
            assert cudnn.conv.fp32_precision == ("tf32" if tf32 else "ieee"), step
            assert state()[1:] == (True, tf32, False), step
        assert state() == before, step
"""


def test_a_host_that_has_set_fp32_precision_keeps_its_settings():
    steps = [
        "pass",
        "assert cudnn.allow_tf32; backends.fp32_precision = 'ieee'",
        "backends.fp32_precision = 'tf32'; assert cudnn.fp32_precision == 'tf32'",
        "cudnn.fp32_precision = 'ieee'",
        "cudnn.conv.fp32_precision = 'tf32'; cudnn.rnn.fp32_precision = 'ieee'",
        "cudnn.conv.fp32_precision = 'ieee'; cudnn.enabled = False; cudnn.deterministic = True",
    ]
    subprocess.run([sys.executable, "-c", HOST, *steps], check=True)


@pytest.mark.parametrize(("device", "warnings"), [("auto", 1), ("cpu", 0)])
def test_the_agent_says_when_the_cuda_image_falls_back_on_the_cpu(monkeypatch, device, warnings):
    monkeypatch.setenv("NVIDIA_DRIVER_CAPABILITIES", "compute,utility")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with capture_logs() as lines:
        Scorers(None, device)
    assert ["driver 580 or later" in line["reason"] for line in lines] == [True] * warnings
