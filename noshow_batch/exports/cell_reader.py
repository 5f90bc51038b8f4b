"""Turning an export's cells into typed rows, noting what cannot be read."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from noshow_batch import memory, parallel
from noshow_batch.arrays import Mask
from noshow_batch.columns import COLUMNS, MARKS, STATUS_COLUMNS, Kind, of_kind, with_parts
from noshow_batch.errors import Refused
from noshow_batch.exports import (
    cells,
    dates,
    deaths,
    headers,
    marks,
    names,
    statements,
    statuses,
    suspects,
    texts,
    totals,
    values,
)
from noshow_batch.exports.date_texts import DAY
from noshow_batch.exports.rejects import Problem
from noshow_batch.exports.senses import Sense
from noshow_batch.exports.statements import Statement
from noshow_batch.exports.suspects import Suspicion
from noshow_batch.exports.table import RawTable
from noshow_batch.printable import counted
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import ATTENDED, CANCELLED, NO_SHOW, fold

MANY_PATIENTS = 20
WHICH_WAY_ROUND = {
    "do_not_call": "If a yes allows calls, map it to may_call under [source.columns]. If a yes forbids them, "
    'head it "No llamar".',
    "deceased": 'Check the column. If it is right, export it as "Fallecido", with a yes for each death.',
}


class Reader:
    """It fills `rows` one column at a time. Dates come first, and statuses after the marks."""

    def __init__(self, raw: RawTable, settings: Settings, saved_at: datetime, habits: Mapping[str, str]) -> None:
        self.settings, self.saved_at, self.habits = settings, saved_at, habits
        self.order, self.is_order_guessed = dates.DAY_FIRST, False
        self.mark_years = range(1901, saved_at.year + 31)
        self.proved: dict[str, str] = {}
        self.guessed: tuple[str, ...] = ()
        self.marked: dict[str, list[str]] = {}
        self.mark_readings: dict[str, str] = {}  # for --dry-run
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
            self.is_order_guessed = True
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
                seconds -= seconds % DAY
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
        for name in MARKS:
            for part in (part for part in with_parts(name) if part in self._unread):
                header = theirs.get(part, part)
                self._read_mark(name, part, header, names.sense(name, header), is_sure=name in names.meanings(header))
        for part in (part for part in of_kind(Kind.PERMISSION) if part in self._unread):
            header = theirs.get(part, part)
            if names.is_a_plain_denial(header):
                raise Refused(
                    f'"{header}" is mapped to may_call, but by its words a yes forbids calls. '
                    "Map it to do_not_call or, if a yes allows them, give the column another header."
                )
            self._read_mark("do_not_call", part, header, Sense.PERMISSION, is_sure=True)

    def _read_mark(self, name: str, part: str, header: str, sense: Sense, *, is_sure: bool) -> None:
        """`is_sure` of the sense, as with a usual header."""
        marked, unclear = marks.read(self._unread.pop(part), self.mark_years, sense)
        patients = self.rows.patient_id[marked].dropna().unique()
        guessed = self.rows.patient_id[unclear].nunique()
        if self._are_most(guessed):
            raise Refused(
                f'"{header}" is neither yes, no nor a date for most patients, who all would count as {name}. '
                f'Correct it or, under [source], write unused = ["{header}"].'
            )
        if not is_sure and self._are_most(len(patients)):
            raise Refused(f'by "{header}", most patients would count as {name}. {WHICH_WAY_ROUND[name]}')
        if guessed:
            who = counted(guessed, "patient")
            self.notes.append(f'"{header}" is no clear yes or no for {who}, and so counts as {name}')
        self.marked.setdefault(name, []).extend(patients)
        answer = {Sense.PERMISSION: "no", Sense.STATES: "yes, or a word for a death,"}.get(sense, "yes")
        self.mark_readings[part] = f"a {answer} means {name} ({counted(len(patients), 'patient')})"

    def _are_most(self, patients: int) -> bool:
        return patients > MANY_PATIENTS and patients > self.rows.patient_id.nunique() / 2

    def read_statuses(self, theirs: dict[str, str]) -> None:
        rows, words, mapping = self.rows, self.status_words, self.settings.source.statuses
        cancelled = None
        if "cancelled" in self._unread:
            sense = names.sense("cancelled", theirs.get("cancelled", "cancelled"))
            cancelled, unclear = marks.read(self._unread.pop("cancelled"), self.mark_years, sense)
            self.problems.append(Problem("cancelled", "neither yes, no nor a date", unclear))
        for name in (name for name in STATUS_COLUMNS if name in self._unread):
            column = statuses.column(self._unread.pop(name), mapping)
            # A second column with no word that we know, such as Asistencia = Ambulatoria, is about something else.
            if not words or any(statuses.meaning(word, name, mapping) for word in column.categories):
                words[name] = column
        not_past = rows.starts_at.to_numpy() >= np.datetime64(self.saved_at.date())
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
        """`Anulada por el centro` stands in for a reason, and so does `No acude por fallecimiento`."""
        telling = [word for word in words.categories if statuses.says_who_cancelled(word)]
        wanted = words.isin(telling) & (self.rows.status == CANCELLED).to_numpy()
        wanted |= words.isin(list(filter(deaths.is_the_patients, telling)))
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

    def find_statements(self) -> list[Statement]:
        keys = [key for key in self._unread if key.startswith(headers.SEARCHED)]
        sifted = [(key.split(headers.SEARCHED, 2)[2], self._unread.pop(key)) for key in keys]
        return statements.find(self.rows, sifted, self.status_words.values(), self.marked)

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
