"""A columnar copy of `appointments`, which looks after itself.

Every night needs the whole history, and a driver takes seconds to hand over a million rows. So each range of
SIZE ids is also kept as one compressed Arrow blob. The table is the truth: triggers drop the block of any row
that changes, by our hand or another's, a missing block is read from the table, and `repair` packs it again.
"""

import hashlib
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Column, delete, exists, func, insert, select
from sqlalchemy.orm import Session

from noshow_batch import stored_ids
from noshow_batch.db import bulk, triggers
from noshow_batch.db.schema import APPOINTMENTS, Appointment, AppointmentBlock
from noshow_batch.errors import NoshowError
from noshow_batch.moments import midnight

SIZE = 16384  # it is written into the triggers, so a change needs a migration that drops them
_LAST_ID = select(func.max(APPOINTMENTS.c.id))
WORD = pa.dictionary(pa.int32(), pa.large_string())


def _arrow_type(column: Column[Any]) -> pa.DataType:
    """The smallest type that pandas can work with. Its only missing whole number is a float's NaN."""
    return {
        "str": pa.large_string() if column.unique else WORD,
        "int": pa.float32() if column.nullable else pa.int32(),
        "bool": pa.float32() if column.nullable else pa.bool_(),
        "float": pa.float64(),
        "date": pa.timestamp("s"),
        "datetime": pa.timestamp("s"),
    }[column.type.python_type.__name__]


SCHEMA = pa.schema({column.name: _arrow_type(column) for column in APPOINTMENTS.columns})


class Packed(NamedTuple):
    """The fields of `AppointmentBlock`."""

    block: int
    layout: str
    row_count: int
    last_start: datetime | None
    shares_ids: bool
    specialties: list[str]
    content: bytes


def repair(db: Session) -> None:
    """Pack again every block that is missing, or that cannot be trusted. If there is none, nothing is written."""
    if triggers.restore(db, SIZE) or db.scalar(select(exists().where(AppointmentBlock.layout != _layout()))):
        db.execute(delete(AppointmentBlock))
    _pack_missing(db)
    if bulk.is_sqlite(db):  # whose REPLACE deletes the row that it displaces without firing a trigger
        packed = db.scalar(select(func.sum(AppointmentBlock.row_count))) or 0
        if packed != db.scalar(select(func.count()).select_from(APPOINTMENTS)):
            db.execute(delete(AppointmentBlock))
            _pack_missing(db)


def last_id(db: Session) -> int:
    """Of the appointments; 0 if there are none."""
    return db.connection().scalar(_LAST_ID) or 0


def numbers(db: Session) -> range:
    last = last_id(db)
    return range(last // SIZE + 1 if last else 0)


def reaching(db: Session, day: date) -> list[int]:
    """Those that may have an appointment on that day or later."""
    ended = set(db.scalars(select(AppointmentBlock.block).where(AppointmentBlock.last_start < midnight(day))))
    return [number for number in numbers(db) if number not in ended]


def with_shared_ids(db: Session) -> list[int]:
    return list(db.scalars(select(AppointmentBlock.block).where(AppointmentBlock.shares_ids)))


def specialties(db: Session) -> list[str]:
    """Every stored one. No block may be missing."""
    each = db.scalars(select(AppointmentBlock.specialties).order_by(AppointmentBlock.block))
    return list(dict.fromkeys(name for own in each for name in own))


def shares_its_id(rows: pa.Table) -> pa.ChunkedArray:
    """The rows whose id may have an ending of ours."""
    return pc.match_substring_regex(rows["appointment_id"], stored_ids.ANY_ENDING)


def read(db: Session, number: int) -> pa.Table:
    return unpack(content(db, number), SCHEMA.names)


def content(db: Session, number: int) -> bytes:
    stored = bulk.read_bytes(
        db, f"SELECT content FROM appointment_blocks WHERE block = {number} AND layout = '{_layout()}'"
    )
    return stored or pack(number, _from_table(db, number)).content


def unpack(content: bytes, columns: Sequence[str]) -> pa.Table:
    wanted = pa.ipc.IpcReadOptions(included_fields=[SCHEMA.names.index(name) for name in columns], use_threads=False)
    return pa.ipc.open_stream(content, options=wanted).read_all().select(columns)


def pack(number: int, rows: pa.Table) -> Packed:
    # Encoding the words again drops those that only other or erased rows used.
    columns = [
        column.cast(pa.large_string()).combine_chunks().dictionary_encode() if column.type == WORD else column
        for column in rows.columns
    ]
    rows, sink = pa.table(columns, schema=SCHEMA).combine_chunks(), pa.BufferOutputStream()
    with pa.ipc.new_stream(
        sink, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    ) as writer:
        writer.write_table(rows)
    return Packed(
        block=number,
        layout=_layout(),
        row_count=len(rows),
        last_start=pc.max(rows["starts_at"]).as_py(),
        shares_ids=bool(pc.any(shares_its_id(rows)).as_py()),
        specialties=rows["specialty"].unique().to_pylist(),
        content=sink.getvalue().to_pybytes(),
    )


def write(db: Session, packed: Packed) -> None:
    db.connection().execute(delete(AppointmentBlock).filter_by(block=packed.block))
    db.connection().execute(insert(AppointmentBlock), packed._asdict())


def to_arrow(rows: pd.DataFrame) -> pa.Table:
    given = bulk.to_arrow(rows)
    columns = [given[name] if name in rows else pa.nulls(len(rows), SCHEMA.field(name).type) for name in SCHEMA.names]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA)


def _layout() -> str:
    return hashlib.sha256(f"{SIZE} {SCHEMA}".encode()).hexdigest()[:16]


def _pack_missing(db: Session) -> None:
    packed = set(db.scalars(select(AppointmentBlock.block)))
    for number in numbers(db):
        if number not in packed:
            write(db, pack(number, _from_table(db, number)))


def _from_table(db: Session, number: int) -> pa.Table:
    in_block = Appointment.id.between(number * SIZE, (number + 1) * SIZE - 1)
    try:
        return to_arrow(bulk.read(db, select(APPOINTMENTS).where(in_block).order_by(Appointment.id)))
    except pa.ArrowException:  # SQLite stores whatever it is given
        raise NoshowError(
            f"A row of appointments with an id from {number * SIZE} to {(number + 1) * SIZE - 1} was given a value "
            "of the wrong type. Correct it; write a time as 2027-01-04 09:00:00."
        ) from None
