"""Jobs for worker processes, which must be able to import them."""

import fcntl
import os
import threading
from pathlib import Path


def with_process(item):
    print("chatter")
    return item, os.getpid()


def throw(item):
    if isinstance(item, Exception):
        raise item
    return item


def die(times, folder, item):
    if item == "deadly" and (deaths := len(list(folder.iterdir()))) < times:
        (folder / str(deaths)).touch()
        os._exit(1)
    return item


def hold(path):
    """Lock the file for as long as this process lives."""
    if path:
        with Path(path).open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            print("held", file=file, flush=True)
            threading.Event().wait(300)
