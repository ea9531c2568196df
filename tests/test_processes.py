import os
import signal
import subprocess
import sys

from oddframe.processes import side_process

# Windows's branches, with the calls that it lacks taken away. Only the priority class is made up.
AS_ON_WINDOWS = """
import os, sys, time, psutil
from oddframe.processes import begin_child
del os.nice, os.setpgrp, os.getppid
sys.platform, psutil.BELOW_NORMAL_PRIORITY_CLASS = "win32", 19
begin_child(int(sys.argv[1]), 10)
print(psutil.Process().nice(), flush=True)
time.sleep(60)
sys.exit(1)
"""


def test_a_child_needs_no_unix_call_to_give_way_and_to_end_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        command = [sys.executable, "-c", AS_ON_WINDOWS, str(parent.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert int(child.stdout.readline()) == 19
            assert child.poll() is None
            parent.communicate(b"\n")
    assert child.returncode == 0


def test_a_side_process_outlasts_the_signals_that_ask_the_agent_to_drain():
    with side_process() as process:
        child = process.submit(os.getpid).result()
        os.kill(child, signal.SIGINT)
        os.kill(child, signal.SIGTERM)
        assert process.submit(os.getpid).result() == child
