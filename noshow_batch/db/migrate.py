"""Bringing the schema up to date, safely."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, inspect, text

from noshow_batch import files, urls
from noshow_batch.errors import NoshowError

MIGRATIONS = files.shipped("migrations")


def copies(url: URL) -> list[Path]:
    """The copies made before migrations."""
    path = urls.sqlite_file(url)
    return sorted(path.parent.glob(f"{path.name}.from-[0-9][0-9][0-9][0-9]")) if path else []


def is_current(connection: Connection) -> bool:
    return _stored_revision(connection) == _revisions()[-1]


def upgrade(connection: Connection, group: str | None) -> None:
    if is_current(connection):
        return
    from alembic import command  # slow to import, and an ordinary night does not need it
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "group": group})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


@contextmanager
def migrating(connection: Connection, group: str | None) -> Iterator[None]:
    """One transaction around a migration. A SQLite file that already has a schema is copied first."""
    revision = _stored_revision(connection)
    path = urls.sqlite_file(connection.engine.url)
    if not path:
        with connection.begin():
            yield
        return
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    if revision and revision != _revisions()[-1]:
        with files.replacing(Path(f"{path}.from-{revision}"), group) as draft, closing(sqlite3.connect(draft)) as copy:
            driver.backup(copy)
    driver.execute("PRAGMA page_size = 16384")  # it counts only for a new file
    driver.execute("PRAGMA foreign_keys = OFF")  # or rebuilding a table would delete its children
    driver.execute("PRAGMA legacy_alter_table = ON")  # or the views on that table would stop it
    try:
        with connection.begin():
            yield
    finally:
        driver.execute("PRAGMA foreign_keys = ON")
        driver.execute("PRAGMA legacy_alter_table = OFF")


def _revisions() -> list[str]:
    return sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def _stored_revision(connection: Connection) -> str | None:
    with connection.begin():
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision and revision not in _revisions():
        raise NoshowError(
            f"This database has schema {revision}, from a newer release or another program, and was left "
            "untouched. Upgrade noshow-batch, or correct database_url."
        )
    return revision
