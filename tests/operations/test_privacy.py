import grp
import os
import zipfile
from datetime import date, datetime, timedelta

import pypdf
import pytest

from noshow_batch import job
from tests import postgres
from tests.clinic import MON, THU, TUE, WED, Clinic, as_csv, history, visit

SECRETS = {"patient": "MARKER-ID", "patient_name": "Marker Surname", "phone": "000987123"}
TRACES = ("marker", "000987123", "000 987 123", "throwaway-secret")


def marked(number, day=TUE, status="booked", **more):
    return visit(number, day, status, **(SECRETS | more))


def traces(clinic):
    """The files that we wrote and that still name the patient."""

    def text(path):
        if path.suffix == ".pdf":
            return "".join(page.extract_text() for page in pypdf.PdfReader(path).pages)
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                return b"".join(map(book.read, book.namelist())).decode()
        return path.read_bytes().decode("latin-1")

    written = [*clinic.out.iterdir(), *clinic.folder.glob("noshow.db*")]
    return sorted(path.name for path in written if any(trace in text(path).lower() for trace in TRACES))


@pytest.mark.parametrize("shared", [False, True])
def test_files_are_for_their_owner_unless_a_group_is_named(tmp_path, shared):
    lite = Clinic(tmp_path)
    group = grp.getgrgid(65534 if os.geteuid() == 0 else os.getgid())
    lite.set(privacy__group=group.gr_name if shared else None)
    process = lite.spawn("run", umask=0)
    process.communicate()
    lite("report")
    written = [*lite.out.iterdir(), *lite.folder.glob("noshow.db*")]
    assert len(written) >= 4
    assert {path.stat().st_mode & 0o777 for path in written} == {0o660 if shared else 0o600}
    assert lite.out.stat().st_mode & 0o777 == (0o770 if shared else 0o700)
    assert not shared or {path.stat().st_gid for path in written} == {group.gr_gid}


def test_no_failure_tells_a_name_a_phone_an_id_or_a_password(clinic, server, monkeypatch):
    said = [clinic.run(MON, [*history(), marked(1, age=20), marked(2, WED, age=20)]).text]

    def provoke(*arguments):
        outcome = clinic(*(arguments or ("run", "--date", MON)), status=None)
        assert outcome.status
        said.append(outcome.text)

    for content in (
        as_csv([marked(1)]).partition("\n")[2],  # no header
        as_csv([marked(1, "Marker Surname")]),
        as_csv([marked(1, status="Marker Surname")]),
        as_csv([marked(1)]).replace("status,phone", "other,status"),
        as_csv([marked(1)] * 3).replace("Marker", '"Marker', 1),
        "Listado de Marker Surname\n",
    ):
        path = clinic.export(content)
        provoke()
        provoke("ingest", path, "--dry-run")
        path.unlink()

    for url, query in (
        (server.url("postgres"), "SELECT CAST('Marker Surname' AS integer)"),
        (server.url("postgres").replace("throwaway-secret", "marker-password"), "SELECT 1"),
        (f"postgresql://u@127.0.0.1:{postgres.free_port()}/x?password=marker-password", "SELECT 1"),
        ("postgresql://u:pass@marker@127.0.0.1/x", "SELECT 1"),
        ("postgresql://u:marker-password", "SELECT 1"),
    ):
        clinic.set(source__path=None, source__url=url, source__query=query)
        provoke()
    clinic.set(
        source__url=None,
        source__query=None,
        delivery__command=["sh", "-c", "cat $1; cat $1 >&2; false", "marker-password"],
    )
    with clinic.at(MON):
        provoke()
    clinic.set(delivery__command=None)

    clinic.fill_in(MON, {"MARKER-ID": "llamar a Marker"})
    provoke()
    clinic.workbook(MON).unlink()
    provoke("calls", "record", "MARKER-UNKNOWN", "confirmed")
    provoke("calls", "record", "confirmed", "MARKER-ID")
    provoke("forget", "MARKER-UNKNOWN")

    clinic.sql("CREATE UNIQUE INDEX one_each ON patients (patient_name, phone)")  # PostgreSQL quotes the key
    path = clinic.export([marked(3, patient="MARKER-TWIN")])
    provoke()
    path.unlink()
    for function in ("noshow_batch.model.history.History.examples", "noshow_batch.calls.sheet.build"):
        monkeypatch.setattr(function, lambda *_: int("Marker Surname"))
        provoke()

    said += [clinic("status", "--json", status=None).text, str(clinic.sql("SELECT * FROM runs"))]
    said += [str(clinic.sql("SELECT * FROM exports")), str(clinic.sql("SELECT * FROM v_rejected_rows"))]
    assert [text for text in said if any(trace in text.lower() for trace in (*TRACES, "traceback"))] == []


def test_forget_leaves_no_trace_and_keeps_everyone_else(clinic):
    clinic.set(pdf=True, calls__threshold=0, source__every_days=2)
    clinic.run(MON, [*history(), marked("MARKER"), marked(2, WED), visit(3), visit(4, WED)])
    clinic.fill_in(MON, {"MARKER-ID": "habló Marker hija"}, "Notas")
    clinic.run(TUE)
    clinic.fill_in(TUE, {"P4": "Confirma", "MARKER-ID": "Anula"})
    assert len(traces(clinic)) == 6 + clinic.is_sqlite

    assert "written again: 2" in clinic("forget", "MARKER-ID").out
    assert traces(clinic) == []
    assert clinic.sql("SELECT patient_id, result FROM v_call_list ORDER BY 1") == [("P3", None), ("P4", "confirmed")]
    assert (
        clinic.one("SELECT sum(row_count) FROM appointment_blocks")
        == clinic.one("SELECT count(*) FROM appointments")
        == 402
    )
    assert clinic.one("SELECT count(*) FROM call_results") == 1
    assert len(list(clinic.out.glob("calls-*"))) == 6


def test_a_forgotten_patients_old_rows_stay_out_and_their_mark_holds(clinic):
    far_ahead = date.today() + timedelta(days=150)
    old = [marked(1, "2026-02-02", "no_show"), marked(2, far_ahead, do_not_call="Sí"), visit(3)]
    clinic.ingest(old)
    clinic("forget", "MARKER-ID")
    assert "2 forgotten" in clinic.ingest(old, TUE).out
    assert clinic.sql("SELECT patient_id FROM patients") == [("P3",)]

    clinic.ingest([marked(4, date.today() + timedelta(days=30))], WED)
    assert clinic.sql("SELECT appointment_id, do_not_call FROM v_appointments ORDER BY 1") == [
        ("A3", False),
        ("A4", True),
    ]
    clinic("calls", "allow", "MARKER-ID")
    clinic.ingest([marked(5, date.today() + timedelta(days=60))], THU)
    assert not clinic.sql("SELECT * FROM patients WHERE do_not_call")


def test_retention_is_off_by_default_and_clears_contacts_lists_and_scores(clinic):
    later = date(2026, 4, 14)
    clinic.run(MON, [marked(1), visit(2)])
    clinic("calls", "record", "MARKER-ID", "confirmed", "--note", "Marker")
    clinic.run(later, [visit(3, later + timedelta(days=1), patient="P2", patient_name="")])
    assert clinic.listed(MON)

    clinic.set(privacy__keep_contacts_days=30, privacy__keep_lists_days=30)
    clinic.run(later)
    assert clinic.sql("SELECT patient_id, patient_name, phone FROM patients ORDER BY 1") == [
        ("MARKER-ID", None, None),
        ("P2", None, "000111222"),
    ]
    assert clinic.sql("SELECT DISTINCT run_date FROM v_scores") == [(str(later),)]
    assert clinic.sql("SELECT result, note FROM v_call_results") == [("confirmed", None)]
    assert {path.stem for path in clinic.out.iterdir()} == {f"calls-{later}", f"handover-{later}"}


def test_an_export_does_not_bring_back_what_retention_cleared(clinic):
    clinic.set(privacy__keep_contacts_days=30)
    for saved in (MON, THU):
        clinic.ingest([marked(1, "2025-06-02", "attended", birth_date="1980-06-01"), visit(2)], saved)
    assert clinic.sql("SELECT phone, birth_date, age FROM v_appointments ORDER BY starts_at") == [
        (None, None, 45),
        ("000111222", None, None),
    ]
    assert clinic.sql("SELECT * FROM earlier_rows") == []


def test_retention_keeps_exactly_as_many_days_as_it_is_told(lite):
    lite.run(MON, [marked(1, TUE)])
    lite.set(privacy__keep_lists_days=2, privacy__keep_contacts_days=1)
    kept = []
    for day in (WED, THU):
        lite.run(day, status=None)
        kept.append((lite.listed(MON), lite.one("SELECT phone FROM patients")))
    assert kept == [(["MARKER-ID"], SECRETS["phone"]), ([], None)]


@pytest.mark.parametrize("name", ["NOSHOW_HOSPITAL", "noshow_hospital"])
def test_the_hospitals_commands_are_not_handed_our_variables(lite, monkeypatch, name):
    monkeypatch.setenv(name, "Marker")
    lite.set(delivery__command=["sh", "-c", "env > seen"])
    job.run_night(lite.settings, MON, datetime(2026, 3, 2, 5))
    seen = (lite.folder / "seen").read_text()
    assert ("PATH=" in seen, "Marker" in seen) == (True, False)


@pytest.mark.parametrize("others", [20, 0], ids=["rejected", "refused"])
def test_a_status_that_may_be_personal_is_shown_only_by_a_dry_run(clinic, others):
    personal = [marked(n, status="Anula su hija Marker") for n in range(3)]
    family = [visit(f"F{n}", status="Anula la madre, tel 000 987 123") for n in range(3)]
    shared = [*(visit(f"S{n}", status="En sala") for n in range(3)), visit("code", status="XZ")]
    said = clinic.run(MON, personal + family + shared + [visit(n) for n in range(10, 10 + 3 * others)], status=3).text
    said += clinic("status", status=None).text + str(
        clinic.sql("SELECT * FROM runs") + clinic.sql("SELECT * FROM exports")
    )
    assert [
        text
        for text in (*TRACES, '"En sala"', '"XZ"', "6 rows may be personal")
        if text in said or text in said.lower()
    ] == ['"En sala"', '"XZ"', "6 rows may be personal"]
    assert "Anula su hija Marker" in clinic("ingest", "--dry-run", status=None).text
    if others:
        clinic("forget", "P10")
        assert "En sala" not in clinic("status", status=None).text


def test_a_stray_file_with_an_impossible_date_does_not_stop_forget(lite):
    lite.run(MON, [marked(1), visit(2)])
    for kind in ("html", "pdf"):
        (lite.out / f"calls-2026-02-31.{kind}").touch()
    lite("forget", "MARKER-ID")
    (lite.out / "calls-2026-02-31.pdf").unlink()
    assert traces(lite) == []


def test_no_name_or_header_sends_escape_codes_to_the_terminal(lite):
    escape = "\x1b]0;owned\x07\x9b31m"
    lite.export([visit(1, **{f"otra{escape}": "x"})], name=f"citas{escape}.csv")
    lite.export(f"uno{escape},dos,tres\n", name=f"mala{escape}.csv")
    (lite.inbox / f"rota{escape}.csv").symlink_to("nowhere")
    lite.out.mkdir()
    (lite.out / f"calls-{MON}{escape}.xlsx").touch()
    commands = ("ingest --dry-run", f"run --date {MON}", "exports", "status", "calls collect", "forget P1")
    said = "".join(lite(*command.split(), status=None).text for command in commands)
    said += lite("ingest", f"nada{escape}.csv", status=2).text
    assert "owned" in said
    assert all(line.isprintable() for line in said.splitlines())
