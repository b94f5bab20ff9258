import os

import pytest

from backtrail.files import atomic_write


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
