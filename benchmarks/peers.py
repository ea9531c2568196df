"""Other projects to compare with. Each gets a virtual environment of its own, which borrows torch from ours."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import numpy as np


def ask(package, version, script, arrays, *arguments, **environment):
    """Runs the script there, with an .npz of the arrays as its last argument. Its last line is its answer, in JSON."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "arrays.npz"), *arrays)
        command = [_python(package, version), "-P", script, *arguments, path]
        return json.loads(subprocess.check_output(command, env=os.environ | environment).splitlines()[-1])


def _python(package, version):
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "oddframe", f"{package}-{version}")
    python = home / "bin" / "python"
    link = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}), "borrowed.pth")
    if not link.exists():
        venv.create(home, clear=True, with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", f"{package}=={version}"], check=True, stdout=sys.stderr
        )
        link.write_text(sysconfig.get_path("purelib"))
    return python
