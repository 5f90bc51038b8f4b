"""Which way round a yes/no column reads, by the words of its header."""

import re
from enum import Enum, auto

from noshow_batch.exports import words
from noshow_batch.vocabulary import fold


class Sense(Enum):
    DENIAL = auto()  # No desea avisos: a yes is the mark
    PERMISSION = auto()  # Acepta avisos, Llamar, Vivo: a no is the mark
    UNSTATED = auto()


def _any_of(group: str) -> str:
    return "|".join(stem.replace(".", "$") for stem in words.SENSES[group])


# Databases run words together, as in NOACEPTAAVISOS.
_NEGATION = re.compile(rf"(?:{_any_of('negations')})(?:$|{_any_of('permission')}|{_any_of('contact')})")
_REFUSAL = re.compile(_any_of("refusal"))
_PERMISSION = re.compile(_any_of("permission"))
_CONTACT = re.compile(_any_of("contact"))
_PHONE = re.compile(_any_of("phone"))
_OTHER_CONTACT = re.compile(_any_of("other_contact"))
_NEUTRAL = set(map(fold, words.QUALIFIERS["patient"] + words.SENSES["neutral"]))


def of(terms: frozenset[str]) -> Sense:
    telling = terms - _NEUTRAL
    is_contact_alone = bool(telling) and all(map(_CONTACT.match, telling))
    return _stated(terms) or (Sense.PERMISSION if is_contact_alone else Sense.UNSTATED)


def is_a_wish_about_calls(terms: frozenset[str]) -> bool:
    """`Recordatorio` alone may say that one was sent, and a wish about SMS says nothing of calls."""
    is_by_other_means = any(map(_OTHER_CONTACT.match, terms)) and not any(map(_PHONE.match, terms))
    return _stated(terms) is not None and any(map(_CONTACT.search, terms)) and not is_by_other_means


def _stated(terms: frozenset[str]) -> Sense | None:
    if {"opt", "out"} <= terms or any(_NEGATION.match(term) or _REFUSAL.search(term) for term in terms):
        return Sense.DENIAL
    if {"opt", "in"} <= terms or any(map(_PERMISSION.match, terms)):
        return Sense.PERMISSION
    return None
