import json

import pytest

from backtrail.formats import read


@pytest.fixture
def save(tmp_path):
    """Write a file: bytes or text as they are, a list as JSON Lines."""

    def save(content, name="log.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def runs(save):
    """The runs, readable or not, in a file with this content."""
    return lambda *args: [entry.run for entry in read([save(*args)])]
