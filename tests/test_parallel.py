"""One job on many items."""

import fcntl
import itertools
import os
import subprocess
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest
from parallel_jobs import die, hold, throw, with_process
from scanning.processes import eventually

from backtrail.errors import ModelTimeoutError, UsageError
from backtrail.parallel import map_in_order


def free(path):
    with path.open() as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True


@pytest.mark.parametrize(
    ("count", "workers", "here"), [(30, 2, False), (30, 1, True), (1, 2, True)]
)
def test_results_keep_their_order_wherever_they_are_made(count, workers, here):
    items, makers = zip(*map_in_order(with_process, range(count), workers=workers), strict=True)
    assert (items, os.getpid() in makers) == (tuple(range(count)), here)


def test_items_are_taken_only_a_little_ahead():
    endless = itertools.count()
    with closing(map_in_order(abs, endless, workers=2)) as results:
        assert next(results) == 0
    assert next(endless) < 20


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (ModelTimeoutError("too slow"), ModelTimeoutError, "^too slow$"),
        (KeyError("oops"), RuntimeError, "(?s)in throw.*KeyError: 'oops'"),
    ],
)
def test_an_error_reaches_the_caller_in_its_turn(error, kind, message, capfd):
    results = map_in_order(throw, [1, error, 3], workers=2)
    assert next(results) == 1
    with pytest.raises(kind, match=message):
        next(results)
    assert capfd.readouterr() == ("", "")


def test_an_item_whose_worker_died_is_tried_again_but_not_forever(tmp_path):
    items = ["a", "deadly", "b"]
    assert list(map_in_order(partial(die, 1, tmp_path), items, workers=2)) == items
    with pytest.raises(UsageError, match="keep dying on item 2"):
        list(map_in_order(partial(die, 99, tmp_path), items, workers=2))


@pytest.mark.parametrize(("workers", "cause"), [(2, "cannot send"), (0, "at least 1")])
def test_what_cannot_be_done_is_a_usage_error(workers, cause):
    with pytest.raises(UsageError, match=cause):
        list(map_in_order(lambda item: item, [1, 2], workers=workers))


def test_closing_ends_a_busy_worker(tmp_path):
    (lock := tmp_path / "lock").touch()
    with closing(map_in_order(hold, [None, lock], workers=2)) as results:
        next(results)
        eventually(lock.read_text)
    assert free(lock)


def test_a_busy_worker_ends_with_a_parent_that_is_killed(tmp_path):
    (lock := tmp_path / "lock").touch()
    script = (
        "import backtrail.parallel as p, parallel_jobs as jobs\n"
        "list(p.map_in_order(jobs.hold, ['lock', None], workers=2))"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as parent:
        eventually(lock.read_text)
        parent.kill()
    eventually(lambda: free(lock))
