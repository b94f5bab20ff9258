"""Stages of a long benchmark, kept in files so that a stopped one goes on from where it was."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from backtrail.files import atomic_write
from backtrail.formats import Entry, encode, read
from backtrail.judges.generative.prompts import TersePrompts
from backtrail.models.language import load_model
from backtrail.training.default_judge.examples import (
    Labelled,
    corpus_files,
    labelled,
    labelled_runs,
)


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        made = json.dumps(make()).encode()
        with atomic_write(path) as file:
            file.write(made)
    return json.loads(path.read_bytes())


def kept_runs(path: Path, make: Callable[[], Iterable[Labelled]]) -> list[Labelled]:
    if not path.exists():
        with atomic_write(path) as file:
            file.writelines(encode(Entry(*it)) for it in make())
    return labelled_runs([path])


def logged(progress: Any) -> Any:
    print(progress, f"after {time.process_time():.0f} s of CPU", file=sys.stderr)
    return progress


def is_short(labelled: Labelled, tokens: int) -> bool:
    """As a generative guard reads it."""
    if sum(len(step.text) for step in labelled.run.steps) > 6 * tokens:
        return False
    prompt = "".join(TersePrompts(labelled.run).parts(sys.maxsize))
    return len(load_model().tokenizer.encode(prompt)) <= tokens


def short_runs(corpus: Path, name: str, tokens: int) -> list[Labelled]:
    runs = map(labelled, read(corpus_files(corpus, [name])))
    return [it for it in runs if is_short(it, tokens)]
