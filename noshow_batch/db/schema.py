"""The tables. Migrations make them, and the views; a test fails if the two drift apart."""

from datetime import date, datetime
from typing import Any, ClassVar, Literal, TypedDict

from sqlalchemy import JSON, CheckConstraint, DateTime, Double, ForeignKey, MetaData, Text
from sqlalchemy.dialects import sqlite
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from noshow_batch.vocabulary import HELD_BACK, RESULTS, STATUSES

Json = dict[str, Any]
NEVER_SHOWN = datetime(1970, 1, 1)  # as `exported_at`, of a row that stays only for what was done with it


def _one_of(column: str, words: tuple[str, ...]) -> CheckConstraint:
    # Not IN: SQLite builds a table of the list again for every statement that checks it.
    return CheckConstraint(" OR ".join(f"{column} = '{word}'" for word in words), name=column)


def _child_of(column: str, *, primary_key: bool = False, index: bool = False) -> Mapped[Any]:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), primary_key=primary_key, index=index)


class Printed(TypedDict):
    """A row as it was last written, to tell what has changed."""

    state: Literal["plain", "doubt", "gone", "barred"]
    starts: list[str]  # in ISO form
    specialty: str


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        Json: JSON,
        Printed: JSON,
        list[Any]: JSON,
        datetime: DateTime().with_variant(sqlite.DATETIME(truncate_microseconds=True), "sqlite"),  # type: ignore[no-untyped-call]
    }


class Export(Base):
    """A file, a query's answer or a night of the synthetic clinic that was taken in, or refused."""

    __tablename__ = "exports"

    id: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str]  # the folder, "query" or "synthetic"
    name: Mapped[str]
    saved_at: Mapped[datetime]
    stamp: Mapped[str | None]
    digest: Mapped[str | None]
    mappings: Mapped[str]
    batch: Mapped[int]  # the first export that the same command took
    taken_at: Mapped[datetime | None]
    forced: Mapped[bool] = mapped_column(default=False)
    refusal: Mapped[str | None]
    standing: Mapped[str | None]  # null if it was refused
    feed: Mapped[int | None]  # the first export of its chain
    spans: Mapped[Json] = mapped_column(default=dict)  # each specialty's first and last day
    columns: Mapped[list[Any]] = mapped_column(default=list)  # ours that it had; unknown for those of schema 0001
    habits: Mapped[Json] = mapped_column(default=dict)  # what it proved about its source, such as the date order
    ends_in_a_break: Mapped[bool | None]  # null unless it is text
    last_rows: Mapped[list[Any]] = mapped_column(default=list)  # its last bookings, to tell if the next one is cut
    changed_rows: Mapped[int] = mapped_column(default=0)
    counts: Mapped[Json] = mapped_column(default=dict)
    faults: Mapped[list[Any]] = mapped_column(default=list)  # each a kind and its detail
    reported_on: Mapped[date | None]  # the run date that reports them
    last_appointment: Mapped[int | None]  # the highest ids before it; null once it cannot be undone
    last_patient: Mapped[int | None]
    undone: Mapped[bool] = mapped_column(default=False)
    closed: Mapped[bool] = mapped_column(default=False)  # its feed ends with it


class RejectedRow(Base):
    __tablename__ = "rejected_rows"

    id: Mapped[int] = mapped_column(primary_key=True)
    export: Mapped[int] = _child_of("exports.id", index=True)
    sheet: Mapped[str | None]
    line: Mapped[int]
    column_name: Mapped[str]
    reason: Mapped[str]
    may_be_booked: Mapped[bool | None]  # so that a list for its day and specialty may lack it
    day: Mapped[date | None]
    specialty: Mapped[str | None]


class EarlierRow(Base):
    """An appointment, or else a patient, as it was before an export changed it. `exports undo` puts it back."""

    __tablename__ = "earlier_rows"

    id: Mapped[int] = mapped_column(primary_key=True)
    export: Mapped[int] = _child_of("exports.id", index=True)
    patient: Mapped[int] = _child_of("patients.id", index=True)
    appointment: Mapped[int | None]
    content: Mapped[str]  # JSON


class Patient(Base):
    __tablename__ = "patients"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    patient_id: Mapped[str] = mapped_column(unique=True)
    patient_name: Mapped[str | None]
    phone: Mapped[str | None]
    birth_date: Mapped[date | None]
    do_not_call: Mapped[bool]
    deceased: Mapped[bool]
    exported_at: Mapped[datetime]  # when the export that last changed this row was saved
    phone_removed: Mapped[bool | None]  # by the hospital
    do_not_call_by_hand: Mapped[bool | None]  # it was set by a call, so no undo lifts it
    deceased_by_hand: Mapped[bool | None]
    lifted_after: Mapped[int | None]  # the newest export when the marks were last lifted; only a later one sets them


class Statement(Base):
    """An export told of this patient's death or refusal of calls, but not in a column of marks."""

    __tablename__ = "statements"

    patient: Mapped[int] = _child_of("patients.id", primary_key=True)
    header: Mapped[str] = mapped_column(primary_key=True)  # blank if it was a status
    digest: Mapped[str] = mapped_column(primary_key=True)  # of the text
    export: Mapped[int] = _child_of("exports.id")  # the first that had it
    dismissed: Mapped[bool]  # by `calls allow`


class Appointment(Base):
    __tablename__ = "appointments"
    __table_args__ = (_one_of("status", STATUSES),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    appointment_id: Mapped[str] = mapped_column(unique=True, index=True)
    patient: Mapped[int] = _child_of("patients.id", index=True)
    starts_at: Mapped[datetime] = mapped_column(index=True)  # midnight means that no time was given
    specialty: Mapped[str]
    status: Mapped[str]
    booked_at: Mapped[datetime | None]
    cancelled_at: Mapped[datetime | None]
    age: Mapped[int | None]
    sex: Mapped[str | None]
    area: Mapped[str | None]
    distance_km: Mapped[float | None]
    first_visit: Mapped[bool | None]
    previous_no_shows: Mapped[int | None]
    days_since_last: Mapped[int | None]
    visit_type: Mapped[str | None]
    clinician: Mapped[str | None]
    location: Mapped[str | None]
    site: Mapped[str | None]
    remarks: Mapped[str | None]
    cancel_reason: Mapped[str | None]
    exported_at: Mapped[datetime]  # when the export that last changed this row was saved
    moved_in: Mapped[int | None]  # the export that last changed starts_at
    feed: Mapped[int | None]  # that last showed it
    doubt: Mapped[str | None]  # that an export raised; those that come with time are worked out for each list
    missing_in: Mapped[int | None]  # the export that was the first to lack it


APPOINTMENTS = Base.metadata.tables["appointments"]


class AppointmentBlock(Base):
    """A columnar copy of a range of `appointments`; see db/blocks.py."""

    __tablename__ = "appointment_blocks"

    block: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    layout: Mapped[str]  # a hash of the columns and types that it was packed with
    row_count: Mapped[int]
    last_start: Mapped[datetime | None]
    shares_ids: Mapped[bool]
    specialties: Mapped[list[Any]]
    content: Mapped[bytes]  # last, or SQLite would read through it to reach the others


class Distance(Base):
    """From an `area` that is a postcode to the hospital, for appointments without a `distance_km` of their own."""

    __tablename__ = "distances"

    area: Mapped[str] = mapped_column(primary_key=True)
    km: Mapped[float]


class ModelVersion(Base):
    __tablename__ = "model_versions"
    __table_args__ = (_one_of("status", ("accepted", "rejected", "replay")),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    run_date: Mapped[date]
    recipe: Mapped[str]
    solver: Mapped[str]
    status: Mapped[str]
    rejection: Mapped[str | None]
    active: Mapped[bool] = mapped_column(default=False)
    pinned: Mapped[bool] = mapped_column(default=False)
    synthetic: Mapped[bool]
    fingerprint: Mapped[str] = mapped_column(unique=True)  # of the training data and the method
    trained_from: Mapped[date | None]
    trained_to: Mapped[date | None]
    row_count: Mapped[int]
    bias: Mapped[float]
    l2: Mapped[float]
    definition: Mapped[Json]
    metrics: Mapped[Json]
    losses: Mapped[list[Any]]
    last_export: Mapped[int | None]  # the newest that it could learn from


class ModelWeight(Base):
    __tablename__ = "model_weights"

    model_version: Mapped[int] = _child_of("model_versions.id", primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    feature: Mapped[str]
    weight: Mapped[float]
    odds_ratio: Mapped[float]  # stored because not every SQLite has exp()
    mean: Mapped[float]
    std: Mapped[float]


class CallList(Base):
    __tablename__ = "call_lists"
    __table_args__ = (_one_of("delivery", ("started", "done", "failed")),)

    run_date: Mapped[date] = mapped_column(primary_key=True)
    first_day: Mapped[date]
    last_day: Mapped[date]
    working_day: Mapped[bool]
    replay: Mapped[bool]
    synthetic: Mapped[bool]
    data_as_of: Mapped[datetime | None]
    last_export: Mapped[int]
    model_version: Mapped[int | None] = mapped_column(ForeignKey("model_versions.id"))
    threshold: Mapped[float | None]
    faults: Mapped[list[Any]]
    delivery: Mapped[str | None]
    delivered_on: Mapped[date | None]
    delivered: Mapped[Json | None]  # each part's revision, as it was last delivered
    revision: Mapped[int | None]  # 0 as it was first written, and null until then
    revised_at: Mapped[datetime | None]
    last_position: Mapped[int | None]  # no number is given twice


class Listing(Base):
    """A patient's row on a list. Its number stays, whatever becomes of their appointments."""

    __tablename__ = "listings"

    run_date: Mapped[date] = _child_of("call_lists.run_date", primary_key=True)
    patient: Mapped[int] = _child_of("patients.id", primary_key=True, index=True)
    position: Mapped[int]
    part: Mapped[str]  # empty unless the list is split
    printed: Mapped[Printed | None]  # null if an earlier release wrote it
    change: Mapped[str | None]  # the last since the list was first written
    changed_in: Mapped[int | None]  # the revision that it made


class Workbook(Base):
    """A file in the output folder, as it was last written or read."""

    __tablename__ = "workbooks"

    name: Mapped[str] = mapped_column(primary_key=True)
    stamp: Mapped[str]
    run_date: Mapped[date | None]  # of the list that it holds
    untouched: Mapped[bool]  # nobody else has saved it
    behind: Mapped[bool]  # it was open when the list changed


class HandedOver(Base):
    """What the last delivered handover held, to tell what is new."""

    __tablename__ = "handed_over"

    patient: Mapped[int] = _child_of("patients.id", primary_key=True)
    item: Mapped[str] = mapped_column(primary_key=True)


class RiskScore(Base):
    __tablename__ = "risk_scores"
    __table_args__ = (
        CheckConstraint("probability BETWEEN 0 AND 1", name="probability"),
        _one_of("held_back", HELD_BACK),
        _one_of("arm", ("call", "control")),
    )

    run_date: Mapped[date] = _child_of("call_lists.run_date", primary_key=True)
    appointment: Mapped[int] = _child_of("appointments.id", primary_key=True, index=True)
    patient: Mapped[int] = _child_of("patients.id", index=True)
    starts_at: Mapped[datetime]  # as it was that morning
    probability: Mapped[float | None]  # null on an unranked list
    threshold: Mapped[float | None]
    model_version: Mapped[int | None] = mapped_column(ForeignKey("model_versions.id"))
    flagged: Mapped[bool]
    listed: Mapped[bool]  # printed in its patient's row
    position: Mapped[int | None]  # on the one appointment that ranks the row
    held_back: Mapped[str | None]
    arm: Mapped[str | None]
    reasons: Mapped[list[Any]]
    doubt: Mapped[str | None]


class CallResult(Base):
    """What a call settled, for each appointment that it covered. It outlives the list: the model needs it."""

    __tablename__ = "call_results"
    __table_args__ = (_one_of("result", RESULTS),)

    run_date: Mapped[date] = mapped_column(primary_key=True)
    appointment: Mapped[int] = _child_of("appointments.id", primary_key=True, index=True)
    starts_at: Mapped[datetime] = mapped_column(primary_key=True)  # as it was listed
    patient: Mapped[int] = _child_of("patients.id", primary_key=True, index=True)
    result: Mapped[str | None]
    note: Mapped[str | None]
    later: Mapped[bool | None]  # it is a session after the list's window
    last_export: Mapped[int]  # the list's, to tell later moves from earlier ones


class CallAttempt(Base):
    """One call. Of a patient's on one list, one stands, and gives the `CallResult` of each appointment it covers."""

    __tablename__ = "call_attempts"
    __table_args__ = (_one_of("result", RESULTS),)

    id: Mapped[int] = mapped_column(primary_key=True)
    run_date: Mapped[date] = mapped_column(index=True)
    patient: Mapped[int] = _child_of("patients.id", index=True)
    attempted_at: Mapped[datetime]
    result: Mapped[str]
    clerk: Mapped[str | None]
    note: Mapped[str | None]
    phone: Mapped[str | None]  # if it was wrong
    by_hand: Mapped[bool] = mapped_column(default=False)  # it came from `calls record`
    corrected: Mapped[bool] = mapped_column(default=False)  # another result was typed over it
    disputed: Mapped[bool] = mapped_column(default=False)  # it says the opposite of one that its clerk could not see
    stands: Mapped[bool] = mapped_column(default=False)


class WorkbookCell(Base):
    """A result's cell, as it was read. The last for a workbook, row and number is what that cell holds."""

    __tablename__ = "workbook_cells"

    id: Mapped[int] = mapped_column(primary_key=True)
    attempt: Mapped[int] = _child_of("call_attempts.id", index=True)
    workbook: Mapped[str | None] = mapped_column(index=True)  # null once that file was written afresh, or expired
    number: Mapped[int]  # the row's first or second attempt
    typed_at: Mapped[str | None]  # the time beside it
    holds: Mapped[CallAttempt] = relationship()


class Run(Base):
    __tablename__ = "runs"
    __table_args__ = (_one_of("outcome", ("running", "done", "degraded", "failed")),)

    id: Mapped[int] = mapped_column(primary_key=True)
    run_date: Mapped[date] = mapped_column(index=True)
    started_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]
    outcome: Mapped[str]
    stages: Mapped[Json]  # name -> seconds
    counts: Mapped[Json]
    message: Mapped[str | None]


class Forgotten(Base):
    __tablename__ = "forgotten"

    patient_hash: Mapped[str] = mapped_column(primary_key=True)
    forgotten_on: Mapped[date]
    coming_days: Mapped[list[Any]]  # a hash for each later day on which they had an appointment
    do_not_call: Mapped[bool]
    deceased: Mapped[bool]


class HashKey(Base):
    """The one random key of `forgotten`."""

    __tablename__ = "hash_key"

    secret: Mapped[str] = mapped_column(primary_key=True)
