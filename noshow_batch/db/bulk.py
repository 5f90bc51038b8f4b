"""Moving many rows between frames and tables at the driver's speed."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from sqlalchemy import ColumnElement, Select, Table, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import InstrumentedAttribute, Session
from sqlalchemy.schema import AddConstraint, DropConstraint
from sqlalchemy.sql.selectable import FromClause

from noshow_batch.progress import progress

BATCH_ROWS = 32768
ROWS_PER_STATEMENT = 128
ARROW_TYPES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "str": pa.large_string(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
}


def read(db: Session, query: Select[*tuple[Any, ...]]) -> pd.DataFrame:
    """A query's answer, with the same types from either database. Dates become datetime64."""
    connection = db.connection()
    with connection.execute(query) as result:
        assert result.cursor is not None
        rows = result.cursor.fetchall()  # past SQLAlchemy's row objects and type conversion
    return _frame(query, rows)


def read_in_pieces(db: Session, query: Select[*tuple[Any, ...]]) -> Iterator[pd.DataFrame]:
    with db.connection().execute(query, execution_options={"stream_results": True}) as result:
        for rows in result.partitions(BATCH_ROWS):
            yield _frame(query, rows)


def _frame(query: Select[*tuple[Any, ...]], rows: Sequence[Any]) -> pd.DataFrame:
    columns = list(zip(*rows, strict=True)) or [()] * len(query.selected_columns)
    typed = {
        name: pa.array(values).cast(arrow_type(column))
        for (name, column), values in zip(query.selected_columns.items(), columns, strict=True)
    }
    frame = pa.table(typed).to_pandas(date_as_object=False)
    moments = [name for name, kind in frame.dtypes.items() if kind.kind == "M"]
    return frame.assign(**{name: frame[name].astype("datetime64[s]") for name in moments})


def among(db: Session, column: InstrumentedAttribute[Any], values: Sequence[Any]) -> ColumnElement[bool]:
    """`column IN values`, as one parameter however many the values are."""
    if is_sqlite(db):
        return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value")))
    return column == any_(literal(list(values), ARRAY(column.type)))


def insert(db: Session, table: FromClause, frame: pd.DataFrame, *, into: str | None = None) -> None:
    names = [name for name in frame if frame[name].notna().any()] if len(frame) else []
    if not names:
        return
    target = f"{into or table.description} ({', '.join(names)})"
    cursor: Any = db.connection().connection.cursor()
    if is_sqlite(db):
        for batch in _batches(table, frame[names]):
            _insert_values(cursor, target, batch)
    else:
        with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
            for batch in _batches(table, frame[names]):
                pyarrow.csv.write_csv(batch, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())
    cursor.close()


def lock_if_unused(db: Session, table: Table) -> bool:
    """Whether the table, and those that it refers to, can be altered without waiting for an analyst's query."""
    if is_sqlite(db):
        return True
    names = [table.name, *(key.referred_table.name for key in table.foreign_key_constraints)]
    try:
        with db.connection().begin_nested():
            db.connection().exec_driver_sql(f"LOCK {', '.join(names)} NOWAIT")
    except OperationalError:
        return False
    return True


@contextmanager
def keys_last(db: Session, table: Table) -> Iterator[None]:
    """Fill an empty table, then index it and check its keys: twice as fast, and in the same transaction."""
    connection = db.connection()
    foreign_keys = set() if is_sqlite(db) else table.foreign_key_constraints
    for index in table.indexes:
        index.drop(connection)
    for key in foreign_keys:
        connection.execute(DropConstraint(key))
    yield
    for index in table.indexes:
        index.create(connection)
    for key in foreign_keys:
        connection.execute(AddConstraint(key))


def read_bytes(db: Session, statement: str) -> bytes | None:
    """One large value. PostgreSQL would otherwise send it as hexadecimal text."""
    cursor: Any = db.connection().connection.cursor()
    with closing(cursor):
        row = cursor.execute(statement, **{} if is_sqlite(db) else {"binary": True}).fetchone()
    return row[0] if row else None


def update(db: Session, table: FromClause, frame: pd.DataFrame) -> None:
    """Overwrite the rows that have the frame's ids."""
    if frame.empty:
        return
    run, name = db.connection().exec_driver_sql, table.description
    run(f"CREATE TEMPORARY TABLE changes AS SELECT * FROM {name} LIMIT 0")
    insert(db, table, frame, into="changes")
    if not is_sqlite(db):
        run("ANALYZE changes")  # or the planner scans the whole table for a few rows
    assignments = ", ".join(f"{column} = changes.{column}" for column in frame if column != "id")
    run(f"UPDATE {name} SET {assignments} FROM changes WHERE {name}.id = changes.id")
    run("DROP TABLE changes")


def is_sqlite(db: Session) -> bool:
    return db.get_bind().dialect.name == "sqlite"


def arrow_type(column: ColumnElement[Any]) -> pa.DataType:
    return ARROW_TYPES.get(column.type.python_type.__name__, pa.large_string())


def _batches(table: FromClause, frame: pd.DataFrame) -> Iterator[pa.Table]:
    schema = pa.schema({name: arrow_type(table.c[name]) for name in frame})
    for start in range(0, len(frame), BATCH_ROWS):
        progress(f"Storing {table.description}: {start:,} of {len(frame):,}")
        yield pa.Table.from_pandas(frame.iloc[start : start + BATCH_ROWS], preserve_index=False).cast(schema)


def _insert_values(cursor: Any, target: str, batch: pa.Table) -> None:
    cells = np.empty(batch.shape, dtype=object)
    for number, column in enumerate(batch.columns):
        coded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        values = coded.dictionary
        if pa.types.is_timestamp(values.type):
            values = values.cast(pa.timestamp("s"))
        if pa.types.is_temporal(values.type) or pa.types.is_boolean(values.type):  # as SQLAlchemy stores them
            values = values.cast(pa.int8() if pa.types.is_boolean(values.type) else pa.string())
        cells[:, number] = np.array(values.to_pylist(), dtype=object)[coded.indices.to_numpy()]
    row = f"({','.join('?' * batch.num_columns)})"
    whole = len(cells) - len(cells) % ROWS_PER_STATEMENT
    for rows, each in ((cells[:whole], ROWS_PER_STATEMENT), (cells[whole:], 1)):
        # OR FAIL spares SQLite a journal per statement; a failure rolls the whole transaction back anyway.
        statement = f"INSERT OR FAIL INTO {target} VALUES {','.join([row] * each)}"
        cursor.executemany(statement, rows.reshape(-1, each * batch.num_columns).tolist())
