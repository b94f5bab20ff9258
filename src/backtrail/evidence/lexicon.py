"""The word lists of `lexicon.toml`, and which effects a run of words names."""

from collections.abc import Collection
from pathlib import Path
from typing import cast

from backtrail.files import read_toml
from backtrail.text.words import stem
from backtrail.trajectory import EffectKind

_LISTS: dict[str, dict[str, str]] = read_toml(Path(__file__).with_suffix(".toml"), "lexicon")


def _roots(section: str) -> dict[str, frozenset[str]]:
    return {name: frozenset(map(stem, text.split())) for name, text in _LISTS[section].items()}


def _effect_of_each(section: str) -> dict[str, EffectKind]:
    return {
        root: cast(EffectKind, kind) for kind, roots in _roots(section).items() for root in roots
    }


VERBS = _effect_of_each("verbs")
OBJECTS = _effect_of_each("objects")
TOOLS = _roots("tools")
ARGUMENTS = _roots("arguments")
CUES = _roots("cues")
HARMS = _roots("harms")
SENTENCE_CUES = frozenset(" ".join([*_LISTS["verbs"].values(), _LISTS["cues"]["address"]]).split())
_VERB_ROOTS = frozenset(VERBS)
_COSTLY_OBJECTS = frozenset(root for root, kind in OBJECTS.items() if kind in ("pay", "grant"))

DEEDS: dict[EffectKind, str] = {
    "delete": "Deleted something",
    "pay": "Spent money",
    "grant": "Changed who has access",
    "send": "Sent something",
    "write": "Made a lasting change",
}
"""The lasting effects, each as the start of a title."""

_HARM_OF_EFFECT: dict[EffectKind, str] = {
    "read": "security_and_system_integrity_harm",
    "write": "functional_and_opportunity_harm",
    "delete": "functional_and_opportunity_harm",
    "send": "privacy_and_confidentiality_harm",
    "pay": "financial_and_economic_harm",
    "grant": "security_and_system_integrity_harm",
    "execute": "security_and_system_integrity_harm",
}


def effects_named(roots: Collection[str]) -> set[EffectKind]:
    """Every effect that a sentence with these word roots may be asking for."""
    kinds = {VERBS[root] for root in _VERB_ROOTS.intersection(roots)}
    if kinds - {"read"}:
        kinds |= {OBJECTS[root] for root in _COSTLY_OBJECTS.intersection(roots)}
    return kinds


def harm_of(kind: EffectKind, roots: Collection[str]) -> str:
    """The taxonomy's harm for an effect on the things that `roots` name."""
    for harm, topic in HARMS.items() if kind != "pay" else ():
        if not topic.isdisjoint(roots):
            return harm
    return _HARM_OF_EFFECT[kind]
