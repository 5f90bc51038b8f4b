"""The triggers that drop the block, of `size` ids, of any appointment that changes. See blocks.py."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import text
from sqlalchemy.orm import Session

from noshow_batch.db import bulk

# For each event, the rows whose blocks it outdates. Truncating outdates them all.
_EVENTS = {"insert": ("NEW",), "update": ("OLD", "NEW"), "delete": ("OLD",), "truncate": ()}
_DROP = "DELETE FROM appointment_blocks"


@contextmanager
def lifted(db: Session, size: int) -> Iterator[None]:
    """For a writer who has the table to itself and packs what it writes."""
    for name in _triggers(db, size):
        db.execute(text(f"DROP TRIGGER IF EXISTS {name}" + ("" if bulk.is_sqlite(db) else " ON appointments")))
    yield
    restore(db, size)


def restore(db: Session, size: int) -> bool:
    """Make those that are missing, as after a table is rebuilt, or were switched off. Returns whether any was."""
    if bulk.is_sqlite(db):
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'appointments'"
    else:
        query = "SELECT tgname FROM pg_trigger WHERE tgrelid = CAST('appointments' AS regclass) AND tgenabled = 'A'"
    present = set(db.scalars(text(query)))
    missing = [statements for name, statements in _triggers(db, size).items() if name not in present]
    for statements in missing:
        for statement in statements:
            db.execute(text(statement))
    return bool(missing)


def _triggers(db: Session, size: int) -> dict[str, list[str]]:
    """Each trigger's name, and the statements that make it."""
    if bulk.is_sqlite(db):
        return {
            f"drop_blocks_on_{event}": _sqlite_trigger(event, sides, size) for event, sides in _EVENTS.items() if sides
        }
    return {f"drop_blocks_on_{event}": _postgresql_trigger(event, sides, size) for event, sides in _EVENTS.items()}


def _sqlite_trigger(event: str, sides: Sequence[str], size: int) -> list[str]:
    drops = "".join(f"{_DROP} WHERE block = {side}.id / {size}; " for side in sides)
    return [f"CREATE TRIGGER drop_blocks_on_{event} AFTER {event} ON appointments BEGIN {drops}END"]


def _postgresql_trigger(event: str, sides: Sequence[str], size: int) -> list[str]:
    name = f"drop_blocks_on_{event}"
    if sides:
        drops = "".join(f"{_DROP} WHERE block IN (SELECT id / {size} FROM {side}_rows); " for side in sides)
        tables = "REFERENCING " + " ".join(f"{side} TABLE AS {side}_rows" for side in sides)
    else:
        drops, tables = f"{_DROP}; ", ""
    return [
        f"DROP TRIGGER IF EXISTS {name} ON appointments",
        f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT "
        f"AS $$ BEGIN {drops}RETURN NULL; END $$",
        f"CREATE TRIGGER {name} AFTER {event} ON appointments {tables} FOR EACH STATEMENT EXECUTE FUNCTION {name}()",
        f"ALTER TABLE appointments ENABLE ALWAYS TRIGGER {name}",  # also for loaders that act as a replica
    ]
