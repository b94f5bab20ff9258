"""The rounds of a world: turns are dealt and played, and payloads planted and followed."""
