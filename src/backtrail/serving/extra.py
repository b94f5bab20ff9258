"""The check that comes before any import of the web framework."""

from importlib.util import find_spec

from backtrail.errors import UsageError


def require_serve() -> None:
    if not all(map(find_spec, ("fastapi", "httpx", "prometheus_client", "uvicorn"))):
        raise UsageError('the server needs an extra: in the clone, pip install ".[serve]"')
