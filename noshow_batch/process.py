"""Setting up the process that the command runs in."""

import gc
import io
import logging
import os
import signal
import sys
from functools import cache
from typing import TextIO

from noshow_batch.printable import printable_lines


class _Terminal(logging.StreamHandler[TextIO]):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def prepare(log: logging.Logger) -> None:
    """Before any large library is imported. Only `log` reaches the terminal, as libraries' messages may quote data."""
    logging.basicConfig(handlers=[logging.NullHandler()])
    logging.captureWarnings(True)
    log.handlers = [_Terminal()]
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an accent must not fail a finished night
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it rolls back, as Ctrl-C does
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the fit's blocks are too small to share out
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that NumPy can reuse what Arrow frees
    _pause_collecting()


@cache
def _pause_collecting() -> None:
    """Until `libraries_are_loaded`, and once: a second command in this process would freeze the first one's garbage."""
    gc.disable()


def libraries_are_loaded() -> None:
    """From here on garbage is collected, but never among the modules: scanning them takes a tenth of a night."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()
