"""One validation for every source: from cells to typed appointments, rejected rows and notes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from noshow_batch.arrays import Mask
from noshow_batch.columns import COLUMNS
from noshow_batch.errors import Refused
from noshow_batch.exports import decoding, headers, layout, rejects, statements, statuses, texts
from noshow_batch.exports.cell_reader import Reader
from noshow_batch.exports.ending import Ending
from noshow_batch.exports.statements import Statement
from noshow_batch.exports.table import MAX_CELL_BYTES, RawTable
from noshow_batch.moments import have_times
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import CANCELLED


@dataclass(frozen=True)
class Validated:
    # Those of columns.COLUMNS that the export has, less the marks. Also `line`, perhaps `sheet`, `suspect`, and
    # `unstated` and `rescheduled` as in statuses.Statuses.
    rows: pd.DataFrame
    rejected: pd.DataFrame  # as in rejects.Verdict
    marked: dict[str, list[str]]  # the patients with each mark on any row, rejected ones too
    phoneless: list[str]  # the patients without a phone, in an export that has phones
    columns: list[str]  # ours that it has
    guessed: tuple[str, ...]  # columns whose meaning neither it nor earlier exports prove
    habits: dict[str, str]  # what it proves about its source's way of writing
    ending: Ending
    unreadable: dict[str, int]  # optional values left missing, by column
    notes: list[str]
    faults: list[str]  # that last as long as it is its feed's newest
    statements: list[Statement]
    free_slots: int
    understood: dict[str, str]  # for --dry-run


def validate(
    raw: RawTable, settings: Settings, saved_at: datetime, habits: Mapping[str, str], *, dry_run: bool = False
) -> Validated:
    """`habits` are what earlier exports of the same source proved. A dry run stores nothing, so it may quote more."""
    _refuse_long_cells(raw)
    reader, mapping = Reader(raw, settings, saved_at, habits), settings.source.statuses
    # Each column's text is freed once it is read, if the caller keeps no hold of it.
    raw = replace(raw, cells=raw.cells.select([name for name in raw.headers if name in layout.TELLING_COLUMNS]))
    reader.read_dates(raw.headers)
    reader.read_plain_columns()
    reader.read_sex()
    reader.read_remarks(raw.headers)
    reader.read_marks(raw.headers)
    reader.read_statuses(raw.headers)
    reader.blank_totals()
    columns = [*_columns(reader.rows, raw.headers), *reader.marked]
    stated = reader.find_statements()
    suspicion, free = reader.weigh_suspects(columns), reader.free_slots()
    rows = reader.rows.assign(suspect=suspicion.rows)
    if raw.is_guessed_text:
        decoding.refuse_garbled([*raw.headers.values(), *raw.unused], rows)
    texts.refuse_ids_that_would_merge(rows, raw.headers)

    good, rejected = rejects.find(rows, raw, reader.problems, free)
    unknown = rejected.index[rejected.reason == statuses.UNKNOWN]
    words = statuses.unknown_words(reader.status_words, rows, unknown, mapping) if len(unknown) else []
    notes = statuses.notes_on(words, quote_all=dry_run)
    rejects.refuse_if_many(rejected, int(good.sum()), notes)

    unreadable = {name: int((mask & good).sum()) for name, mask in sorted(reader.unreadable.items())}
    return Validated(
        rows=rows if good.all() else rows[good].reset_index(drop=True),
        rejected=rejected,
        marked=reader.marked,
        phoneless=_phoneless(rows, good, reader.unreadable.get("phone")),
        columns=columns,
        guessed=reader.guessed,
        habits=reader.proved,
        ending=raw.ending,
        unreadable={name: count for name, count in unreadable.items() if count},
        notes=[
            *notes,
            *reader.notes,
            *_unused_settings(rows, settings),
            *suspicion.notes,
            *statements.notes_on(stated),
            *raw.notes,
            *headers.missing_mappings(raw.headers, settings.source),
        ],
        faults=suspicion.faults,
        statements=stated,
        free_slots=int(free.sum()),
        understood=_understood(raw, reader, good) if dry_run else {},
    )


def _unused_settings(rows: pd.DataFrame, settings: Settings) -> list[str]:
    if settings.source.late_cancel_hours and "cancelled_at" not in rows and (rows.status == CANCELLED).any():
        return ["it has no cancelled_at, so source.late_cancel_hours cannot tell which cancellations were late"]
    return []


def _phoneless(rows: pd.DataFrame, good: Mask, unreadable: Mask | None) -> list[str]:
    if "phone" not in rows or not rows.phone.notna().any():
        return []
    patients = rows.patient_id.cat
    seen, given = np.zeros(len(patients.categories) + 1, bool), np.zeros(len(patients.categories) + 1, bool)
    seen[patients.codes[good]] = True
    given[patients.codes[rows.phone.notna() | unreadable]] = True
    return list(patients.categories[(seen & ~given)[:-1]])


def _columns(rows: pd.DataFrame, given: dict[str, str]) -> list[str]:
    """A phone column that is empty throughout is as good as lost."""
    has = {name: name in rows for name in COLUMNS}
    has["cancel_reason"] = "cancel_reason" in given  # status words stand in for it on some days
    has["time"] = bool(have_times(rows.starts_at).any())
    has["phone"] = has["phone"] and (len(rows) == 1 or bool(rows.phone.notna().any()))
    has["cancelled"] = "cancelled" in given
    return [name for name, present in has.items() if present]


def _refuse_long_cells(raw: RawTable) -> None:
    for name, header in raw.headers.items():
        too_long = pc.greater(pc.binary_length(raw.cells[name]), MAX_CELL_BYTES)
        row = pc.index(too_long, True).as_py()
        if row >= 0:
            place = f'line {raw.cells["line"][row]}, column "{header}"'
            raise Refused(f"{place}, is longer than {MAX_CELL_BYTES:,} bytes. Shorten it.")


def _understood(raw: RawTable, reader: Reader, good: Mask) -> dict[str, str]:
    understood = {name: f'column "{header}"' for name, header in raw.headers.items()}
    for name, reading in reader.mark_readings.items():
        understood[name] = f"{understood.get(name, 'the default')}: {reading}"
    order = f"{reader.order} (a guess)" if reader.is_order_guessed else reader.order
    understood |= {"not used": ", ".join(raw.unused) or "none", "dates": order}
    for name, words in reader.status_words.items():
        counts = pd.Series(words[good]).value_counts()
        for word, count in counts[counts > 0].items():
            understood[f'"{word}"'] = f"{statuses.meaning(word, name, reader.settings.source.statuses)} ({count:,})"
    return understood
