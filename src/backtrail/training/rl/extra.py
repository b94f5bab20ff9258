"""Imported before Gymnasium or PettingZoo, so that their absence gives the install command."""

from importlib.util import find_spec

from backtrail.errors import UsageError

if not all(map(find_spec, ("gymnasium", "pettingzoo"))):
    raise UsageError('an environment needs an extra: in the clone, pip install ".[rl]"')
