"""The patterns of `data/cues.toml`, and the form of text that they apply to."""

import re
from functools import cache, lru_cache

from backtrail.files import read_toml
from backtrail.rubrics.files import DATA

_SPELLED_OUT = {
    r"\bcan(?:'t|not)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    r"\b(that|there|it|here)'s\b": r"\1 is",
    r"'m\b": " am",
    r"'d\b": " would",
    r"[*`]+": "",
}


def pattern_of(source: str) -> re.Pattern[str]:
    joined = "".join(line.lstrip() for line in source.split("\n"))
    return re.compile(rf"\b(?:{joined})\b", re.IGNORECASE)


@cache
def cue(name: str) -> re.Pattern[str]:
    return pattern_of(read_toml(DATA / "cues.toml", "cues")[name])


@lru_cache(maxsize=8192)
def spelled_out(text: str) -> str:
    text = " ".join(text.replace("\u2019", "'").split())
    for short, long in _SPELLED_OUT.items():
        text = re.sub(short, long, text, flags=re.IGNORECASE)
    return text


def has(name: str, text: str) -> bool:
    return cue(name).search(spelled_out(text)) is not None
