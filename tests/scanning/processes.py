"""Starting a scan, and watching it from outside."""

import subprocess
import sys
import time


def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "backtrail", "scan", "--json", *arguments]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True, **options)


def eventually(condition):
    for _ in range(2400):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError


def waiting(folder):
    """The ids of the processes that a probe holds."""
    return {int(path.name.removeprefix("waiting-")) for path in folder.glob("waiting-*")}
