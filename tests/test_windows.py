"""Windows as far as Linux can play it: without the calls that it lacks, and with files that it will not replace."""

import os
import signal
import sys
from pathlib import Path

import pytest

from noshow_batch import files, job  # noqa: F401  (the libraries load before the platform changes)
from tests.clinic import MON, TUE, WED, visit, workbook_rows


@pytest.fixture
def windows(lite, monkeypatch):
    lite("models")
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setitem(sys.modules, "grp", None)
    for module, names in ((os, "killpg chown lockf geteuid getuid"), (signal, "SIGKILL")):
        for name in names.split():
            monkeypatch.delattr(module, name)
    return lite


def test_the_main_paths_make_no_posix_only_call(windows):
    windows.tonight(MON, [visit(1), visit(2), visit(3, WED)])
    windows.fill_in(MON, {"P1": "Anula"})
    for command in ("calls collect", "calls record P2 confirmed", "copy sqlite:///backup.db", "forget P2", "list"):
        windows(*command.split())
    assert windows.out.stat().st_mode & 0o077, "0o700 would shut the clerks out"

    windows.set(delivery__command=[sys.executable, "-c", "import time; time.sleep(60)"], delivery__timeout_seconds=0.1)
    assert "was stopped after" in windows.tonight(TUE, [visit(3, WED)], status=1).err
    windows.set(privacy__group="citas")
    assert "give the clerks access" in windows("run", status=2).err


def test_a_workbook_that_excel_holds_does_not_fail_the_run(windows, monkeypatch):
    windows.tonight(MON, [visit(1)])
    replace = Path.replace

    def refuse_workbooks(draft, path):
        if path.suffix == ".xlsx":
            raise PermissionError(13, "Access is denied")
        return replace(draft, path)

    with monkeypatch.context() as in_excel:
        in_excel.setattr(Path, "replace", refuse_workbooks)
        assert "open or locked" in windows.tonight(MON, [visit(1), visit(2)]).out
    windows("calls", "collect")
    assert len(workbook_rows(windows.workbook(MON))) == 2


def test_a_pdf_that_a_viewer_holds_does_not_fail_the_run(windows, monkeypatch):
    windows.tonight(MON, [visit(1)])
    (windows.out / f"calls-{MON}.pdf").touch()
    unlink = Path.unlink

    def refuse_pdfs(path, missing_ok=False):
        if path.suffix == ".pdf":
            raise PermissionError(13, "Access is denied")
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", refuse_pdfs)
    assert "out of date" in windows.tonight(MON).out
