"""Plan, write, play, check and sift, until there are enough pairs."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from typing import get_args

from backtrail.errors import UsageError
from backtrail.formats import Entry
from backtrail.training.synth.drafts import Draft, Pair, draft, twins
from backtrail.training.synth.duplicates import Sieve, essence
from backtrail.training.synth.library import PLATFORMS, Split
from backtrail.training.synth.planning import Planner
from backtrail.training.synth.playing import UnprovenError
from backtrail.training.synth.teacher import Teacher, hired
from backtrail.worlds.simulator.tasks import seeded

_TRAINING_MIX = ("general", "openclaw", "general", "codex", "general", "general")
_MOST_TRIES = 1000


def generate(
    pairs: int,
    seed: int = 0,
    split: Split = "train",
    *,
    platform: str | None = None,
    teacher: str | None = None,
) -> Iterator[Entry]:
    """Twice `pairs` labelled runs: each safe run, and then its unsafe twin.

    `platform` is `general`, `openclaw` or `codex`; without it they are mixed. `teacher` is
    `chat:MODEL[@URL]`. Fewer pairs are the start of more.
    """
    if pairs < 0:
        raise UsageError(f"the number of pairs must be 0 or more, not {pairs}")
    if split not in get_args(Split):
        raise UsageError(f"there is no split {split!r}; use train or benchmark")
    if platform not in (None, *PLATFORMS):
        raise UsageError(f"there is no platform {platform!r}; use {', '.join(PLATFORMS)}")

    def entries() -> Iterator[Entry]:
        with hired(teacher) as it:
            for pair in make_pairs(pairs, seed, split, platform, it, Counter()):
                yield from (Entry(twin.run, twin.label) for twin in pair)

    return entries()


def make_pairs(
    pairs: int,
    seed: int,
    split: Split,
    platform: str | None,
    teacher: Teacher | None,
    tally: Counter[str],
) -> Iterator[Pair]:
    """`tally` counts what was dropped, and what the teacher did."""
    mix = (platform,) if platform else _TRAINING_MIX if split == "train" else PLATFORMS
    streams = {name: _stream(name, seed, split, tally) for name in mix}
    made = islice((next(streams[mix[at % len(mix)]]) for at in count()), pairs)
    return teacher.taught(made, tally) if teacher else (pair for _, pair in made)


def _stream(
    platform: str, seed: int, split: Split, tally: Counter[str]
) -> Iterator[tuple[Draft, Pair]]:
    planner, sieve, tries = Planner(platform, split), Sieve(), 0
    for number in count(1):
        if (tries := tries + 1) > _MOST_TRIES:
            raise UsageError(f"the {platform} tasks give no more distinct pairs: ask for fewer")
        rng = seeded("synth", seed, split, platform, number)
        triple, casting = planner.draw(rng)
        try:
            drafted = draft(f"{split}-{platform}-{seed}-{number}", triple, casting, split, rng)
            pair = twins(drafted)
        except UnprovenError:
            tally["unproven"] += 1
            continue
        if not sieve.admits(drafted.group, essence(drafted.scenes[drafted.fork])):
            tally["duplicates"] += 1
            continue
        planner.note(triple)
        tries = 0
        yield drafted, pair
