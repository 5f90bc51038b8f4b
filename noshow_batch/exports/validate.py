"""One validation for every source: from cells to typed appointments, rejected rows and notes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noshow_batch import memory, parallel
from noshow_batch.columns import COLUMNS, MARKS, STATUS_COLUMNS, Kind, of_kind, with_parts
from noshow_batch.errors import Refused
from noshow_batch.exports import (
    cells,
    dates,
    headers,
    layout,
    marks,
    names,
    rejects,
    statuses,
    suspects,
    texts,
    totals,
    values,
)
from noshow_batch.exports.ending import Ending
from noshow_batch.exports.rejects import Problem
from noshow_batch.exports.suspects import Suspicion
from noshow_batch.exports.table import MAX_CELL_BYTES, RawTable
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import ATTENDED, CANCELLED, NO_SHOW, fold

Mask = NDArray[np.bool_]


FEW, MOSTLY = 20, 0.5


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
    free_slots: int
    understood: dict[str, str]  # for --dry-run


def validate(
    raw: RawTable, settings: Settings, saved_at: datetime, habits: Mapping[str, str], *, dry_run: bool = False
) -> Validated:
    """`habits` are what earlier exports of the same source proved. A dry run stores nothing, so it may quote more."""
    _refuse_long_cells(raw)
    reading, mapping = _Reading(raw, settings, saved_at, habits), settings.source.statuses
    # Each column's text is freed once it is read, if the caller keeps no hold of it.
    raw = replace(raw, cells=raw.cells.select([name for name in raw.headers if name in layout.TELLING_COLUMNS]))
    reading.read_dates(raw.headers)
    reading.read_plain_columns()
    reading.read_sex()
    reading.read_remarks(raw.headers)
    reading.read_marks(raw.headers)
    reading.read_statuses()
    reading.blank_totals()
    columns = [*_columns(reading.rows, raw.headers), *reading.marked]
    suspicion, free = reading.weigh_suspects(columns), reading.free_slots()
    rows = reading.rows.assign(suspect=suspicion.rows)
    if raw.is_guessed_text:
        texts.refuse_garbled([*raw.headers.values(), *raw.unused], rows)
    texts.refuse_ids_that_would_merge(rows, raw.headers)

    good, rejected = rejects.find(rows, raw, reading.problems, free)
    unknown = rejected.index[rejected.reason == statuses.UNKNOWN]
    words = statuses.unknown_words(reading.status_words, rows, unknown, mapping) if len(unknown) else []
    notes = statuses.notes_on(words, quote_all=dry_run)
    rejects.refuse_if_many(rejected, int(good.sum()), notes)

    unreadable = {name: int((mask & good).sum()) for name, mask in sorted(reading.unreadable.items())}
    return Validated(
        rows=rows if good.all() else rows[good].reset_index(drop=True),
        rejected=rejected,
        marked=reading.marked,
        phoneless=_phoneless(rows, good, reading.unreadable.get("phone")),
        columns=columns,
        guessed=reading.guessed,
        habits=reading.proved,
        ending=raw.ending,
        unreadable={name: count for name, count in unreadable.items() if count},
        notes=[
            *notes,
            *reading.notes,
            *suspicion.notes,
            *raw.notes,
            *headers.missing_mappings(raw.headers, settings.source),
        ],
        faults=suspicion.faults,
        free_slots=int(free.sum()),
        understood=_understood(raw, reading, good),
    )


class _Reading:
    """Turns an export's cells into `rows`, one column at a time, noting what it cannot read."""

    def __init__(self, raw: RawTable, settings: Settings, saved_at: datetime, habits: Mapping[str, str]) -> None:
        self.settings, self.saved_at, self.habits = settings, saved_at, habits
        self.order = dates.DAY_FIRST
        self.mark_years = range(1901, saved_at.year + 31)
        self.proved: dict[str, str] = {}
        self.guessed: tuple[str, ...] = ()
        self.marked: dict[str, list[str]] = {}
        self.notes: list[str] = []
        self.unreadable: dict[str, Mask] = {}
        self.problems: list[Problem] = []
        self.status_words: dict[str, pd.Categorical] = {}
        self._unread = dict(zip(raw.cells.column_names, raw.cells.columns, strict=True))
        self.rows = pd.DataFrame({"line": self._unread.pop("line").to_numpy()})
        for name, value in headers.defaults(settings.source).items():
            has_own = name in self._unread or (name == "status" and self._unread.keys() & {"attended", "missed"})
            if not has_own:
                self._unread[name] = pa.chunked_array([pa.repeat(value, len(self.rows))])
        if "sheet" in self._unread:
            self.rows["sheet"] = values.words(self._unread.pop("sheet"))
        if "overflow" in self._unread:
            reason = "it has more cells than the header: a separator in a value needs quotes"
            self.problems.append(Problem("", reason, self._unread.pop("overflow").fill_null(False).to_numpy()))

    def read_dates(self, theirs: dict[str, str]) -> None:
        setting, zone, year = self.settings.source.date_order, self.settings.zone, self.saved_at.year
        if not setting and names.says_month_first(theirs.get("starts_at", "")):
            setting = "month-first"
        # Outside these years lie the stand-ins for "unknown", such as 1900-01-01 and 9999-12-31.
        years = {Kind.BIRTH_DATE: range(1901, year + 1), Kind.MOMENT: range(1990, year + 31)}
        given = [name for name in of_kind(*years) if name in self._unread]
        read = parallel.in_order(
            lambda name: dates.read(self._unread.pop(name), years[COLUMNS[name].kind]), given, len(self.rows)
        )
        moments = dict(zip(given, read, strict=True))
        memory.give_back(len(self.rows))
        proved = dates.settle_order(moments, self.rows.line.to_numpy(), setting, self.habits.get("date_order"))
        settled = self._settle("date_order", proved)
        self.order = setting or settled or dates.DAY_FIRST
        if not (setting or settled) and moments["starts_at"].depends_on_order:
            self.order += " (a guess)"
            self.notes.append(
                "no date shows whether the day or the month comes first, so day first is a guess. "
                'Under [source] write date_order = "day-first" or "month-first"'
            )
        self.problems.append(Problem("starts_at", "no date", moments["starts_at"].blank))
        for name in list(moments):
            column = moments.pop(name)  # to free it
            seconds = column.local(self.order, zone)
            if name == "starts_at" and "time" in self._unread:
                dated = ~np.isnan(seconds)
                seconds = dates.add_times(
                    seconds, dates.read_times(values.words(self._unread.pop("time"), values.UNKNOWN)), zone
                )
                self.problems.append(Problem("time", "unreadable time", dated & np.isnan(seconds)))
            if COLUMNS[name].kind == Kind.BIRTH_DATE:
                seconds -= seconds % dates.DAY
            self.rows[name] = dates.to_datetimes(seconds)
            self.unreadable[name] = np.isnan(seconds) & ~column.blank
        self.problems.append(Problem("starts_at", "unreadable date or time", self.unreadable.pop("starts_at")))

    def read_plain_columns(self) -> None:
        def read(name: str) -> cells.Typed:
            return cells.read(
                COLUMNS[name], [self._unread.pop(part) for part in with_parts(name) if part in self._unread]
            )

        given = [name for name in of_kind(*cells.KINDS) if self._unread.keys() & set(with_parts(name))]
        for name, typed in zip(given, parallel.in_order(read, given, len(self.rows)), strict=True):
            self.rows[name] = typed.values
            memory.give_back(len(self.rows))
            if typed.unreadable is not None:
                self.unreadable[name] = typed.unreadable
            if COLUMNS[name].needed:
                self.problems.append(Problem(name, f"no {name.replace('_', ' ')}", self.rows[name].isna().to_numpy()))

    def read_sex(self) -> None:
        if "sex" in self._unread:
            column = values.words(self._unread.pop("sex"))
            m_means = self._settle("m_means", values.meaning_of_m(column))
            self.rows["sex"] = values.sex(column, m_means or "M")
            if not m_means and "m" in map(fold, column.categories):
                self.guessed += ("sex",)

    def read_remarks(self, theirs: dict[str, str]) -> None:
        parts = {
            theirs.get(part, part): self._unread.pop(part) for part in with_parts("remarks") if part in self._unread
        }
        if parts:
            self.rows["remarks"] = texts.remarks(parts)

    def read_marks(self, theirs: dict[str, str]) -> None:
        given = {part: mark for mark in MARKS for part in with_parts(mark) if part in self._unread}
        for part, name in given.items():
            header = theirs.get(part, part)
            marked, unclear = marks.read(self._unread.pop(part), self.mark_years, header)
            self.marked.setdefault(name, []).extend(self.rows.patient_id[marked].dropna().unique())
            count = self.rows.patient_id[unclear].nunique()
            if count > FEW and count > self.rows.patient_id.nunique() * MOSTLY:
                raise Refused(
                    f'"{header}" is neither yes, no nor a date for most patients, who all would count as {name}. '
                    f'Correct it or, under [source], write unused = ["{header}"].'
                )
            if count:
                self.notes.append(f'"{header}" is no clear yes or no for {count:,} patients, who count as {name}')

    def read_statuses(self) -> None:
        rows, words, mapping = self.rows, self.status_words, self.settings.source.statuses
        cancelled = None
        if "cancelled" in self._unread:
            cancelled, unclear = marks.read(self._unread.pop("cancelled"), self.mark_years)
            reason = "neither yes, no nor a date"
            self.problems.append(Problem("cancelled", reason, unclear))
        for name in (name for name in STATUS_COLUMNS if name in self._unread):
            column = statuses.column(self._unread.pop(name), mapping)
            # A second column with no word that we know, such as Asistencia = Ambulatoria, is about something else.
            if not words or any(statuses.meaning(word, name, mapping) for word in column.categories):
                words[name] = column
        not_past = (rows.starts_at >= pd.Timestamp(self.saved_at.date())).to_numpy()
        read = statuses.read(words, mapping, not_past, cancelled)
        rows["status"], rows["unstated"], rows["rescheduled"] = read.status, read.unstated, read.rescheduled
        if "cancelled_at" in rows and cancelled is None:
            by_date = _is_cancelled_by_its_date(rows, words)
            rows["status"], rows["unstated"] = rows.status.mask(by_date, CANCELLED), rows.unstated & ~by_date
        if "status" in words:
            self._keep_who_cancelled(words["status"])
        if count := int(read.contradicted.sum()):
            line = rows.line[read.contradicted.argmax()]
            self.notes.append(
                f"status columns contradict each other, so there is no outcome for {count:,} of its rows, "
                f"first on line {line}"
            )
        self.problems.append(Problem(next(iter(words), "status"), statuses.UNKNOWN, rows.status.isna().to_numpy()))

    def _keep_who_cancelled(self, words: pd.Categorical) -> None:
        """`Anulada por el centro` stands in for a reason."""
        telling = [word for word in words.categories if statuses.says_who_cancelled(word)]
        wanted = words.isin(telling) & (self.rows.status == CANCELLED).to_numpy()
        if wanted.any():
            stand_ins = pd.Series(words).where(wanted).astype("str")
            given = self.rows.cancel_reason.astype("str") if "cancel_reason" in self.rows else stand_ins
            self.rows["cancel_reason"] = given.fillna(stand_ins).astype("category")

    def free_slots(self) -> Mask:
        """Rows with no patient, and no status that a patient could have."""
        rows = self.rows
        nobody = (rows.status.isna() | rows.unstated).to_numpy() & rows.starts_at.notna().to_numpy()
        for name in (name for name in ("patient_id", "patient_name", "phone") if name in rows and nobody.any()):
            free_words = [word for word in rows[name][nobody].dropna().unique() if fold(word) in statuses.FREE_SLOTS]
            nobody = nobody & (rows[name].isna() | rows[name].isin(free_words)).to_numpy()
        return np.asarray(nobody)

    def weigh_suspects(self, has: list[str]) -> Suspicion:
        columns = {name: self._unread.pop(name) for name in list(self._unread) if name.startswith(headers.SUSPECT)}
        assert not self._unread, "a kind of column has no reader"
        return suspects.weigh(columns, self.rows, self.marked, has, self.mark_years)

    def blank_totals(self) -> None:
        if "previous_no_shows" not in self.rows:
            return
        counts, missed = self.rows.previous_no_shows.to_numpy(), (self.rows.status == NO_SHOW).to_numpy()
        proved = {True: "total", False: "as of the day", None: None}[totals.is_total_at_export(counts, missed)]
        if self._settle("previous_no_shows", proved) == "total":
            self.rows["previous_no_shows"] = np.float32("nan")
            self.notes.append(totals.NOTE)

    def _settle(self, habit: str, proved: str | None) -> str | None:
        """What this export proves, or else what earlier ones did."""
        if proved:
            self.proved[habit] = proved
        return proved or self.habits.get(habit)


def _is_cancelled_by_its_date(rows: pd.DataFrame, words: dict[str, pd.Categorical]) -> pd.Series:
    """Beside a blank status, or yes/no columns, which have no way to say cancelled."""
    says_nothing = words["status"].isna() if "status" in words else True
    came = (rows.status == ATTENDED) & ("attended" in words)
    return rows.cancelled_at.notna() & says_nothing & ~came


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
    has["time"] = bool((rows.starts_at > rows.starts_at.dt.normalize()).any())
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


def _understood(raw: RawTable, reading: _Reading, good: Mask) -> dict[str, str]:
    understood = {name: f'column "{header}"' for name, header in raw.headers.items()}
    understood |= {"not used": ", ".join(raw.unused) or "none", "dates": reading.order}
    for name, words in reading.status_words.items():
        counts = pd.Series(words[good]).value_counts()
        for word, count in counts[counts > 0].items():
            understood[f'"{word}"'] = f"{statuses.meaning(word, name, reading.settings.source.statuses)} ({count:,})"
    return understood
