"""The tutorials, run from their page."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.data import ROOT
from tests.support.processes import free_port, wait_until

_, *SECTIONS = (ROOT / "docs/tutorials.md").read_text("utf-8").split("\n## ")


class Shell(ExitStack):
    """Types commands as a reader would. One that ends in `&` runs until the end of the `with`."""

    def __init__(self, folder):
        super().__init__()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._options = {"cwd": folder, "env": os.environ | {"PATH": path}, "shell": True, "text": True}
        self._agent = None

    def type(self, command, shown):
        if command.startswith("export "):
            self._options["env"] |= dict(each.split("=", 1) for each in shlex.split(command)[1:])
        elif command.endswith("&"):
            self._agent = subprocess.Popen(f"exec env {command[:-1]}", **self._options)
            self.callback(self._stop)
        elif self._agent and shown:
            # A reader asks again until the agent has got there.
            try:
                wait_until(lambda: shows(self._run(command), shown), every=2)
            except TimeoutError:
                pytest.fail(f"{command} printed:\n{self._run(command)}")
        else:
            printed = self._run(command)
            assert shows(printed, shown), f"{command} printed:\n{printed}"

    def _run(self, command):
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **self._options)
        assert done.returncode == 0, f"{command} printed:\n{done.stdout}"
        return done.stdout

    def _stop(self):
        self._agent.send_signal(signal.SIGTERM)
        assert self._agent.wait(120) == 0


def shows(printed, shown):
    """Whether the page's lines were printed, in order, whatever the columns' widths."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    patterns = (".*".join(map(re.escape, " ".join(line.split()).split("…"))) for line in shown.splitlines())
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_a_tutorial_prints_what_its_page_shows(section, tmp_path, request):
    section = section.replace("--port 8000", f"--port {free_port()}")
    if "localhost:9092" in section:
        section = section.replace("localhost:9092", request.getfixturevalue("kafka"))
        section = section.replace("shop-uploads", f"uploads-{os.urandom(4).hex()}")
    checked = 0
    with Shell(tmp_path) as shell:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", section, re.S):
            if language != "console":
                (tmp_path / re.match(r"# (\S+)\n", block)[1]).write_text(block, "utf-8")
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
                shell.type(command, shown)
                checked += bool(shown)
    assert checked
