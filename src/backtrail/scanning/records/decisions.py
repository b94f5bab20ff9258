"""What validators said of each case, kept from one scan to the next."""

from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from backtrail.files import read_versioned, write_json
from backtrail.privacy import Masker

FILE = "decisions.json"
_VERSION = 1


class Quote(Struct, frozen=True):
    step: int
    quote: str


class Decision(Struct, frozen=True, omit_defaults=True):
    verdict: Literal["confirmed", "rejected", "undecided"]
    reason: str = ""
    quotes: tuple[Quote, ...] = ()
    model: str = ""
    """Empty for a person."""


class Decisions(Struct):
    """By the id of the case."""

    version: int
    marks: dict[str, Decision]
    answers: dict[str, Decision]

    @classmethod
    def load(cls, folder: Path) -> "Decisions":
        if not (path := folder / FILE).exists():
            return cls(_VERSION, {}, {})
        return read_versioned(path, cls, _VERSION, "decisions", "the decisions of a scan")

    def save(self, folder: Path) -> None:
        if self.marks or self.answers:
            write_json(folder / FILE, self)

    def of(self, case: str) -> Decision | None:
        """A person outranks a model."""
        return self.marks.get(case) or self.answers.get(case)

    def mask(self, masker: Masker) -> None:
        for decided in self.marks, self.answers:
            for case, it in decided.items():
                quotes = tuple(Quote(said.step, masker.mask(said.quote)) for said in it.quotes)
                decided[case] = replace(it, reason=masker.mask(it.reason), quotes=quotes)
