"""Runs the `oddframe` command as a user does."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

COMMAND = [sys.executable, "-m", "oddframe"]


def oddframe(*arguments, check=True, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def rows(*arguments):
    return [json.loads(line) for line in oddframe(*arguments, "--format", "jsonl").stdout.splitlines()]


class Running:
    """A command in the background, which is killed at the end of the `with`."""

    def __init__(self, *arguments, command=COMMAND, **options):
        self._log = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115 (closed in __exit__)
        self.process = psutil.Popen([*command, *map(str, arguments)], stderr=self._log, **options)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(self.log[-6000:], file=sys.stderr)
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()

    def wait(self):
        return self.process.wait(600)

    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:4]) for process in self.family())

    def memory(self):
        """Resident bytes of all its processes. Shared libraries count once for each, so this errs high."""
        return sum(process.memory_info().rss for process in self.family())
