"""Whether a file may name a patient."""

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


def may_name(path: Path, patient_id: str, languages: list[Words]) -> bool:
    """Of one that cannot be searched, the worst is assumed."""
    if path.suffix.lower() not in folder.SEARCHED_SUFFIXES:
        return True
    try:
        content = path.read_bytes()
        is_archive = content.startswith(archives.ZIP) and not is_workbook(io.BytesIO(content))
        members = archives.members(content) if is_archive else [(path.name, content)]
        return any(mentions(_text(name, member, languages), patient_id) for name, member in members)
    except (OSError, Refused):
        return True


def mentions(text: str, patient_id: str) -> bool:
    """Also without its leading zeros, as a spreadsheet saves it."""
    bare = patient_id.lstrip("0") or patient_id
    before, after = (r"\d", r"\d") if len(bare) >= UNMISTAKABLE else (r"[\w/:.-]", r"[\w/:-]|\.\d")
    return bool(re.search(rf"(?<!{before})0*{re.escape(bare)}(?!{after})", text))


def _text(name: str, content: bytes, languages: list[Words]) -> str:
    if is_workbook(io.BytesIO(content)):
        return workbook.searchable_text(content, languages)
    if name.lower().endswith((".xlsx", ".xlsm", ".ods", ".pdf")):
        raise Refused("it cannot be searched.")
    return content.decode(files.encoding_of(content) or "latin-1")
