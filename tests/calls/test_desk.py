"""Several clerks, revisions, copies of workbooks, courses of treatment and the handover."""

import re
import shutil
import zipfile
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from noshow_batch.calls import numbering, phones
from noshow_batch.db.schema import CallList
from tests.clinic import FRI, MON, NEXT_MON, ROOT, THU, TUE, WED, Clinic, stamp, type_into, visit, workbook_rows

WEEK = [TUE, WED, THU, FRI, NEXT_MON]
RECORD = ["sh", "-c", "basename $0 >> record", "{html}"]


def person(number, day=TUE, **more):
    own = {"patient": f"P{number}", "time": f"{8 + number % 12}:00", "phone": f"0001112{number:02}"}
    return visit(f"{number}-{day}", day, **own | {"patient_name": f"Nombre{number} Apellido{number}"} | more)


def course(number, **more):
    return [person(number, day, **more) for day in WEEK]


def as_of(day, rows):
    """An export of that day on."""
    return [row for row in rows if row["starts_at"] >= str(day + timedelta(days=1))]


def night(clinic, day, rows):
    return clinic.tonight(day, as_of(day, rows))


def numbers(clinic, day):
    """As the workbooks have them."""
    paths = clinic.out.glob(f"calls-{day}*.xlsx")
    return {row["N.º"]: row["NHC"] for path in paths for row in workbook_rows(path)}


def delivered(clinic):
    path = clinic.folder / "record"
    return path.read_text().split() if path.exists() else []


def text_of(page):
    return " ".join(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", page).split())


def midday_export(clinic, rows, day, time="09:30"):
    stamp(clinic.export(rows, day), f"{day} {time}")


def backed_up(clinic, server):
    """Returns what restores it."""
    if clinic.is_sqlite:
        clinic.sql(f"VACUUM INTO '{clinic.folder}/backup.db'")
        return lambda: shutil.copy(clinic.folder / "backup.db", clinic.folder / "noshow.db")
    url = server.new_database(like=clinic.url.rpartition("/")[2])

    def restore():
        clinic.url = url
        clinic.set(database_url=url)

    return restore


def test_a_week_at_the_desk_loses_no_result_and_moves_no_number(clinic, request):
    server = None if clinic.is_sqlite else request.getfixturevalue("server")
    clinic.set(calls__split=2, delivery__command=RECORD)
    agenda = [person(10 * d + n, day, clinician=f"Fisio {n % 2}") for d, day in enumerate(WEEK) for n in range(8)]
    clinic.tonight(MON, agenda)
    first = {MON: numbers(clinic, MON)}
    assert [len(workbook_rows(clinic.workbook(MON, part))) for part in (1, 2)] == [4, 4]
    assert sorted(first[MON].values()) == [f"P{n}" for n in range(8)]
    restore = backed_up(clinic, server)

    # Monday: one clerk works in a copy, and a patient rings back.
    ana, marta = clinic.workbook(MON, 1), clinic.out / f"Copia de calls-{MON}-2 (Marta).xlsx"
    shutil.copy(clinic.workbook(MON, 2), marta)
    (confirms, silent, *_), (opts_out, cancels, *_) = ([row["NHC"] for row in workbook_rows(p)] for p in (ana, marta))
    type_into(ana, {confirms: "Confirma", silent: "No contesta"}, saved=f"{MON} 10:00")
    type_into(marta, {opts_out: "No llamar más", cancels: "Anula"}, saved=f"{MON} 10:05")
    with clinic.at(MON, "12:00"):
        clinic("calls", "collect")
        assert f" {silent} " in clinic("calls", "find", f"000 111 2{int(silent[1:]):02}").out
        clinic("calls", "record", silent, "confirmed", "--by", "ML")
    assert f">{cancels}<" in clinic.handover(MON)

    # Tuesday: a physiotherapist is off sick at 09:30, and one patient is added.
    night(clinic, TUE, agenda)
    first[TUE] = numbers(clinic, TUE)
    for part in (1, 2):
        type_into(clinic.workbook(TUE, part), {"P10": "Confirma"}, saved=f"{TUE} 09:00")
    is_off = lambda row: row["clinician"] == "Fisio 1" and row["starts_at"].startswith(str(WED))  # noqa: E731
    agenda = [row | {"status": "cancelled"} if is_off(row) else row for row in agenda] + [person(60, WED, time="7:30")]
    midday_export(clinic, as_of(TUE, agenda), TUE)
    with clinic.at(TUE, "09:40"):
        clinic("run")
    assert numbers(clinic, TUE) == first[TUE] | {9: "P60"}
    assert sorted(clinic.listed(TUE)) == ["P10", "P12", "P14", "P16", "P60"]
    assert "Lista revisada" in clinic.page(TUE, 1) + clinic.page(TUE, 2)
    assert delivered(clinic).count(f"calls-{TUE}-2.html") == 2
    first[TUE] = numbers(clinic, TUE)

    # Wednesday: Monday morning's backup is restored at midday.
    night(clinic, WED, agenda)
    first[WED] = numbers(clinic, WED)
    for part in (1, 2):
        type_into(clinic.workbook(WED, part), {"P21": "No llamar más", "P22": "Buzón"}, saved=f"{WED} 10:00")
    restore()
    agenda.append(person(61, THU, time="7:30"))
    midday_export(clinic, as_of(WED, agenda), WED, "11:00")
    with clinic.at(WED, "12:00"):
        clinic("run")
    assert numbers(clinic, WED) == first[WED] | {9: "P61"}
    for day in (THU, FRI):
        night(clinic, day, agenda)

    for day, rows in first.items():
        now = numbers(clinic, day)
        assert {number: now[number] or rows[number] for number in rows} == rows
        assert {rows[number] for number in rows if not now[number]} <= {opts_out, "P21"}
    results = dict(clinic.sql("SELECT patient_id, result FROM v_call_attempts ORDER BY attempted_at"))
    assert results == {
        confirms: "confirmed",
        silent: "confirmed",
        opts_out: "do_not_call",
        cancels: "cancelled",
        "P10": "confirmed",
        "P21": "do_not_call",
        "P22": "voicemail",
    }
    marked = clinic.sql("SELECT DISTINCT patient_id FROM v_appointments WHERE do_not_call ORDER BY 1")
    assert marked == sorted([(opts_out,), ("P21",)])


def test_a_reprint_applies_the_agenda_and_the_marks_and_keeps_the_numbers(clinic):
    clinic.tonight(MON, [person(n) for n in (1, 2, 3, 4)])
    changed = [person(1, status="cancelled"), person(2), person(3, time="17:45"), person(4, deceased="Sí"), person(0)]
    midday_export(clinic, changed, MON)
    with clinic.at(MON, "09:40"):
        clinic("ingest")
        clinic("list")
    page = clinic.page(MON)
    assert numbers(clinic, MON) == {1: "P1", 2: "P2", 3: "P3", 4: None, 5: "P0"}
    assert clinic.sql("SELECT position, patient_id FROM v_call_list ORDER BY 1") == [(2, "P2"), (3, "P3"), (5, "P0")]
    assert "17:45" in page
    assert 'class="struck"' in page
    assert not re.search("Nombre4|P4<|111 ?204|111 ?201", page)
    assert re.search(
        r"Lista revisada: .*9:40.*no llamar: n.º 4.*llamar: n.º 1.*cita: n.º 3.*lista: n.º 5", text_of(page)
    )


def test_only_todays_list_is_delivered_and_again_only_when_it_changes(lite):
    lite.set(delivery__command=RECORD)
    lite.export([person(1), person(2), person(3, WED)])
    with lite.at(MON):
        assert "not today's" in lite("run", "--date", TUE, status=None).out
        lite("run")
        lite("run")
    assert delivered(lite) == [f"calls-{MON}.html"]
    midday_export(lite, [person(1, status="cancelled"), person(2), person(3, WED)], MON)
    with lite.at(MON, "10:00"):
        assert "as a revision" in lite("run").out
    assert delivered(lite) == [f"calls-{MON}.html"] * 2


def test_a_saved_workbook_keeps_what_the_clerk_put_in_it_and_an_open_one_is_left_alone(lite):
    lite.tonight(MON, [person(1), person(2)])
    book = openpyxl.load_workbook(path := lite.workbook(MON))
    book.active["Z1"], book.active["Z2"] = "Mía", "volver a las 12"
    book.create_sheet("Apuntes")["A1"] = "=1+1"
    book.save(path)
    lite.fill_in(MON, {"P2": "000999888"}, "Teléfono")

    lock = path.with_name(f"~${path.name}")
    lock.write_text("Marta")
    before = path.read_bytes()
    assert "open" in lite.tonight(MON, [person(1), person(2), person(3)]).text
    assert path.read_bytes() == before

    lock.unlink()
    lite.tonight(MON)
    rows = workbook_rows(path)
    assert [row["NHC"] for row in rows] == ["P1", "P2", "P3"]
    assert (rows[0]["Mía"], rows[1]["Teléfono"]) == ("volver a las 12", "000999888")
    assert openpyxl.load_workbook(path)["Apuntes"]["A1"].value == "=1+1"


def test_every_attempt_is_kept_and_the_last_one_stands(clinic):
    clinic.tonight(MON, [person(1)])
    row = {"Resultado": "No contesta", "Iniciales": "AB", "Hora": "9:10"}
    row |= {"Segundo intento": "Anula", "Iniciales 2": "CD", "Hora 2": "11.30"}
    for column, typed in row.items():
        clinic.fill_in(MON, {"P1": typed}, column)
    for _ in range(2):
        clinic.fill_in(MON, {"P1": "Está de viaje"}, "Notas")
        clinic("calls", "collect")
    assert clinic.sql("SELECT attempted_at, result, clerk FROM v_call_attempts ORDER BY 1") == [
        (f"{MON} 09:10:00", "no_answer", "AB"),
        (f"{MON} 11:30:00", "cancelled", "CD"),
    ]
    assert clinic.sql("SELECT result, note FROM v_call_list") == [("cancelled", "Está de viaje")]


def test_an_emptied_database_reads_the_workbooks_that_it_never_wrote(lite):
    rows = [*course(1), *course(2)]
    lite.tonight(MON, rows)
    lite.fill_in(MON, {"P1": "No llamar más"})
    (lite.folder / "noshow.db").unlink()
    lite.tonight(TUE, rows[1:], status=3)
    assert lite.listed(TUE) == ["P2"]


def test_an_entry_that_cannot_be_stored_is_a_fault_until_it_is_mended(lite):
    lite.tonight(MON, [person(1)])
    copy = shutil.copy(lite.workbook(MON), lite.out / "lista de Marta.xlsx")
    type_into(copy, {"P1": "luego"})
    assert all("lista de Marta.xlsx" in lite("calls", "collect", status=3).err for _ in range(2))
    type_into(copy, {"P1": "Confirma"})
    lite("calls", "collect")
    assert lite.sql("SELECT run_date, result FROM v_call_results") == [(str(MON), "confirmed")]


def test_a_call_is_recorded_on_the_patients_latest_listing(lite):
    lite.set(calls__days_ahead=3, source__every_days=2)
    rows = [person(1, THU), person(2, FRI)]
    lite.tonight(MON, rows)
    lite.tonight(TUE, rows)
    with lite.at(TUE, "10:00"):
        assert str(MON) in lite("calls", "record", "P1", "cancelled").out
        assert all("P1" in lite("calls", "find", text).out for text in ("+34 000111201", "apellido NOMB", "P1"))
        assert "P1" not in lite("calls", "find", "000111202").out


def test_each_site_has_its_own_files(lite):
    lite.set(calls__split="site", delivery__command=RECORD)
    lite.tonight(MON, [person(1, site="C. S. Ávila/Norte"), person(2, site="Sur"), person(3), person(4, site="SUR")])
    parts = {"c-s-avila-norte": ["P1"], "otros": ["P3"], "sur": ["P2", "P4"]}
    assert {part: [row["NHC"] for row in workbook_rows(lite.workbook(MON, part))] for part in parts} == parts
    assert delivered(lite) == [f"calls-{MON}-{part}.html" for part in parts]


@pytest.mark.parametrize("seed", range(20))
def test_clerks_get_equally_valuable_shares(seed):
    rng = np.random.default_rng(seed)
    count, clerks = rng.integers(1, 120), int(rng.integers(2, 6))
    risks = np.sort(rng.beta(2, 5, count))[::-1]
    listings = numbering.number(
        CallList(run_date=MON), [], pd.DataFrame({"patient": range(count), "value": risks}), clerks
    )
    shares = [[risks[own.patient] for own in listings if own.part == str(n + 1)] for n in range(clerks)]
    assert sum(map(len, shares)) == count
    assert np.ptp(list(map(len, shares))) <= 1
    assert np.ptp(list(map(sum, shares))) <= risks[0]


@pytest.mark.parametrize(
    ("typed", "result", "days"),
    [("Confirma", "confirmed", WEEK), ("Anula", "cancelled", [TUE]), ("Deja el tratamiento", "stops_treatment", None)],
)
def test_a_result_covers_the_sessions_that_it_should(clinic, typed, result, days):
    far = MON + timedelta(days=30)
    clinic.tonight(MON, [*course(1), person(1, far), person(1, WED, appointment_id="X", specialty="Cardiología")])
    assert re.search(r"Y después: .*4.*5.*6.*9", text_of(clinic.page(MON)))
    clinic.fill_in(MON, {"P1": typed})
    clinic("calls", "collect")
    covered = clinic.sql("SELECT starts_at, result FROM v_call_results ORDER BY 1")
    assert covered == [(f"{day} 09:00:00", result) for day in days or [*WEEK, far]]
    assert clinic.one("SELECT count(*) FROM v_freed_slots") == (0 if result == "confirmed" else len(covered))


def test_a_wrong_number_is_not_printed_until_it_changes(lite):
    lite.tonight(MON, course(1))
    lite.fill_in(MON, {"P1": "N.º erróneo"})
    lite.tonight(TUE, course(1)[1:])
    assert workbook_rows(lite.workbook(TUE))[0]["Teléfono"] == "Sin teléfono"
    assert 'id="wrong-phones"' in lite.handover(TUE)
    night(lite, WED, course(1, phone="000555666"))
    assert "555" in workbook_rows(lite.workbook(WED))[0]["Teléfono"]
    assert 'id="wrong-phones"' not in lite.handover(WED)


def test_a_patient_who_does_not_answer_three_lists_rests_and_their_clinician_is_told(lite):
    rows = [*course(1, clinician="Olga"), *course(2, clinician="Olga")]
    for day in (MON, TUE, WED):
        night(lite, day, rows)
        lite.fill_in(day, {"P1": "No contesta", "P2": "No contesta" if day != TUE else None})
    night(lite, THU, rows)
    assert lite.listed(THU) == ["P2"]
    assert re.search(r"Olga .*Nombre1 Apellido1 P1 No se le localiza", text_of(lite.handover(THU)))


def test_the_handover_shows_what_is_still_to_do_and_is_delivered_when_it_has_news(clinic):
    clinic.set(delivery__handover=RECORD)
    missed = [person(4, MON - timedelta(days=n), status="no_show") for n in (3, 4, 5)]
    rows = [*missed, *(row for n in (1, 2, 3, 4) for row in course(n, clinician="Olga", location="Sala 2"))]
    clinic.tonight(MON, rows)
    assert "Nombre4 Apellido4 P4 Faltó a sus tres últimas" in text_of(clinic.handover(MON))
    clinic.fill_in(MON, {"P2": "Anula", "P1": "Cambia la cita", "P3": "Ha fallecido"})
    with clinic.at(MON, "10:00"):
        clinic("calls", "collect")
        clinic("calls", "collect")
    assert delivered(clinic) == [f"handover-{MON}.html"] * 2
    text = text_of(clinic.handover(MON))
    assert re.search(r"P1 .*9:00 Olga .*Sala 2 Cambia la cita .*P2 .*10:00 Olga .*Sala 2 Anula Fallec.*P3", text)
    assert clinic.sql("SELECT DISTINCT patient_id FROM v_appointments WHERE deceased") == [("P3",)]

    midday_export(clinic, [row | {"status": "cancelled"} if row == rows[3] else row for row in rows], MON, "11:00")
    with clinic.at(MON, "11:30"):
        clinic("ingest")
        clinic("calls", "collect")
    assert ">P1<" not in clinic.handover(MON)
    assert len(delivered(clinic)) == 2


def test_forget_and_retention_reach_copies_parts_attempts_and_the_handover(clinic):
    clinic.set(calls__split=2)
    clinic.tonight(MON, [person(1), person(2)])
    copy = shutil.copy(clinic.workbook(MON, 1), clinic.out / f"Copia de calls-{MON}-1.xlsx")
    for path, patient in ((copy, "P1"), (clinic.workbook(MON, 2), "P2")):
        type_into(path, {patient: "Anula"})
        type_into(path, {patient: "Su hija"}, "Notas")
    with clinic.at(MON, "10:00"):
        clinic("calls", "collect")
        assert "Nombre1" in clinic.handover(MON)
        assert (clinic.out / f"handover-{MON}.html").stat().st_mode & 0o077 == 0
        clinic("forget", "P1")
    kept = [str(workbook_rows(p)) if p.suffix == ".xlsx" else p.read_text() for p in clinic.out.iterdir()]
    assert not any("Nombre1" in text for text in kept)
    assert clinic.sql("SELECT patient_id, note FROM v_call_attempts") == [("P2", "Su hija")]

    shutil.copy(clinic.workbook(MON, 2), clinic.out / "Marta lunes.xlsx")
    clinic.set(privacy__keep_lists_days=2)
    clinic.tonight(FRI, [person(3, NEXT_MON)], status=None)
    assert all(str(FRI) in path.name for path in clinic.out.iterdir())
    assert clinic.sql("SELECT patient_id, note FROM v_call_attempts") == [("P2", None)]


def test_the_released_template_still_renders_and_shows_a_doubt(tmp_path):
    clinic = Clinic(tmp_path)
    (tmp_path / "own").mkdir()
    shutil.copy(ROOT / "tests/released/1.0.0/calls.html", tmp_path / "own")
    clinic.set(templates_dir="own")
    clinic.tonight(MON, [*course(1), *course(2)])
    outcome = clinic.tonight(TUE, [*course(1, status="Exitus")[1:2], *course(1)[2:], *course(2)], status=3)
    assert "ours was used" not in outcome.text
    assert re.search("Nombre2.*Compruebe la agenda antes de llamar.*Nombre1", text_of(clinic.page(TUE)))

    (tmp_path / "own/calls.html").write_text("{% for row in sheet.rows %}{{ row.name }}{% endfor %}")
    assert "would hide a doubt" in clinic.tonight(TUE, status=3).text
    assert "Compruebe la agenda antes de llamar" in clinic.page(TUE)


@pytest.mark.parametrize("phone", ["000 000 000", "999999999", "0", "123456789", "600000000"])
def test_a_placeholder_is_no_phone(phone):
    assert phones.readable(f"{phone} / 612345987", "ES") == ["612 34 59 87"]


def test_a_copy_from_before_a_recorded_call_does_not_undo_it_but_can_still_opt_out(lite):
    lite.tonight(MON, [person(1), person(2)])
    copy = shutil.copy(lite.workbook(MON), lite.out / f"calls-{MON} (Marta).xlsx")
    with lite.at(MON, "10:00"):
        for patient in ("P1", "P2"):
            lite("calls", "record", patient, "confirmed")
        type_into(copy, {"P1": "No contesta", "P2": "No llamar más"}, saved=f"{MON} 11:00")
        lite("calls", "collect")
    assert lite.one("SELECT result FROM v_call_results WHERE patient_id = 'P1'") == "confirmed"
    assert lite.sql("SELECT patient_id FROM v_appointments WHERE do_not_call") == [("P2",)]


def freed(clinic):
    return [start[:10] for (start,) in clinic.sql("SELECT starts_at FROM v_freed_slots ORDER BY 1")]


@pytest.mark.parametrize(
    ("days", "time", "given_up"), [(WEEK, "18:00", THU), (WEEK, "07:30", WED), ([TUE, NEXT_MON], "18:00", NEXT_MON)]
)
def test_a_patient_who_rings_back_days_later_gives_up_their_next_session(lite, days, time, given_up):
    rows = [*(person(1, day) for day in days), *course(2)]
    night(lite, MON, rows)
    lite.fill_in(MON, {"P1": "Confirma"})
    night(lite, TUE, rows)
    night(lite, WED, rows)
    with lite.at(WED, time):
        assert str(given_up) in lite("calls", "record", "P1", "cancelled").out
    assert freed(lite) == [str(given_up)]


def test_only_a_correction_or_the_patient_takes_a_cancellation_back(lite):
    lite.tonight(MON, [person(n) for n in (1, 2, 3, 4)])
    copy = shutil.copy(lite.workbook(MON), lite.out / "Marta.xlsx")
    type_into(lite.workbook(MON), {f"P{n}": "Anula" for n in (1, 2, 3, 4)}, saved=f"{MON} 09:00")
    lite("calls", "collect")
    type_into(lite.workbook(MON), {"P1": "No llamar más"}, "Segundo intento")
    type_into(lite.workbook(MON), {"P3": "No contesta"}, saved=f"{MON} 10:00")
    type_into(copy, {"P2": "No contesta", "P4": "Confirma"}, saved=f"{MON} 11:00")
    lite("calls", "collect")
    assert lite.sql("SELECT patient_id FROM v_call_results WHERE result = 'cancelled' ORDER BY 1") == [("P1",), ("P2",)]

    renamed = lite.workbook(MON).rename(lite.out / "Ana.xlsx")
    type_into(renamed, {"P3": "Anula"}, saved=f"{MON} 12:00")
    lite("calls", "collect")
    assert len(freed(lite)) == 3


def test_stopping_treatment_leaves_another_specialty_alone(lite):
    lite.set(calls__specialties="all")
    lite.tonight(MON, [*course(1), person(1, appointment_id="X", specialty="Cardiología", time="18:00")])
    lite.fill_in(MON, {"P1": "Deja el tratamiento"})
    lite("calls", "collect")
    assert lite.sql("SELECT specialty, count(*) FROM v_freed_slots GROUP BY 1") == [("Fisioterapia", 5)]


def test_a_late_entry_on_yesterdays_list_revises_todays(lite):
    lite.set(delivery__command=RECORD)
    rows = [*course(1), *course(2), *course(3)]
    night(lite, MON, rows)
    night(lite, TUE, rows)
    lite.fill_in(MON, {"P1": "Ha fallecido", "P2": "Deja el tratamiento"})
    with lite.at(TUE, "08:00"):
        lite("calls", "collect")
    assert (lite.page(TUE).count('class="patient"'), "Nombre1" in lite.page(TUE)) == (1, False)
    assert delivered(lite).count(f"calls-{TUE}.html") == 2


def test_a_row_that_goes_to_another_clerk_is_a_revision(lite):
    lite.set(calls__split=3, delivery__command=RECORD)
    lite.tonight(MON, [person(n) for n in (1, 2, 3)])
    lite.set(calls__split=2)
    lite.tonight(MON)
    [part] = (part for part in (1, 2) if "Nuevo en la lista: n.º 3" in text_of(lite.page(MON, part)))
    assert delivered(lite)[3:] == [f"calls-{MON}-{part}.html"]


def test_a_row_that_comes_back_has_its_details_again(lite):
    lite.tonight(MON, [person(1)])
    lite.fill_in(MON, {"P1": "Ha fallecido"})
    lite.tonight(MON)
    lite.fill_in(MON, {"P1": "Buzón"})
    lite("calls", "allow", "P1")
    lite.tonight(MON)
    [row] = workbook_rows(lite.workbook(MON))
    assert (row["Paciente"], row["Teléfono"], row["Aviso"]) == ("Nombre1 Apellido1", "000 111 201", "Nuevo en la lista")


def test_a_new_number_that_the_clerk_types_in_is_not_the_wrong_one(lite):
    night(lite, MON, course(1))
    lite.fill_in(MON, {"P1": "N.º erróneo"})
    lite.fill_in(MON, {"P1": "000111201 mal; nuevo 000555666"}, "Teléfono")
    night(lite, TUE, course(1, phone="000555666"))
    assert "555" in workbook_rows(lite.workbook(TUE))[0]["Teléfono"]


def test_an_emptied_database_keeps_the_opt_out_of_a_patient_who_is_away(lite):
    lite.tonight(MON, [person(1), *course(2)])
    lite.fill_in(MON, {"P1": "No llamar más"})
    (lite.folder / "noshow.db").unlink()
    shutil.rmtree(lite.inbox)
    lite.tonight(TUE, course(2)[1:], status=3)
    night(lite, WED, [person(1, THU), *course(2)])
    assert lite.listed(WED) == ["P2"]


def standing(clinic):
    return dict(clinic.sql("SELECT patient_id, result FROM v_call_attempts WHERE stands"))


def test_a_cancellation_that_stands_is_the_last_call_everywhere(lite):
    night(lite, MON, course(1))
    lite.fill_in(MON, {"P1": "Anula"})
    lite.fill_in(MON, {"P1": "No contesta"}, "Segundo intento")
    lite.set(calls__quiet_days=0)
    night(lite, TUE, course(1))
    assert standing(lite) == {"P1": "cancelled"}
    assert workbook_rows(lite.workbook(TUE))[0]["Última llamada"].endswith("Anula")
    assert "cancelled" in lite("calls", "find", "P1").out


def test_a_restored_database_gets_back_every_recorded_call(clinic, request):
    clinic.set(calls__max_per_day=2)
    rows = [row for n in (1, 2, 3) for row in course(n)]
    night(clinic, MON, rows)
    restore = backed_up(clinic, None if clinic.is_sqlite else request.getfixturevalue("server"))
    with clinic.at(MON, "10:00"):
        for patient, result in (("P1", "do_not_call"), ("P2", "voicemail"), ("P2", "cancelled"), ("P3", "deceased")):
            clinic("calls", "record", patient, result, "--by", "ML")
    attempts = clinic.sql("SELECT * FROM v_call_attempts ORDER BY 2, 3")
    restore()
    night(clinic, TUE, rows)
    assert clinic.sql("SELECT * FROM v_call_attempts ORDER BY 2, 3") == attempts
    assert (clinic.listed(TUE), freed(clinic)) == ([], [str(TUE)])

    clinic("forget", "P3")
    assert "P3" not in (clinic.out / f"recorded-{MON}.json").read_text()


def test_what_we_wrote_into_a_workbook_is_never_taken_for_an_attempt(lite):
    lite.tonight(MON, [person(1), person(2)])
    lite("calls", "record", "P1", "voicemail")
    lite.fill_in(MON, {"P2": "Buzón"})
    lite("calls", "record", "P1", "confirmed")
    lite.fill_in(MON, {"P2": "Confirma"})
    shutil.copy(lite.workbook(MON), lite.out / "Marta.xlsx")
    lite("calls", "collect")
    assert lite.sql("SELECT patient_id, count(*) FROM v_call_attempts GROUP BY 1") == [("P1", 2), ("P2", 2)]
    assert standing(lite) == {"P1": "confirmed", "P2": "confirmed"}


def test_a_cell_that_is_typed_over_counts_though_its_old_time_stays(lite):
    lite.tonight(MON, [person(1)])
    lite.fill_in(MON, {"P1": "9:10"}, "Hora")
    lite.fill_in(MON, {"P1": "No contesta"})
    with lite.at(MON, "10:00"):
        lite("calls", "record", "P1", "confirmed")
    type_into(lite.workbook(MON), {"P1": "Anula"}, saved=f"{MON} 12:00")
    lite("calls", "collect")
    assert standing(lite) == {"P1": "cancelled"}


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_copied_or_renamed_each_change_is_one_attempt_and_the_last_stands(lite, seed):
    rng, typed = np.random.default_rng(seed), {"Confirma": "confirmed", "Buzón": "voicemail"}
    lite.tonight(MON, [person(1)])
    holds, changes = {lite.workbook(MON): None}, []
    for step in range(12):
        path = list(holds)[rng.integers(len(holds))]
        if rng.random() < 0.3:
            holds[shutil.copy(path, lite.out / f"copia {step}.xlsx")] = holds[path]
        elif holds[path] is not None or not changes:
            result = rng.choice([word for word in typed if word != holds[path]])
            type_into(path, {"P1": str(result)}, saved=f"{MON} 10:{step:02}")
            holds[path] = result
            changes.append(typed[result])
        lite("calls", "collect")
        assert [row[0] for row in lite.sql("SELECT result FROM v_call_attempts ORDER BY attempted_at")] == changes
        assert list(standing(lite).values()) == changes[-1:]


def test_a_cancellation_from_a_row_with_a_former_time_is_handed_over_to_be_checked(clinic):
    clinic.tonight(MON, [person(1), person(2)])
    copy = shutil.copy(clinic.workbook(MON), clinic.folder / "Marta.xlsx")
    type_into(clinic.workbook(MON), {"P2": "Anula"}, saved=f"{MON} 09:00")
    midday_export(clinic, [person(1, time="17:45"), person(2, time="18:45")], MON)
    clinic("ingest")
    type_into(copy, {"P1": "Anula"}, saved=f"{MON} 10:00")
    shutil.move(copy, clinic.out)
    clinic("calls", "collect")
    assert re.search("P1 .*17:45 .*hora anterior", text_of(clinic.handover(MON)))
    assert ">P2<" not in clinic.handover(MON)


def test_a_stopped_treatment_stays_stopped_when_a_session_moves(lite):
    lite.set(calls__quiet_days=0)
    night(lite, MON, [*course(1), *course(2)])
    lite.fill_in(MON, {"P1": "Deja el tratamiento"})
    lite("calls", "collect")
    night(lite, TUE, [*course(1, time="17:45"), *course(2)])
    assert lite.listed(TUE) == ["P2"]
    assert "17:45" in lite.handover(TUE)


def test_copies_and_a_workbook_from_before_a_split_lose_a_dead_patient_too(lite):
    lite.tonight(MON, [person(1), person(2)])
    lite.fill_in(MON, {"P2": "Buzón"})
    copy = shutil.copy(lite.workbook(MON), lite.out / "Marta.xlsx")
    lite.set(calls__split=2)
    lite.tonight(MON, [person(1, deceased="Sí"), person(2), person(3)])
    for path in (copy, lite.workbook(MON)):
        assert [(row["Paciente"], row["Resultado"]) for row in workbook_rows(path)] == [
            (None, None),
            ("Nombre2 Apellido2", "Buzón"),
        ]


@pytest.mark.parametrize(("recorded", "typed"), [("confirmed", "Anula"), ("cancelled", "Confirma")])
def test_calls_that_contradict_each_other_unseen_go_to_the_handover_until_one_is_recorded(clinic, recorded, typed):
    clinic.tonight(MON, course(1))
    open_in_excel = clinic.workbook(MON).read_bytes()
    with clinic.at(MON, "09:00"):
        clinic("calls", "record", "P1", recorded)
    clinic.workbook(MON).write_bytes(open_in_excel)
    type_into(clinic.workbook(MON), {"P1": typed}, saved=f"{MON} 12:00")
    with clinic.at(MON, "12:30"):
        clinic("calls", "collect")
        assert clinic.handover(MON).count("En una llamada confirma y en otra no") == 1
        clinic("calls", "record", "P1", "confirmed")
    assert ">P1<" not in clinic.handover(MON)


def test_a_patient_can_take_back_the_stop_of_their_treatment(lite):
    night(lite, MON, course(1))
    lite.fill_in(MON, {"P1": "Deja el tratamiento"})
    night(lite, TUE, course(1))
    night(lite, WED, course(1))
    with lite.at(WED, "08:00"):
        lite("calls", "record", "P1", "confirmed")
    assert freed(lite) == [str(TUE)]


def fill_row(path, saved, **cells):
    names = {"first": "Resultado", "at": "Hora", "second": "Segundo intento", "second_at": "Hora 2"}
    for name, text in cells.items():
        type_into(path, {"P1": text}, names[name], saved=saved)


def test_the_same_result_at_another_time_or_in_the_second_cell_is_another_attempt(lite):
    lite.tonight(MON, [person(1)])
    copy = shutil.copy(lite.workbook(MON), lite.out / "Marta.xlsx")
    with lite.at(MON, "09:00"):
        lite("calls", "record", "P1", "voicemail")
    fill_row(lite.workbook(MON), f"{MON} 11:00", second="Buzón", second_at="10:00")
    fill_row(copy, f"{MON} 13:05", second="Buzón", second_at="13:00")
    lite("calls", "collect")
    assert [row[0][11:16] for row in lite.sql("SELECT attempted_at FROM v_call_attempts ORDER BY 1")] == [
        "09:00",
        "10:00",
        "13:00",
    ]


def test_a_typed_time_that_cannot_be_right_gives_way_to_when_the_file_was_saved(lite):
    lite.tonight(MON, [person(1)])
    fill_row(lite.workbook(MON), f"{MON} 09:20", first="Confirma", at="19:15")
    lite("calls", "collect")
    fill_row(lite.workbook(MON), f"{TUE} 08:10", second="Anula", second_at="8:05")
    lite("calls", "collect")
    assert lite.sql("SELECT attempted_at, result FROM v_call_attempts ORDER BY 1") == [
        (f"{MON} 09:20:00", "confirmed"),
        (f"{TUE} 08:10:00", "cancelled"),
    ]


def test_a_death_typed_in_one_workbook_leaves_another_as_soon_as_that_is_closed(lite):
    lite.tonight(MON, [person(1), person(2)])
    copy = shutil.copy(lite.workbook(MON), lite.out / "Marta.xlsx")
    type_into(copy, {"P1": "No contesta"})
    (lock := lite.out / "~$Marta.xlsx").touch()
    lite.fill_in(MON, {"P1": "Ha fallecido"})
    lite("calls", "collect")
    assert "Nombre1" not in lite.page(MON)
    lock.unlink()
    lite("calls", "collect")
    assert [row["Paciente"] for row in workbook_rows(copy)] == [None, "Nombre2 Apellido2"]


@pytest.mark.parametrize("mark", ["deceased", "do_not_call"])
def test_a_mark_that_is_recorded_by_hand_revises_the_delivered_list(lite, mark):
    lite.set(delivery__command=RECORD)
    lite.set(calls__max_per_day=2)
    lite.tonight(MON, [person(1), person(2), person(3)])
    type_into(lite.workbook(MON), {"P1": "No contesta"}, saved=f"{MON} 08:30")
    with lite.at(MON, "09:00"):
        lite("calls", "record", "P2", "confirmed")
        assert len(delivered(lite)) == 1
        assert "as a revision" in lite("calls", "record", "P1", mark).out
        lite("run")
    assert lite.listed(MON) == ["P2"]
    assert len(delivered(lite)) == 2
    assert re.search("Lista revisada.*no llamar: n.º 1", text_of(lite.page(MON)))


def test_a_recorded_call_is_kept_though_its_revision_cannot_be_delivered(lite):
    lite.set(delivery__command=RECORD)
    lite.tonight(MON, [person(1), person(2)])
    lite.set(delivery__command=["false"])
    with lite.at(MON, "09:00"):
        said = lite("calls", "record", "P1", "deceased")
    assert "Recorded" in said.out
    assert "delivery.command ended with status 1" in said.err


@pytest.mark.parametrize(("typed", "status"), [("No llamar más", "booked"), ("Anula", "cancelled")])
def test_a_call_that_was_made_keeps_its_room_when_its_row_goes(lite, typed, status):
    lite.set(calls__max_per_day=2)
    lite.tonight(MON, [person(1), person(2), person(3)])
    lite.fill_in(MON, {"P1": typed})
    midday_export(lite, [person(3), person(2), person(1, status=status)], MON)
    with lite.at(MON, "10:00"):
        lite("run")
    assert lite.listed(MON) == ["P2"]


def test_a_later_session_at_another_site_says_where_and_a_confirmation_names_it(lite):
    lite.tonight(
        MON, [person(1, site="Norte", location="Norte"), person(1, WED, site="Norte"), person(1, THU, site="Sur")]
    )
    assert lite.page(MON).count("Norte") == 1
    assert re.search(r"Y después: mié 4[^.]*\. Sur: jue 5", text_of(lite.page(MON)))
    with lite.at(MON, "09:00"):
        assert f"{THU} 09:00" in lite("calls", "record", "P1", "confirmed").out


def test_forget_names_the_copies_that_are_not_ours_to_change_until_they_are_gone(lite):
    lite.tonight(MON, [person(1), person(2)])
    (archive := lite.out / "archivo").mkdir()
    theirs = {
        lite.out / "lunes.csv": "NHC;Paciente\nP1;Nombre1\n".encode("utf-16"),
        archive / f"calls-{MON}.html": lite.page(MON).encode(),
        archive / f"handover-{TUE}.pdf": b"%PDF",
        lite.out / f"calls-{MON} firmada.pdf": b"%PDF",
        lite.out / "lista lunes.html": lite.page(MON).encode(),
        archive / "Marta.xlsx": lite.workbook(MON).read_bytes(),
        lite.out / "lunes.htm": lite.page(MON).encode(),
        lite.out / "pendientes.txt": b"P1\tNombre1",
        lite.out / "A1B2C3D4.tmp": lite.workbook(MON).read_bytes(),
        lite.out / "B1B2C3D4": lite.workbook(MON).read_bytes(),
    }
    for path, content in theirs.items():
        path.write_bytes(content)
    (archive / f"calls-{MON} (2).csv").write_text("NHC\nP12\n")

    for _ in range(2):
        said = lite("forget", "P1", status=1).err
        assert [path for path in theirs if path.name not in said] == []
        assert "(2)" not in said
    assert {path: path.read_bytes() for path in theirs} == theirs
    for path in theirs:
        path.unlink()
    lite("forget", "P1")


def test_forget_finds_a_record_number_without_its_zeros_but_not_in_a_date(lite):
    lite.tonight(MON, [person(1) | {"patient_id": "0012"}])
    (lite.out / "stats.csv").write_text("2026-03-12;12/03/2026;12:30;0.12;112")
    (lite.out / "lunes.csv").write_text("1;12;Nombre1")
    assert "named in: lunes.csv." in lite("forget", "0012", status=1).err


def with_a_sheet(path, *cells, state="visible"):
    book = openpyxl.load_workbook(path) if path.exists() else openpyxl.Workbook()
    page = book.create_sheet()
    page.append(cells)
    page.sheet_state = state
    book.save(path)


def test_forget_empties_only_the_patients_own_rows_and_names_the_rest(lite):
    lite.tonight(MON, [person(1) | {"patient_id": "040"}, person(2, age=40), person(3)])
    type_into(lite.workbook(MON), {"P3": 40}, "Notas")
    own_sheet, noted = (shutil.copy(lite.workbook(MON), lite.out / name) for name in ("Ana.xlsx", "Mari.xlsx"))
    with_a_sheet(own_sheet, "040", "llamadas", state="hidden")
    type_into(noted, {"P2": "040"}, "Notas")
    with_a_sheet(theirs := lite.out / "resumen.xlsx", 40, "Nombre1")
    content = theirs.read_bytes()
    assert "named in: Ana.xlsx, Mari.xlsx, resumen.xlsx." in lite("forget", "040", status=1).err
    assert theirs.read_bytes() == content
    for path in (own_sheet, noted, lite.workbook(MON)):
        kept = str([list(page.values) for page in openpyxl.load_workbook(path)])
        assert [name for name in ("Nombre1", "Nombre2", "Nombre3") if name in kept] == ["Nombre2", "Nombre3"]
        assert ("llamadas" in kept) == (path == own_sheet)


def test_forget_takes_the_record_number_out_of_notes_on_others(clinic):
    clinic.tonight(MON, [person(1) | {"patient_id": "0070100"}, person(2)])
    with clinic.at(MON, "09:00"):
        clinic("calls", "record", "P2", "cancelled", "--note", "viene con NHC 0070100, 2 veces")
        clinic("forget", "0070100")
    for view in ("v_call_attempts", "v_call_results"):
        assert clinic.sql(f"SELECT note FROM {view}") == [("viene con NHC …, 2 veces",)]
    kept = [str(workbook_rows(path)) if path.suffix == ".xlsx" else path.read_text() for path in clinic.out.iterdir()]
    assert not any("70100" in text for text in kept)


def test_forget_finds_a_long_record_number_inside_other_text_and_archives(lite):
    lite.tonight(MON, [person(1) | {"patient_id": "0070100"}])
    with_a_sheet(lite.out / "a.xlsx", "Llamar a NHC 0070100-Muñoz")
    for name, text in {"b.txt": "HC/0070100", "c.csv": "70100.0", "other.txt": "170100 701001"}.items():
        (lite.out / name).write_text(text)
    with zipfile.ZipFile(lite.out / "d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("lista.html", lite.page(MON))
    assert "named in: a.xlsx, b.txt, c.csv, d.zip." in lite("forget", "0070100", status=1).err


@pytest.mark.parametrize("name", ["Registro anual.xlsx", f"Copia de calls-{MON}.xlsx"])
def test_retention_names_a_workbook_that_has_gained_sheets_and_does_not_read_it_again(lite, name):
    lite.set(privacy__keep_lists_days=2)
    lite.tonight(MON, [person(1), person(2, NEXT_MON)])
    own = shutil.copy(lite.workbook(MON), lite.out / name)
    type_into(own, {"P1": "Confirma"})
    type_into(own, {"P1": "Su hija"}, "Notas")
    with_a_sheet(own, "Enero", 31)
    for _ in range(2):
        assert f"not ours to delete: {name}" in lite.tonight(FRI, status=None).out
        assert lite.sql("SELECT result, note FROM v_call_attempts") == [("confirmed", None)]


def test_retention_deletes_a_list_saved_as_csv_and_nothing_that_may_be_anothers(lite):
    lite.set(output_dir=".", privacy__keep_lists_days=2)
    export = lite.export([person(1), person(2, NEXT_MON)], name=f"calls-{MON}.csv")
    lite.tonight(MON)
    noted = [f"archivo/calls-{MON}.html", f"calls-{MON}.docx", f"phone-calls-{MON}.csv", f"shift-handover-{MON}.pdf"]
    unrelated = [f"product-recalls-{MON}.pdf", f".snapshot/calls-{MON}.html"]
    for name in (f"calls-{MON}.csv", f"Copia de calls-{MON}.pdf", *noted, *unrelated):
        (lite.folder / name).parent.mkdir(exist_ok=True)
        (lite.folder / name).write_text("x")
    said = lite.tonight(FRI, status=None).out
    assert f"not ours to delete: {', '.join(noted)}\n" in said
    assert {path.name for path in lite.folder.glob(f"*calls-{MON}*")} < {*noted, *unrelated}
    assert all((lite.folder / name).exists() for name in (export, *noted, *unrelated))


def test_a_number_that_two_lost_workbooks_share_is_given_once(lite):
    lite.tonight(MON, [person(1), person(2)])
    type_into(shutil.copy(lite.workbook(MON), lite.workbook(MON, "b")), {"P2": 1}, "N.º")
    type_into(lite.workbook(MON), {"P2": 1}, "N.º")
    (lite.folder / "noshow.db").unlink()
    lite.tonight(MON, status=3)
    assert lite.sql("SELECT position, patient_id FROM v_call_list ORDER BY 1") == [(1, "P1"), (2, "P2")]
