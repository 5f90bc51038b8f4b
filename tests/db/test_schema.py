import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from noshow_batch.db import appointments, migrate
from noshow_batch.db.connection import open_database
from noshow_batch.db.schema import Base
from tests.clinic import MON, ROOT, TUE, WED, Clinic, history, visit

NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "0002", "0001"
def upgrade():
    op.add_column("runs", sa.Column("extra", sa.Text()))
    op.execute("{}")
"""


@pytest.fixture
def next_release(tmp_path_factory, monkeypatch):
    def install(statement="SELECT 1"):
        folder = shutil.copytree(ROOT / "migrations", tmp_path_factory.mktemp("next") / "migrations")
        (folder / "versions/0002_next.py").write_text(NEXT_REVISION.format(statement))
        monkeypatch.setattr(migrate, "MIGRATIONS", folder)

    return install


def test_migrations_go_up_and_down_and_match_the_models(clinic, monkeypatch):
    monkeypatch.chdir(clinic.folder)
    clinic.run(MON)
    command.downgrade(Config(ROOT / "alembic.ini"), "base")
    assert sa.inspect(clinic.engine).get_table_names() + sa.inspect(clinic.engine).get_view_names() == [
        "alembic_version"
    ]
    command.upgrade(Config(ROOT / "alembic.ini"), "head")
    for _ in ("empty", "after the first load, which makes the keys again"):
        with clinic.engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        clinic("seed")
    for table in Base.metadata.tables.values():  # Alembic compares no check constraints
        stored = {
            check["name"]: check["sqltext"].split("'")[1::2]
            for check in sa.inspect(clinic.engine).get_check_constraints(table.name)
        }
        modelled = [check for check in table.constraints if isinstance(check, sa.CheckConstraint)]
        assert stored == {check.name: str(check.sqltext).split("'")[1::2] for check in modelled}


def test_a_database_from_a_newer_release_is_refused_untouched(clinic):
    clinic.run(MON)
    clinic.sql("UPDATE alembic_version SET version_num = '0099'")
    for words in ("run", "status"):
        assert "newer release" in clinic(words, status=1).err
    assert (clinic.one("SELECT count(*) FROM runs"), clinic.one("SELECT * FROM alembic_version")) == (1, "0099")


def test_a_sqlite_file_is_copied_before_a_migration_and_forget_reaches_the_copy(lite, next_release):
    lite.run(MON, [visit(1, patient="MARKER-ID", patient_name="Marker Name"), visit(2)])
    assert not list(lite.folder.glob("*.from-*"))
    next_release()
    lite("models")
    copy = lite.folder / "noshow.db.from-0001"
    assert copy.stat().st_mode & 0o777 == 0o600
    assert b"Marker Name" in copy.read_bytes()
    lite("forget", "MARKER-ID")
    assert b"marker" not in copy.read_bytes().lower()
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT version_num, patient_id FROM alembic_version, v_appointments").fetchall() == [
            ("0001", "P2")
        ]


def test_a_failed_migration_leaves_nothing_half_made(clinic, next_release):
    clinic("seed")
    next_release("SELECT * FROM nowhere")
    clinic("models", status=1)
    assert clinic.one("SELECT * FROM alembic_version") == "0001"
    assert "extra" not in [column["name"] for column in sa.inspect(clinic.engine).get_columns("runs")]


def test_the_columnar_copy_always_equals_the_table(clinic):
    def loaded():
        with open_database(clinic.settings) as db:
            rows = appointments.load(db)
        return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))

    many = history(appointments.BLOCK + 9, before="2026-01-05")
    clinic.ingest([*many, visit(1, area="Norte", distance_km=4.1, first_visit=1, booked_at=MON)])
    clinic.ingest([many[3] | {"age": 5}, visit(1, WED, "cancelled", cancelled_at=TUE), visit(2, clinician="Ruiz")], TUE)
    packed = loaded()
    assert clinic.one("SELECT count(*) FROM appointment_blocks") == 2
    clinic.sql("DELETE FROM appointment_blocks")
    pd.testing.assert_frame_equal(packed, loaded())

    clinic("ingest")
    clinic.sql("UPDATE appointments SET status = 'booked' WHERE appointment_id = 'A1'")
    assert clinic.sql("SELECT block FROM appointment_blocks") == [(0,)]
    clinic("ingest")
    clinic.sql(
        "INSERT INTO appointments (id, appointment_id, patient, starts_at, specialty, status, exported_at) "
        f"VALUES (20000, 'hand', 1, '{WED} 09:00:00', 'Fisioterapia', 'booked', '{MON} 00:00:00')"
    )
    clinic.run(TUE)
    assert set(clinic.probabilities(TUE)) == {"A1", "hand"}


@pytest.mark.parametrize(
    "lookup",
    [
        f"v_appointments WHERE starts_at >= '{TUE}' AND starts_at < '{WED}'",
        *(
            f"{view} WHERE run_date = '{MON}'"
            for view in ("v_scores", "v_call_list", "v_call_results", "v_freed_slots")
        ),
        "v_model_weights WHERE model_version = 1",
    ],
)
def test_one_days_rows_from_each_view_are_an_index_lookup(clinic, lookup):
    clinic("models")
    if clinic.is_sqlite:
        assert all(step[-1].startswith("SEARCH") for step in clinic.sql(f"EXPLAIN QUERY PLAN SELECT * FROM {lookup}"))
        return
    with clinic.engine.connect() as connection:  # it rightly scans tables this small, unless told not to
        connection.exec_driver_sql("SET enable_seqscan = off")
        plan = "\n".join(connection.exec_driver_sql(f"EXPLAIN SELECT * FROM {lookup}").scalars())
    assert any("Index Cond" in line and lookup.split()[2] in line for line in plan.splitlines())
    assert "Seq Scan" not in plan


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_postgresql_database_need_not_be_in_utf8(server, tmp_path, encoding):
    clinic = Clinic(tmp_path, server.new_database("template0", encoding))
    for _ in range(2):
        clinic.run(MON, [*history(), visit(1, patient="Ñ1", patient_name="Íñigo Muñoz", age=20)])
    assert "Íñigo Muñoz" in clinic.page(MON)
