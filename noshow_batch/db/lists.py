"""Call lists and their scores."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import pandas as pd
from sqlalchemy import Text, cast, delete, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from noshow_batch.db import bulk
from noshow_batch.db.schema import Appointment, CallAttempt, CallList, CallResult, Listing, Patient, RiskScore
from noshow_batch.moments import midnight
from noshow_batch.vocabulary import ATTENDED, BOOKED, FREEING

_OWN_RESULT = (
    (CallResult.run_date == RiskScore.run_date)
    & (CallResult.appointment == RiskScore.appointment)
    & (CallResult.starts_at == RiskScore.starts_at)
    & (CallResult.patient == RiskScore.patient)
)


def get(db: Session, run_date: date) -> CallList | None:
    return db.get(CallList, run_date)


def every(db: Session) -> list[CallList]:
    return list(db.scalars(select(CallList).order_by(CallList.run_date)))


def dates(db: Session) -> set[date]:
    return set(db.scalars(select(CallList.run_date)))


def newest(db: Session, until: date = date.max) -> CallList | None:
    return db.scalar(select(CallList).where(CallList.run_date <= until).order_by(CallList.run_date.desc()).limit(1))


def latest(db: Session, today: date) -> CallList | None:
    """A list that was tried out ahead counts only if there is no other."""
    return newest(db, today) or newest(db)


def window(db: Session, first_day: date, last_day: date) -> pd.DataFrame:
    """Every appointment on these days, whatever its status, with what the rules need of its patient."""
    start, end = (midnight(day) for day in (first_day, last_day + timedelta(days=1)))
    query = select(
        Appointment.id,
        Appointment.patient,
        Appointment.starts_at,
        Appointment.specialty,
        Appointment.status,
        Appointment.booked_at,
        Appointment.cancelled_at,
        Appointment.visit_type,
        Appointment.site,
        Appointment.exported_at,
        Appointment.feed,
        Appointment.doubt,
        Patient.patient_id,
        Patient.do_not_call,
        Patient.deceased,
    )
    return bulk.read(
        db,
        query.join(Patient).where(Appointment.starts_at >= start, Appointment.starts_at < end).order_by(Appointment.id),
    )


def cancel_reasons(db: Session, patients: Sequence[int]) -> pd.DataFrame:
    """Of any appointment, a no-show too, after which the patient has neither attended nor confirmed."""
    visit, known_by = aliased(Appointment), func.coalesce(Appointment.cancelled_at, Appointment.exported_at)
    came_since = exists().where(
        visit.patient == Appointment.patient,
        visit.status == ATTENDED,
        (visit.starts_at > known_by) | (visit.starts_at > Appointment.starts_at),
    )
    confirmed_since = exists().where(
        CallAttempt.patient == Appointment.patient,
        CallAttempt.stands & (CallAttempt.result == "confirmed"),
        CallAttempt.attempted_at > known_by,
    )
    query = select(Appointment.patient, Appointment.cancel_reason).where(bulk.among(db, Appointment.patient, patients))
    return bulk.read(db, query.where(Appointment.cancel_reason.is_not(None), ~came_since, ~confirmed_since))


def replace_scores(db: Session, run_date: date, scores: pd.DataFrame) -> None:
    """The score of an appointment that was phoned stays, even if it has since left the window."""
    this_date = RiskScore.run_date == run_date
    phoned = select(CallResult.appointment).filter_by(run_date=run_date)
    rescored = bulk.among(db, RiskScore.appointment, scores.appointment.tolist())
    db.execute(
        delete(RiskScore).where(this_date, rescored | RiskScore.appointment.not_in(phoned)),
        execution_options={"synchronize_session": False},
    )
    db.execute(
        update(RiskScore).where(this_date).values(listed=False, position=None, held_back="no_longer_booked", doubt=None)
    )
    bulk.insert(db, RiskScore.__table__, scores.filter(RiskScore.__table__.c.keys()))


def scores(db: Session, run_date: date) -> pd.DataFrame:
    """A stored list's scores, with everything that is printed beside them."""
    query = select(
        RiskScore.appointment,
        RiskScore.starts_at,
        RiskScore.probability,
        RiskScore.flagged,
        RiskScore.listed,
        RiskScore.position,
        RiskScore.held_back,
        RiskScore.doubt,
        cast(RiskScore.reasons, Text).label("reasons"),
        RiskScore.patient,
        Appointment.specialty,
        Appointment.status,
        Appointment.starts_at.label("starts_now"),
        Appointment.age,
        Appointment.site,
        Appointment.remarks,
        Appointment.location,
        Appointment.clinician,
        Patient.patient_id,
        Patient.patient_name,
        Patient.phone,
        CallResult.result,
        CallResult.note,
    )
    query = query.join_from(RiskScore, Appointment).join_from(RiskScore, Patient).outerjoin(CallResult, _OWN_RESULT)
    return bulk.read(
        db, query.where(RiskScore.run_date == run_date).order_by(RiskScore.starts_at, RiskScore.appointment)
    )


def scores_of(db: Session, run_date: date, patient: int) -> list[RiskScore]:
    own = select(RiskScore).filter_by(run_date=run_date, patient=patient)
    return list(db.scalars(own.execution_options(populate_existing=True)))


def doubts(db: Session, run_date: date) -> dict[str, int]:
    """How many of a list's appointments have each doubt."""
    counts = select(RiskScore.doubt, func.count()).filter_by(run_date=run_date).group_by(RiskScore.doubt)
    return {doubt: count for doubt, count in db.execute(counts) if doubt}


def dates_with(db: Session, patient: int) -> list[date]:
    """The lists on which they were scored or listed, oldest first."""
    return sorted(
        {day for table in (RiskScore, Listing) for day in db.scalars(select(table.run_date).filter_by(patient=patient))}
    )


def listings(db: Session, run_date: date) -> list[Listing]:
    return list(db.scalars(select(Listing).filter_by(run_date=run_date).order_by(Listing.position)))


def listed_patients(db: Session) -> pd.DataFrame:
    query = select(Patient.id, Patient.patient_id, Patient.patient_name, Patient.phone)
    return bulk.read(db, query.where(Patient.id.in_(select(Listing.patient))))


def listings_of(db: Session, patients: Sequence[int]) -> list[Listing]:
    """Newest first."""
    own = select(Listing).where(bulk.among(db, Listing.patient, patients))
    return list(db.scalars(own.order_by(Listing.run_date.desc(), Listing.position)))


def sessions(db: Session, patients: Sequence[int], first_day: date, last_day: date) -> pd.DataFrame:
    """Their bookings on these days that are not in doubt, in order."""
    query = select(
        Appointment.id,
        Appointment.patient,
        Appointment.starts_at,
        Appointment.specialty,
        Appointment.visit_type,
        Appointment.site,
    )
    days = Appointment.starts_at.between(midnight(first_day), datetime.combine(last_day, time.max))
    query = query.where(
        bulk.among(db, Appointment.patient, patients), days, Appointment.status == BOOKED, Appointment.doubt.is_(None)
    )
    return bulk.read(db, query.order_by(Appointment.starts_at, Appointment.id))


def past_scores(db: Session, before: date) -> pd.DataFrame:
    """Scores given on their call day, and so once each, with what became of the appointment."""
    other = aliased(CallResult)  # a call from an earlier list may have stopped the treatment
    given_up = exists().where(
        other.appointment == RiskScore.appointment, other.starts_at == RiskScore.starts_at, other.result.in_(FREEING)
    )
    query = select(
        RiskScore.run_date,
        RiskScore.starts_at,
        RiskScore.flagged,
        RiskScore.listed,
        RiskScore.arm,
        RiskScore.patient,
        Appointment.status,
        (Appointment.starts_at != RiskScore.starts_at).label("moved"),
        CallResult.result,
        given_up.label("given_up"),
    )
    query = query.join_from(RiskScore, CallList).join(Appointment).outerjoin(CallResult, _OWN_RESULT)
    return bulk.read(db, query.where(CallList.working_day, ~CallList.replay, RiskScore.starts_at < midnight(before)))
