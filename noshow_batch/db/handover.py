"""What the handover is made from, and what it last held."""

from datetime import date

import pandas as pd
from sqlalchemy import case, delete, exists, func, select
from sqlalchemy.orm import Session

from noshow_batch.db import appointments, bulk
from noshow_batch.db.results import STILL_FREED
from noshow_batch.db.schema import Appointment, CallAttempt, CallResult, Export, HandedOver, Patient
from noshow_batch.moments import midnight
from noshow_batch.vocabulary import BOOKED, OUTCOMES

_SLOT = (
    *(Appointment.id, Appointment.patient, Appointment.starts_at, Appointment.specialty, Appointment.status),
    *(Appointment.clinician, Appointment.site, Appointment.location),
)


def freed_but_booked(db: Session, day: date) -> pd.DataFrame:
    """From that day on, soonest first. `why` is the result, or else a reason to check with the patient first."""
    call = (CallAttempt.run_date == CallResult.run_date) & (CallAttempt.patient == CallResult.patient)
    disputed = exists().where(call, CallAttempt.disputed) & (STILL_FREED | CallResult.later.is_not(True))
    moved_before_the_call = exists().where(
        call, CallAttempt.stands, Export.id == Appointment.moved_in, Export.saved_at < CallAttempt.attempted_at
    )
    why = case(
        (disputed, "disputed"),
        (STILL_FREED, CallResult.result),
        ((CallResult.result == "cancelled") & moved_before_the_call, "moved"),
    )
    query = select(*_SLOT, why.label("why")).join_from(CallResult, Appointment).where(why.is_not(None))
    query = query.where(CallResult.patient == Appointment.patient, Appointment.status == BOOKED)
    query = query.where(Appointment.starts_at >= midnight(day))
    slots = bulk.read(db, query.order_by(Appointment.starts_at, Appointment.id, CallResult.run_date))
    return slots.drop_duplicates("id", keep="last")


def reported_dead(db: Session) -> pd.DataFrame:
    query = select(CallAttempt.patient, func.max(CallAttempt.run_date).label("run_date")).join(Patient)
    return bulk.read(db, query.where(CallAttempt.result == "deceased", Patient.deceased).group_by(CallAttempt.patient))


def visits_since(db: Session, day: date) -> pd.DataFrame:
    """Outcomes and bookings."""
    visits = appointments.load(db, ["id", "patient", "starts_at", "specialty", "status", "clinician"], day)
    return visits[visits.status.isin([BOOKED, *OUTCOMES])]


def delivered(db: Session) -> set[tuple[int, str]]:
    return set(db.execute(select(HandedOver.patient, HandedOver.item)))


def set_delivered(db: Session, items: set[tuple[int, str]]) -> None:
    db.execute(delete(HandedOver))
    db.add_all(HandedOver(patient=patient, item=item) for patient, item in items)
