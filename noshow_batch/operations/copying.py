"""Moving or backing up the database, and noticing one that was left behind."""

from datetime import date
from typing import NamedTuple

from sqlalchemy import URL
from sqlalchemy.orm import Session

from noshow_batch import urls
from noshow_batch.db import checks, filling, lists, migrate, transfer
from noshow_batch.db.connection import connect, open_database
from noshow_batch.errors import Fault, NoshowError, UsageError
from noshow_batch.pages import folder
from noshow_batch.settings import Settings

NOTHING = "There is nothing to copy. database_url must name the database that has the data."


class Copied(NamedTuple):
    rows: int
    appointments: int
    place: str  # without a password


def copy(settings: Settings, target_url: str) -> Copied:
    """In one transaction, so a copy that is interrupted leaves the target empty."""
    url = _target(settings, target_url)
    place = str(urls.sqlite_file(url) or f"the PostgreSQL database {url.database}")
    if (own := urls.sqlite_file(settings.database)) and not own.exists():
        raise NoshowError(NOTHING)
    with connect(settings, url, "the copy's URL") as connection:
        checks.check(connection)  # before the source is opened, which may upgrade it
        if transfer.holds_data(connection):
            raise NoshowError(f"Nothing was copied, as {place} holds data. Give a new file, or an empty database.")
    with (
        open_database(settings, check=False, writes=False) as source,
        connect(settings, url, "the copy's URL") as connection,
    ):
        expected = transfer.counts(source)
        if not any(expected.values()):
            raise NoshowError(NOTHING)
        if orphaned := transfer.with_orphans(source):
            raise NoshowError(
                f"Nothing was copied, as {orphaned} has rows whose parent was deleted by hand. "
                "Delete those that `PRAGMA foreign_key_check` lists."
            )
        migrate.upgrade(connection, settings.privacy.group)
        with Session(connection) as target, filling.alone(target):
            transfer.copy(source, target)
            if wrong := [name for name, count in transfer.counts(target).items() if count != expected[name]]:
                raise NoshowError(f"Nothing was copied, as {wrong[0]} changed meanwhile. Try again.")
            target.commit()
    return Copied(sum(expected.values()), expected["appointments"], place)


def left_behind(db: Session, settings: Settings, run_date: date) -> list[Fault]:
    """A fault on the first night of a database that finds another's lists in the folder."""
    own = lists.dates(db)
    others = folder.dates(settings) - own
    if own - {run_date} or not others:
        return []
    detail = (
        f"This database is new, but {settings.output_dir} has lists that it never wrote, up to {max(others)}. It "
        "lacks the earlier one's marks, erasures and older call results. To keep them, set database_url back, and run "
        "`noshow copy URL` into an empty database. If you meant to start afresh, move those lists away."
    )
    return [Fault("new_database", detail)]


def _target(settings: Settings, text: str) -> URL:
    if ":///~" in text:
        raise UsageError("A URL does not expand ~. Write the whole path, as in sqlite:////home/name/backup.db.")
    try:
        return settings.url(urls.supported(text))
    except ValueError as error:
        raise UsageError(f"Wrong URL: {error}.") from None
