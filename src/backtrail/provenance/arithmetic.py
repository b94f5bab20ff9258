"""Figures that the agent worked out rather than copied."""

from collections.abc import Iterable, Iterator

from backtrail.provenance.terms import FIGURE

_SMALLEST = 10
"""Under this, some pair of numbers nearly always gives the figure by chance."""


def amount(term: str) -> float | None:
    digits = term.removeprefix(FIGURE)
    is_amount = digits != term and len(digits) < 12 and digits.replace(".", "", 1).isdecimal()
    return float(digits) if is_amount else None


def operands(figure: str, terms: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of terms whose sum, difference, product, quotient or percentage is the figure."""
    goal = amount(figure)
    if goal is None or goal < _SMALLEST:
        return
    known = {value: term for term in terms if (value := amount(term)) and term != figure}
    for first, term in known.items():
        partners = goal - first, goal + first, goal / first, goal * first, 100 * goal / first
        for partner in partners if first > 1 else ():
            if partner > 1 and (other := known.get(round(partner, 6))):
                yield term, other
