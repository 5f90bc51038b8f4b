"""Writing a new workbook."""

import io
import math

import xlsxwriter

from noshow_batch.calls.sheet import Sheet
from noshow_batch.calls.workbook import CLERKS_OWN, WIDTHS, cells
from noshow_batch.exports.table import cell_text
from noshow_batch.pages.words import Words
from noshow_batch.vocabulary import RESULTS

LINE_POINTS = 15


def write(sheet: Sheet, words: Words) -> bytes:
    names = [name for name in WIDTHS if sheet.show_risk or name not in ("risk", "reasons")]
    rows = [cells(row, sheet.call_list.run_date, words) for row in sheet.every_row]
    as_text = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True, **as_text}) as book:
        page = book.add_worksheet(words("workbook.synthetic" if sheet.call_list.synthetic else "workbook.sheet"))
        head = book.add_format({"bold": True, "bg_color": "#E4E4E4", "bottom": 1})
        for column, name in enumerate(names):
            page.set_column(column, column, WIDTHS[name] or None, None, {"hidden": not WIDTHS[name]})
            page.write_string(0, column, words(f"column.{name}"), head)
            styles = {struck: book.add_format(_style(name, struck=struck)) for struck in (False, True)}
            for line, (row, own) in enumerate(zip(sheet.every_row, rows, strict=True), 1):
                value = own.get(name)
                write_cell = page.write_string if value and isinstance(value, str) else page.write
                write_cell(line, column, value, styles[row.is_struck])
        for line, own in enumerate(rows, 1):
            page.set_row(line, row_height(own))
        choices = {"validate": "list", "source": [words(f"result.{name}") for name in RESULTS]}
        for column in (names.index("result"), names.index("result2")):
            page.data_validation(1, column, len(rows) + 200, column, dict(choices))  # with room for additions
        page.autofilter(0, 0, len(rows), len(names) - 1)
        page.freeze_panes(1, 2)
        page.set_landscape()
        page.set_paper(9)
        page.fit_to_pages(1, 0)
        page.repeat_rows(0)
        page.set_header("&C&A")
        page.ignore_errors({"number_stored_as_text": "A1:Z1048576"})
    return content.getvalue()


def row_height(own: dict[str, object]) -> int:
    """Spreadsheets do not fit a row to its text until someone types in it."""
    lines = [
        sum(math.ceil(len(line) / WIDTHS[name]) for line in cell_text(value).splitlines())
        for name, value in own.items()
        if WIDTHS[name] and isinstance(value, str)
    ]
    return LINE_POINTS * min(max(2, *lines), 20)


def _style(name: str, *, struck: bool) -> dict[str, object]:
    style: dict[str, object] = {"valign": "top", "text_wrap": True, "num_format": "@", "bottom": 4}
    if shape := {"position": "0", "age": "0", "risk": "0%"}.get(name):
        style |= {"num_format": shape, "align": "center"}
    if name in CLERKS_OWN:
        return style | {"bg_color": "#FFF8DC"}
    return style | ({"bold": True} if name == "warning" else {"font_strikeout": struck})
