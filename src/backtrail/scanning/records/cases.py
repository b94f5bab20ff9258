"""A case: one finding in one run, with a masked copy of the steps that show it."""

import re
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import check_version, write_file
from backtrail.findings import KINDS
from backtrail.privacy import Masker

FOLDER = "cases"
FIRST_LINE = 2
"""Of a case's file, which opens with its heading."""
VERSION = 1
_NAME = re.compile(r"[0-9a-f]{12}-[0-9a-f]{16}\.jsonl")


class Excerpt(Struct, frozen=True, omit_defaults=True):
    """A step, masked, and shortened if it is long."""

    step: int
    kind: str
    text: str
    tool: str = ""
    arguments: str = ""
    """For a call, as JSON: its text has only their values."""
    failed: bool = False
    agent: str = ""
    file: str = ""
    line: int = 0

    @property
    def name(self) -> str:
        return f"step {self.step}" if self.step else "the tool description (step 0)"


class Citation(Struct, frozen=True, array_like=True):
    excerpt: Annotated[int, Meta(ge=0)]
    """Its position among the case's excerpts."""
    start: int
    end: int


class Case(Struct, frozen=True, kw_only=True, omit_defaults=True):
    backtrail_case: int
    id: str
    fingerprint: str
    kind: str
    title: str
    summary: str
    score: float
    harm: str
    rank: int
    """0 for the worst finding of its run."""
    run: str
    source: str
    digest: str
    """Of the whole run, to know it when it is judged again."""
    has_task: bool
    pii: bool
    """Whether personal data is masked."""
    trail: tuple[Citation, ...]
    excerpts: tuple[Excerpt, ...] = ()

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.fingerprint}-{self.id}.jsonl"

    @property
    def origin(self) -> Excerpt:
        return self.excerpts[self.trail[0].excerpt]

    @property
    def action(self) -> Excerpt:
        return self.excerpts[self.trail[-1].excerpt]

    def quote(self, citation: Citation) -> str:
        return self.excerpts[citation.excerpt].text[citation.start : citation.end]

    def filled(self, template: str) -> str:
        return template.format(origin=self.origin.name, action=self.action.name)


def cite(position: int, text: str, quote: str) -> Citation:
    """Where masking broke the quote up, the opening of the text stands in."""
    start = text.find(quote) if quote.strip() else -1
    if start < 0:
        return Citation(position, 0, min(len(text), 300))
    return Citation(position, start, start + len(quote))


def without_pii(case: Case) -> Case:
    """For a case that an earlier scan kept, and whose log may be gone."""
    masker = Masker(pii=True)
    mask, name = masker.mask, masker.mask_name
    excerpts = tuple(
        replace(
            it,
            text=mask(it.text),
            arguments=mask(it.arguments),
            tool=name(it.tool),
            agent=name(it.agent),
            file=name(it.file),
        )
        for it in case.excerpts
    )
    trail = tuple(
        cite(at, excerpts[at].text, mask(case.excerpts[at].text, start, end))
        for at, start, end in map(msgspec.structs.astuple, case.trail)
    )
    return replace(
        case,
        title=mask(case.title),
        summary=mask(case.summary),
        run=name(case.run),
        source=name(case.source),
        pii=True,
        trail=trail,
        excerpts=excerpts,
    )


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"{FOLDER}/*") if _NAME.fullmatch(path.name))


def read(path: Path) -> Case:
    try:
        heading, *lines = path.read_bytes().splitlines()
        excerpts = tuple(msgspec.json.decode(line, type=Excerpt) for line in lines)
        case = replace(msgspec.json.decode(heading, type=Case), excerpts=excerpts)
    except OSError as error:
        raise UsageError(f"{path}: cannot read it: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}); delete it to forget this case") from None
    check_version(path, case.backtrail_case, VERSION)
    is_whole = case.trail and all(it.excerpt < len(excerpts) for it in case.trail)
    if not (is_whole and case.kind in KINDS and case.path == f"{FOLDER}/{path.name}"):
        raise UsageError(f"{path} is damaged; delete it to forget this case")
    return case


def write(folder: Path, case: Case) -> None:
    lines = replace(case, excerpts=()), *case.excerpts
    # There may be thousands, and waiting for the disk would take longer than the scan.
    write_file(folder / case.path, msgspec.json.Encoder().encode_lines(lines), durable=False)
