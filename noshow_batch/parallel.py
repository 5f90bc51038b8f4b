"""Sharing work among threads. It pays only where NumPy or Arrow does that work, as they release Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

THREADS = min(os.cpu_count() or 1, 4)
Item = TypeVar("Item")
Result = TypeVar("Result")
_pool = ThreadPoolExecutor(THREADS)


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, but working a few items ahead. `work` must not itself share work out, nor use the database."""
    waiting: deque[Future[Result]] = deque()
    for item in items:
        waiting.append(_pool.submit(work, item))
        if len(waiting) > THREADS:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def for_each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    items = list(items)
    return list(in_order(work, items) if len(items) > 1 else map(work, items))
