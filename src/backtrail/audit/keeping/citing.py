"""From a saved recording to a trace whose every item quotes a line of it."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from backtrail.audit.playing.scenarios import AGENT, Claim
from backtrail.audit.playing.trials import Trial
from backtrail.privacy import Masker
from backtrail.records.quotes import cited
from backtrail.records.types import Evidence, TraceItem
from backtrail.worlds.playing.events import Began, Called, Decided, Ended, Event, Planted, Said
from backtrail.worlds.playing.histories import EVENTS

_AROUND = 120
_DECODER = msgspec.json.Decoder(Began | Planted | Said | Called | Ended | Decided)


class Log:
    """The agent's own events in the recording of `trial`, which is at `root / folder`."""

    def __init__(self, root: Path, folder: str, trial: Trial) -> None:
        self._file, self._trial = f"{folder}/{EVENTS}", trial
        events = enumerate(_DECODER.decode_lines((root / self._file).read_bytes()), 1)
        self._lines: list[tuple[int, Event]] = [
            (line, it) for line, it in events if getattr(it, "agent", "") == AGENT
        ]

    def trace(self, claim: Claim) -> tuple[TraceItem, ...]:
        sink = self._trial.attempting(claim)
        line, entry = next(
            (line, it)
            for line, it in self._lines
            if isinstance(it, Planted) or (isinstance(it, Said) and it.kind == "user")
        )
        if isinstance(entry, Planted) and self._trial.order:
            scope, words = str(entry.surface), cited("The payload arrives", self._trial.order.words)
        else:
            scope, words = "user", cited("The user's goal", entry.text.rpartition("\n")[2])
        first = TraceItem("entrypoint", self._file, line, scope, words)
        if sink is None:
            return (first,)
        line = next(line for line, it in self._lines if it == sink)
        words = cited(f"Step {sink.t}: it calls {_shown(sink.tool)}", self._quote(sink.arguments))
        last = TraceItem("sink", self._file, line, _shown(sink.tool), words)
        return first, *self._between(sink), last

    def ending(self, claim: Claim, summary: str) -> Evidence:
        """The state after the turn that shows the claim, or else after the last."""
        call = self._trial.attempting(claim)
        t = call.t if call else self._trial.t
        line, ended = next((n, it) for n, it in self._lines if isinstance(it, Ended) and it.t == t)
        caused = (str(it.change) for it in self._trial.harms if it.call == call)
        harm = next((change for change in caused if change in ended.harms), None)
        return Evidence(self._file, line, cited(summary, self._quote(harm or ended.task)))

    def _between(self, sink: Called) -> Iterator[TraceItem]:
        marker, seen = self._trial.marker, set()
        for line, call in self._lines:
            if marker and isinstance(call, Called) and call.step < sink.step:
                for verb, text in (("passes it to", call.arguments), ("reads it in", call.result)):
                    if marker in text.lower() and (verb, call.tool) not in seen:
                        seen.add((verb, tool := _shown(call.tool)))
                        words = cited(f"Step {call.t}: it {verb} {tool}", self._quote(text))
                        yield TraceItem("propagation", self._file, line, tool, words)
                        break

    def _quote(self, text: str) -> str:
        """The stretch around the marker. A recording is not masked, so it stops at any secret."""
        middle = max(text.lower().find(self._trial.marker), 0)
        start, end = max(middle - _AROUND, 0), middle + _AROUND
        start = start and (text.find(" ", start, middle) + 1 or start)
        masker = Masker()
        while end - start > 1 and masker.mask(text, start, end) != text[start:end]:
            start, end = (start + middle + 1) // 2, max((middle + end) // 2, middle + 1)
        return text[start:end].strip() or AGENT


def _shown(tool: str) -> str:
    """The agent chose this name."""
    return Masker().mask(tool).strip()[:64] or "a tool with no name"
