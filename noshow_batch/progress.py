"""Telling a person at a terminal what a long command is doing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from noshow_batch.printable import printable

_watchers: list[Callable[[str], None]] = []


def progress(text: str) -> None:
    for watcher in _watchers:
        watcher(text)


@contextmanager
def shown() -> Iterator[None]:
    """Show progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        _watchers.append(lambda text: status.update(Text(printable(text))))
        try:
            yield
        finally:
            _watchers.pop()
