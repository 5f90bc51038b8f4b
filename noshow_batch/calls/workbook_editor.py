"""Changing a workbook that a clerk has saved, without losing anything of theirs."""

import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from noshow_batch.calls.revision import CHANGES
from noshow_batch.calls.sheet import Row
from noshow_batch.calls.workbook import CLERKS_OWN, REVISABLE, cells, column_names, result_words, seal, with_names
from noshow_batch.calls.workbook_writer import row_height
from noshow_batch.columns import MARKS
from noshow_batch.errors import Refused
from noshow_batch.exports.table import cell_text
from noshow_batch.pages.words import Words
from noshow_batch.vocabulary import REACHED, fold

DETAILS = ("name", "age", "phone", "appointment", "specialty", "remarks", "last_call", "risk", "reasons")


class Rows(NamedTuple):
    """What a saved workbook should show."""

    run_date: date
    own: list[Row]  # of its part, which it must have
    others: list[Row]  # that have changed, in case it has them and they are still to be phoned


def revise(path: Path, rows: Rows, words: Words, languages: list[Words]) -> bytes | None:
    """The same workbook with the list's changes in it, or None if it has them all."""
    book = _open(path)
    before, meanings = _values(book), result_words(languages)
    waiting, others = ({row.patient_id: row for row in group} for group in (rows.own, rows.others))
    last: dict[str, Any] = {}
    for last in _rows(book, languages):
        patient_id = cell_text(last["record"].value).strip()
        typed = {meanings.get(fold(cell_text(last[name].value))) for name in ("result", "result2") if name in last}
        is_dealt_with = not typed.isdisjoint((*REACHED, *MARKS))
        if row := waiting.pop(patient_id, None) or (None if is_dealt_with else others.get(patient_id)):
            _revise_row(last, cells(row, rows.run_date, words), words, struck=row.is_struck)
    for row in waiting.values():
        if last and not row.is_struck:
            _append(last, cells(row, rows.run_date, words))
    return None if _values(book) == before else _saved(book)


def without_patient(path: Path, patient_id: str, languages: list[Words]) -> bytes:
    """Their rows of our table are emptied. Anywhere else, a row that names them may be about others too."""
    book = _open(path)
    for page in book:
        for line, (names, row) in enumerate(with_names(list(page.values), languages), 1):
            if names and _is_record(row[names.index("record")], patient_id):
                for cell in (cell for cell in page[line] if cell.value is not None or cell.comment):
                    cell.value = cell.comment = None
    return _saved(book)


def _is_record(value: object, patient_id: str) -> bool:
    """Made into a number, it has lost its zeros."""
    if isinstance(value, int | float):
        return cell_text(value) == patient_id.lstrip("0")
    return cell_text(value).strip() == patient_id


def _revise_row(row: dict[str, Any], own: dict[str, object], words: Words, *, struck: bool) -> None:
    reference = cell_text(row["reference"].value) if "reference" in row else ""
    if "record" not in own:
        changes = dict.fromkeys(DETAILS)
    else:
        ours = [name for name in REVISABLE if name in row and seal(name, row[name].value) in reference]
        emptied = [name for name in DETAILS if name in row and row[name].value is None]
        changes = {name: own.get(name) for name in (*ours, *emptied)}
    typed = {name: cell_text(row[name].value) for name in ("result", "result2") if name in row and row[name].value}
    recorded = f"{words('column.result')}: {own['result']}" if own.get("result") not in (None, *typed.values()) else ""
    warning = "; ".join(filter(None, (str(own["warning"]), recorded)))
    if "warning" in row:
        changes["warning"] = _beside(_less_our_own(row["warning"].value, words), warning)
    elif "appointment" in row and "record" in own:  # as 1.0.0 wrote it
        changes["appointment"] = _beside(
            row["appointment"].value, f"{warning}: {own['appointment']}" if warning else ""
        )
    if not struck:
        seals = "".join(f" {seal(name, text)}" for name, text in typed.items())
        changes["reference"] = str(own["reference"]).replace("=", f"{seals}=")
    for name in changes.keys() & row.keys():
        _set(row[name], changes[name])
    for name in row.keys() & set(DETAILS):
        font = copy(row[name].font)
        font.strike = struck or (font.strike and not own["warning"])
        row[name].font = font
    dimensions = row["record"].parent.row_dimensions[row["record"].row]
    dimensions.height = max(dimensions.height or 0, row_height(own))


def _less_our_own(value: object, words: Words) -> str:
    ours = (*(words(f"change.{change}") for change in CHANGES), f"{words('column.result')}: ")
    return "\n".join(line for line in cell_text(value).splitlines() if not line.startswith(ours))


def _beside(value: object, news: str) -> str:
    """The latest word comes first, and whatever stood there stays."""
    text = cell_text(value)
    return text if text.startswith(news) else "\n".join(filter(None, (news, text)))


def _append(like: dict[str, Any], own: dict[str, object]) -> None:
    page = like["record"].parent
    line = page.max_row + 1
    for name, above in like.items():
        cell = page.cell(line, above.column)
        _set(cell, own.get(name))
        cell.alignment, cell.border = copy(above.alignment), copy(above.border)
        cell.number_format = above.number_format
        if name in CLERKS_OWN:
            cell.fill = copy(above.fill)
    page.row_dimensions[line].height = row_height(own)


def _set(cell: Any, value: object) -> None:
    cell.value = None if value == "" else value
    if isinstance(cell.value, str):
        cell.data_type = "s"  # never a formula


def _rows(book: Any, languages: list[Words]) -> Iterator[dict[str, Any]]:
    """Each row's cells by our names, from the header on."""
    for page in book:
        names = None
        for row in page.iter_rows():
            names = names or column_names((cell.value for cell in row), languages)
            if names and any(cell.value is not None for cell in row):
                yield {name: cell for name, cell in zip(names, row, strict=True) if name}
        if names:
            return


def _values(book: Any) -> list[list[object]]:
    return [list(page.values) for page in book]


def _open(path: Path) -> Any:
    import openpyxl  # slow to import, and most nights do not need it

    if path.suffix.lower() == ".xlsx":  # saving an xlsm would lose its macros
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it raises whatever its parsers do
            return openpyxl.load_workbook(io.BytesIO(path.read_bytes()))
    raise Refused("it cannot be changed here. Save it as xlsx, or remove it.")


def _saved(book: Any) -> bytes:
    book.save(content := io.BytesIO())
    return content.getvalue()
