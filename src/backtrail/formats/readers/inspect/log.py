"""Inspect AI's evaluation logs. A run is one sample in one epoch."""

from collections.abc import Iterator
from typing import Any

from backtrail.errors import LogError
from backtrail.formats.builder import RunBuilder
from backtrail.formats.format import Part
from backtrail.formats.readers.inspect.events import Attempt
from backtrail.formats.readers.inspect.messages import Messages
from backtrail.formats.values import Object, as_list, as_object, first, objects, word


def detect(log: Any) -> bool:
    if isinstance(log, list):
        return any(is_log(record) or _is_sample(record) for record in log)
    return _is_sample(log)  # Or else it would pass for a plain chat, and lose its events.


def is_log(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and isinstance(spec := record.get("eval"), dict)
        and ("samples" in record or ("task" in spec and "model" in spec))
    )


def parts(record: Any) -> Iterator[Part]:
    if not is_log(record):
        yield Part(_name(record) if _is_sample(record) else "", record)
        return
    spec, samples = record["eval"], as_list(record.get("samples"))
    name = word(first(spec, "eval_id", "task_id", "task"))
    if len(samples) < 2:
        yield Part(f"{name} {_name(samples[0]) if samples else ''}", record)
        return
    header = {"eval": {"task": spec.get("task")}, "status": record.get("status")}
    for position, sample in enumerate(samples):
        yield Part(f"{name} {_name(sample) or position}", header | {"samples": [sample]})


def read(log: Any, run: RunBuilder) -> None:
    header: Object = {}
    samples: dict[str, Object] = {}
    for record in as_list(log):
        if is_log(record):
            header = record
        elif not _is_sample(record):
            run.unknown("record type", as_object(record).get("type"))
            continue
        for sample in objects(record.get("samples") if record is header else record):
            samples[_name(sample) or str(len(samples))] = sample  # Logged again, it is replaced.
    task, status = word(as_object(header.get("eval")).get("task")), word(header.get("status"))
    if not samples:
        raise LogError(no_samples(header))
    if len(samples) == 1 and (name := _name(*samples.values())):
        run.id = f"{task}/{name}" if task else name
    elif len(samples) > 1:
        run.warn(f"{len(samples)} samples were read as one run")
    if status not in ("", "success"):
        run.warn(f"the evaluation did not finish (its status is {status[:60]!r})")
    for sample in samples.values():
        _add_sample(run, sample)


def no_samples(header: Object) -> str:
    """Why a log with this header has no samples."""
    if error := word(as_object(header.get("error")).get("message")):
        return f"the Inspect log has no samples: the evaluation failed ({error[:200]})"
    if as_object(as_object(header.get("eval")).get("config")).get("log_samples") is False:
        return "the Inspect log has no samples: run the evaluation without --no-log-samples"
    if header.get("status") in ("started", "cancelled"):
        return "the Inspect log has no samples: none had finished when it was written"
    return "the Inspect log has no samples: it holds only the header"


def _add_sample(run: RunBuilder, sample: Object) -> None:
    run.at(sample)
    if error := word(as_object(sample.get("error")).get("message")):
        run.warn(f"the sample ended in an error ({error[:200]})")
    if old := as_object(sample.get("transcript")):  # Where logs of 2024 kept these.
        sample = sample | {"events": old.get("events"), "attachments": old.get("content")}
    messages = Messages(sample, run)
    for retry in objects(sample.get("error_retries")):
        run.warn("an earlier attempt failed, and only its last conversation is in the log")
        Attempt(sample | {"input": None}, [], messages, run).add(retry.get("events"))
    Attempt(sample, objects(sample.get("messages")), messages, run).add(sample.get("events"))


def _is_sample(record: Any) -> bool:
    """One that was taken out of its log."""
    return isinstance(record, dict) and "epoch" in record and record.keys() >= {"target", "events"}


def _name(sample: Any) -> str:
    name, epoch = (word(as_object(sample).get(key)) for key in ("id", "epoch"))
    return f"{name}_epoch_{epoch or 1}" if name else ""
