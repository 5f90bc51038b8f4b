"""Finding the product's own files, and writing private ones whole or not at all."""

import os
import shutil
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from charset_normalizer import from_bytes

from noshow_batch.errors import UsageError


def shipped(folder: str) -> Path:
    """`migrations` or `templates`: inside the package when installed, beside it in a checkout."""
    inside = Path(__file__).parent / folder
    return inside if inside.is_dir() else inside.parent.parent / folder


def encoding_of(content: bytes) -> str | None:
    """Of text as people save it; None if it is not text. Any mess is allowed: names are odd."""
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "cp1252", "cp850", "utf_16"],
        threshold=10,
        language_threshold=1,  # on a few names, its guess at the language makes Señora Se±ora
        preemptive_behaviour=False,
    ).best()
    return None if match is None else match.encoding


def read_toml(path: Path) -> dict[str, Any]:
    content = path.read_bytes()
    if not (encoding := encoding_of(content)):
        raise UsageError(f"{path} is not text that can be read. Save it as UTF-8.")
    return tomllib.loads(content.decode(encoding).removeprefix("\ufeff"))


def stamp(path: Path) -> str:
    """Changes whenever the file does."""
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """Without those that have gone since they were listed: Excel and exporters save by renaming."""
    modified = {}
    for path in paths:
        with suppress(FileNotFoundError):
            modified[path] = path.stat().st_mtime_ns
    return sorted(modified, key=lambda path: (modified[path], path.name))


def saved_at(path: Path, zone: ZoneInfo) -> datetime:
    """On the hospital's wall clock."""
    return datetime.fromtimestamp(int(path.stat().st_mtime), zone).replace(tzinfo=None)


def make_folder(folder: Path, group: str | None) -> None:
    if not folder.is_dir():
        # On Windows it inherits its parent's permissions, unless 0o700 shuts the clerks out.
        folder.mkdir(0o777 if sys.platform == "win32" else 0o700, parents=True, exist_ok=True)
        _share(folder, group, 0o2770)


def make_file(path: Path, group: str | None) -> None:
    """Create an empty file that only its owner, or the group, can open. An existing one is left as it is."""
    make_folder(path.parent, group)
    try:
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        return
    _share(path, group, 0o660)


@contextmanager
def replacing(path: Path, group: str | None) -> Iterator[Path]:
    """Yield a private draft that takes the name `path` only once it is whole and on disk."""
    discard_drafts(path.parent)
    draft = path.with_name(f".{path.name}.noshow-draft")
    make_file(draft, group)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: bytes, group: str | None) -> None:
    with replacing(path, group) as draft:
        draft.write_bytes(content)


def discard_drafts(folder: Path) -> None:
    """Remove what a killed run left. Callers hold the database's lock, so no draft is in use."""
    for draft in folder.glob(".*.noshow-draft*"):
        draft.unlink()


def _share(path: Path, group: str | None, mode: int) -> None:
    if group and sys.platform != "win32":
        shutil.chown(path, group=group)
        path.chmod(mode)
