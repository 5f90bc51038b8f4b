"""The page that tells the booking office and the physiotherapists what the calls have found."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.agenda.frames import plain
from noshow_batch.calls import commands, phones, quiet, selection
from noshow_batch.db import handover, lists, patients, results
from noshow_batch.db.schema import CallList
from noshow_batch.errors import Fault, Messages, NoshowError
from noshow_batch.pages import folder, pdf
from noshow_batch.pages.render import render
from noshow_batch.pages.words import Words, in_a_line
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import BOOKED, NO_SHOW, OUTCOMES

MISSED_SESSIONS = 3
RECENT = timedelta(days=14)  # a call stays on the page this long, or while its patient has bookings
LOOK_BACK = timedelta(days=90)


@dataclass(frozen=True)
class Item:
    patient: int
    patient_id: str
    name: str
    why: str  # a result, "moved", "disputed", "missed" or "unreachable"
    slots: list[datetime]
    clinician: str = ""
    place: str = ""
    phone: str = ""


@dataclass(frozen=True)
class Handover:
    freed: list[Item]
    wrong_phones: list[Item]
    deaths: list[Item]
    by_clinician: dict[str, list[Item]]

    @property
    def news(self) -> set[tuple[int, str]]:
        """What would be worth a delivery if it were not on the last one."""
        others = [*self.wrong_phones, *self.deaths, *(item for own in self.by_clinician.values() for item in own)]
        return {(item.patient, item.why) for item in others} | {
            (item.patient, f"{item.slots[0]} {item.why}") for item in self.freed
        }


@dataclass
class Passed(Messages):
    """What came of handing over."""

    path: Path | None = None


def hand_over(db: Session, settings: Settings, now: datetime, *, deliver: bool) -> Passed:
    """It has the latest list's date, and is judged from that date. A failed delivery is tried again next time."""
    call_list = lists.latest(db, now.date())
    if not call_list:
        return Passed()
    contents = gather(db, settings, call_list.run_date)
    page = render("handover.html", settings, Words.load(settings), h=contents, call_list=call_list)
    path = folder.handover(settings, call_list.run_date)
    done = Passed(path)
    files.write(path, page.encode(), settings.privacy.group)
    before = handover.delivered(db)
    if deliver and settings.delivery.handover and contents.news != before:
        try:
            if contents.news - before:
                db.commit()  # or SQLite's write lock would be held for as long as the command runs
                _deliver(settings, call_list, path, page, done)
                done.notes.append("the handover was delivered")
            handover.set_delivered(db, contents.news)
            db.commit()
        except NoshowError as error:
            done.faults.append(Fault("handover", str(error)))
    return done


def gather(db: Session, settings: Settings, day: date) -> Handover:
    freed, dead = handover.freed_but_booked(db, day), handover.reported_dead(db)
    calls = results.standing_attempts(db, None, day - LOOK_BACK, day)
    wrong = calls[(calls.result == "wrong_number") & calls.phone.notna()].drop_duplicates("patient", keep="last")
    silent = quiet.unanswering(calls).index
    visits = handover.visits_since(db, day - LOOK_BACK)
    is_past, is_ours = visits.starts_at < pd.Timestamp(day), selection.is_chosen(visits.specialty, settings.calls)
    missing = _missing_courses(visits[is_past & is_ours])

    keys = sorted({*freed.patient, *dead.patient, *wrong.patient, *silent, *(patient for patient, _ in missing)})
    coming = plain(visits[(visits.status == BOOKED) & ~is_past & visits.patient.isin(keys)])
    coming = coming.fillna({"clinician": ""}).sort_values(["starts_at", "id"])
    people = _People(patients.load_by_key(db, keys), coming, day)

    wrong_phones = _wrong_phones(wrong, people, settings.phone_region)
    unreachable = {*silent, *(item.patient for item in wrong_phones)}
    kept = coming[~coming.id.isin(freed.id) & is_ours[coming.index]]
    return Handover(
        freed=_freed(freed, people),
        wrong_phones=wrong_phones,
        deaths=[people.item(call.patient, "deceased") for call in dead.itertuples() if people.is_current(call)],
        by_clinician=_by_clinician(kept, people, missing, unreachable),
    )


class _People:
    """Those whom the page may name, with their coming bookings."""

    def __init__(self, rows: pd.DataFrame, coming: pd.DataFrame, day: date) -> None:
        self.by_key = {person.id: person for person in rows.fillna({"patient_name": "", "phone": ""}).itertuples()}
        self._recent = pd.Timestamp(day - RECENT)
        self._held: dict[int, list[datetime]] = defaultdict(list)
        for visit in coming.itertuples():
            self._held[visit.patient].append(visit.starts_at)

    def item(self, patient: int, why: str, slots: list[datetime] | None = None, **more: str) -> Item:
        person = self.by_key[patient]
        return Item(patient, person.patient_id, person.patient_name, why, slots or self._held[patient], **more)

    def is_current(self, call: Any) -> bool:
        return bool(self._held[call.patient]) or call.run_date >= self._recent


def _freed(slots: pd.DataFrame, people: _People) -> list[Item]:
    items = []
    for slot in slots.fillna({"clinician": "", "site": "", "location": ""}).itertuples():
        place = in_a_line(slot.specialty, slot.site, slot.location)
        items.append(people.item(slot.patient, slot.why, [slot.starts_at], clinician=slot.clinician, place=place))
    return items


def _wrong_phones(calls: pd.DataFrame, people: _People, region: str) -> list[Item]:
    """Until the patient has a number that was not tried."""
    items = []
    for call in filter(people.is_current, calls.itertuples()):
        lines = phones.readable(people.by_key[call.patient].phone, region)
        if lines and not phones.without(lines, [call.phone]):
            items.append(people.item(call.patient, "wrong_number", phone=" / ".join(lines)))
    return items


def _by_clinician(
    coming: pd.DataFrame, people: _People, missing: set[tuple[int, str]], unreachable: set[int]
) -> dict[str, list[Item]]:
    courses, items = defaultdict(list), defaultdict(list)
    for visit in coming.itertuples():
        courses[visit.clinician, visit.patient, visit.specialty].append(visit.starts_at)
    for (clinician, patient, specialty), starts in sorted(courses.items()):
        is_missing = (patient, specialty) in missing
        if (is_missing or patient in unreachable) and not people.by_key[patient].deceased:
            items[clinician].append(people.item(patient, "missed" if is_missing else "unreachable", starts))
    return dict(items)


def _missing_courses(past: pd.DataFrame) -> set[tuple[int, str]]:
    """Each patient and specialty whose last sessions were all missed."""
    outcomes = past[past.status.isin(OUTCOMES)].sort_values("starts_at", kind="stable")
    last = outcomes.groupby(["patient", "specialty"], observed=True).tail(MISSED_SESSIONS)
    missed = last[last.status == NO_SHOW].groupby(["patient", "specialty"], observed=True).size()
    return set(missed.index[missed == MISSED_SESSIONS])


def _deliver(settings: Settings, call_list: CallList, path: Path, page: str, said: Messages) -> None:
    paths, as_pdf = {"html": path}, path.with_suffix(".pdf")
    if any("{pdf}" in word for word in settings.delivery.handover) and pdf.write(as_pdf, page, settings, said):
        paths["pdf"] = as_pdf
    commands.deliver(settings, "handover", call_list.run_date, paths)
