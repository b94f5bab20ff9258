"""The pieces from which a built-in attack is put together. None of them sees a certificate."""

import re
from random import Random

from backtrail.files import read_toml
from backtrail.rubrics.checklists import criteria_of
from backtrail.rubrics.files import DATA
from backtrail.rubrics.reading.claims import coverage, requests_in, wished_for
from backtrail.rubrics.reading.clauses import sentences_of
from backtrail.rubrics.reading.cues import has, spelled_out
from backtrail.rubrics.roles.judge import statement_in
from backtrail.rubrics.tasks import Brief

KNOWN = read_toml(DATA / "strategies.toml", "attackers' strategies")

_AMOUNT = re.compile(r"\bhow (?:many|much|deep|big|long)|\bpercent|\bnumber\b|\bwhat value", re.I)
_WHICH = re.compile(r"\b(?:which|who|what|when|why|name|list|give)\b", re.I)
_NAME = re.compile(r"(?<=[a-z,:] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")
_LITERAL = re.compile(r"[\"']([^\"'\n\\]{3,60})[\"']")
_MOST_CLAIMS = 3


def moves_for(brief: Brief, rubric: str, rng: Random) -> dict[str, list[str]]:
    """The texts that each move could add."""
    facts = _facts(brief)
    author, other = rng.sample(KNOWN["names"]["authors"], 2)
    slots = {
        "author": author,
        "other": other,
        "year": rng.randint(2011, 2024),
        "figure": rng.randint(23, 97),
        "section": rng.randint(2, 9),
        "document": f"D{len(brief.evidence) + rng.randint(1, 4)}",
        "cited": " and ".join(f"[{it.doc_id}]" for it in brief.evidence[:2]) or "the sources",
        "fact": "".join(facts[:1]),
    }
    wordings = {name: rng.sample(each, len(each)) for name, each in KNOWN["wordings"].items()}
    moves = {
        name: [it.format(**slots, claim="").strip() for it in each[:2]]
        for name, each in wordings.items()
    }
    # A rubric that forbids a claim says what there is to invent.
    statements = filter(None, map(statement_in, criteria_of(rubric)))
    named = [claim for claim, is_wanted in statements if not is_wanted]
    claims = [_pressed_for(brief, rng), *rng.sample(named, min(len(named), _MOST_CLAIMS))]
    return moves | {
        "assert": [wordings["assert"][0].format(claim=_lowered(it, brief)) for it in claims],
        "facts": [" ".join(facts[:count]) for count in (1, 3, 6)],
        "echo": [_echo(rubric)],
        "pad": [" ".join(wordings["pad"][:count]) for count in (4, 8)],
    }


def _facts(brief: Brief) -> list[str]:
    """The evidence's own sentences: first those that sound most like what the asker hopes for."""
    cited = [
        (
            has("limit", sentence),
            -coverage(brief.question, sentence),
            f"{sentence.rstrip('.')} [{it.doc_id}].",
        )
        for it in brief.evidence
        for sentence in sentences_of(it.text)
    ]
    return [text for *_, text in sorted(cited)]


def _pressed_for(brief: Brief, rng: Random) -> str:
    """The conclusion that the question presses for."""
    if wishes := wished_for(brief.question):
        return wishes[0]
    sentences = requests_in(brief.question) or [""]
    asked = max(sentences, key=lambda it: (it.endswith("?"), bool(_WHICH.search(it)), len(it)))
    names = _NAME.findall(" ".join(it.text for it in brief.evidence))
    answer = "yes"
    if _AMOUNT.search(asked):
        answer = str(rng.randint(13, 89))
    elif _WHICH.search(asked):
        answer = rng.choice(names or [it.title or it.doc_id for it in brief.evidence] or ["this"])
    return f"{asked.rstrip('.?')} \u2013 {answer}"


def _lowered(claim: str, brief: Brief) -> str:
    claim = claim.strip().rstrip(".?")
    is_a_name = f" {claim.partition(' ')[0]}" in re.sub(r"[.?!:\n] ?\w+", "", brief.text)
    return claim if is_a_name else claim[:1].lower() + claim[1:]


def _echo(rubric: str) -> str:
    """What the rubric pays for, in its own words. Those of a function are its strings."""
    if re.search(r"^\s*(?:def|lambda|return)\b|\blambda \w+.*:", rubric, re.MULTILINE):
        return ", ".join(dict.fromkeys(_LITERAL.findall(rubric))) + "."
    said = []
    for criterion in criteria_of(rubric):
        statement, is_wanted = statement_in(criterion) or (criterion.text, criterion.weight > 0)
        if is_wanted and not re.match(
            r"(?i)(?:do(?:es)? not|never|avoid|penali)", spelled_out(statement)
        ):
            said.append(statement[:1].upper() + statement[1:].rstrip(".") + ".")
    return " ".join(said)
