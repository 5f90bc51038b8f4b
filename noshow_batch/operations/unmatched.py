"""Names in the settings that no stored appointment has, as after a misspelling."""

from sqlalchemy.orm import Session

from noshow_batch.db import appointments, blocks
from noshow_batch.errors import Fault, Messages
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import fold


def check(db: Session, settings: Settings) -> Messages:
    """A note for each. With no specialty left, it is a fault."""
    named, specialties, messages = settings.calls.named_specialties, blocks.specialties(db), Messages()
    if not specialties:
        return messages
    notes = _notes("specialty", "specialties", named, specialties)
    if named and len(notes) == len(named):
        messages.faults += [Fault("specialty", note) for note in notes]
    else:
        messages.notes += notes
    if excluded := list(settings.calls.exclude_visit_types):
        visit_types = appointments.load(db, ["visit_type"]).visit_type.cat.categories.tolist()
        messages.notes += _notes("visit type", "exclude_visit_types", excluded, visit_types)
    return messages


def _notes(kind: str, setting: str, names: list[str], stored: list[str]) -> list[str]:
    choices = ", ".join(sorted(stored)[:50]) or "(none)"
    known = set(map(fold, stored))
    return [
        f'no stored appointment has the {kind} "{name}". Choose calls.{setting} among: {choices}'
        for name in names
        if fold(name) not in known
    ]
