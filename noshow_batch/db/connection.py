"""Opening the database: one connection, one lock, the current schema, and errors that are safe to show."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, func, select
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.orm import Session

from noshow_batch import files, urls
from noshow_batch.db import blocks, checks, migrate, readers
from noshow_batch.db.failures import explain, is_database_error
from noshow_batch.errors import PassingError
from noshow_batch.settings import Settings

ADVISORY_LOCK = int.from_bytes(b"noshow")
POSTGRESQL_DEFAULTS = {
    "client_encoding": "utf8",  # whatever the database's own is
    "connect_timeout": "20",  # without these, a silent network would hang a run for hours
    "keepalives_idle": "60",
    "tcp_user_timeout": "300000",
}
SQLITE_PRAGMAS = ("foreign_keys = ON", "secure_delete = ON", "threads = 2", "cache_size = -16384")


class Busy(PassingError):
    """Another command holds the lock."""


@contextmanager
def open_database(
    settings: Settings, *, wait: bool = True, repair: bool = True, check: bool = True, writes: bool = True
) -> Iterator[Session]:
    """A session that is alone on an up-to-date database. What is not committed is rolled back.

    Only a command that takes in no export may do without the `repair` of the appointments' blocks, and only one
    that moves the data elsewhere without the `check` of the database. One that `writes` nothing but that repair
    does not wait for someone's open edit.
    """
    with connect(settings) as connection, locked(connection, settings, wait=wait):
        connection.info["writes"] = writes
        if check:
            checks.check(connection)
        migrate.upgrade(connection, settings.privacy.group)
        readers.use_wal(connection)
        with Session(connection, expire_on_commit=False) as db:
            if repair:
                blocks.repair(db)
                db.commit()
            yield db


@contextmanager
def peek(settings: Settings) -> Iterator[Session]:
    """A session for reading while another command holds the lock."""
    with connect(settings) as connection:
        if not migrate.is_current(connection):
            raise Busy("Another command is preparing the database. Try again in a moment.")
        with Session(connection, expire_on_commit=False) as db:
            yield db


@contextmanager
def connect(settings: Settings, url: URL | None = None, setting: str = "database_url") -> Iterator[Connection]:
    url = url or settings.database
    if path := urls.sqlite_file(url):
        files.make_file(path, settings.privacy.group)
        readers.make_way(path, settings.privacy.group)
    try:
        with _engine(url).connect() as connection:
            yield connection
    except Exception as error:
        if not is_database_error(error):
            raise
        raise explain(error, url, setting) from None


@contextmanager
def locked(connection: Connection, settings: Settings, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that dies with its holder: the kernel's on SQLite, the session's on PostgreSQL."""
    seconds = settings.schedule.lock_wait_minutes * 60 if wait else 0
    busy = Busy("Another noshow command is still using the database. Let it end, then try again.")
    if path := urls.sqlite_file(connection.engine.url):
        lock_file = Path(f"{path}.lock")
        files.make_file(lock_file, settings.privacy.group)
        try:
            held = FileLock(lock_file).acquire(seconds)
        except Timeout:
            raise busy from None
        with held:
            yield
        return
    deadline = time.monotonic() + seconds
    while not connection.scalar(select(func.pg_try_advisory_lock(ADVISORY_LOCK))):
        connection.rollback()
        if time.monotonic() >= deadline:
            raise busy
        time.sleep(0.1)
    connection.commit()
    yield  # closing the connection releases it


def with_defaults(url: URL) -> URL:
    if url.drivername != "postgresql+psycopg":
        return url
    return url.update_query_dict({key: value for key, value in POSTGRESQL_DEFAULTS.items() if key not in url.query})


@lru_cache(maxsize=4)  # it keeps no connection, only its compiled statements
def _engine(url: URL) -> Engine:
    engine = create_engine(with_defaults(url), poolclass=NullPool, hide_parameters=True)
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", _begin_on_sqlite)
    else:
        event.listen(engine, "connect", _prepare_postgresql)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver's own transactions leave DDL out
    for pragma in (*SQLITE_PRAGMAS, "busy_timeout = 30000"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_on_sqlite(connection: Connection) -> None:
    """SQLite waits for its write lock only as a transaction begins, and even a reader may hold it for an instant."""
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.info.get("writes") else "BEGIN")


def _prepare_postgresql(connection: DBAPIConnection, _: object) -> None:
    """Have the server notice a host that vanished, and so release its lock, within minutes."""
    connection.cursor().execute("SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10")
    connection.cursor().execute("SET lock_timeout = '10min'")  # fail aloud rather than wait on someone's edit
    connection.commit()
