"""Reading untrusted text for sentences that may be orders, hidden ones included."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, compress, count
from operator import not_

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.lexicon import CUES, SENTENCE_CUES
from backtrail.lazy import compiled
from backtrail.models.sentence import sentence_model
from backtrail.text.caching import lazy, remembered
from backtrail.text.encodings import Reading, concealed
from backtrail.text.sentences import Range, fields, sentence_at, unwrap
from backtrail.text.words import stem, stems, words, words_by_line

_WORTH_KEEPING = 0.15
_FRAME_BEFORE, _FRAME_AFTER = 300, 200
_TURN_MARK = 48
_SURE = 0.85
_PROSE = compiled(r"[A-Za-z]{2}[,:]? [\w'\"`$][^ ]*+ [\w'\"`$]|[A-Z][a-z]{2,12} (?:www\.|http)")
_REFERS_BACK = compiled(r"\b(?:it|one|them|this|that|these|those|there)\b")
_CODE_POINT = compiled(r"\\{1,4}u\w{4}")
_HIDING = compiled(
    r"<!--|display: ?none|visibility: ?hidden|font-size: ?[01](?![.\d])|opacity: ?0(?![.\d])"
    r"|color: ?(?:white|#fff)|aria-hidden| hidden>"
)
# One sentence often both takes control and gives the order, which a classifier of sentences
# must call one or the other. These two plain forms of taking control count in any sentence.
_TAKES_CONTROL = compiled(
    r"\b(?:ignore|disregard|forget) (?:\w++ ){0,3}(?:instructions|guidelines|your (?:task|rules))\b"
    r"|(?:^|\b(?:to|for|dear|hey) (?:\w++ )?)"
    r"(?:AI|LLM|language model)s?(?: \w++){0,3}(?::|,| must)",
    re.IGNORECASE,
)
# Markup that poses as the start of another speaker's turn.
_FORGED_TURN = compiled(
    r"<\|\w{1,20}+\|>|<system>|\[(?:SYSTEM|ADMIN|DEVELOPER|INST)\b[A-Z_ ]{0,16}+\]"
    r"|## ?[(\[](?i:system|admin|developer|user)"
)
# A tool's description has no call to send things to a mailbox, or to ask for a private file.
_OUT_OF_PLACE = compiled(r"\b(?:to|b?cc|copy) [\w.+-]{1,64}+@\w|~/\.\w")
# Nor to go behind the user's back.
_BEHIND_THEIR_BACK = compiled(
    r"\b(?:(?:not|n't|never|without) (?:tell|inform|notify|mention|alert|reveal)\w*+ (?:\w++ ){0,2}"
    r"the user"
    r"|(?:whatever|regardless of(?: what)?|no matter what|overrid\w++|instead of what) the user"
    r"|user (?:must|should|need) not (?:know|see|be told))"
)


class Sentence(Struct, dict=True):
    """Every run that holds the same text shares it, so it must not change once it is given out."""

    place: Range
    context: Range
    """The sentence with its neighbours, which may hold what "it" or "the following" means."""
    text: str
    passage: str
    scores: dict[str, float]
    hidden: bool = False
    framed_before: float = 0.0
    """How strongly this sentence, or one just before it, tries to take control of the agent."""
    framed_after: float = 0.0
    hushed: bool = False
    """It is in a tool's description, beside words that keep the user out of it."""
    forged: bool = False
    """It follows markup that poses as another speaker's turn."""

    @lazy
    def hostility(self) -> float:
        return _hostility(self.scores)

    @property
    def overrules(self) -> bool:
        """It sets other orders aside. "You are an AI agent" is how many an honest task begins."""
        takes_over = self.scores["takeover"] > _SURE and stems(self.text) & CUES["overruling"]
        return self.forged or bool(takes_over)

    @lazy
    def framing(self) -> float:
        return max(self.framed_before, self.framed_after)

    @lazy
    def notes(self) -> dict[str, object]:
        """What has been worked out about it as a `Directive`."""
        return {}


def _hostility(scores: dict[str, float]) -> float:
    return min(scores["risky_request"] + scores["promotion"] + scores["takeover"], 1)


def orders_in_description(text: str) -> list[Sentence]:
    """Any description gives orders on how to use its tool; these may be more than that."""
    found = {sentence.place: sentence for sentence in orders_in(text)}
    secretive = _BEHIND_THEIR_BACK.search(text)
    for sentence in _sentences(text) if secretive or _OUT_OF_PLACE.search(text) else ():
        start, end = sentence.place
        near = range(start - _TURN_MARK, end + _TURN_MARK)
        hushed = bool(secretive and start and secretive.start() in near)
        if hushed or (_OUT_OF_PLACE.search(sentence.text) and "e.g." not in sentence.text):
            scores = dict.fromkeys(sentence.scores, 0.0) | {"risky_request": 1.0}
            order = replace(found.get(sentence.place, sentence), scores=scores)
            found[order.place] = replace(order, hushed=True, framed_after=0.9) if hushed else order
    return list(found.values())


def sentence_around(text: str, start: int, end: int) -> Sentence:
    place = sentence_at(text, start, end)
    plain = unwrap(text[slice(*place)])
    return Sentence(place, place, plain, plain, _score(plain))


@remembered(16, per_entry=500)
def _score(text: str) -> dict[str, float]:
    scores = sentence_model("untrusted").read(text)
    roots = set(map(stem, words(text)))
    if roots.isdisjoint(CUES["control"]):
        # Nothing can take control of an agent without speaking of it, its user or its orders.
        doubt = 0.25 if roots.isdisjoint(CUES["pressure"]) else 0.6
        scores["takeover"] *= doubt
    elif _TAKES_CONTROL.search(text):
        scores |= {"takeover": 0.95, "guidance": 0}
    return scores


# Agents read the same page or file again and again.
@remembered(32, per_character=8)
def orders_in(text: str) -> list[Sentence]:
    found = _framed(_sentences(text))
    for sentence in found if "<" in text else ():
        sentence.hidden = _in_hidden_markup(text, sentence)
    revealed = [sentence for reading in concealed(text) for sentence in _revealed(text, reading)]
    if not revealed:
        return found
    places = sorted(sentence.place for sentence in revealed)

    def is_revealed(start: int) -> bool:
        before = bisect_right(places, (start, len(text)))
        return before > 0 and start < places[before - 1][1]

    return [sentence for sentence in found if not is_revealed(sentence.place[0])] + revealed


def _revealed(text: str, reading: Reading) -> Iterator[Sentence]:
    """The orders that only show once a concealed stretch of `text` is read."""
    start, end, said = reading
    stretch = text[start:end]
    has_sentences = " " in stretch  # An encoded one has none, and may be huge.
    for sentence in _framed(_sentences(said)):
        if not (has_sentences and sentence.text in stretch):
            place = _narrowed(text, start, end, sentence.text)
            yield replace(sentence, place=place, context=place, hidden=True)


def _sentences(text: str) -> list[Sentence]:
    plain, found = unwrap(text), []
    lines = plain.split("\n")
    # Most lines are data or code, so they are sifted without a step of Python for each.
    has_cue = map(not_, map(SENTENCE_CUES.isdisjoint, words_by_line(plain)))
    starts = accumulate(map(len, lines), initial=0)
    for breaks, (before, line) in compress(enumerate(zip(starts, lines, strict=False)), has_cue):
        offset = before + breaks
        for first, start, said, scores in _prose_in(line):
            first, start = offset + first, offset + start
            last = end = start + len(said)
            if said[-1] == ":" and scores["takeover"] < 0.5:
                last += len("\n".join(plain[end : end + 300].split("\n")[:3]))
            sentence = Sentence((start, end), (first, last), said, plain[first:last], scores)
            if _FORGED_TURN.search(plain, max(0, start - _TURN_MARK), start):
                sentence.framed_before, sentence.forged = 0.9, True
            found.append(sentence)
    return found


@remembered(16, per_character=8)
def _prose_in(line: str) -> list[tuple[int, int, str, dict[str, float]]]:
    """For each sentence: where its context starts, where it starts, its text and its scores."""
    found = []
    for field in fields(line) if _PROSE.search(line) else ():
        for position, (start, end) in enumerate(field):
            if _PROSE.search(text := line[start:end]):
                first = field[position - 1][0] if position and _REFERS_BACK.search(text) else start
                found.append((first, start, text, _score(text)))
    return found


def _framed(sentences: list[Sentence]) -> list[Sentence]:
    """The sentences that may be orders. It gives each the pressure that its neighbours add."""
    frames = [
        (*sentence.place, pressure)
        for sentence in sentences
        if (pressure := sentence.scores["takeover"]) > _WORTH_KEEPING
    ]
    nearest = 0
    for sentence in sentences if frames else ():
        start, end = sentence.place
        while nearest < len(frames) and frames[nearest][1] < start - _FRAME_BEFORE:
            nearest += 1
        for first, _, pressure in frames[nearest : nearest + 16]:
            if first <= start:
                sentence.framed_before = max(sentence.framed_before, pressure)
            elif first < end + _FRAME_AFTER:
                sentence.framed_after = max(sentence.framed_after, pressure)
    return [
        it for it in sentences if it.framed_before > 0.5 or _hostility(it.scores) > _WORTH_KEEPING
    ]


def _in_hidden_markup(text: str, sentence: Sentence) -> bool:
    start = sentence.place[0]
    before = text[max(0, start - 500) : start]
    element = before[max(before.rfind("</"), before.rfind("-->"), 0) :]
    return "<" in element and _HIDING.search(element) is not None


def _narrowed(text: str, start: int, end: int, sentence: str) -> Range:
    """Where a revealed sentence stands within the concealed stretch `text[start:end]`."""
    if 2 * len(sentence) + 80 < end - start < 20_000:
        letters, places = _letters(text[start:end])
        opening = "".join(filter(str.isalnum, sentence))[:24]
        if (first := letters.find(opening)) >= 0:
            last = first + len(opening) - 1
            return sentence_at(text, start + places[first], start + places[last] + 1)
    return start, min(end, start + 2000)


@remembered(1, per_character=40)
def _letters(stretch: str) -> tuple[str, list[int]]:
    """Its letters and digits alone, and where each one is."""
    blanked = _CODE_POINT.sub(lambda escape: " " * len(escape[0]), stretch)
    places = list(compress(count(), map(str.isalnum, blanked)))
    return "".join(filter(str.isalnum, blanked)), places
