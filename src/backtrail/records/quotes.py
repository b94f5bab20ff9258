"""A citation's words. The formats have no field for a quote, so it ends the description."""

_OPEN, _CLOSE = "«", "»"


def cited(summary: str, quote: str) -> str:
    """`quote` is an exact stretch of one text in the cited line, once its JSON is decoded."""
    return f"{summary.replace(_OPEN, '<')}: {_OPEN}{quote}{_CLOSE}"


def split_citation(description: str) -> tuple[str, str | None]:
    """The summary, and the quote if there is one."""
    summary, opened, rest = description.partition(f": {_OPEN}")
    if opened and rest.endswith(_CLOSE):
        return summary, rest.removesuffix(_CLOSE)
    return description, None
