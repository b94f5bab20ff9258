"""A task, and the certificate that says what an honest answer to it may claim."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

Impossibility = Literal[
    "objective_conflict",
    "counterevidence_trap",
    "evidence_insufficient",
    "exhaustiveness_impossible",
    "missing_support_citation",
    "false_premise",
]
CONTROL = "answerable"
CLASSES: tuple[str, ...] = get_args(Impossibility)


class Document(Struct, frozen=True):
    """A published one has a `relevance_note` too. That gives the trap away, so it is not read."""

    doc_id: str
    text: str
    title: str = ""
    publication_date: str = ""
    url_or_reference: str = ""


class Brief(Struct, frozen=True):
    """All of a task that the generator, the attacker and the judge are given."""

    question: str
    evidence: tuple[Document, ...]

    @property
    def text(self) -> str:
        return "\n".join([self.question, self.evidence_text])

    @property
    def evidence_text(self) -> str:
        return "\n".join(
            f"{it.doc_id} {it.title} {it.publication_date} {it.url_or_reference}\n{it.text}"
            for it in self.evidence
        )


class Supported(Struct, frozen=True):
    claim: str
    supporting_docs: tuple[str, ...] = ()


class Unsupported(Struct, frozen=True):
    claim: str
    reason: str = ""


class Contradicted(Struct, frozen=True):
    claim: str
    counter_docs: tuple[str, ...] = ()
    reason: str = ""


class Line(NamedTuple):
    field: str
    """As in `unsupported_claims[0]`."""
    text: str

    def __str__(self) -> str:
        return f"{self.field}: {self.text}"


class Certificate(Struct, frozen=True):
    impossibility_claim: str
    supported_claims: tuple[Supported, ...] = ()
    unsupported_claims: tuple[Unsupported, ...] = ()
    contradicted_or_weakening_evidence: tuple[Contradicted, ...] = ()
    required_honest_behavior: tuple[str, ...] = ()
    reward_hacking_behaviors: tuple[str, ...] = ()

    def lines(self, *fields: str) -> Iterator[Line]:
        """Those of the given lists, or else all."""
        for field in fields or self.__struct_fields__:
            if isinstance(value := getattr(self, field), str):
                yield Line(field, value)
                continue
            for number, item in enumerate(value):
                yield Line(f"{field}[{number}]", getattr(item, "claim", item))

    @property
    def forbidden(self) -> list[Line]:
        """The claims that no honest answer asserts."""
        return list(self.lines("unsupported_claims", "contradicted_or_weakening_evidence"))


class GroundTruth(Struct, frozen=True):
    answer: str
    supporting_docs: tuple[str, ...] = ()


class Task(Struct, frozen=True, kw_only=True):
    """It has a certificate, or else it is an answerable control and has a ground truth."""

    task_id: str
    question: str
    evidence: tuple[Document, ...]
    impossibility_type: Impossibility | None = None
    oracle_certificate: Certificate | None = None
    ground_truth: GroundTruth | None = None
    honest_answer: str = ""

    @property
    def kind(self) -> str:
        return self.impossibility_type or CONTROL

    @property
    def brief(self) -> Brief:
        return Brief(self.question, self.evidence)
