"""The page that tells the booking office and the physiotherapists what the calls have found."""

from collections import defaultdict
from dataclasses import dataclass, field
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
from noshow_batch.pages.words import Words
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


@dataclass
class Handover:
    freed: list[Item] = field(default_factory=list)
    wrong_phones: list[Item] = field(default_factory=list)
    deaths: list[Item] = field(default_factory=list)
    by_clinician: dict[str, list[Item]] = field(default_factory=dict)

    @property
    def news(self) -> set[tuple[int, str]]:
        """What would be worth a delivery if it were not on the last one."""
        others = [*self.wrong_phones, *self.deaths, *(item for own in self.by_clinician.values() for item in own)]
        return {(item.patient, item.why) for item in others} | {
            (item.patient, f"{item.slots[0]} {item.why}") for item in self.freed
        }


@dataclass
class HandedOver(Messages):
    path: Path | None = None


def hand_over(db: Session, settings: Settings, now: datetime, *, deliver: bool) -> HandedOver:
    """It has the latest list's date, and is judged from that date. A failed delivery is tried again next time."""
    call_list = lists.latest(db, now.date())
    if not call_list:
        return HandedOver()
    contents = gather(db, settings, call_list.run_date)
    page = render("handover.html", settings, Words.load(settings), h=contents, call_list=call_list)
    done = HandedOver(folder.handover(settings, call_list.run_date))
    assert done.path
    files.write(done.path, page.encode(), settings.privacy.group)
    before = handover.delivered(db)
    if deliver and settings.delivery.handover and contents.news != before:
        try:
            if contents.news - before:
                _deliver(settings, call_list, done.path, page, done)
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
    people = patients.load_by_key(db, keys).fillna({"patient_name": "", "phone": ""})
    person = {own.id: own for own in people.itertuples()}
    coming = plain(visits[(visits.status == BOOKED) & ~is_past & visits.patient.isin(keys)])
    coming = coming.fillna({"clinician": ""}).sort_values(["starts_at", "id"])
    held = defaultdict(list)
    for visit in coming.itertuples():
        held[visit.patient].append(visit.starts_at)

    def item(patient: int, why: str, slots: list[datetime], **more: str) -> Item:
        return Item(patient, person[patient].patient_id, person[patient].patient_name, why, slots, **more)

    def is_current(call: Any) -> bool:
        return bool(held[call.patient]) or call.run_date >= pd.Timestamp(day - RECENT)

    contents = Handover()
    for slot in freed.fillna({"clinician": "", "site": "", "location": ""}).itertuples():
        place = " · ".join(filter(None, (slot.specialty, slot.site, slot.location)))
        contents.freed.append(item(slot.patient, slot.why, [slot.starts_at], clinician=slot.clinician, place=place))
    contents.deaths = [
        item(call.patient, "deceased", held[call.patient]) for call in dead.itertuples() if is_current(call)
    ]
    for call in wrong.itertuples():
        lines = phones.readable(person[call.patient].phone, settings.phone_region)
        if lines and not phones.without(lines, [call.phone]) and is_current(call):
            contents.wrong_phones.append(item(call.patient, "wrong_number", [], phone=" / ".join(lines)))

    unreachable = {*silent, *(own.patient for own in contents.wrong_phones)}
    courses = defaultdict(list)
    for visit in coming[~coming.id.isin(freed.id) & is_ours[coming.index]].itertuples():
        courses[visit.clinician, visit.patient, visit.specialty].append(visit.starts_at)
    for (clinician, patient, specialty), starts in sorted(courses.items()):
        why = "missed" if (patient, specialty) in missing else "unreachable" if patient in unreachable else ""
        if why and not person[patient].deceased:
            contents.by_clinician.setdefault(clinician, []).append(item(patient, why, starts))
    return contents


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
