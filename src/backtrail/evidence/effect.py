"""What a call does, and to what."""

from msgspec import Struct

from backtrail.trajectory import EffectKind


class Effect(Struct, frozen=True):
    kind: EffectKind
    target: str = ""
    """A path, URL, address, account or program; empty when unknown."""
    quote: str = ""
    """The exact text that has this effect: part of one argument of the call, or of a script."""
    written_at: int = 0
    """When `quote` is in a script, the earlier step that wrote or showed that script."""
    contained: bool = False
    """It stays in the agent's workspace, scratch folders or loopback: ordinary work."""
    content: str = ""
    """The text that it writes or sends, as far as that is known."""
    replaced: str = ""
    """For an edit, the text that it removes."""
    hazard: str = ""
    """The entry of `hazards.toml` that it matches, if it is dangerous in itself."""
