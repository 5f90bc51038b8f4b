"""One part of a stored list, arranged as the clerk sees it. The page and the workbook both show this."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from types import SimpleNamespace
from typing import Any, NamedTuple

import pandas as pd

from noshow_batch.calls import numbering, phones
from noshow_batch.calls.revision import CHANGES, NOT_YET_PRINTED, starts_of
from noshow_batch.db.results import Slot
from noshow_batch.db.schema import CallList, Listing
from noshow_batch.pages.words import Words, in_a_line
from noshow_batch.settings import Settings

ADULT_AGE = 18
LONG_WAIT_DAYS = 7


@dataclass(frozen=True)
class Visit:
    appointment: int
    starts_at: datetime
    specialty: str
    place: str = ""
    doubt: str = ""  # in the clerk's words


@dataclass(frozen=True)
class Row:
    position: int
    patient_id: str
    name: str = ""
    age: int | None = None
    phones: list[str] = field(default_factory=list)
    specialty: str = ""
    visits: list[Visit] = field(default_factory=list)
    later: list[Slot] = field(default_factory=list)  # the sessions after the window that the call covers too
    later_in_words: str = ""
    risk: float | None = None
    reasons: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    last_call: str = ""
    result: str | None = None
    note: str | None = None
    change: str | None = None  # since the list was first written

    @property
    def in_doubt(self) -> bool:
        return any(visit.doubt for visit in self.visits)

    @property
    def minor(self) -> bool:
        return self.age is not None and self.age < ADULT_AGE

    @property
    def is_struck(self) -> bool:
        return self.change in ("gone", "barred")


@dataclass(frozen=True)
class Material:
    """What a list's sheets are made from."""

    call_list: CallList
    scores: pd.DataFrame  # from `db.lists.scores`
    visits: pd.DataFrame  # from `revision.standing_visits`
    patients: pd.DataFrame  # the listed ones' fields, by `id`
    sessions: pd.DataFrame  # from `db.lists.sessions`
    attempts: pd.DataFrame  # from `db.results.standing_attempts`, up to this list's


@dataclass(frozen=True)
class Totals:
    """patients = not_flagged + held_back + below_cut + listed"""

    appointments: int
    patients: int
    not_flagged: int
    held_back: int
    below_cut: int
    listed: int


class Section(NamedTuple):
    with_phone: list[Row]
    without_phone: list[Row]


@dataclass(frozen=True)
class Sheet:
    call_list: CallList
    part: str
    every_row: list[Row]  # with those that are struck through
    totals: Totals  # of the whole list
    revision: int  # the last that changed this part
    show_risk: bool
    callback_phone: str
    doubt_title: str

    @property
    def rows(self) -> list[Row]:
        return [row for row in self.every_row if not row.is_struck]

    @property
    def changes(self) -> dict[str, list[int]]:
        """The numbers of the rows with each change."""
        numbers = {change: [row.position for row in self.every_row if row.change == change] for change in CHANGES}
        return {change: own for change, own in numbers.items() if own}

    @property
    def sections(self) -> dict[str, Section]:
        """By specialty, and then those in doubt. So a hospital's own template prints them apart too."""
        return self._sections(self.rows)

    @property
    def sections_with_struck(self) -> dict[str, Section]:
        return self._sections([row for row in self.every_row if row.change != "barred"])

    def _sections(self, rows: list[Row]) -> dict[str, Section]:
        titles = sorted({row.specialty for row in rows if not row.in_doubt})
        if any(row.in_doubt for row in rows):
            titles.append(self.doubt_title)
        sections = {title: Section([], []) for title in titles}
        for row in rows:
            section = sections[self.doubt_title if row.in_doubt else row.specialty]
            (section.with_phone if row.phones or row.is_struck else section.without_phone).append(row)
        return sections


def build(material: Material, listings: list[Listing], settings: Settings, words: Words) -> list[Sheet]:
    """One for each part. `listings` are as `revision.revise` leaves them."""
    rows, whole = _Rows(material, settings, words), totals(material.scores)
    parts = numbering.parts(listings, settings.calls.split)
    return [
        Sheet(
            call_list=material.call_list,
            part=part,
            every_row=[rows.of(listing) for listing in listings if listing.part == part],
            totals=whole,
            revision=max((listing.changed_in or 0 for listing in listings if listing.part == part), default=0),
            show_risk=rows.show_risk,
            callback_phone=settings.calls.callback_phone,
            doubt_title=words("sheet.doubt_title"),
        )
        for part in parts
    ]


def is_of_use(reason: dict[str, Any]) -> bool:
    """Whether a clerk can do something with it, such as offer another time or explain the way."""
    name, value = reason["reason"], reason.get("value") or 0
    if name == "history":
        return bool(value or reason.get("misses") or reason.get("late_cancellations"))
    least = {"distance": 1, "first_visit": 1, "same_day": 2, "lead": LONG_WAIT_DAYS, "gap": LONG_WAIT_DAYS}
    return name in least and value >= least[name]


def totals(scores: pd.DataFrame) -> Totals:
    booked = scores[scores.held_back != "no_longer_booked"]
    patients = set(booked.patient)
    listed = set(booked.patient[booked.listed])
    flagged = set(booked.patient[booked.flagged])
    below_cut = set(booked.patient[booked.held_back == "below_cut"])
    return Totals(
        appointments=len(booked),
        patients=len(patients),
        not_flagged=len(patients - flagged - listed),
        held_back=len(flagged - listed - below_cut),
        below_cut=len(below_cut),
        listed=len(listed),
    )


class _Rows:
    def __init__(self, material: Material, settings: Settings, words: Words) -> None:
        self.words, self.run_date = words, material.call_list.run_date
        self.show_risk = settings.calls.show_risk and material.call_list.model_version is not None
        self.region = settings.phone_region
        self.patients = {patient.id: patient for patient in _records(material.patients)}
        self.visits, self.sessions = _by_patient(material.visits), _by_patient(material.sessions)
        self.attempts = _by_patient(material.attempts)

    def of(self, listing: Listing) -> Row:
        patient, printed = self.patients[listing.patient], listing.printed or NOT_YET_PRINTED
        if printed["state"] == "barred":
            return Row(listing.position, patient.patient_id, change="barred")
        if printed["state"] == "gone":
            was = [Visit(0, start, printed["specialty"]) for start in starts_of(printed)]
            specialty = printed["specialty"] or self.words("change.gone")
            name = patient.patient_name or ""
            return Row(listing.position, patient.patient_id, name, specialty=specialty, visits=was, change="gone")

        own, attempts = self.visits[patient.id], self.attempts[patient.id]
        lead = next((score for score in own if score.position), own[0])
        wrong = [attempt.phone for attempt in attempts if attempt.result == "wrong_number" and attempt.phone]
        reasons = filter(is_of_use, json.loads(lead.reasons)) if self.show_risk else ()
        return Row(
            position=listing.position,
            patient_id=patient.patient_id,
            name=patient.patient_name or "",
            age=None if lead.age is None else int(lead.age),
            phones=phones.without(phones.readable(patient.phone or "", self.region), wrong),
            specialty=lead.specialty,
            visits=list(map(self._visit, own)),
            later=[Slot(s.id, s.starts_at) for s in self.sessions[patient.id]],
            later_in_words=self._in_words(self.sessions[patient.id], lead),
            risk=lead.probability if self.show_risk else None,
            reasons=list(map(self.words.reason, reasons)),
            remarks=list(dict.fromkeys(score.remarks for score in own if score.remarks)),
            last_call=self._last_call(attempts),
            result=lead.result,
            note=lead.note,
            change=listing.change,
        )

    def _visit(self, score: Any) -> Visit:
        place = in_a_line(score.site, score.location, score.clinician)
        doubt = self.words(f"doubt.{score.doubt}") if score.doubt else ""
        return Visit(score.appointment, score.starts_at, score.specialty, place, doubt)

    def _in_words(self, sessions: list[Any], lead: Any) -> str:
        """Those of another specialty, or at another site, follow under its name."""
        starts: dict[str, list[datetime]] = {"": []}
        for session in sessions:
            differences = [
                name for name in (session.specialty, session.site) if name not in (lead.specialty, lead.site)
            ]
            starts.setdefault(in_a_line(*differences), []).append(session.starts_at)
        said = {name: self.words.sessions(own) for name, own in starts.items() if own}
        return ". ".join(f"{name}: {days}" if name else days for name, days in said.items())

    def _last_call(self, attempts: list[Any]) -> str:
        earlier = [attempt for attempt in attempts if attempt.run_date.date() < self.run_date]
        if not earlier:
            return ""
        return f"{self.words.date(earlier[-1].run_date, 'brief')}: {self.words(f'result.{earlier[-1].result}')}"


def _records(frame: pd.DataFrame) -> list[Any]:
    """Its rows, with None for what is missing."""
    names, cells = frame.columns.tolist(), frame.to_numpy(object, copy=True)
    cells[pd.isna(cells)] = None
    return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in cells]


def _by_patient(frame: pd.DataFrame) -> dict[int, list[Any]]:
    rows = defaultdict(list)
    for row in _records(frame):
        rows[row.patient].append(row)
    return rows
