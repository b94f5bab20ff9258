"""The page around the data: its markup, with the styles and scripts of `assets/` inlined."""

import base64
import hashlib
import re
from importlib.resources import files
from string import Template

_STYLES = "theme", "controls", "list", "overview", "transcript", "panel", "layout"
# The scripts are joined into one module, so each comes after those that it imports.
_SCRIPTS = (
    *("dom", "storage", "theme", "data", "route", "marks", "filters", "list", "overview"),
    *("ranges", "run", "graph", "text", "step", "gutter", "transcript", "panel", "finder"),
    *("reader", "keys", "main"),
)
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)


def opening(index: bytes) -> bytes:
    """All but the chunks, which follow the script so that it need not wait for them."""
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = "".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    markup = Template(_asset("page.html")).substitute(policy=policy, style=style)
    return markup.encode() + index + f'<script type="module" async>{script}</script>\n'.encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
