"""Telling a text that was cut short from one that only lacks its last line break."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from noshow_batch.columns import NEEDED, STATUS_COLUMNS, with_parts
from noshow_batch.errors import Refused
from noshow_batch.exports.headers import Header, Row

CUT_SHORT = "it ends in the middle of its last row. Replace it or, if it is whole, end it with a line break."
ENOUGH_ROWS = 5  # to know what a column's cells look like
MANY_ROWS = 20  # to know that none of them is blank
PHONE_DIGITS = 9  # a number with as many may be whole, however long the others are


@dataclass(frozen=True)
class Ending:
    is_a_break: bool | None = None  # None unless the export is text
    open_column: str | None = None  # ours in which it ends, if not in a line break


def without_a_break(header: Header, rows: Sequence[Row]) -> Ending:
    """`rows` are the last ones. Raises Refused if the very last is only the start of one like the others."""
    if not rows:
        return Ending(False)
    last, place = rows[-1], len(rows[-1]) - 1
    others = [row for row in rows[:-1] if sum(map(bool, row)) > 1]
    column = next((name for name, at in header.positions.items() if at == place), None)
    if not others or not _is_like(last, others):  # such as a total
        return Ending(False, None if others else _whole_name(column))
    if len(last) < min(map(len, others)):
        raise Refused(CUT_SHORT)
    cells = [row[place] for row in others if len(row) > place]
    if _whole_name(column) == "phone" and _is_part_of_a_phone(last[place], cells):
        raise Refused(CUT_SHORT)
    if column in (*NEEDED, *STATUS_COLUMNS, "time") and _is_only_a_start(last[place], cells):
        raise Refused(CUT_SHORT)
    return Ending(False, _whole_name(column))


def _whole_name(column: str | None) -> str | None:
    return "phone" if column in with_parts("phone") else column


def _shape(cell: str) -> str:
    return re.sub(r"\d", "9", cell.strip())


def _is_like(last: Row, others: Sequence[Row]) -> bool:
    starts_alike = any(_shape(row[0]).startswith(_shape(last[0])) for row in others)
    return (starts_alike and bool(last[0])) or sum(map(bool, last)) > 2


def _is_part_of_a_phone(cell: str, others: Sequence[str]) -> bool:
    def digits(text: str) -> int:
        return sum(map(str.isdigit, re.split("[/;,]", text.rstrip(" /;,"))[-1]))

    usual = [count for count in map(digits, others) if count]
    if not cell.strip():  # where no other row lacks one
        return len(usual) == len(others) >= MANY_ROWS
    return bool(usual) and 0 < digits(cell) < min(*usual, PHONE_DIGITS)


def _is_only_a_start(cell: str, others: Sequence[str]) -> bool:
    shapes, shape = set(map(_shape, others)), _shape(cell)
    return len(others) >= ENOUGH_ROWS and shape not in shapes and any(other.startswith(shape) for other in shapes)
