"""Specs that can be run by name."""

from pathlib import Path


def spec_named(name: str) -> Path:
    """A file of that name goes before an example."""
    examples = {path.stem: path for path in Path(__file__).parent.glob("*.json")}
    return Path(name) if Path(name).is_file() else examples.get(name, Path(name))
