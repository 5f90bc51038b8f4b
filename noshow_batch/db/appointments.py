"""Reading and writing appointments as one frame, whose columns are the fields of `Appointment`."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select
from sqlalchemy.orm import Session

from noshow_batch import memory, parallel
from noshow_batch.db import blocks, bulk, filling
from noshow_batch.db.schema import APPOINTMENTS, Appointment
from noshow_batch.moments import midnight
from noshow_batch.progress import progress

FEW_IDS, LOOK_UP_SHARE = 10_000, 0.1  # of the stored appointments: past both, loading them all is the quicker


def load(db: Session, columns: Sequence[str] | None = None, since: date | None = None) -> pd.DataFrame:
    """Every appointment, or those that start on that day or later, in the order of `id`.

    With `since`, `starts_at` must be among the columns.
    """
    columns = columns or blocks.SCHEMA.names
    if since is None:
        return _load(db, blocks.numbers(db), columns)
    return _load(db, blocks.reaching(db, since), columns, lambda block: _starts_since(block, since))


def load_related(db: Session, since: date, appointment_ids: pd.Series) -> pd.DataFrame:
    """At least those from that day on, those with these ids, and those that share their id with another."""
    if len(appointment_ids) > max(FEW_IDS, blocks.last_id(db) * LOOK_UP_SHARE):
        return load(db)
    named = select(Appointment.id).where(bulk.among(db, Appointment.appointment_id, appointment_ids.tolist()))
    numbers = bulk.read(db, named).id.astype("int32")

    def is_related(block: pa.Table) -> pa.ChunkedArray:
        is_named = pc.or_(pc.is_in(block["id"], pa.array(numbers)), blocks.shares_its_id(block))
        return pc.or_(is_named, _starts_since(block, since))

    wanted = {*blocks.reaching(db, since), *blocks.with_shared_ids(db), *(numbers // blocks.SIZE).unique().tolist()}
    return _load(db, sorted(wanted), blocks.SCHEMA.names, is_related)


def save(db: Session, changed: pd.DataFrame) -> None:
    """Write whole rows. Those with an id above every stored one are new."""
    if changed.empty:
        return
    if not changed.id.is_monotonic_increasing:
        changed = changed.sort_values("id")
    last, by_block, is_sqlite = blocks.last_id(db), _by_block(changed), bulk.is_sqlite(db)
    # Before any row changes, which drops its block.
    before = {number: blocks.content(db, number) for number in blocks.numbers(db) if number in by_block}

    def pack(number: int) -> tuple[bulk.Encoded, blocks.Packed]:
        rows = block = blocks.to_arrow(by_block[number])
        if number in before:
            old = blocks.unpack(before[number], blocks.SCHEMA.names)
            block = _with_rows(old, rows)
        added = rows.filter(pc.greater(rows["id"], last))
        return bulk.encode(APPOINTMENTS, added, for_sqlite=is_sqlite), blocks.pack(number, block)

    bulk.update(db, APPOINTMENTS, changed[: changed.id.searchsorted(last, "right")])
    with filling.keys_last(db):
        for added, packed in parallel.in_order(pack, by_block, len(by_block) * blocks.SIZE):
            progress(f"Storing appointments: {packed.block * blocks.SIZE:,} of {changed.id.iloc[-1]:,}")
            bulk.write(db, added)
            blocks.write(db, packed)


def _with_rows(block: pa.Table, rows: pa.Table) -> pa.Table:
    """Both are in the order of `id`, and so is the result."""
    if not len(block) or rows["id"][0].as_py() > block["id"][-1].as_py():
        return pa.concat_tables([block, rows])
    return pa.concat_tables([block.filter(pc.invert(pc.is_in(block["id"], rows["id"]))), rows]).sort_by("id")


def _by_block(rows: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """They are in the order of `id`, so that each block's are a slice, and no copy."""
    numbers = (rows.id // blocks.SIZE).to_numpy()
    return {
        int(number): rows[numbers.searchsorted(number) : numbers.searchsorted(number, "right")]
        for number in pd.unique(numbers)
    }


def _starts_since(block: pa.Table, day: date) -> pa.ChunkedArray:
    return pc.greater_equal(block["starts_at"], pa.scalar(midnight(day), pa.timestamp("s")))


def _load(
    db: Session,
    numbers: Sequence[int],
    columns: Sequence[str],
    is_wanted: Callable[[pa.Table], pa.ChunkedArray] | None = None,
) -> pd.DataFrame:
    most_rows = len(numbers) * blocks.SIZE
    memory.give_back(most_rows)

    def unpacked(content: bytes) -> pa.Table:
        block = blocks.unpack(content, columns)
        return block.filter(is_wanted(block)) if is_wanted else block

    parts = parallel.in_order(unpacked, (blocks.content(db, number) for number in numbers), most_rows)
    return _as_frame(parts, blocks.SCHEMA.empty_table().select(columns), most_rows)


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
    memory.give_back(count)
    return pd.DataFrame({name: columns[name] for name in empty.column_names}, copy=False)
