"""The product's fixed words, and how users' words are compared with them."""

import re
import unicodedata
from enum import StrEnum

BOOKED, ATTENDED, NO_SHOW, CANCELLED, WITHDRAWN = "booked", "attended", "no_show", "cancelled", "withdrawn"
STATUSES = (BOOKED, ATTENDED, NO_SHOW, CANCELLED, WITHDRAWN)
OUTCOMES = (ATTENDED, NO_SHOW)

RESULTS = (
    "confirmed",
    "cancelled",
    "rescheduled",
    "voicemail",
    "no_answer",
    "wrong_number",
    "do_not_call",
    "stops_treatment",
    "deceased",
)
FREEING = ("cancelled", "rescheduled", "stops_treatment")
REACHED = ("confirmed", *FREEING)
UNANSWERED = ("voicemail", "no_answer")

# Why a flagged appointment is not listed, in the order in which the rules apply.
HELD_BACK = ("deceased", "do_not_call", "visit_type", "control", "quiet", "below_cut", "no_longer_booked")


class Standing(StrEnum):
    """What an export was taken for."""

    snapshot = "snapshot"
    stranger = "stranger"  # a snapshot that may not be ours
    history = "history"  # it ends with outcomes, and so belongs to no feed
    changes = "changes"
    correction = "correction"  # changes, taken by hand from outside the source
    old = "old"
    copy = "copy"  # of bytes that were taken before


class Doubt(StrEnum):
    """Why a booking may no longer stand."""

    missing = "missing"
    unreadable = "unreadable"
    rescheduled = "rescheduled"
    replaced = "replaced"
    attended = "attended"
    column = "column"
    death = "death"
    stated = "stated"
    stranger = "stranger"
    stale = "stale"
    uncovered = "uncovered"
    refused = "refused"


class RecipeName(StrEnum):
    courses = "courses"
    history = "history"
    pilot = "pilot"


class Solver(StrEnum):
    newton = "newton"
    gradient_descent = "gradient-descent"


def fold(text: str) -> str:
    """The letters and digits of a word, so that case, accents, spaces and signs do not matter."""
    return "".join(filter(str.isalnum, unaccented(text))) or text.strip()


def unaccented(text: str) -> str:
    """In lower case too."""
    letters = unicodedata.normalize("NFKD", re.sub("[ºª°·]", "", text)).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def split_words(text: str) -> tuple[str, ...]:
    """Its words and numbers, folded."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", unaccented(text)))
