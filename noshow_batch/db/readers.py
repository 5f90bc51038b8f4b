"""Keeping those who read a SQLite file from ever blocking a night."""

import os
import sqlite3
import stat
import sys
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from noshow_batch.errors import PassingError


def use_wal(connection: Connection) -> None:
    """In any other mode an open query stops every write. A file that was restored from a dump has lost it."""
    if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        driver.execute("PRAGMA journal_mode = WAL")


def make_way(path: Path, group: str | None) -> None:
    """Whoever opens the file first makes its -wal and -shm, in a group of their own, and a reader leaves them there."""
    if sys.platform == "win32":
        return
    folder = path.parent.stat()
    if group and folder.st_gid == path.stat().st_gid and not folder.st_mode & stat.S_ISGID:
        with suppress(OSError):  # only its owner may
            path.parent.chmod(folder.st_mode | stat.S_ISGID)  # from now on they take the folder's group
    if not _theirs(path):
        return
    _remove_theirs_if_unused(path)
    if theirs := _theirs(path):
        raise PassingError(
            f"{theirs[0]} belongs to someone who has the database open, and we may not write to it. Have them close "
            f"it. So that it does not recur, give {path.parent} their common group, and run chmod g+s on it."
        )


def _theirs(path: Path) -> list[Path]:
    return [file for file in (Path(f"{path}-wal"), Path(f"{path}-shm")) if _is_closed_to_us(file)]


def _is_closed_to_us(file: Path) -> bool:
    """By touching it: one call, as readers make and remove it at any moment. Opening it would drop SQLite's locks."""
    try:
        os.utime(file)
    except FileNotFoundError:
        return False
    except PermissionError:
        return True
    return False


def _remove_theirs_if_unused(path: Path) -> None:
    """A log that is not empty holds their changes."""
    with suppress(OSError), path.open("r+b") as database:
        if sys.platform != "win32":  # which mypy needs to be told here too
            os.lockf(database.fileno(), os.F_TLOCK, 0)  # each of SQLite's connections holds a part of the file
        theirs, log = _theirs(path), Path(f"{path}-wal")
        if log not in theirs or not log.stat().st_size:
            for file in theirs:
                file.unlink()
