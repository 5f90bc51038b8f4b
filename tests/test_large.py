"""The ways that only a large history takes, with their limits brought down."""

import numpy as np
import pytest

from tests import simulation
from tests.clinic import MON, TUE, as_csv, visit

ROWS = simulation.appointments("2025-12-01", 72, a_day=40, patients=300)
ROWS = ROWS.assign(patient_name=ROWS.patient_id.where(ROWS.index < 300, ROWS.patient_id + " Muñoz\nÁlvarez"))
LIMITS = {
    "exports.decoding.PIECE_BYTES": 16_384,
    "exports.dates.PIECE_ROWS": 500,
    "model.logistic.BLOCK": 256,
    "model.recipes.PIECE_ROWS": 300,
    "db.bulk.BATCH_ROWS": 300,
    "operations.sources.LARGE_BYTES": 0,
    "parallel.FEWEST_ROWS": 0,
    "memory.MANY_ROWS": 0,
}


def two_nights(clinic, encoding="utf-8"):
    for day in (MON, TUE):
        clinic.run(day, simulation.export(ROWS, day).to_csv(index=False).encode(encoding))
    return clinic.sql("SELECT * FROM v_appointments ORDER BY 1"), clinic.probabilities(TUE)


@pytest.mark.parametrize(
    ("new_clinic", "encoding"),
    [("postgresql", "utf-8"), ("sqlite", "cp1252"), ("sqlite", "utf-16")],
    indirect=["new_clinic"],
)
def test_in_pieces_and_threads_the_nights_are_the_same(new_clinic, monkeypatch, encoding):
    rows, risks = two_nights(new_clinic())
    for name, limit in LIMITS.items():
        monkeypatch.setattr(f"noshow_batch.{name}", limit)
    clinic = new_clinic()
    assert two_nights(clinic, encoding) == (rows, pytest.approx(risks, abs=1e-4))
    assert not clinic.is_sqlite or (clinic.one("PRAGMA journal_mode"), clinic.sql("PRAGMA foreign_key_check")) == (
        "wal",
        [],
    )


def test_a_first_import_goes_on_beside_a_reader_who_was_there(lite, monkeypatch):
    monkeypatch.setattr("noshow_batch.operations.sources.LARGE_BYTES", 0)
    with lite.engine.connect() as analyst:
        analyst.exec_driver_sql("BEGIN")
        analyst.exec_driver_sql("SELECT * FROM v_scores").fetchone()
        lite.run(MON, [visit(1)])
    assert lite.listed(MON) == ["P1"]


def test_a_damaged_character_late_in_a_large_file_is_refused(lite, monkeypatch):
    monkeypatch.setattr("noshow_batch.exports.decoding.PIECE_BYTES", 1024)
    content = as_csv([visit(n, patient_name="Muñoz") for n in range(100)]).encode()
    assert "garbled" in lite.ingest(content[:-10] + content[-10:].replace(b"\xb1", b""), status=1).err


def test_past_the_most_examples_an_even_sample_teaches_and_the_facts_stay_whole(new_clinic, monkeypatch):
    whole, sampled = new_clinic(), new_clinic()
    _, risks = two_nights(whole)
    monkeypatch.setattr("noshow_batch.model.history.MOST_EXAMPLES", 1200)
    _, from_a_sample = two_nights(sampled)
    [(count, first)] = sampled.sql("SELECT row_count, trained_from FROM model_versions WHERE active")
    assert (count, first < "2025-12-05") == (pytest.approx(1200, rel=0.02), True)
    assert np.corrcoef(list(risks.values()), [from_a_sample[name] for name in risks])[0, 1] > 0.9

    whole("models", "use", 2)
    whole.run(TUE)
    assert whole.probabilities(TUE) == pytest.approx(risks, abs=1e-9)


@pytest.mark.parametrize(("encoding", "setting"), [("cp850", None), ("cp1252", None), ("utf-16-le", "utf-16")])
def test_a_large_file_with_few_accents_at_first_is_read_by_them_all(lite, monkeypatch, encoding, setting):
    monkeypatch.setattr("noshow_batch.exports.decoding.PIECE_BYTES", 1024)
    names = ["José", *["Ana"] * 60, *["Íñigo Muñoz Ibáñez", "Begoña Núñez García", "Óscar Peña Ríos"] * 10]
    lite.set(source__encoding=setting)
    lite.ingest(as_csv([visit(n, patient_name=name) for n, name in enumerate(names)]).encode(encoding))
    assert {name for (name,) in lite.sql("SELECT patient_name FROM patients")} == set(names)
