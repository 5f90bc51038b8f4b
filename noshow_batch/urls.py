"""Databases' URLs. No error here quotes one, as it may hold a password."""

from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError


def parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ moves part of the password into the host, which drivers print.
    if url is None or (url.host and "@" in f"{url.host}{url.database}"):
        raise ValueError(
            "not a database URL. Write sqlite:///file.db or postgresql://user:password@host/name, "
            "with %40 for an @ in the password"
        )
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgresql", "postgres") else url


def supported(text: str) -> str:
    """Raises ValueError unless we can store there."""
    url = parse(text)
    in_a_file = url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:")
    if not in_a_file and url.drivername != "postgresql+psycopg":
        raise ValueError("use sqlite:///file.db or a plain postgresql:// URL")
    return text


def sqlite_file(url: URL) -> Path | None:
    return Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None
