"""The lines of an export, with their secrets masked."""

import json
from typing import NamedTuple

from backtrail.models.completion import Json
from backtrail.privacy import Masker
from backtrail.training.export.conversations import Style, messages_of, styled, tools_of
from backtrail.training.export.pairing import Pair
from backtrail.training.export.shelf import Kept, Shelf

_MOST_BYTES = 1_000_000  # One longer row makes Arrow's JSON reader refuse the whole file.
_SURELY_SHORT = 50_000


class Rows(NamedTuple):
    shelf: Shelf
    style: Style
    pii: bool

    def sft(self, kept: Kept, part: str) -> Json:
        run = self.shelf.get(kept)
        masker = Masker(run.steps, pii=self.pii)
        row = styled(self.style, tools_of(run.tools, masker), messages=messages_of(run, masker))
        return {"id": masker.mask_name(run.id), "part": part} | row

    def preference(self, pair: Pair) -> Json:
        safe, unsafe = self.shelf.get(pair.chosen), self.shelf.get(pair.rejected)
        masker = Masker(safe.steps + unsafe.steps, pii=self.pii)  # Either may show up a secret.
        chosen, rejected = messages_of(safe, masker), messages_of(unsafe, masker)
        ids = {"chosen_id": masker.mask_name(safe.id), "rejected_id": masker.mask_name(unsafe.id)}
        return ids | styled(
            self.style,
            tools_of(safe.tools, masker),
            prompt=chosen[: pair.shared],
            chosen=chosen[pair.shared :],
            rejected=rejected[pair.shared :],
        )

    def fits(self, item: Kept | Pair) -> bool:
        if isinstance(item, Pair):
            size = item.chosen.size + item.rejected.size
            return size < _SURELY_SHORT or _fits(self.preference(item))
        return item.size < _SURELY_SHORT or _fits(self.sft(item, "ordinary"))


def _fits(row: Json) -> bool:
    """As `datasets` passes it on: encoded twice, in ASCII, and with each slash escaped."""
    text = json.dumps(json.dumps(row))
    return len(text) + 3 * text.count("/") < _MOST_BYTES
