"""Handing each part of a list over: once, and again when it is revised."""

from datetime import date

from sqlalchemy.orm import Session

from noshow_batch.calls import commands
from noshow_batch.calls.desk import Part, Written
from noshow_batch.db.schema import CallList
from noshow_batch.errors import NoshowError, UsageError
from noshow_batch.settings import Settings


def if_due(db: Session, settings: Settings, written: Written, today: date) -> list[str]:
    """Returns a note on what happened, if delivery is set up."""
    call_list = written.call_list
    if not settings.delivery.command:
        return []
    if call_list.run_date != today:
        return [f"not delivered: it is not today's list; `noshow list --date {call_list.run_date} --deliver` sends it"]
    if not call_list.working_day:
        return ["not delivered: a day off"]
    if call_list.delivered_on != today:  # at most it was tried out ahead
        call_list.delivery, call_list.delivered = None, {}
    if call_list.delivery == "started":
        raise NoshowError(
            "An earlier run died while delivering this list, so it may not have arrived. "
            f"If it did not, run `noshow list --date {call_list.run_date} --deliver`."
        )
    due = [part for part in written.parts if part.sheet.revision > (call_list.delivered or {}).get(part.sheet.part, -1)]
    if not due:
        return ["delivered earlier; `noshow list --deliver` sends it again"]
    note = "delivered again, as a revision" if call_list.delivery == "done" else "delivered"
    deliver(db, settings, call_list, due, today)
    return [note]


def if_revised(db: Session, settings: Settings, written: Written, today: date) -> list[str]:
    """Outside a run, only a list that was delivered today goes out again."""
    call_list = written.call_list
    return if_due(db, settings, written, today) if call_list.revision and call_list.delivered_on == today else []


def deliver(db: Session, settings: Settings, call_list: CallList, parts: list[Part], today: date) -> None:
    if not settings.delivery.command:
        raise UsageError("There is nothing to deliver with. Set command under [delivery].")
    call_list.delivery, call_list.delivered_on = "started", today
    db.commit()
    try:
        for part in parts:
            commands.deliver(settings, "command", call_list.run_date, part.paths, part.sheet.part)
            call_list.delivered = (call_list.delivered or {}) | {part.sheet.part: part.sheet.revision}
        call_list.delivery = "done"
    except NoshowError:
        call_list.delivery = "failed"
        raise
    finally:
        db.commit()
