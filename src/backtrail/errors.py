"""The exceptions that Backtrail raises on purpose. Their messages are written for people."""


class BacktrailError(Exception):
    """Base of every error that names its cause and needs no traceback."""


class UsageError(BacktrailError):
    """The caller asked for something that cannot be done: a bad option or settings file."""


class LogError(BacktrailError):
    """A log cannot be read. A scan turns this into an `error` row and goes on."""


class ModelError(BacktrailError):
    """A model gave no usable answer. That is an outcome of its own, and never a safe one."""


class ModelTimeoutError(ModelError):
    """A model did not answer in time."""
