"""One validation for every source: from cells to typed appointments, rejected rows and notes."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noshow_batch.errors import Refused
from noshow_batch.intake import columns, dates, statuses, values
from noshow_batch.intake.table import MAX_CELL_CHARACTERS, RawTable
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import fold

BAD_SHARE, FEW_BAD_ROWS = 0.2, 5
NUMBERS: dict[str, Callable[[str], float | None]] = {
    "age": partial(values.number, most=120),
    "distance_km": partial(values.number, most=5000, whole=False),
    "previous_no_shows": partial(values.number, most=10_000),
    "days_since_last": partial(values.number, most=40_000),
    "first_visit": values.yes_no,
    "do_not_call": values.yes_no,
    "deceased": values.yes_no,
}
DATES = ("starts_at", "booked_at", "cancelled_at", "birth_date")
WORDS = ("patient_id", "specialty", "area", "visit_type", "clinician", "location")
JOINED = {"patient_name": (("surname", "surname2"), " "), "phone": (("phone2", "phone3"), " / ")}


@dataclass
class Validated:
    rows: pd.DataFrame  # only the columns that the export has
    rejected: pd.DataFrame  # sheet, line, column_name, reason, and what could be read of their identity
    date_order: str | None  # if the file proves it
    unreadable: dict[str, int]  # optional values left missing, by column
    notes: list[str]
    understood: dict[str, str]  # for --dry-run


def validate(raw: RawTable, settings: Settings, saved_at: datetime, earlier_order: str | None = None) -> Validated:
    """`raw` is used up, to free its memory."""
    source = settings.source
    cells = _cells(raw, columns.defaults(source))
    rows = pd.DataFrame({"line": cells.pop("line").to_numpy()})
    moments = {name: dates.read(cells.pop(name), _years(name, saved_at)) for name in DATES if name in cells}
    proved = dates.settle_order(moments.values(), rows.line.to_numpy(), source.date_order)
    order = source.date_order or proved or earlier_order or dates.DAY_FIRST

    unreadable = {}
    times = dates.read_times(values.words(cells.pop("time"))) if "time" in cells else None
    no_start = moments["starts_at"].blank
    for name in list(moments):
        column = moments.pop(name)
        seconds = column.local(order, settings.zone)
        if name == "starts_at" and times is not None:
            seconds = dates.add_times(seconds, times, settings.zone)
        rows[name] = dates.to_datetimes(seconds)
        unreadable[name] = np.isnan(seconds) & ~column.blank
    for name in NUMBERS.keys() & cells.keys():
        words = values.words(cells.pop(name), blanks=("",))
        rows[name] = values.convert(words, NUMBERS[name], "float64" if name == "distance_km" else "float32")
        unreadable[name] = rows[name].isna().to_numpy() & (words.codes >= 0)
    _read_words(cells, rows, raw.headers)

    status_words = {name: values.words(cells.pop(name)) for name in columns.STATUS_COLUMNS if name in cells}
    not_past = (rows.starts_at >= pd.Timestamp(saved_at.date())).to_numpy()
    rows["status"] = statuses.read(status_words, dict(source.statuses), not_past)

    time_is_bad = np.isnan(times[0]) if times is not None else np.zeros(len(rows), bool)
    problems = [
        ("", "it has more cells than the header: a separator in a value needs quotes", cells.get("overflow")),
        ("patient_id", "no patient id", rows.patient_id.isna()),
        ("starts_at", "no date", no_start),
        ("time", "unreadable time", rows.starts_at.isna() & time_is_bad),
        ("starts_at", "unreadable date or time", rows.starts_at.isna()),
        ("specialty", "no specialty", rows.specialty.isna()),
        (next(iter(status_words)), "unknown status word", rows.status.isna()),
    ]
    found = np.select([np.asarray(False if mask is None else mask) for *_, mask in problems], range(len(problems)), -1)
    good = found < 0
    bad = np.flatnonzero(~good)
    bad = bad[~_is_furniture(rows.iloc[bad], raw, bad)]
    rejected = (
        rows.iloc[bad]
        .filter(["line", "sheet", "appointment_id", "patient_id", "starts_at"])
        .assign(
            column_name=[raw.headers.get(problems[kind][0], problems[kind][0]) for kind in found[bad]],
            reason=[problems[kind][1] for kind in found[bad]],
        )
    )
    notes = _unknown_words(status_words, rows, found == len(problems) - 1, dict(source.statuses))
    _refuse_if_mostly_bad(rejected, int(good.sum()), notes)
    counts = {name: int((mask & good).sum()) for name, mask in sorted(unreadable.items())}
    understood = {name: f'column "{header}"' for name, header in raw.headers.items()} | {"dates": order}
    for name, words in status_words.items():
        for word, count in pd.Series(words[good]).value_counts().loc[lambda counts: counts > 0].items():
            understood[f'"{word}"'] = f"{statuses.meaning(word, name, dict(source.statuses))} ({count:,})"
    rows = rows if good.all() else rows[good].reset_index(drop=True)
    return Validated(rows, rejected, proved, {name: n for name, n in counts.items() if n}, notes, understood)


def _cells(raw: RawTable, defaults: dict[str, str]) -> dict[str, pa.ChunkedArray]:
    cells = dict(zip(raw.cells.column_names, raw.cells.columns, strict=True))
    for name, header in raw.headers.items():
        too_long = pc.greater(pc.binary_length(cells[name]), MAX_CELL_CHARACTERS)
        if pc.any(too_long).as_py():
            line = cells["line"].filter(too_long)[0]
            raise Refused(f'line {line}, column "{header}", is longer than {MAX_CELL_CHARACTERS:,} bytes. Shorten it.')
    has_status = bool(cells.keys() & set(columns.STATUS_COLUMNS))
    for name, value in defaults.items():
        if name not in cells and not (name == "status" and has_status):
            cells[name] = pa.chunked_array([pa.repeat(value, len(raw.cells))])
    raw.cells = raw.cells.select(
        [name for name in raw.headers if name in (*columns.NEEDED, "appointment_id", "time", *columns.STATUS_COLUMNS)]
    )
    return cells


def _years(column: str, saved_at: datetime) -> range:
    """Outside these lie the stand-ins for "unknown", such as 1900-01-01 and 9999-12-31."""
    return range(1901, saved_at.year + 1) if column == "birth_date" else range(1990, saved_at.year + 31)


def _read_words(cells: dict[str, pa.ChunkedArray], rows: pd.DataFrame, headers: dict[str, str]) -> None:
    for name in (name for name in (*WORDS, "sheet") if name in cells):
        rows[name] = values.words(cells.pop(name))
    if "sex" in cells:
        rows["sex"] = values.sex(values.words(cells.pop("sex")))
    if "appointment_id" in cells:
        ids = cells.pop("appointment_id").fill_null("").combine_chunks()
        rows["appointment_id"] = values.blank_to_null(values.tidy(ids)).to_pandas()
    for name, (extras, joiner) in JOINED.items():
        blanks = ("", "NULL", "\\N") if name == "patient_name" else (*values.NOTHING, "0")
        parts = [values.words(cells.pop(part), blanks) for part in (name, *extras) if part in cells]
        if name == "phone":  # a rounded number would ring a stranger
            parts = [
                part.remove_categories(part.categories[part.categories.str.match(values.ROUNDED)]) for part in parts
            ]
        if len(parts) > 1:
            texts = [pa.array(part).cast(pa.string()).fill_null("") for part in parts]
            joined = pc.utf8_trim(pc.binary_join_element_wise(*texts, joiner), joiner)
            parts = [values.words(pc.replace_substring(joined, joiner * 2, joiner), ("",))]
        if parts:
            rows[name] = parts[0]

    for name in rows.columns.intersection(["patient_id", "appointment_id"]):
        suspects = rows[name][rows[name].str.contains("+", regex=False, na=False)]
        if len(rounded := suspects[suspects.astype("str").str.match(values.ROUNDED)]):
            raise Refused(
                f'a spreadsheet has rounded the ids in "{headers.get(name, name)}" to the form 1,23457E+13, first on '
                f"line {rows.line[rounded.index[0]]}; they would merge patients or appointments. "
                "Export again with that column as text."
            )
    ids = rows.patient_id.cat.categories
    if (
        fold(headers.get("patient_id", "")) in ("paciente", "patient")
        and len(ids)
        and ids.str.contains(r"\d").mean() < 0.5
    ):
        raise Refused(
            f'"{headers["patient_id"]}" holds names, and namesakes would merge. Add the record number to the '
            'export, or name its column under [source.columns]: patient_id = "<its header>".'
        )


def _is_furniture(rows: pd.DataFrame, raw: RawTable, places: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which unreadable rows are no appointments: blank lines, rules, totals, footers and repeated headers."""
    texts = raw.cells.take(places).to_pandas().fillna("")
    filled = texts.apply(lambda column: column.str.contains(r"[\pL\pN]"))
    sums_up = texts.apply(
        lambda column: column.str.contains(r"(?i)^\W*(?:sub|gran |grand )?(?:total|suma|sum\b|p[aá]g(?:ina|e)?\b)")
    )
    repeats = texts.apply(lambda column: column.str.strip() == raw.headers[column.name])
    if texts.empty:
        return np.zeros(len(places), bool)
    furniture = (filled.sum(axis=1) <= 1) | sums_up.any(axis=1) | (repeats.sum(axis=1) >= 2)
    return np.asarray(furniture & rows.starts_at.isna().to_numpy())


def _unknown_words(
    status_words: dict[str, pd.Categorical], rows: pd.DataFrame, unknown: NDArray[np.bool_], mapping: dict[str, str]
) -> list[str]:
    counts: Counter[str] = Counter()
    for name, words in status_words.items():
        seen = pd.Series(words[unknown]).value_counts()
        counts.update({word: n for word, n in seen[seen > 0].items() if not statuses.meaning(word, name, mapping)})
    personal = [rows[name].cat.categories for name in ("patient_id", *JOINED) if name in rows]
    if len(counts) > 20 or any(
        len(word) > 60 or re.search(r"\d{4}", word) or any(word in known for known in personal) for word in counts
    ):
        return ["the status column holds text that is no status; name the right one under [source.columns]"]
    return [
        f'unknown status "{word}" in {count:,} row{"s" * (count != 1)}. Under [source.statuses] write '
        f'"{word}" = "attended", "no_show", "booked" or "cancelled"'
        for word, count in counts.most_common()
    ]


def _refuse_if_mostly_bad(rejected: pd.DataFrame, good: int, notes: list[str]) -> None:
    bad = len(rejected)
    if bad and (not good or (bad >= FEW_BAD_ROWS and bad > BAD_SHARE * (bad + good))):
        worst = rejected[rejected.reason == rejected.reason.mode()[0]].iloc[0]
        mend = "; ".join(notes) or "Mend the export, or name the right column under [source.columns]"
        raise Refused(
            f"{bad:,} of its {bad + good:,} rows cannot be read. Most often: {worst.reason}, first on line "
            f'{worst.line}, column "{worst.column_name}". {mend[0].upper()}{mend[1:]}.'
        )
