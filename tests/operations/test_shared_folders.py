"""Other programs rename and remove files in our folders at any moment: Excel as it saves, and the exporter."""

import io
import itertools
import os
import shutil
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

from tests.clinic import MON, TUE, Clinic, visit


@contextmanager
def gone_at_look(number, file):
    """The file is away from our look of that number on. Yields a list that is empty if there were fewer looks."""
    looks, aside, moved = itertools.count(), file.with_name(".aside"), []

    def watched(look):
        def looking(path, *more, **options):
            if str(path) == str(file) and next(looks) == number:
                moved.append(file.rename(aside))
            return look(path, *more, **options)

        return looking

    with mock.patch("os.stat", watched(os.stat)), mock.patch("io.open", watched(io.open)):
        yield moved
    if moved:
        aside.replace(file)


def at_every_look(clinic, name, tmp_path_factory, action):
    """Yields a copy of the clinic for each look that the action takes at that file, once it is back."""
    for number in itertools.count():
        copy = Clinic(shutil.copytree(clinic.folder, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True))
        copy.set(source__path="inbox")
        with gone_at_look(number, copy.folder / name) as moved:
            action(copy)
        if not moved:
            assert number > 0
            return
        yield copy


def test_a_workbook_that_is_being_saved_fails_no_night_and_loses_no_result(lite, tmp_path_factory):
    lite.tonight(MON, [visit(1), visit(2), visit(3)])
    lite.fill_in(MON, {"P1": "Anula"})
    lite.export([visit(1), visit(2), visit(3, status="cancelled")])
    for copy in at_every_look(lite, f"out/calls-{MON}.xlsx", tmp_path_factory, lambda copy: copy.tonight(MON)):
        with copy.at(MON, "09:00"):
            copy("calls", "collect")
        assert copy.sql("SELECT patient_id, result FROM v_call_attempts") == [("P1", "cancelled")]


def test_an_exporters_draft_that_goes_does_not_make_the_source_unreachable(lite, tmp_path_factory):
    lite.export([visit(1, TUE)])
    (lite.inbox / "other-site.csv.part").write_text("appointment_id")
    for copy in at_every_look(lite, "inbox/other-site.csv.part", tmp_path_factory, lambda copy: copy.tonight(MON)):
        assert copy.listed(MON) == ["P1"]


def test_an_old_export_that_is_being_archived_does_not_keep_the_new_one_out(lite, tmp_path_factory):
    lite.ingest([visit(1, TUE)], MON - timedelta(days=3), name="old.csv")
    lite.export([visit(1, TUE), visit(2, TUE)])
    for copy in at_every_look(lite, "inbox/old.csv", tmp_path_factory, lambda copy: copy.tonight(MON, status=None)):
        assert copy.listed(MON) == ["P1", "P2"]
