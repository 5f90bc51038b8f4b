"""Moving many rows between frames and tables at the driver's speed."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray
from sqlalchemy import ARRAY, ColumnElement, Select, any_, func, literal, select
from sqlalchemy.orm import InstrumentedAttribute, Session
from sqlalchemy.sql.selectable import FromClause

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


class Encoded(NamedTuple):
    """Rows in the form that the driver takes."""

    table: FromClause
    columns: list[str]  # those with any value
    content: NDArray[np.object_] | bytes  # SQLite's cells, or PostgreSQL's CSV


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
    for name, values in typed.items():
        if pa.types.is_temporal(values.type):
            typed[name] = values.cast(pa.timestamp("s"), safe=False)
    return pa.table(typed).to_pandas()


def among(db: Session, column: InstrumentedAttribute[Any], values: Sequence[Any]) -> ColumnElement[bool]:
    """`column IN values`, as one parameter however many the values are."""
    if is_sqlite(db):
        return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value")))
    return column == any_(literal(list(values), ARRAY(column.type)))


def insert(db: Session, table: FromClause, rows: pd.DataFrame, *, into: str | None = None) -> None:
    for start in range(0, len(rows), BATCH_ROWS):
        write(db, encode(table, to_arrow(rows[start : start + BATCH_ROWS]), for_sqlite=is_sqlite(db)), into=into)


def encode(table: FromClause, rows: pa.Table, *, for_sqlite: bool) -> Encoded:
    """It needs no connection, so a thread can have the next batch ready while one is written."""
    given = [name for name in rows.column_names if rows[name].null_count < len(rows)]
    if not given:
        return Encoded(table, [], b"")
    if for_sqlite:
        return Encoded(table, given, np.column_stack([_as_stored(rows[name], table.c[name]) for name in given]))
    typed = rows.select(given).cast(pa.schema({name: arrow_type(table.c[name]) for name in given}))
    pyarrow.csv.write_csv(typed, content := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
    return Encoded(table, given, content.getvalue())


def write(db: Session, batch: Encoded, *, into: str | None = None) -> None:
    if not batch.columns:
        return
    cursor: Any = db.connection().connection.cursor()
    target = f"{into or batch.table.description} ({', '.join(batch.columns)})"
    with closing(cursor):
        if isinstance(batch.content, bytes):
            with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
                copy.write(batch.content)
        else:
            _insert_values(cursor, target, batch.content)


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in frame.items()})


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


def _as_stored(values: pa.ChunkedArray, column: ColumnElement[Any]) -> NDArray[np.object_]:
    """As SQLAlchemy stores them in SQLite. Each distinct value becomes one Python object."""
    coded = pc.dictionary_encode(values.cast(arrow_type(column)).combine_chunks(), null_encoding="encode")
    distinct = coded.dictionary
    if pa.types.is_timestamp(distinct.type):
        distinct = distinct.cast(pa.timestamp("s"))
    if pa.types.is_temporal(distinct.type):
        distinct = distinct.cast(pa.string())
    if pa.types.is_boolean(distinct.type):
        distinct = distinct.cast(pa.int8())
    return np.asarray(np.array(distinct.to_pylist(), dtype=object)[coded.indices.to_numpy()])


def _insert_values(cursor: Any, target: str, cells: NDArray[np.object_]) -> None:
    width = cells.shape[1]
    row = f"({','.join('?' * width)})"
    whole = len(cells) - len(cells) % ROWS_PER_STATEMENT
    for rows, each in ((cells[:whole], ROWS_PER_STATEMENT), (cells[whole:], 1)):
        # OR FAIL spares SQLite a journal per statement; a failure rolls the whole transaction back anyway.
        statement = f"INSERT OR FAIL INTO {target} VALUES {','.join([row] * each)}"
        if len(rows):
            cursor.executemany(statement, rows.reshape(-1, each * width).tolist())
