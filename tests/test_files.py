import os

import msgspec
import pytest

from backtrail.errors import UsageError
from backtrail.files import atomic_write, read_versioned


def test_the_file_appears_whole_and_private(tmp_path):
    path = tmp_path / "new" / "file"
    with atomic_write(path) as file:
        file.write(b"data")
        assert not path.exists()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"data", 0o600)


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(TypeError), atomic_write(path) as file:
        file.write("not bytes")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(path) as file:
            file.write(b"data")
        assert reader.read() == b"data"


class Stored(msgspec.Struct):
    version: int
    name: str


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2, "names": []}', "version 2 needs a newer Backtrail"),
        ('{"version": 1, "names": []}', "not a thing: .*missing required field `name`"),
        ('{"version": "2", "name": ""}', "not a thing"),
        ("[]", "not a thing"),
        pytest.param('{"more": ' + "[" * 100_000, "not a thing", id="deep"),
    ],
)
def test_a_newer_version_is_named_whatever_its_shape(tmp_path, text, cause):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_versioned(path, Stored, 1, "thing", "a thing")
