"""Which way round a yes/no column reads, by the words of its header."""

import re
from enum import Enum, auto
from itertools import pairwise

from noshow_batch.exports import words
from noshow_batch.vocabulary import fold

Words = tuple[str, ...]


class Sense(Enum):
    DENIAL = auto()  # No desea avisos: a yes is the mark
    PERMISSION = auto()  # Acepta avisos, Llamar, Vivo: a no is the mark
    UNSTATED = auto()  # a yes is the mark
    STATES = auto()  # Motivo de baja: a yes is the mark, and of its words only those for a death


def _any_of(group: str) -> str:
    return "|".join(stem.replace(".", "$") for stem in words.SENSES[group])


# Databases run words together, as in NOACEPTAAVISOS.
_NEGATION = re.compile(rf"(?:{_any_of('negations')})(?:$|{_any_of('permission')}|{_any_of('contact')})")
_REFUSAL = re.compile(_any_of("refusal"))
_PERMISSION = re.compile(_any_of("permission"))
_CONTACT = re.compile(_any_of("contact"))
_PHONE = re.compile(_any_of("phone"))
_OTHER_CONTACT = re.compile(_any_of("other_contact"))
_ENABLED = re.compile(_any_of("enabled"))
_DEATH = re.compile(_any_of("death"))
_STATES = re.compile(_any_of("states"))
_NAMES = {"deceased": _DEATH, "cancelled": re.compile(_any_of("cancellation"))}
_REVERSES = {"deceased": re.compile(_any_of("alive")), "cancelled": re.compile(_any_of("standing"))}
_NEUTRAL = set(map(fold, words.QUALIFIERS["patient"] + words.SENSES["neutral"]))


def of(column: str, header: Words) -> Sense:
    """`column` is do_not_call, deceased or cancelled."""
    is_negated = any(map(_NEGATION.match, header))
    if column in _REVERSES:
        is_reversed = any(map(_REVERSES[column].match, header)) and not is_negated
        if any(map(_NAMES[column].match, header)):
            return Sense.UNSTATED
        if is_reversed:
            return Sense.PERMISSION
        return Sense.STATES if column == "deceased" and any(map(_STATES.match, header)) else Sense.UNSTATED
    telling = [word for word in header if word not in _NEUTRAL]
    if any(_NEGATION.fullmatch(word) and _REFUSAL.match(following) for word, following in pairwise(telling)):
        return Sense.PERMISSION  # Sin oposición
    if is_negated or _refuses(header):
        return Sense.DENIAL
    is_contact_alone = bool(telling) and all(map(_CONTACT.match, telling))
    return Sense.PERMISSION if _permits(header) or is_contact_alone else Sense.UNSTATED


def is_a_plain_denial(header: Words) -> bool:
    """`No llamar` and `Oposición` are. `No consta oposición` denies twice."""
    return any(map(_NEGATION.match, header)) != _refuses(header)


def is_a_wish_about_calls(header: Words) -> bool:
    """`Recordatorio no enviado` is no wish, and a wish about SMS says nothing of calls."""
    names_the_phone = any(map(_PHONE.match, header))
    if any(map(_OTHER_CONTACT.match, header)) and not names_the_phone:
        return False
    contacts = [place for place, word in enumerate(header) if _CONTACT.search(word)]
    if _permits(header) or _refuses(header):
        return bool(contacts) or names_the_phone
    return bool(contacts) and any(map(_NEGATION.match, header[: contacts[-1] + 1]))


def answer(cell: Words) -> bool | None:
    """Of a cell under a permission: yes for `Otorgado` or `Sí, por las tardes`, and no for `No acepta`."""
    if of("do_not_call", cell) == Sense.DENIAL:
        return False
    telling = [word for word in cell if word not in _NEUTRAL and not _CONTACT.match(word)]
    if not telling or any(map(_OTHER_CONTACT.match, cell)):
        return None
    only_permits = all(_PERMISSION.match(word) or _ENABLED.match(word) for word in telling)
    return True if only_permits or telling[0] in ("si", "yes", "sim") else None


def names_a_death(terms: Words) -> bool:
    return any(map(_DEATH.match, terms))


def _refuses(header: Words) -> bool:
    return "opt out" in " ".join(header) or any(map(_REFUSAL.search, header))


def _permits(header: Words) -> bool:
    is_enabled = any(map(_ENABLED.match, header)) and any(map(_CONTACT.match, header))
    return is_enabled or "opt in" in " ".join(header) or any(map(_PERMISSION.match, header))
