"""Sharing work among threads. It pays only where NumPy or Arrow does that work, as they release Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

THREADS = min(os.cpu_count() or 1, 4)
FEWEST_ROWS = 50_000
Item = TypeVar("Item")
Result = TypeVar("Result")
_pool = ThreadPoolExecutor(THREADS)


def in_order(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> Iterator[Result]:
    """As `map`, but a few items ahead if there are many `rows`. `work` may not share work out, nor use the database."""
    if rows < FEWEST_ROWS:
        yield from map(work, items)
        return
    waiting: deque[Future[Result]] = deque()
    for item in items:
        waiting.append(_pool.submit(work, item))
        if len(waiting) > THREADS:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def for_each(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    return list(in_order(work, items, rows))
