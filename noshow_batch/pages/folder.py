"""Where the files of the lists, the handovers and the logbooks are."""

import os
import re
from contextlib import suppress
from datetime import date
from pathlib import Path

from noshow_batch import files
from noshow_batch.printable import printable
from noshow_batch.settings import Settings

FORMATS = ("html", "xlsx", "pdf")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# An interrupted save in Excel leaves the workbook as a .tmp, or with no suffix.
SEARCHED_SUFFIXES = (*WORKBOOK_SUFFIXES, ".csv", ".tsv", ".txt", ".html", ".htm", ".json", ".zip", ".tmp", "")
SHOWN_NAMES = 10


def path(settings: Settings, run_date: date, kind: str, part: str = "") -> Path:
    return settings.output_dir / (f"calls-{run_date}-{part}.{kind}" if part else f"calls-{run_date}.{kind}")


def handover(settings: Settings, day: date, kind: str = "html") -> Path:
    return settings.output_dir / f"handover-{day}.{kind}"


def report(settings: Settings) -> Path:
    return settings.output_dir / "report.html"


def logbook(settings: Settings, run_date: date) -> Path:
    return settings.output_dir / f"recorded-{run_date}.json"


def part_of(file: Path, run_date: date) -> str | None:
    """None unless it has a name that we give that list's files."""
    found = re.fullmatch(rf"calls-{run_date}(?:-([a-z0-9-]+))?", file.stem)
    return (found[1] or "") if found else None


def date_of(file: Path) -> date | None:
    """Also of `Copia de calls-2027-01-04 (Marta).xlsx`."""
    if found := re.search(r"(?<![a-z])(?:calls|handover|recorded)-(\d{4}-\d\d-\d\d)", file.name, re.IGNORECASE):
        with suppress(ValueError):
            return date.fromisoformat(found[1])
    return None


def is_named_as_ours(file: Path) -> bool:
    """As a copy is too: `Copia de calls-2027-01-04 (2).pdf`. But `missed-calls-2027-01-04.pdf` may be anyone's."""
    return bool(date_of(file) and re.match(r"(?i)(c[oòó]p(ia|y) (de|of) )*(calls|handover|recorded)-", file.name))


def workbooks(settings: Settings) -> list[Path]:
    """Under any name, oldest first."""
    return files.oldest_first(file for file in _files(settings) if file.suffix.lower() in WORKBOOK_SUFFIXES)


def pages(settings: Settings) -> list[Path]:
    """With copies of the HTML ones, which can be searched."""
    return [
        file
        for file in _files(settings)
        if is_named_as_ours(file) and (file.suffix.lower() == ".html" or _is_our_pdf(settings, file))
    ]


def logbooks(settings: Settings) -> list[Path]:
    return sorted(file for file in _files(settings) if (day := date_of(file)) and file == logbook(settings, day))


def ours(settings: Settings) -> list[Path]:
    return [*pages(settings), *workbooks(settings), *logbooks(settings)]


def strays(settings: Settings) -> list[Path]:
    """What may be copies that we neither write nor read: files with a list's date in their name, and any table or text.

    Hidden folders and the source's files are left out.
    """
    found = []
    for parent, folders, names in os.walk(settings.output_dir):
        folders[:] = [name for name in folders if name[0] != "." and Path(parent, name) != settings.source.path]
        found += [Path(parent, name) for name in names]
    known = {*ours(settings), report(settings)}
    return sorted(
        file
        for file in found
        if (date_of(file) or file.suffix.lower() in SEARCHED_SUFFIXES)
        and _is_plain(file)
        and file not in known
        and settings.source.path not in (file, file.parent)
    )


def in_words(settings: Settings, paths: list[Path]) -> str:
    names = ", ".join(printable(path.relative_to(settings.output_dir)) for path in paths[:SHOWN_NAMES])
    return names if len(paths) <= SHOWN_NAMES else f"{names} and {len(paths) - SHOWN_NAMES:,} more"


def dates(settings: Settings) -> set[date]:
    return {day for file in ours(settings) if (day := date_of(file))}


def is_open(workbook: Path) -> bool:
    """Excel and LibreOffice each leave a file beside one that they have open. Excel may shorten a long name."""
    marks = (f"~${workbook.name}", f"~${workbook.name[2:]}", f".~lock.{workbook.name}#")
    return any(workbook.with_name(mark).exists() for mark in marks)


def remove(settings: Settings, day: date) -> None:
    """Its lists, their copies, its handover and its logbook."""
    for file in ours(settings):
        if date_of(file) == day and is_named_as_ours(file):
            file.unlink(missing_ok=True)


def _is_our_pdf(settings: Settings, file: Path) -> bool:
    day = date_of(file)
    return bool(
        day and file.suffix == ".pdf" and (part_of(file, day) is not None or file == handover(settings, day, "pdf"))
    )


def _files(settings: Settings) -> list[Path]:
    if not settings.output_dir.is_dir():
        return []
    return [file for file in settings.output_dir.iterdir() if _is_plain(file)]


def _is_plain(file: Path) -> bool:
    return not file.name.startswith((".", "~$")) and file.is_file()
