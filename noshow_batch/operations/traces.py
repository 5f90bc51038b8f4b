"""Finding a record number in a file, or in a note on someone else."""

import io
import re
from pathlib import Path

from noshow_batch import files
from noshow_batch.calls import workbook
from noshow_batch.errors import Refused
from noshow_batch.exports import archives
from noshow_batch.exports.workbook import is_workbook
from noshow_batch.pages import folder
from noshow_batch.pages.words import Words

UNMISTAKABLE = 5  # characters. A shorter record number could be part of a date, a time or a decimal
ERASED = "…"


def may_name(path: Path, patient_id: str, languages: list[Words]) -> bool:
    """Of one that cannot be searched, the worst is assumed."""
    if path.suffix.lower() not in folder.SEARCHED_SUFFIXES:
        return True
    try:
        content = path.read_bytes()
        is_archive = content.startswith(archives.ZIP) and not is_workbook(io.BytesIO(content))
        members = archives.members(content) if is_archive else [(path.name, content)]
        return any(_pattern(patient_id).search(_text(name, member, languages)) for name, member in members)
    except (OSError, Refused):
        return True


def without(note: str, patient_id: str) -> str:
    """A short record number is taken out only if it is the whole note."""
    if len(_bare(patient_id)) >= UNMISTAKABLE:
        return _pattern(patient_id).sub(ERASED, note)
    return ERASED if note.strip() == patient_id else note


def _pattern(patient_id: str) -> re.Pattern[str]:
    bare = _bare(patient_id)
    before, after = (r"\d", r"\d") if len(bare) >= UNMISTAKABLE else (r"[\w/:.-]", r"[\w/:-]|\.\d")
    return re.compile(rf"(?<!{before})0*{re.escape(bare)}(?!{after})")


def _bare(patient_id: str) -> str:
    """Without its leading zeros, as a spreadsheet saves it."""
    return patient_id.lstrip("0") or patient_id


def _text(name: str, content: bytes, languages: list[Words]) -> str:
    if is_workbook(io.BytesIO(content)):
        return workbook.searchable_text(content, languages)
    if name.lower().endswith((".xlsx", ".xlsm", ".ods", ".pdf")):
        raise Refused("it cannot be searched.")
    return content.decode(files.encoding_of(content) or "latin-1")
