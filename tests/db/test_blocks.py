"""The columnar copy equals the table, whoever changes that and however."""

import pandas as pd
import pyarrow as pa
import pytest

from noshow_batch.db import appointments, blocks
from noshow_batch.db.connection import open_database
from tests.clinic import MON, TUE, WED, Clinic, history, visit


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "SIZE", 8)


@pytest.fixture
def clinic(bare_clinic):
    """The size is written into the triggers."""
    return bare_clinic


@pytest.fixture
def lite(tmp_path):
    return Clinic(tmp_path)


def loaded(clinic):
    with open_database(clinic.settings) as db:
        rows = appointments.load(db)
    return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))


def check(clinic):
    packed = loaded(clinic)
    clinic.sql("DELETE FROM appointment_blocks")
    pd.testing.assert_frame_equal(packed, loaded(clinic))
    return packed


def test_after_our_own_writes(clinic):
    many = history(20)
    clinic.ingest([*many, visit(1, area="Norte", distance_km=4.1, first_visit=1, booked_at=MON)])
    clinic.ingest([many[3] | {"age": 5}, visit(1, WED, "cancelled", cancelled_at=TUE), visit(2, clinician="Ruiz")], TUE)
    assert clinic.one("SELECT count(*) FROM appointment_blocks") == 3
    assert len(check(clinic)) == 22


def test_an_edit_by_hand_drops_only_its_block(clinic):
    clinic.ingest(history(20))
    clinic.sql("UPDATE appointments SET age = 1 WHERE id = 9")
    assert clinic.sql("SELECT block FROM appointment_blocks ORDER BY 1") == [(0,), (2,)]
    assert (check(clinic).age == 1).sum() == 1


@pytest.mark.parametrize(
    ("on_sqlite", "on_postgresql"),
    [
        ("REPLACE INTO appointments SELECT * FROM edited", "TRUNCATE appointments CASCADE; RELOAD"),
        (
            "UPDATE edited SET id = id + 100; REPLACE INTO appointments SELECT * FROM edited",
            "SET session_replication_role = replica; TRUNCATE appointments CASCADE; RELOAD",
        ),
        ("DELETE FROM appointments; RELOAD", "DELETE FROM appointments; RELOAD"),
        (
            "DROP TRIGGER drop_blocks_on_update; UPDATE appointments SET age = 1",
            "DROP TRIGGER drop_blocks_on_update ON appointments; UPDATE appointments SET age = 1",
        ),
        (
            "UPDATE OR REPLACE appointments SET age = 1",
            "ALTER TABLE appointments DISABLE TRIGGER ALL; UPDATE appointments SET age = 1",
        ),
    ],
    ids=["in place", "past the triggers", "delete", "trigger lost", "trigger off"],
)
def test_after_a_reload_of_as_many_rows(clinic, on_sqlite, on_postgresql):
    clinic.ingest(history(20))
    clinic.sql("CREATE TABLE edited AS SELECT * FROM appointments")
    clinic.sql("UPDATE edited SET age = 1")
    script = (on_sqlite if clinic.is_sqlite else on_postgresql).replace(
        "RELOAD", "INSERT INTO appointments SELECT * FROM edited"
    )
    for statement in script.split("; ") if clinic.is_sqlite else [script]:
        clinic.sql(statement)
    assert check(clinic).age.tolist() == [1] * 20


def test_blocks_of_another_layout_are_packed_again(clinic, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(blocks, "SCHEMA", pa.schema(list(blocks.SCHEMA)[::-1]))
        clinic.ingest(history(20))
    assert check(clinic).appointment_id.tolist() == [f"AH{n}" for n in range(20)]


def test_a_value_of_the_wrong_type_is_named_and_status_still_answers(lite):
    lite.ingest(history(20))
    lite.sql("UPDATE appointments SET starts_at = 'mañana' WHERE id = 9")
    assert "id from 8 to 15" in lite.run(MON, status=1).err
    assert "missing" in lite("status", status=1).out
