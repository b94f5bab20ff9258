"""The small run of `logs.py`, in every format."""

from formats import (
    headless_logs,
    hermes_logs,
    inspect_logs,
    langchain_logs,
    logs,
    openclaw_logs,
    responses_logs,
    span_logs,
    tau_bench_logs,
)

LOGS = {
    **logs.LOGS,
    **headless_logs.LOGS,
    **hermes_logs.LOGS,
    **inspect_logs.LOGS,
    **langchain_logs.LOGS,
    **openclaw_logs.LOGS,
    **responses_logs.LOGS,
    **span_logs.LOGS,
    **tau_bench_logs.LOGS,
}


def records_of(log):
    return log if isinstance(log, list) else [log]
