"""Fuzzing Backtrail's own parsers and its server. Every input is data, and none is ever run."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE, TESTS = ROOT / "src/backtrail", ROOT / "tests"
TARGETS = ("logs", "shell", "policy", "specs", "replies")

sys.path.append(str(TESTS))  # The tests' fixtures are the seeds.


class Fault(BaseException):
    """Not an `Exception`, so that no handler in Backtrail can take it for a bad input."""
