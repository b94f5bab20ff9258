"""The checks that come before any import of torch."""

from importlib.util import find_spec

from backtrail.errors import UsageError


def require_models() -> None:
    if not all(map(find_spec, ("torch", "transformers", "sklearn"))):
        raise UsageError('a language model needs an extra: in the clone, pip install ".[models]"')


def require_training(*more: str) -> None:
    if not all(map(find_spec, ("accelerate", "peft", "scipy", "torch", "transformers", *more))):
        raise UsageError('this needs an extra: in the clone, pip install ".[train]"')


def require_circuits() -> None:
    if not all(map(find_spec, ("torch", "transformers", "nnsight", "sparsify", "lancedb"))):
        raise UsageError('circuits need an extra: in the clone, pip install ".[circuits]"')
