"""Wording a driver's error, without its password or any stored value."""

import re
import sqlite3
import sys

from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from noshow_batch.errors import NoshowError, PassingError, UsageError


def is_database_error(error: BaseException) -> bool:
    psycopg = sys.modules.get("psycopg")  # not imported just for this: it is slow to load
    return isinstance(error, SQLAlchemyError | sqlite3.Error) or bool(psycopg and isinstance(error, psycopg.Error))


def explain(error: BaseException, url: URL, setting: str, query_setting: str = "") -> NoshowError:
    """Word a driver's error. Its own text is kept only for the kinds that cannot quote a stored value.

    `query_setting` is given if what failed was a query of the user's own.
    """
    cause = getattr(error, "orig", None) or error
    while cause.__context__ and is_database_error(cause.__context__):  # a failed rollback hides why it was needed
        cause = getattr(cause.__context__, "orig", None) or cause.__context__
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None) or ""
    own_code = " ".join(filter(None, (_vendors_code(cause), code)))
    text = " ".join(str(cause).partition("\n")[0].split()).rstrip(".")
    for secret in (url.password, *url.normalized_query.get("password", ())):
        text = text.replace(secret, "***") if secret else text
    kind, bracketed = type(cause).__name__, f" ({own_code})" if own_code else ""
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return NoshowError(f"{url.database} is damaged or is not a database. Restore a backup, or correct {setting}.")
    if code.startswith("SQLITE_BUSY"):
        return PassingError(
            f"{url.database} is locked, by our own first import or by someone's open edit. Try again when that ends."
        )
    if code.startswith(("42", "25", "3F", "SQLITE_ERROR", "SQLITE_READONLY")):  # syntax, names and rights
        cure = f"Check {query_setting or setting} and the user's rights"
        return NoshowError(f"The database refused a statement{bracketed}: {text}. {cure}.")
    if kind == "ProgrammingError" and not code and "connection option" in text:
        return UsageError(f"Wrong setting {setting}: {text}.")
    if (code.startswith(("08", "53", "57", "SQLITE_")) and "CONSTRAINT" not in code) or (
        kind == "OperationalError" and not code and url.get_backend_name() == "postgresql"
    ):
        return PassingError(
            f"The database is not available{bracketed}: {text}.\nCheck {setting}, the server and its free space."
        )
    cure = f"Check {query_setting}, or see its own log" if query_setting else "See its own log"
    return PassingError(f"The database at {setting} failed with {kind} {own_code}".rstrip() + f". {cure}.")


def _vendors_code(cause: BaseException) -> str:
    """MySQL's and SQL Server's number, ODBC's state, or Oracle's ORA-00942."""
    first = cause.args[0] if cause.args else ""
    if isinstance(first, int):
        return str(first)
    code = re.match(r"[A-Z]{3}-\d{4,5}\b|(?=.*\d)[0-9A-Z]{5}$", str(first))
    return code[0] if code else ""
