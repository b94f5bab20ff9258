"""Making untrusted text safe to show."""

import unicodedata

_UNSHOWABLE = frozenset({"Cc", "Cf", "Cs", "Co", "Cn"})


def printable(text: str) -> str:
    """`text` on one line, with control and invisible characters spelled out."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(map(_spelled, line))


def _spelled(character: str) -> str:
    if 0xE0020 <= ord(character) < 0xE007F:  # Invisible twins of ASCII: show what they say.
        return chr(ord(character) - 0xE0000)
    if unicodedata.category(character) in _UNSHOWABLE:
        return ascii(character)[1:-1]
    return character
