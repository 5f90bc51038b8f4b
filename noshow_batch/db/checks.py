"""What a database must offer, asked on connecting rather than found out on some later night."""

import sqlite3

from sqlalchemy import Connection, text

from noshow_batch.errors import NoshowError

LEAST_SQLITE, LEAST_POSTGRESQL = (3, 33), 12
_POSTGRESQL = """
    SELECT current_setting('server_encoding') AS encoding,
           CAST(current_setting('server_version_num') AS integer) / 10000 AS version,
           quote_ident(current_user) AS name, quote_ident(current_database()) AS database,
           has_database_privilege(current_database(), 'TEMP') AS may_use_temporary,
           COALESCE(has_schema_privilege(current_schema(), 'CREATE'), FALSE) AS may_create,
           (SELECT min(quote_ident(pg_get_userbyid(relowner))) FROM pg_class
            WHERE oid = to_regclass('appointments') AND NOT pg_has_role(relowner, 'USAGE')) AS other_owner,
           (SELECT bool_and(has_table_privilege(to_regclass('appointments'), needed))
            FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS needed) AS may_write,
           to_regclass('alembic_version') IS NOT NULL AS has_tables"""


def check(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        if sqlite3.sqlite_version_info < LEAST_SQLITE:
            raise NoshowError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and 3.33 or later is needed. "
                "Use a newer Python, such as python.org's or conda-forge's, or set database_url to PostgreSQL."
            )
        return
    with connection.begin():
        server = connection.execute(text(_POSTGRESQL)).one()
    if server.version < LEAST_POSTGRESQL:
        raise NoshowError(f"The server is PostgreSQL {server.version}, and {LEAST_POSTGRESQL} or later is needed.")
    if server.encoding not in ("UTF8", "SQL_ASCII"):  # which stores any bytes
        raise NoshowError(
            f"The database's encoding is {server.encoding}, which cannot hold every name. Make another with "
            f"CREATE DATABASE new_name OWNER {server.name} ENCODING 'UTF8' TEMPLATE template0. "
            "If this one holds data, move it there with `noshow copy URL`."
        )
    cures = []
    if not (server.may_create or server.has_tables):
        cures.append(f"ALTER DATABASE {server.database} OWNER TO {server.name}")
    if not server.may_use_temporary:
        cures.append(f"GRANT TEMP ON DATABASE {server.database} TO {server.name}")
    if server.other_owner and not server.may_write:
        cures.append(f"GRANT {server.other_owner} TO {server.name}")
    if cures:
        raise NoshowError(
            f"The user {server.name} lacks rights: it must be able to create and write tables, and temporary ones. "
            f"Have an administrator run: {'; '.join(cures)};"
        )
