"""Reading and writing appointments as one frame.

Every night needs the whole history, and a driver takes seconds to hand over a million rows. So each
range of BLOCK ids is also kept as one compressed Arrow blob. The table is the truth: a trigger drops
the block of any row that is updated or deleted, by us or by hand, and a missing block is read from it.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from noshow_batch.db import bulk
from noshow_batch.db.schema import Appointment, AppointmentBlock, Base

BLOCK = 16384  # the triggers hold this number too
_WORD, _MOMENT = pa.dictionary(pa.int32(), pa.large_string()), pa.timestamp("s")
SCHEMA = pa.schema(
    {"id": pa.int32(), "appointment_id": pa.large_string(), "patient": pa.int32(), "distance_km": pa.float64()}
    | dict.fromkeys(["starts_at", "booked_at", "cancelled_at", "exported_at"], _MOMENT)
    | dict.fromkeys(["specialty", "status", "sex", "area", "visit_type", "clinician", "location"], _WORD)
    | dict.fromkeys(["age", "first_visit", "previous_no_shows", "days_since_last", "moved_in"], pa.float32())
)


def load(db: Session, columns: Sequence[str] = tuple(SCHEMA.names)) -> pd.DataFrame:
    """Every appointment, in the order of `id`."""
    blocks = _read_blocks(db, _block_numbers(db), columns)
    return pa.concat_tables([SCHEMA.empty_table().select(columns), *blocks]).to_pandas(split_blocks=True)


def save(db: Session, changed: pd.DataFrame) -> None:
    """Write whole rows. Those with an id above every stored one are new, and come in order."""
    last_id = _last_id(db)
    parts = changed.groupby(changed.id // BLOCK).indices
    stored = [int(number) for number in parts if number <= last_id // BLOCK]
    before = dict(zip(stored, _read_blocks(db, stored, SCHEMA.names), strict=True))
    new = changed.id > last_id
    bulk.update(db, Appointment.__table__, changed[~new])
    with nullcontext() if last_id else bulk.keys_last(db, Base.metadata.tables["appointments"]):
        bulk.insert(db, Appointment.__table__, changed if new.all() else changed[new])
    fresh = _to_arrow(changed)
    for number, rows in parts.items():
        block = fresh.take(rows)
        if old := before.get(number):
            block = pa.concat_tables([old.filter(pc.invert(pc.is_in(old["id"], block["id"]))), block]).sort_by("id")
        _write_block(db, int(number), block)


def mend_blocks(db: Session) -> None:
    """Pack again the blocks that triggers dropped; all of them if rows were inserted by hand."""
    packed = set(db.scalars(select(AppointmentBlock.block)))
    for number in set(_block_numbers(db)) - packed:
        _write_block(db, number, _from_table(db, number))
    if (db.scalar(select(func.sum(AppointmentBlock.row_count))) or 0) != count(db):
        db.execute(delete(AppointmentBlock))
        for number in _block_numbers(db):
            _write_block(db, number, _from_table(db, number))


def count(db: Session) -> int:
    return db.scalar(select(func.count()).select_from(Appointment)) or 0


def _last_id(db: Session) -> int:
    return db.scalar(select(func.max(Appointment.id))) or 0


def _block_numbers(db: Session) -> range:
    last_id = _last_id(db)
    return range(last_id // BLOCK + 1 if last_id else 0)


def _read_blocks(db: Session, numbers: Sequence[int], columns: Sequence[str]) -> list[pa.Table]:
    wanted = pa.ipc.IpcReadOptions(included_fields=[SCHEMA.names.index(name) for name in columns], use_threads=False)
    blocks = []
    for number in numbers:
        content = bulk.read_bytes(db, select(AppointmentBlock.content).filter_by(block=number))
        block = pa.ipc.open_stream(content, options=wanted).read_all() if content else _from_table(db, number)
        blocks.append(block.select(columns))
    return blocks


def _write_block(db: Session, number: int, rows: pa.Table) -> None:
    # Encoding the words again drops those that only other or erased rows used.
    columns = [
        column.cast(pa.large_string()).combine_chunks().dictionary_encode() if column.type == _WORD else column
        for column in rows.columns
    ]
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(pa.table(columns, schema=SCHEMA).combine_chunks())
    db.execute(delete(AppointmentBlock).filter_by(block=number))
    db.execute(insert(AppointmentBlock).values(block=number, row_count=len(rows), content=sink.getvalue().to_pybytes()))


def _from_table(db: Session, number: int) -> pa.Table:
    in_block = Appointment.id.between(number * BLOCK, (number + 1) * BLOCK - 1)
    return _to_arrow(bulk.read(db, select(Appointment.__table__).where(in_block).order_by(Appointment.id)))


def _to_arrow(rows: pd.DataFrame) -> pa.Table:
    given = pa.Table.from_pandas(rows.filter(SCHEMA.names), preserve_index=False)
    columns = [given[name] if name in rows else pa.nulls(len(rows), SCHEMA.field(name).type) for name in SCHEMA.names]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA)
