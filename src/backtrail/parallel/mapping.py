"""`map`, on workers."""

import pickle
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Generic, NamedTuple

from backtrail.errors import BacktrailError, UsageError
from backtrail.parallel.workers import Answer, Item, Processes, WorkerLostError, Workers, cores_for

_AHEAD_PER_WORKER = 4
_ATTEMPTS = 3


class _Failure(NamedTuple):
    error: Exception


class _Sent(NamedTuple, Generic[Item, Answer]):
    number: int
    item: Item
    future: Future[Answer | _Failure]


def map_in_order(
    job: Callable[[Item], Answer],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    ray: str | None = None,
) -> Generator[Answer, None, None]:
    """`job(item)` for each item, in their order. Closing the iterator ends the workers.

    Workers must be able to import the job, which runs again on an item if its worker dies.
    """
    cores, rest = cores_for(workers), iter(items)
    first = list(islice(rest, 2))
    items = chain(first, rest)
    if not first or (ray is None and 1 in (cores, len(first))):
        yield from map(job, items)
        return
    with closing(_workers(partial(_attempt, job), cores, ray)) as pool:
        ahead: deque[_Sent[Item, Answer]] = deque()
        for number, item in enumerate(items, 1):
            ahead.append(_Sent(number, item, pool.submit(item)))
            if len(ahead) >= _AHEAD_PER_WORKER * pool.count:
                yield _answer(ahead.popleft(), pool)
        while ahead:
            yield _answer(ahead.popleft(), pool)


def _workers(job: Callable[[Item], Answer], cores: int, ray: str | None) -> Workers[Item, Answer]:
    if ray is not None:
        from backtrail.parallel.cluster import Cluster

        return Cluster(job, ray, cores)
    try:
        pickle.dumps(job)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UsageError(f"cannot send this to other processes ({error}); use one worker") from None
    return Processes(job, cores)


def _attempt(job: Callable[[Item], Answer], item: Item) -> Answer | _Failure:
    """An error travels as an answer, so that it is not taken for a worker's death."""
    try:
        return job(item)
    except BacktrailError as error:
        return _Failure(error)
    except Exception:  # Pickling would lose its traceback, or fail.
        return _Failure(RuntimeError(f"a worker's job failed:\n{traceback.format_exc()}"))


def _answer(sent: _Sent[Item, Answer], pool: Workers[Item, Answer | _Failure]) -> Answer:
    for attempt in range(_ATTEMPTS):
        with suppress(WorkerLostError):
            answer = (pool.submit(sent.item) if attempt else sent.future).result()
            if isinstance(answer, _Failure):
                raise answer.error
            return answer
    raise UsageError(
        f"worker processes keep dying on item {sent.number}, perhaps for lack of memory; "
        "try `--workers 1`"
    )
