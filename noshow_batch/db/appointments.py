"""Reading and writing appointments as one frame, whose columns are the fields of `Appointment`."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from noshow_batch import parallel
from noshow_batch.db import blocks, bulk
from noshow_batch.db.schema import APPOINTMENTS, Appointment
from noshow_batch.progress import progress
from noshow_batch.workdays import midnight

LOOK_UP_SHARE = 0.1  # of the stored appointments; it is quicker to load them all than to look up more ids


def load(db: Session, columns: Sequence[str] | None = None, since: date | None = None) -> pd.DataFrame:
    """Every appointment, or those that start on that day or later, in the order of `id`."""
    columns = columns or blocks.SCHEMA.names
    if since is None:
        return _load(db, blocks.numbers(db), columns)
    return _load(db, blocks.reaching(db, since), columns, lambda block: _starts_since(block, since))


def load_related(db: Session, since: date, appointment_ids: pd.Series) -> pd.DataFrame:
    """At least those from that day on, those with these ids, and those that share their id with another."""
    if len(appointment_ids) > last_id(db) * LOOK_UP_SHARE:
        return load(db)
    named = select(Appointment.id).where(bulk.among(db, Appointment.appointment_id, appointment_ids.tolist()))
    numbers = bulk.read(db, named).id.astype("int32")

    def is_related(block: pa.Table) -> pa.ChunkedArray:
        is_named = pc.or_(pc.is_in(block["id"], pa.array(numbers)), blocks.shares_its_id(block))
        return pc.or_(is_named, _starts_since(block, since))

    wanted = {*blocks.reaching(db, since), *blocks.with_shared_ids(db), *(numbers // blocks.SIZE).unique().tolist()}
    return _load(db, sorted(wanted), blocks.SCHEMA.names, is_related)


def save(db: Session, changed: pd.DataFrame) -> None:
    """Write whole rows. Those with an id above every stored one are new, and come in order."""
    if changed.empty:
        return
    last = last_id(db)
    by_block = {int(number): rows for number, rows in changed.groupby(changed.id // blocks.SIZE).indices.items()}
    before = {number: blocks.read(db, number) for number in by_block if last and number <= last // blocks.SIZE}

    def packed(number: int) -> blocks.Packed:
        block = blocks.to_arrow(changed.take(by_block[number]))
        if old := before.pop(number, None):
            block = pa.concat_tables([old.filter(pc.invert(pc.is_in(old["id"], block["id"]))), block]).sort_by("id")
        return blocks.pack(number, block)

    if not last and bulk.lock_if_unused(db, APPOINTMENTS):
        with bulk.keys_last(db, APPOINTMENTS), blocks.unguarded(db):
            bulk.insert(db, APPOINTMENTS, changed)
    else:
        is_new = changed.id > last
        bulk.update(db, APPOINTMENTS, changed[~is_new])
        bulk.insert(db, APPOINTMENTS, changed[is_new])
    progress("Packing the appointments")
    for block in parallel.in_order(packed, by_block):
        blocks.write(db, block)


def last_id(db: Session) -> int:
    return db.scalar(select(func.max(Appointment.id))) or 0


def _starts_since(block: pa.Table, day: date) -> pa.ChunkedArray:
    return pc.greater_equal(block["starts_at"], pa.scalar(midnight(day), pa.timestamp("s")))


def _load(
    db: Session,
    numbers: Sequence[int],
    columns: Sequence[str],
    is_wanted: Callable[[pa.Table], pa.ChunkedArray] | None = None,
) -> pd.DataFrame:
    def unpacked(content: bytes) -> pa.Table:
        block = blocks.unpack(content, columns)
        return block.filter(is_wanted(block)) if is_wanted else block

    parts = parallel.in_order(unpacked, (blocks.content(db, number) for number in numbers))
    return _as_frame(parts, blocks.SCHEMA.empty_table().select(columns), len(numbers) * blocks.SIZE)


def _as_frame(parts: Iterable[pa.Table], empty: pa.Table, most_rows: int) -> pd.DataFrame:
    """Numbers and times are copied as each part comes, so that the history is never in memory twice."""
    texts: dict[str, list[pa.Array]] = {
        field.name: [] for field in empty.schema if not pa.types.is_primitive(field.type)
    }
    plain = {
        name: np.empty(most_rows, empty[name].to_numpy().dtype) for name in empty.column_names if name not in texts
    }
    count = 0
    for part in parts:
        for name, chunks in texts.items():
            chunks += part[name].chunks
        for name, values in plain.items():
            values[count : count + len(part)] = part[name].to_numpy()
        count += len(part)
    columns = {name: values[:count] for name, values in plain.items()}
    for name in list(texts):
        columns[name] = pa.chunked_array(texts.pop(name), empty[name].type).to_pandas()
    return pd.DataFrame({name: columns[name] for name in empty.column_names}, copy=False)
