"""Cells that must be read in one particular way."""

import io

import openpyxl
import pytest

from tests.clinic import FRI, MON, TUE, WED, history, visit

WORDS = {
    "attended": "Atendida, Realizada, Acude, Cumplida, fulfilled, arrived",
    "no_show": "No acude, No presentado, No asiste, Ausente, Incumplida, noshow, DNA",
    "booked": "Citada, Pendiente, Programada, Confirmada, No confirmada",
    "cancelled": "Anulada, Cancelada, Reprogramada, Cambio de fecha",
}
PAST = "2026-02-20"


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def starts(clinic):
    return [start for (start,) in clinic.sql("SELECT starts_at FROM v_appointments ORDER BY appointment_id")]


def test_ids_and_names_stay_text(clinic):
    book = openpyxl.Workbook()
    book.active.append(["NHC", "Nombre", "Apellidos", "Fecha", "Servicio", "Estado"])
    book.active.append(["00123", "Ana", "Null", PAST, "Fisioterapia", "Atendida"])
    book.active.append([123, None, "Null", PAST, "Fisioterapia", "Atendida"])
    book.save(content := io.BytesIO())
    clinic.ingest(content.getvalue(), name="citas.xlsx")
    assert clinic.sql("SELECT patient_id, patient_name FROM patients ORDER BY 1") == [
        ("00123", "Ana Null"),
        ("123", "Null"),
    ]


@pytest.mark.parametrize("column", ["patient_id", "appointment_id"])
def test_ids_that_a_spreadsheet_rounded_refuse_the_file(lite, column):
    refusal = lite.ingest([visit(1), visit(2) | {column: "2,98725E+13"}], status=1).err
    assert "rounded" in refusal
    assert "line 3" in refusal
    assert "merge patients" in refusal
    lite.ingest([visit(3) | {column: "9377952927E-5"}])
    assert lite.sql(f"SELECT {column} FROM v_appointments") == [("9377952927E-5",)]


def test_of_one_appointment_twice_a_live_row_wins_and_else_the_last(lite):
    rows = [visit(1), visit(1, status="cancelled"), visit(2, time="09:00"), visit(2, time="11:00")]
    assert "2 merged" in lite.ingest(rows).out
    assert lite.statuses() == {"A1": "booked", "A2": "booked"}
    assert starts(lite) == [f"{TUE} 09:00:00", f"{TUE} 11:00:00"]


def test_usual_status_words_need_no_mapping(lite):
    meanings = {word: status for status, words in WORDS.items() for word in words.split(", ")}
    lite.ingest([visit(word, PAST, word) for word in meanings])
    assert lite.statuses() == {f"A{word}": status for word, status in meanings.items()}


@pytest.mark.parametrize(
    ("header", "missed", "came", "default"), [("no_asiste", "1", "0", "0"), ("Atendido", "NO", "SÍ", "NO")]
)
def test_a_yes_no_column_is_read_by_its_header_and_the_day_of_saving(lite, header, missed, came, default):
    cells = [(PAST, missed), (PAST, came), (PAST, ""), (MON, default), (TUE, default)]
    lite.ingest([without(visit(n, day), "status") | {header: cell} for n, (day, cell) in enumerate(cells)], MON)
    assert lite.statuses() == {"A0": "no_show", "A1": "attended", "A2": "booked", "A3": "booked", "A4": "booked"}


def test_beside_a_yes_no_column_a_cancellation_date_means_cancelled(lite):
    rows = [
        visit(n, day, Atendido=cell, cancelled_at=PAST)
        for n, (day, cell) in enumerate([(PAST, "No"), (TUE, "No"), (PAST, "Sí")])
    ]
    lite.ingest([without(row, "status") for row in rows])
    assert lite.statuses() == {"A0": "cancelled", "A1": "cancelled", "A2": "attended"}


def test_a_state_column_and_an_attendance_column_are_read_together(lite):
    lite.ingest([visit(1, PAST, "Citada", Atendido="NO"), visit(2, PAST, "Anulada", Atendido="NO")])
    assert lite.statuses() == {"A1": "no_show", "A2": "cancelled"}


def test_an_unknown_status_is_never_guessed(clinic):
    said = clinic.ingest([*history(20), *(visit(n, status="En sala") for n in (1, 2, 4)), visit(3, status="Sí")]).out
    assert 'unknown status "En sala" in 3 rows. Under [source.statuses] write "En sala" = "attended"' in said
    assert len(clinic.statuses()) == 20
    clinic.set(source__statuses={"en sala": "attended"})
    clinic("ingest")
    assert clinic.statuses()["A1"] == "attended"
    assert "A3" not in clinic.statuses()


def test_an_offset_is_converted_once(lite):
    instants = [
        "2027-07-05T07:00:00Z",
        "2027-01-05T07:00:00Z",
        "2027-07-05 09:00:00+02:00",
        "2027-07-05T23:30:00.250-0300",
    ]
    for _ in range(2):
        lite.ingest([visit(n, instant, time="") for n, instant in enumerate(instants)])
    assert starts(lite) == ["2027-07-05 09:00:00", "2027-01-05 08:00:00", "2027-07-05 09:00:00", "2027-07-06 04:30:00"]


@pytest.mark.parametrize("zone", ["Europe/Madrid", "America/Sao_Paulo"])
@pytest.mark.parametrize("suffix", ["", "T00:00:00Z"])
def test_a_date_without_a_time_is_that_date_in_every_zone(lite, zone, suffix):
    lite.set(timezone=zone)
    lite.run(MON, [visit(1, f"{TUE}{suffix}", time="")])
    assert starts(lite) == [f"{TUE} 00:00:00"]
    assert "<b>mar 3 mar</b>" in lite.page(MON)


@pytest.mark.parametrize(
    ("day", "time", "stored"),
    [
        ("martes, 3 de marzo de 2026", "9h30", "09:30:00"),
        ("03-MAR-26", "2:05 p. m.", "14:05:00"),
        ("Mar 3, 2026", "12:10 AM", "00:10:00"),
        ("mar 03/03/2026", "0930", "09:30:00"),
        ("3/3/26 0:00", "30/12/1899 16:20:00", "16:20:00"),
        ("46084", "0,375", "09:00:00"),
        ("2026/3/3", "9.3", "09:30:00"),
        ("3/3/2026", "16:00-16:45", "16:00:00"),
        ("3/3/2026", "9-10", "09:00:00"),
        ("3/3/2026 9:00 - 9:30", "", "09:00:00"),
        ("3/3/2026", "de 9.30 a 10.15", "09:30:00"),
        ("2026-03-03T09:00-03:00", "", "13:00:00"),
        ("2026-03-03T02:00:00-05:00", "", "08:00:00"),
        ("202603031745", "", "17:45:00"),
        ("3 marzo 2026 - 9:15", "", "09:15:00"),
    ],
)
def test_dates_and_times_as_people_write_them(lite, day, time, stored):
    lite.ingest([visit(1, day, time="", Hora=time)])
    assert starts(lite) == [f"2026-03-03 {stored}"]


@pytest.mark.parametrize(
    ("column", "cell", "stored"),
    [
        ("distance_km", "12,5 km", 12.5),
        ("distance_km", "1.25E+01", 12.5),
        ("distance_km", "1.250", 1.25),
        ("days_since_last", "1.250", 1250),
        ("previous_no_shows", "2.000", 2),
        ("age", "４５", 45),
    ],
)
def test_numbers_as_people_write_them(lite, column, cell, stored):
    lite.ingest([visit(1, **{column: cell})])
    assert lite.one(f"SELECT {column} FROM appointments") == stored


def test_decimal_hours_are_refused_as_ambiguous(lite):
    assert "9:30 or 9:50" in lite.ingest([visit(1, time="", Hora="9,5")], status=1).err


def test_an_unreadable_optional_value_is_missing_and_counted(clinic):
    rows = [
        visit(1, age=-1),
        visit(2, age=140),
        visit(3, distance_km="n/d"),
        visit(4, birth_date="ayer"),
        visit(5, age="7 años"),
    ]
    assert "age 2, birth_date 1, distance_km 1" in clinic.ingest(rows).out
    assert clinic.sql("SELECT count(*), sum(age), count(distance_km), count(birth_date) FROM v_appointments") == [
        (5, 7, 0, 0)
    ]


def test_age_is_that_on_the_day_even_when_a_later_export_has_no_birth_date(lite):
    lite.ingest([visit(1, TUE, patient="P", birth_date="2008-03-04")])
    lite.ingest([visit(2, WED, patient="P")])
    assert lite.sql("SELECT age FROM appointments ORDER BY id") == [(17,), (18,)]


def test_a_row_without_a_patient_or_a_start_is_rejected_with_its_place(clinic):
    text = (
        'Citas\n\nNHC;Fecha;Hora;Servicio;Estado;Notas\n1;03/03/2026;9;Fisio;Citada;"dos\nlíneas"\n'
        ";03/03/2026;9;Fisio;Citada;\n\n3;31/02/2026;9;Fisio;Citada;\n4;03/03/2026;25:00;Fisio;Citada\n"
        "5;03/03/2026;9;Fisio;Citada;una;de más\n" + "".join(f"{n};03/03/2026;9;Fisio;Citada;\n" for n in range(6, 9))
    )
    assert 'line 6, column "NHC": no patient id' in clinic.ingest(text, name="citas.csv").out
    assert clinic.sql("SELECT file, line, column_name, substr(reason, 1, 15) FROM v_rejected_rows ORDER BY line") == [
        ("citas.csv", 6, "NHC", "no patient id"),
        ("citas.csv", 8, "Fecha", "unreadable date"),
        ("citas.csv", 9, "Hora", "unreadable time"),
        ("citas.csv", 10, "", "it has more cel"),
    ]
    assert len(clinic.statuses()) == 4


def test_what_a_later_export_leaves_out_stays(clinic):
    clinic.ingest([visit(1, location="Sala 2")])
    clinic.ingest([without(visit(1, status="attended", time=""), "phone")], WED)
    assert clinic.sql("SELECT phone, location, starts_at, status FROM v_appointments") == [
        ("000111222", "Sala 2", f"{TUE} 09:00:00", "attended")
    ]


def test_previous_no_shows_that_is_a_total_is_reported_and_not_used(new_clinic):
    honest, leaky, rows = new_clinic(), new_clinic(), [*history(), visit(1, age=30)]
    honest.run(MON, rows)
    totals = [row | {"previous_no_shows": int(row["status"] == "no_show")} for row in rows]
    next(row for row in totals if row["status"] == "no_show")["previous_no_shows"] = 0  # a stray
    said = leaky.run(MON, totals).out
    assert "total on the day of export" in said
    assert leaky.probabilities(MON) == honest.probabilities(MON)


def test_the_pilots_own_headers_need_no_mapping(lite):
    lite.ingest(
        "nhc,fecha,servicio,edad,dias_desde_ultima_cita,distancia_km,hora,primera_visita,ausencias_previas,no_asiste\n"
        f"1,{PAST},Fisioterapia,24,159,4.1,11,0,2,1\n"
    )
    columns = "starts_at, age, days_since_last, distance_km, first_visit, previous_no_shows, status"
    assert lite.sql(f"SELECT {columns} FROM v_appointments") == [
        (f"{PAST} 11:00:00", 24, 159, 4.1, False, 2, "no_show")
    ]


def test_mappings_and_defaults(clinic):
    clinic.set(
        source__columns={"patient_id": "Usuario", "date": "Cuándo", "status": "No-show"},
        source__statuses={"Yes": "no_show", "No": "attended"},
        source__defaults={"specialty": "Logopedia", "distance_km": 3.5},
    )
    clinic.ingest(f"NHC,USUARIO,cuando,No-show\n9,1,{PAST},Yes\n9,2,{PAST},No\n")
    assert clinic.sql("SELECT patient_id, status, specialty, distance_km FROM v_appointments ORDER BY 1") == [
        ("1", "no_show", "Logopedia", 3.5),
        ("2", "attended", "Logopedia", 3.5),
    ]


def test_m_is_a_woman_where_the_file_has_h(lite):
    lite.ingest([visit(1, sex="M"), visit(2, sex="H")])
    lite.ingest([visit(3, WED, sex="M"), visit(4, WED, sex="F")])
    assert lite.sql("SELECT sex FROM appointments ORDER BY id") == [("F",), ("M",), ("M",), ("F",)]


class TestDateOrder:
    def test_day_first_when_nothing_tells(self, clinic):
        clinic.ingest([visit(1, "03/04/2026")])
        assert starts(clinic) == ["2026-04-03 09:00:00"]

    def test_any_date_column_settles_the_whole_file_and_its_sources_later_files(self, clinic):
        clinic.ingest([visit(1, "03/04/2026", birth_date="12/25/1980")])
        clinic.ingest([visit(2, "03/05/2026")], TUE)
        clinic.ingest([visit(3, "03/06/2026"), visit(4, "13/06/2026")], FRI)
        assert [start[:10] for start in starts(clinic)] == ["2026-03-04", "2026-03-05", "2026-06-03", "2026-06-13"]

    def test_one_birth_date_does_not_overturn_what_earlier_files_proved(self, clinic):
        clinic.ingest([visit(1, "13/04/2026")])
        assert "birth date on line 2" in clinic.ingest([visit(2, "03/12/2026", birth_date="05/13/1970")], status=1).err

    def test_the_setting_comes_first(self, clinic):
        clinic.set(source__date_order="month-first")
        clinic.ingest([visit(1, "03/04/2026")])
        assert starts(clinic) == ["2026-03-04 09:00:00"]
        assert "date_order" in clinic.ingest([visit(2, "13/04/2026"), visit(3, "01/04/2026")], status=1).err

    def test_a_file_that_proves_both_is_refused(self, clinic):
        said = clinic.ingest([visit(1, "13/04/2026"), visit(2, "01/04/2026", booked_at="03/14/2026")], status=1).err
        assert "line 2 can only be day-first and line 3 only month-first" in said
        assert not clinic.statuses()
