"""Surrogates, which an escape such as `\\ud800` can put in a text and no output can encode."""


def mended(text: str) -> str:
    """With the halves of each pair joined, and lone ones replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
