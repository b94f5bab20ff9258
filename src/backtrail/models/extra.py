"""The check that comes before any import of torch."""

from importlib.util import find_spec

from backtrail.errors import UsageError


def require_models() -> None:
    if not all(map(find_spec, ("torch", "transformers", "sklearn"))):
        raise UsageError('a language model needs an extra: in the clone, pip install ".[models]"')
