"""The page around the data."""


def around_data() -> tuple[bytes, bytes]:
    return b"<!doctype html>\n", b""
