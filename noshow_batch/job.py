"""The night, and the round that follows it through the day."""

from datetime import date, datetime

from noshow_batch.agenda import faults, vouching
from noshow_batch.calls import collection, delivery, desk, handover, score
from noshow_batch.calls.collection import Collected
from noshow_batch.db import lists, results
from noshow_batch.db.connection import open_database
from noshow_batch.errors import kinds
from noshow_batch.model import train
from noshow_batch.operations import copying, monitor, retention, sources, unmatched
from noshow_batch.operations.monitor import Night
from noshow_batch.settings import Settings


def run_night(
    settings: Settings, run_date: date, now: datetime, *, once: bool = False, will_retry: bool = False
) -> Night:
    """Each stage commits whole, and is safe to run again. `once` does nothing if this date's run is done."""
    night, today = Night(run_date), now.date()
    with open_database(settings) as db:
        if once and monitor.is_done(db, settings, run_date):
            night.notes.append("this date has already been run")
            return night
        if score.is_replay(db, run_date, today) and lists.get(db, run_date):
            night.notes.append(
                f"this list is a record and was left alone; `noshow list --date {run_date}` writes it again"
            )
            return night

        with monitor.recorded(db, settings, night, now):
            with night.stage("results"):
                night.faults += copying.left_behind(db, settings, run_date)
                collected = collection.collect(db, settings)
                night.counts["results"] = collected.results
            with night.stage("ingest"):
                night.intake = sources.take_in(db, settings, run_date, now)
                night.add_messages(night.intake)
                if evidence := vouching.weigh(db, settings, run_date, night.intake.unread_since):
                    night.faults += vouching.check(db, settings, evidence, run_date)
                if collected.faults:  # an emptied database has only now met their patients
                    collected = collection.collect(db, settings)
                    night.counts["results"] += collected.results
                night.add_messages(collected)
            with night.stage("train"):
                history = score.load_history(db, settings, run_date)
                night.add_messages(unmatched.check(db, settings))
                choice = train.nightly(db, settings, history, run_date)
                night.add_messages(choice)
            with night.stage("score"):
                window = score.bookings(db, settings, evidence, run_date, today)
                night.faults += faults.of_doubts(window, evidence)
                night.counts["in_doubt"] = int(window.doubt.notna().sum())
                call_list = score.new_list(db, settings, run_date, today, choice.version)
                call_list.faults = kinds(night.faults)
                call_list = score.score(db, settings, call_list, window, history)
                night.freed = results.freed_slots(db, run_date)
            with night.stage("write"):
                night.written = desk.write(db, settings, call_list, now)
                night.add_messages(night.written)
            with night.stage("retention"):
                applied = retention.apply(db, settings, min(run_date, today), now)
                night.add_messages(applied)
                night.counts |= applied.counts
            with night.stage("deliver"):
                night.awaits_source = will_retry and not {"unreachable", "stale"}.isdisjoint(call_list.faults)
                handed_over = handover.hand_over(db, settings, now, deliver=run_date == today and call_list.working_day)
                night.add_messages(handed_over)
                night.handover = handed_over.path
                if not night.awaits_source:
                    night.notes += delivery.if_due(db, settings, night.written, today)
    return night


def collect(settings: Settings, now: datetime, *, wait: bool = True) -> Collected:
    """The day's round: read the workbooks, and hand over what is new."""
    with open_database(settings, wait=wait, repair=False) as db:
        collected = collection.collect(db, settings)
        handed_over = handover.hand_over(db, settings, now, deliver=True)
        latest = lists.latest(db, now.date())
        if latest and desk.may_be_behind(db, latest, collected.dates):
            written = desk.write(db, settings, latest, now)
            collected.notes += delivery.if_revised(db, settings, written, now.date())
    collected.add_messages(handed_over)
    collected.handover = handed_over.path
    return collected
