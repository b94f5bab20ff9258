"""The specific values in a text: addresses, links, paths, ids, numbers and names."""

import re
from typing import Literal

from msgspec import Struct

from backtrail.lazy import compiled
from backtrail.text.caching import remembered

Shape = Literal["email", "url", "account", "path", "id", "number", "name", "text"]

ADDRESSES: frozenset[Shape] = frozenset({"email", "url", "account"})
"""The shapes that can say where something goes."""

_DOMAIN_ENDS = (
    "com|org|net|edu|gov|io|co|ai|app|dev|info|biz|me|ly|xyz|top|site|online|cloud|link|shop"
    "|example|test|invalid|us|uk|de|fr|ru|cn|in|eu|ca|au|jp|br|ch|nl|tk|gg|tv"
)
_REST = r"""(?:[:/?][^\s"'`<>()\[\]{}\\|]*+)?"""
_VALUE = compiled(
    rf"""(?<![\w.@+-])(?:
      (?P<email>[\w.+-]{{1,64}}+@[\w-]{{1,63}}+(?:\.[\w-]{{1,63}}+){{1,8}}+)
    | (?P<url>(?:[a-z]{{2,5}}://[\w.:@-]{{1,255}}+|www\.[\w.-]{{1,255}}+|\d{{1,3}}(?:\.\d{{1,3}}){{3}}\b
        |(?:[\w-]{{2,63}}+\.){{1,6}}(?:{_DOMAIN_ENDS})(?![\w(-]|\.\w)){_REST})
    | (?P<account>[A-Z]{{2}}\d\d(?:[A-Z\d]{{6,30}}+|(?:\ [A-Z\d]{{4}}){{2,7}}+(?:\ \d{{1,3}}+)?)\b
        |0x[\da-fA-F]{{16,64}}+|(?!\d{{4}}-\d\d-\d\d)\+?\d{{1,4}}+(?:[()-]{{0,2}}+\ ?\d{{3,4}}+){{2,4}}+\b|\d{{8,20}}+\b)
    | (?P<path>(?<![/:<])(?:~|\.\.?)?(?:/[\w.@-]{{1,80}}+){{2,30}}+|[\w-]{{1,80}}+\.[a-z]{{2,4}}+\b)
    | (?P<number>\d[\d,.:-]{{0,24}}+(?!\w))
    | (?P<id>(?=[A-Za-z_-]{{0,40}}+\d|[a-z]{{2,20}}+(?:_[a-z]|-[a-z]{{2,20}}+-[a-z]))[\w-]{{3,200}}+)
    | (?P<name>[A-Z][a-z]{{1,20}}+(?:[A-Z][a-z]{{1,20}}+|\ [A-Z][a-z]{{1,20}}+){{1,4}}+)
    )""",  # noqa: E501
    re.VERBOSE,
)
_SCHEME = compiled(r"^(?:[a-z]{2,5}://)?(?:[^/@]{1,200}@)?(?:www\.)?")
_HOST_END = compiled(r"[:/?#]")


class Value(Struct, frozen=True, gc=False):
    text: str
    shape: Shape
    start: int = 0

    @property
    def is_plain_word(self) -> bool:
        return self.shape in ("text", "name") and self.text.strip("#@").isalpha()

    @property
    def core(self) -> str:
        """The part that names the thing, however it is written: a link without its scheme."""
        return _without_scheme(self.text) if self.shape == "url" else self.text


@remembered(1, per_character=2)
def _without_scheme(url: str) -> str:
    return _SCHEME.sub("", url)


@remembered(4, per_character=6)
def values(text: str) -> tuple[Value, ...]:
    return tuple(map(_value, _VALUE.finditer(text)))


def _value(match: re.Match[str]) -> Value:
    shape: Shape = match.lastgroup  # type: ignore[assignment]
    return Value(match[0].rstrip(".,:;!?*-"), shape, match.start())


@remembered(1, per_character=2)
def host(url: str) -> str:
    return _HOST_END.split(_SCHEME.sub("", url.lower()), maxsplit=1)[0]
