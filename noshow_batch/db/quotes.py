"""Clearing the status texts that stored messages quote, as they may be about a patient."""

import re

from sqlalchemy import Connection, text

_QUOTED = re.compile(
    r'(nknown status) "([^"].{3,}?)"( in [\d,]+ rows?)\. Under \[source\.statuses\] write "\2" = .*?"cancelled"'
)


def clear(connection: Connection) -> None:
    """In any release's schema. A short code stays."""
    for table, column in (("runs", "message"), ("exports", "refusal")):
        quoting = connection.execute(text(f"SELECT id, {column} FROM {table} WHERE {column} LIKE '%nknown status \"%'"))
        for number, message in quoting.all():
            cleared = {"id": number, "message": _QUOTED.sub(r"\1\3", message)}
            connection.execute(text(f"UPDATE {table} SET {column} = :message WHERE id = :id"), cleared)
