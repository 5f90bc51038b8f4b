"""The one table of input columns. Reading, validation, storage and the settings all follow from it.

A new column is an entry here, a field of its owner in db/schema.py, and a migration. Its usual headers, if it has
any besides its name, go in exports/words.toml.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    ID = auto()  # text that is nearly always distinct
    WORD = auto()  # text that repeats
    NAME = auto()
    PHONE = auto()
    REMARKS = auto()
    SEX = auto()
    STATUS = auto()
    MOMENT = auto()
    BIRTH_DATE = auto()
    TIME = auto()
    WHOLE = auto()
    AGE = auto()
    DECIMAL = auto()
    YES_NO = auto()
    MARK = auto()  # once set, it stays until it is lifted by hand
    PERMISSION = auto()  # its no is a mark


class Owner(Enum):
    """The table that stores a column, under the column's name."""

    APPOINTMENT = "appointments"
    PATIENT = "patients"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    owner: Owner | None  # None if it only completes another column
    needed: bool = False
    limit: float = float("inf")  # the highest number that can be right
    parts: tuple[str, ...] = ()  # further columns of an export that are read into this one


def _more(name: str, most: int) -> tuple[str, ...]:
    return tuple(f"{name}{number}" for number in range(2, most + 1))


APPOINTMENT, PATIENT = Owner.APPOINTMENT, Owner.PATIENT
REPEATABLE = (Kind.PHONE, Kind.REMARKS, Kind.MARK)  # their parts are further columns of the same meaning
MOST_REMARKS = 8

# A header that could be either of two columns goes to the first.
COLUMNS = {
    column.name: column
    for column in (
        Column("patient_id", Kind.WORD, PATIENT, needed=True),
        Column("appointment_id", Kind.ID, APPOINTMENT),
        Column("starts_at", Kind.MOMENT, APPOINTMENT, needed=True),
        Column("time", Kind.TIME, None),
        Column("specialty", Kind.WORD, APPOINTMENT, needed=True),
        Column("status", Kind.STATUS, APPOINTMENT, needed=True, parts=("attended", "missed", "cancelled")),
        Column("booked_at", Kind.MOMENT, APPOINTMENT),
        Column("cancelled_at", Kind.MOMENT, APPOINTMENT),
        Column("cancel_reason", Kind.WORD, APPOINTMENT),
        Column("patient_name", Kind.NAME, PATIENT, parts=("surname", "surname2")),
        Column("phone", Kind.PHONE, PATIENT, parts=_more("phone", 4)),
        Column("birth_date", Kind.BIRTH_DATE, PATIENT),
        Column("age", Kind.AGE, APPOINTMENT, limit=120),
        Column("sex", Kind.SEX, APPOINTMENT),
        Column("area", Kind.WORD, APPOINTMENT),
        Column("distance_km", Kind.DECIMAL, APPOINTMENT, limit=5000),
        Column("first_visit", Kind.YES_NO, APPOINTMENT),
        Column("previous_no_shows", Kind.WHOLE, APPOINTMENT, limit=10_000),
        Column("days_since_last", Kind.WHOLE, APPOINTMENT, limit=40_000),
        Column("visit_type", Kind.WORD, APPOINTMENT),
        Column("clinician", Kind.WORD, APPOINTMENT),
        Column("location", Kind.WORD, APPOINTMENT),
        Column("site", Kind.WORD, APPOINTMENT),
        Column("remarks", Kind.REMARKS, APPOINTMENT, parts=_more("remarks", MOST_REMARKS)),
        Column("do_not_call", Kind.MARK, PATIENT, parts=_more("do_not_call", 3)),
        Column("may_call", Kind.PERMISSION, None),
        Column("deceased", Kind.MARK, PATIENT, parts=_more("deceased", 3)),
    )
}
ALIASES = {"date": "starts_at"}  # other names by which the settings may call a column
MAPPED_PARTS = ("cancelled",)  # parts that the settings may name too


def of_kind(*kinds: Kind) -> tuple[str, ...]:
    return tuple(name for name, column in COLUMNS.items() if column.kind in kinds)


def with_parts(name: str) -> tuple[str, ...]:
    return (name, *COLUMNS[name].parts)


NEEDED = tuple(name for name, column in COLUMNS.items() if column.needed)
MARKS = of_kind(Kind.MARK)
STATUS_COLUMNS = with_parts("status")  # a word; yes if they came; yes if they did not; yes if it is cancelled
APPOINTMENT_COLUMNS = tuple(name for name, column in COLUMNS.items() if column.owner == APPOINTMENT)
PATIENT_DETAILS = tuple(
    name for name, column in COLUMNS.items() if column.owner == PATIENT and name not in ("patient_id", *MARKS)
)
