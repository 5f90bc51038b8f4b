import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from noshow_batch.db import migrate
from noshow_batch.db.schema import Base
from tests.clinic import MON, ROOT, TUE, WED, Clinic, history, visit

HEAD = max(path.name[:4] for path in ROOT.glob("migrations/versions/*.py"))
NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op
from noshow_batch.db import views
revision, down_revision = "9999", "{head}"
def upgrade():
    op.add_column("runs", sa.Column("extra", sa.Text()))
    {statement}
"""


@pytest.fixture
def next_release(tmp_path_factory, monkeypatch):
    def install(statement="pass"):
        folder = shutil.copytree(ROOT / "migrations", tmp_path_factory.mktemp("next") / "migrations")
        (folder / "versions/9999_next.py").write_text(NEXT_REVISION.format(head=HEAD, statement=statement))
        monkeypatch.setattr(migrate, "MIGRATIONS", folder)

    return install


def test_migrations_go_up_and_down_and_match_the_models(bare_clinic, monkeypatch):
    clinic = bare_clinic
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
    copy = lite.folder / f"noshow.db.from-{HEAD}"
    assert copy.stat().st_mode & 0o777 == 0o600
    assert b"Marker Name" in copy.read_bytes()
    lite("forget", "MARKER-ID")
    assert b"marker" not in copy.read_bytes().lower()
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT version_num, patient_id FROM alembic_version, v_appointments").fetchall() == [
            (HEAD, "P2")
        ]


def test_a_failed_migration_leaves_nothing_half_made(clinic, next_release):
    clinic("seed")
    next_release("op.execute('SELECT * FROM nowhere')")
    clinic("models", status=1)
    assert clinic.one("SELECT * FROM alembic_version") == HEAD
    assert "extra" not in [column["name"] for column in sa.inspect(clinic.engine).get_columns("runs")]


def test_a_migration_can_rebuild_a_table_under_the_views_and_triggers(clinic, next_release):
    clinic.run(MON, [visit(1), visit(2, WED)])
    clinic.sql("CREATE VIEW analysts_own AS SELECT patient_id FROM v_call_list")
    next_release(
        "with op.batch_alter_table('appointments') as table: table.create_check_constraint('adult', 'age > 17')"
    )
    clinic("models")
    assert clinic.sql("SELECT * FROM analysts_own") == [("P1",)]
    clinic.sql("UPDATE appointments SET status = 'cancelled'")
    assert clinic.sql("SELECT block FROM appointment_blocks") == []


@pytest.mark.parametrize("columns", ["*, 1 AS extra", "patient_id"], ids=["gains a column", "loses some"])
def test_a_migration_that_changes_a_view_keeps_its_grants(server, tmp_path, next_release, columns):
    clinic, role = Clinic(tmp_path, server.new_database()), f"analyst_{len(columns)}"
    clinic.run(MON, [visit(1)])
    clinic.sql(f"CREATE ROLE {role}; GRANT SELECT ON v_scores TO {role}; GRANT SELECT ON v_call_list TO PUBLIC")
    clinic.sql(f"GRANT SELECT (patient_id) ON v_call_results TO {role}")
    granted = ("v_scores", "v_call_list", "v_call_results")
    queries = {view: clinic.one(f"SELECT pg_get_viewdef('{view}')").rstrip(";") for view in granted}
    next_release(
        f"for view, query in {queries!r}.items(): "
        f"views.replace(op.get_bind(), view, 'SELECT {columns} FROM (' + query + ') AS old')"
    )
    clinic("models")
    allowed = [
        clinic.one(f"SELECT has_column_privilege('{role}', '{view}', 'patient_id', 'SELECT')") for view in granted
    ]
    assert allowed == [True] * 3
    assert not clinic.one(f"SELECT has_table_privilege('{role}', 'v_call_results', 'SELECT')")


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
        steps = [step[-1] for step in clinic.sql(f"EXPLAIN QUERY PLAN SELECT * FROM {lookup}")]
        assert {step.split()[0] for step in steps if "SUBQUERY" not in step} == {"SEARCH"}
        return
    with clinic.engine.connect() as connection:  # it rightly scans tables this small, unless told not to
        connection.exec_driver_sql("SET enable_seqscan = off")
        plan = "\n".join(connection.exec_driver_sql(f"EXPLAIN SELECT * FROM {lookup}").scalars())
    assert any("Index Cond" in line and lookup.split()[2] in line for line in plan.splitlines())
    assert "Seq Scan" not in plan


def test_a_postgresql_database_that_stores_any_bytes_will_do(server, tmp_path):
    clinic = Clinic(tmp_path, server.new_database("template0", "SQL_ASCII"))
    for _ in range(2):
        clinic.run(MON, [*history(), visit(1, patient="Ñ1", patient_name="Íñigo Muñoz", age=20)])
    assert "Íñigo Muñoz" in clinic.page(MON)
