"""Errors that users can fix, and how any error is described without leaking data."""

import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from noshow_batch.printable import printable


class NoshowError(Exception):
    """Its message names the cause and the fix, and holds no patient's details and no password."""

    exit_status = 1


class UsageError(NoshowError):
    """A wrong call or wrong settings."""

    exit_status = 2


class PassingError(NoshowError):
    """A failure that may be gone in a few minutes, so the scheduler tries again."""


class Refused(NoshowError):
    """A whole export that cannot be trusted."""


class Fault(NamedTuple):
    """Something wrong that does not stop the list. The sheet words `kind`; `detail` is for the analyst."""

    kind: str  # an entry under [fault] in the wording
    detail: str


def kinds(faults: list[Fault]) -> list[str]:
    return sorted({fault.kind for fault in faults})


@dataclass(kw_only=True)
class Messages:
    """What a stage has to say besides its result."""

    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def add_messages(self, other: "Messages") -> None:
        self.notes += other.notes
        self.faults += [fault for fault in other.faults if fault not in self.faults]


def describe(error: BaseException) -> str:
    """A text that is safe to log. Libraries quote values in their messages, so those are left out."""
    if isinstance(error, NoshowError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = printable(error.filename or "a file")
        return f"Cannot use {place}: {error.strerror}. Check the path, its permissions and the free space."
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parent)]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in [*ours, *frames[-1:]])
    return f"Unexpected {type(error).__name__} at {trail}. Its text is withheld, as it may quote patient data."
