"""`python -m tests.support.dying MODULE:FUNCTION CALL ARGS...` runs oddframe, and kills it with -9 on that call."""

import os
import pkgutil
import signal
import sys

from oddframe.cli.main import main

if __name__ == "__main__":
    target, call, *arguments = sys.argv[1:]
    path, _, name = target.replace(":", ".").rpartition(".")
    owner = pkgutil.resolve_name(path)
    original, left = getattr(owner, name), int(call)

    def dying(*args, **kwargs):
        global left
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **kwargs)

    setattr(owner, name, dying)
    main(arguments)
