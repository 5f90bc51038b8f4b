"""Reading another system's database."""

import math
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import NoSuchModuleError

from noshow_batch import urls
from noshow_batch.db.connection import with_defaults
from noshow_batch.db.failures import explain, is_database_error
from noshow_batch.errors import PassingError

BATCH_ROWS = 20_000
PACKAGES = {"MySQLdb": "mysqlclient"}  # where it is not named as its module is


class Batch(NamedTuple):
    names: list[str]
    rows: Sequence[Sequence[Any]]


def stream(url: URL, query: str, seconds: float) -> Iterator[Batch]:
    """The answer, in at least one batch. Nothing is ever committed.

    Drivers have no common way to limit time, so the query runs in a thread that we can stop waiting for.
    """
    reader = _Reader(_engine(url), query, seconds)
    deadline = time.monotonic() + seconds
    reader.start()
    try:
        while (item := reader.answers.get(timeout=max(deadline - time.monotonic(), 0.001))) is not None:
            if time.monotonic() > deadline:  # even if the server's own limit has just ended it
                raise queue.Empty
            if isinstance(item, BaseException):
                if not is_database_error(item):
                    raise item from None
                query_setting = "source.query" if reader.has_connected else ""
                raise PassingError(str(explain(item, url, "source.url", query_setting))) from None
            yield item
    except queue.Empty:
        raise PassingError(f"The query took over {seconds:g} s. Narrow it, or raise source.timeout_seconds.") from None
    finally:
        reader.stop()


def _engine(url: URL) -> Engine:
    if (path := urls.sqlite_file(url)) and not path.is_file():
        raise PassingError(f"There is no database {path}. Check source.url.")
    try:
        return create_engine(with_defaults(url), poolclass=NullPool, hide_parameters=True)
    except (ImportError, NoSuchModuleError) as error:
        module = getattr(error, "name", None) or "its SQLAlchemy dialect"
        package = PACKAGES.get(module, module)
        raise PassingError(
            f"No driver for {url.drivername} is installed. Install {package}, or correct source.url."
        ) from None


def _guards(connection: Connection, seconds: float) -> list[str]:
    """Statements that make the session read-only, and have the server give up soon after we do."""
    limit = math.ceil(seconds) + 1
    match connection.dialect.name:
        case "postgresql":
            return ["SET TRANSACTION READ ONLY", f"SET LOCAL statement_timeout = '{limit}s'"]
        case "mysql" | "mariadb":
            is_mariadb = getattr(connection.dialect, "is_mariadb", False)
            return [
                "SET SESSION TRANSACTION READ ONLY",  # without SESSION, TRUNCATE gets through
                f"SET SESSION lock_wait_timeout = {limit}",
                f"SET SESSION max_statement_time = {limit}"
                if is_mariadb
                else f"SET SESSION max_execution_time = {limit}000",
            ]
        case "oracle":
            return ["SET TRANSACTION READ ONLY"]
        case "sqlite":
            return ["PRAGMA query_only = ON"]
    return []


class _Reader(threading.Thread):
    """Puts each batch in `answers`, and then None or the error."""

    def __init__(self, engine: Engine, query: str, seconds: float) -> None:
        super().__init__(daemon=True)
        self.answers: queue.Queue[Batch | BaseException | None] = queue.Queue(2)
        self.has_connected = False
        self._engine, self._query, self._seconds = engine, query, seconds
        self._stopped = threading.Event()
        self._driver: Any = None

    def run(self) -> None:
        try:
            with self._engine.connect() as connection:
                self.has_connected = True
                self._driver = connection.connection.driver_connection
                self._read(connection)
                self._driver = None
            self._put(None)
        except Exception as error:
            self._driver = None
            self._put(error)

    def stop(self) -> None:
        self._stopped.set()
        for name in ("interrupt", "cancel"):
            with suppress(Exception):  # few drivers have either
                getattr(self._driver, name)()

    def _read(self, connection: Connection) -> None:
        for statement in _guards(connection, self._seconds):
            connection.exec_driver_sql(statement)
        options = {"stream_results": True, "no_parameters": True}
        with connection.exec_driver_sql(self._query.strip().rstrip(";"), execution_options=options) as answer:
            names = list(answer.keys())
            self._put(Batch(names, []))
            for rows in answer.partitions(BATCH_ROWS):
                if self._stopped.is_set():
                    return
                self._put(Batch(names, rows))

    def _put(self, item: Batch | BaseException | None) -> None:
        while not self._stopped.is_set():
            with suppress(queue.Full):
                self.answers.put(item, timeout=0.1)
                return
