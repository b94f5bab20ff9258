import pytest

# Reading a probe shows which process reads it, and can hold that process there or kill it.
PROBE = """
import os, pathlib, time

def detect(log):
    return "probe" in log

def read(log, run):
    run.say("user", "Hello.")
    folder = pathlib.Path(log["probe"])
    with (folder / "readers").open("a") as readers:
        readers.write(f"{os.getpid()}\\n")
    if log.get("dies") == "always" or (log.get("dies") and not (folder / "died").exists()):
        (folder / "died").touch()
        os._exit(1)
    if log.get("waits") == os.environ.get("NODE", "here") and (folder / "gate").exists():
        (folder / f"waiting-{os.getpid()}").touch()
        while (folder / "gate").exists():
            time.sleep(0.05)
"""


@pytest.fixture
def probe(install_reader, tmp_path):
    install_reader("probe", PROBE)
    return lambda name, **fields: {"id": name, "log": {"probe": str(tmp_path), **fields}}
