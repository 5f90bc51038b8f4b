"""Another database as the source."""

import pytest

from tests import mariadb
from tests.clinic import MON, TUE, Clinic

QUERY = """SELECT id AS "Id cita", nhc, inicio AS fecha, 'Fisioterapia' AS servicio, estado, km,
           primera AS primera_visita FROM citas WHERE estado NOT LIKE '%:x%';"""


@pytest.fixture
def his(server, tmp_path_factory):
    """The hospital's own system."""
    system = Clinic(tmp_path_factory.mktemp("his"), server.new_database())
    system.sql("CREATE TABLE citas (id bigint, nhc text, inicio timestamptz, estado text, km numeric, primera boolean)")
    system.sql(
        f"INSERT INTO citas SELECT n, '00' || n, '{TUE} 08:00Z', 'Citada', 4.50, n = 1 FROM generate_series(1, 3) n"
    )
    return system


def test_a_query_is_read_like_a_file_and_followed_from_night_to_night(clinic, his, monkeypatch):
    monkeypatch.setattr("noshow_batch.db.source.BATCH_ROWS", 2)
    clinic.set(source__url=his.url, source__query=QUERY)
    clinic.run(MON)
    stored = clinic.sql(
        "SELECT appointment_id, patient_id, starts_at, distance_km, first_visit FROM v_appointments ORDER BY 1"
    )
    assert stored == [(str(n), f"00{n}", f"{TUE} 09:00:00", 4.5, n == 1) for n in (1, 2, 3)]
    his.sql("DELETE FROM citas WHERE id = 2")
    clinic.run(MON)
    assert clinic.listed(MON) == ["001", "003"]


def test_the_query_cannot_write(lite, his):
    his.sql("CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM citas RETURNING 1'")
    lite.set(source__url=his.url, source__query="SELECT wipe() AS nhc, 1 AS fecha, 1 AS servicio, 1 AS estado")
    assert "read-only" in lite("ingest", status=1).err
    assert his.one("SELECT count(*) FROM citas") == 3


def test_a_sqlite_source_is_read_and_never_created(lite, tmp_path_factory):
    other = Clinic(tmp_path_factory.mktemp("other"))
    lite.set(
        source__url=other.url,
        source__query=f"SELECT 7 AS nhc, '{TUE}' AS fecha, 'Fisio' AS servicio, 'Citada' AS estado",
    )
    assert "no database" in lite("ingest", status=1).err
    other.sql("CREATE TABLE anything (n int)")
    lite("ingest")
    assert lite.sql("SELECT patient_id FROM patients") == [("7",)]
    lite.set(source__query="SELECT * FROM nothing_like_it")
    assert "Check source.query" in lite("ingest", status=1).err


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("mysql://localhost/his", "Install mysqlclient"),
        ("mssql+pymssql://localhost/his", "Install pymssql"),
        ("nodb://localhost/his", "No driver for nodb"),
    ],
)
def test_a_missing_driver_is_named(lite, url, words):
    lite.set(source__url=url, source__query="SELECT 1")
    [line] = lite("ingest", status=1).err.splitlines()
    assert words in line


def test_a_slow_query_is_given_up_on_any_driver(lite, his, tmp_path_factory):
    other = Clinic(tmp_path_factory.mktemp("other"))
    other.sql("CREATE TABLE anything (n int)")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    for url, query in ((his.url, "SELECT pg_sleep(600)"), (other.url, endless)):
        lite.set(source__url=url, source__query=query, source__timeout_seconds=0.5)
        assert "raise source.timeout_seconds" in lite("ingest", status=1).err


@pytest.fixture(scope="module")
def maria(tmp_path_factory):
    if not mariadb.binary():
        pytest.skip("MariaDB is not installed")
    with mariadb.server() as url:
        system = Clinic(tmp_path_factory.mktemp("maria"), url)
        system.sql(
            "CREATE TABLE citas (id_cita BINARY(2), nhc DECIMAL(12, 2), fecha DATE, hora TIME, servicio VARBINARY(20), "
            "estado TEXT, fallecido BIT(1))"
        )
        system.sql(
            f"INSERT INTO citas VALUES (x'ff01', 101, '{TUE}', '9:30', 'Fisioterapia', 'Citada', 1), "
            f"(x'ff02', 100, '{TUE}', '16:00', 'Fisioterapia', 'Citada', 0)"
        )
        yield system


def test_mariadb_values_keep_their_meaning_and_nothing_can_be_written(lite, maria):
    lite.set(source__url=maria.url, source__query="SELECT * FROM citas")
    lite.run(MON)
    assert lite.sql("SELECT appointment_id, patient_id, starts_at, deceased FROM v_appointments ORDER BY 1") == [
        ("ff01", "101", f"{TUE} 09:30:00", True),
        ("ff02", "100", f"{TUE} 16:00:00", False),
    ]
    for query, words in (
        ("TRUNCATE citas", "1792"),
        ("SELECT * FROM nowhere", "1146"),
        ("SELECT SLEEP(600)", "timeout_seconds"),
    ):
        lite.set(source__query=query, source__timeout_seconds=1 if "SLEEP" in query else 60)
        said = lite("ingest", status=1).err
        assert (words in said, "throwaway-secret" in said) == (True, False), said
    assert maria.one("SELECT count(*) FROM citas") == 2
