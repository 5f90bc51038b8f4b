"""Filling an empty database, at twice the speed of adding to one."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session
from sqlalchemy.schema import AddConstraint, DropConstraint

from noshow_batch.db import blocks, bulk, readers, triggers
from noshow_batch.db.schema import APPOINTMENTS


@contextmanager
def alone(db: Session) -> Iterator[None]:
    """Around a transaction that deletes nothing. SQLite's readers are kept out, unless one is there already.

    That spares the log, through which every page is written twice.
    """
    if not bulk.is_sqlite(db):
        yield
        return
    connection = db.connection()
    driver: Any = connection.connection.driver_connection
    db.commit()
    with suppress(sqlite3.OperationalError):
        driver.execute("PRAGMA journal_mode = DELETE")
        driver.execute("PRAGMA locking_mode = EXCLUSIVE")
    driver.execute("PRAGMA foreign_keys = OFF")  # the keys are made with their rows, and looking each up takes a third
    try:
        yield
    except BaseException:
        db.rollback()  # these cannot change in a transaction
        raise
    finally:
        driver.execute("PRAGMA foreign_keys = ON")
        driver.execute("PRAGMA locking_mode = NORMAL")
        readers.use_wal(connection)


@contextmanager
def keys_last(db: Session) -> Iterator[None]:
    """For a writer who packs what it writes. If `appointments` is empty, it is indexed and checked only afterwards."""
    if blocks.last_id(db) or not _lock_if_unused(db):
        yield
        return
    connection = db.connection()
    foreign_keys = set() if bulk.is_sqlite(db) else APPOINTMENTS.foreign_key_constraints
    for index in APPOINTMENTS.indexes:
        index.drop(connection)
    for key in foreign_keys:
        connection.execute(DropConstraint(key))
    with triggers.lifted(db, blocks.SIZE):
        yield
    with _sorting_in_short_runs(db):
        for index in APPOINTMENTS.indexes:
            index.create(connection)
    for key in foreign_keys:
        connection.execute(AddConstraint(key))


@contextmanager
def _sorting_in_short_runs(db: Session) -> Iterator[None]:
    """SQLite sorts runs as large as its cache. Short ones fit the processor's, and keep its threads busy."""
    if not bulk.is_sqlite(db):
        yield
        return
    run = db.connection().exec_driver_sql
    usual = run("PRAGMA cache_size").scalar()
    run("PRAGMA cache_size = -2048")
    yield
    run(f"PRAGMA cache_size = {usual}")


def _lock_if_unused(db: Session) -> bool:
    """Whether the tables can be altered without waiting for an analyst's query."""
    if bulk.is_sqlite(db):
        return True
    try:
        with db.connection().begin_nested():
            db.connection().exec_driver_sql("LOCK appointments, patients NOWAIT")
    except OperationalError:
        return False
    return True
