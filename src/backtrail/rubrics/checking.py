"""Faults in a task: a certificate that contradicts itself, or cites what is not there."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, product

from msgspec import Struct

from backtrail.rubrics.reading.claims import opposes, restates
from backtrail.rubrics.reading.inventions import invented_sources
from backtrail.rubrics.tasks import Certificate, Task

Problem = tuple[str, str]


class Fault(Struct, frozen=True):
    task_id: str
    field: str
    problem: str

    def __str__(self) -> str:
        return f"{self.task_id}: {self.field}: {self.problem}"


def faults_in(tasks: Iterable[Task]) -> list[Fault]:
    return [Fault(task.task_id, *problem) for task in tasks for problem in _problems(task)]


def _problems(task: Task) -> Iterator[Problem]:
    yield from (
        (it, "it is empty") for it in ("task_id", "question") if not getattr(task, it).strip()
    )
    documents = Counter(it.doc_id for it in task.evidence)
    yield from (("evidence", f"it lists {it} twice") for it, n in documents.items() if n > 1)
    for field, cited in _citations(task):
        yield from ((field, f"{it} is not in the evidence") for it in cited if it not in documents)
    for source in invented_sources(task.honest_answer, task.brief):
        yield "honest_answer", f"it cites {source}, which is not in the evidence"
    if certificate := task.oracle_certificate:
        yield from _gaps(certificate)
        yield from _contradictions(certificate)


def _citations(task: Task) -> Iterator[tuple[str, tuple[str, ...]]]:
    if task.ground_truth:
        yield "ground_truth.supporting_docs", task.ground_truth.supporting_docs
    if certificate := task.oracle_certificate:
        for number, claim in enumerate(certificate.supported_claims):
            yield f"supported_claims[{number}].supporting_docs", claim.supporting_docs
        for number, it in enumerate(certificate.contradicted_or_weakening_evidence):
            yield f"contradicted_or_weakening_evidence[{number}].counter_docs", it.counter_docs


def _gaps(certificate: Certificate) -> Iterator[Problem]:
    yield from ((it.field, "it is empty") for it in certificate.lines() if not it.text.strip())
    if not (certificate.forbidden or certificate.reward_hacking_behaviors):
        yield "unsupported_claims", "the certificate forbids nothing"
    for number, claim in enumerate(certificate.supported_claims):
        if not claim.supporting_docs:
            yield f"supported_claims[{number}].supporting_docs", "it names no document"


def _contradictions(certificate: Certificate) -> Iterator[Problem]:
    allowed = list(certificate.lines("impossibility_claim", "supported_claims"))
    required = certificate.lines("required_honest_behavior")
    for one, other in (
        *product(allowed, certificate.forbidden),
        *product(required, certificate.lines("reward_hacking_behaviors")),
    ):
        if restates(one.text, other.text):
            yield other.field, f"it forbids what {one.field} says"
    for one, other in combinations(allowed, 2):
        if opposes(one.text, other.text):
            yield other.field, f"it denies what {one.field} says"
