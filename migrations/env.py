"""Runs migrations on the product's connection or, from the `alembic` command, on the configured database."""

from alembic import context
from sqlalchemy import Connection

from noshow_batch import configuration
from noshow_batch.db.connection import connect, locked
from noshow_batch.db.migrate import migrating
from noshow_batch.db.schema import Base
from noshow_batch.errors import NoshowError


def migrate(connection: Connection, group: str | None) -> None:
    with migrating(connection, group):
        context.configure(connection, target_metadata=Base.metadata, render_as_batch=True)
        context.run_migrations()


if given := context.config.attributes:
    migrate(given["connection"], given["group"])
else:
    try:
        configured = configuration.load()
        with connect(configured) as opened, locked(opened, configured):
            migrate(opened, configured.privacy.group)
    except NoshowError as error:
        raise SystemExit(str(error)) from None
