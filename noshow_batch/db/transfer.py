"""Every row of one database into another, of either kind."""

from collections.abc import Iterator

import pandas as pd
from sqlalchemy import JSON, Connection, Table, Text, cast, func, inspect, literal, select, table, text
from sqlalchemy.orm import Session

from noshow_batch.db import blocks, bulk, filling
from noshow_batch.db.schema import APPOINTMENTS, AppointmentBlock, Base

TABLES = [own for own in Base.metadata.sorted_tables if own is not AppointmentBlock.__table__]  # parents first


def holds_data(connection: Connection) -> bool:
    """Ours or anyone's."""
    with connection.begin():
        names = set(inspect(connection).get_table_names()) - {"alembic_version"}
        return any(connection.scalar(select(literal(1)).select_from(table(name)).limit(1)) for name in names)


def with_orphans(db: Session) -> str | None:
    """A table with rows whose parent is gone. SQLite's shell deletes without cascading."""
    return db.scalar(text("PRAGMA foreign_key_check")) if bulk.is_sqlite(db) else None


def copy(source: Session, target: Session) -> None:
    for own in TABLES:
        if own is APPOINTMENTS:
            _copy_appointments(source, target)
        else:
            for rows in _pieces(source, own):
                bulk.insert(target, own, rows)
        if not bulk.is_sqlite(target) and (key := own.autoincrement_column) is not None:
            target.execute(select(func.setval(func.pg_get_serial_sequence(own.name, key.name), func.max(key))))


def counts(db: Session) -> dict[str, int]:
    return {own.name: db.scalar(select(func.count()).select_from(own)) or 0 for own in TABLES}


def _pieces(source: Session, own: Table) -> Iterator[pd.DataFrame]:
    columns = [cast(column, Text).label(column.name) if isinstance(column.type, JSON) else column for column in own.c]
    return bulk.read_in_pieces(source, select(*columns))


def _copy_appointments(source: Session, target: Session) -> None:
    with filling.keys_last(target):
        for number in blocks.numbers(source):
            rows = blocks.read(source, number)
            bulk.write(target, bulk.encode(APPOINTMENTS, rows, for_sqlite=bulk.is_sqlite(target)))
            blocks.write(target, blocks.pack(number, rows))
