"""Finding a patient's listings, for a clerk whom they have rung back."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy.orm import Session

from noshow_batch.calls import revision
from noshow_batch.db import lists, results
from noshow_batch.vocabulary import digits, split_words

MOST_FOUND, LEAST_DIGITS = 30, 4


@dataclass(frozen=True)
class Found:
    run_date: date
    position: int
    patient_id: str
    name: str
    phone: str
    starts: list[datetime]
    result: str | None


def find(db: Session, text: str) -> list[Found]:
    """Listings by part of a phone, the starts of a name's words, or a whole record number. Newest first."""
    people = lists.listed_patients(db).fillna("")
    number, terms = digits(text)[-9:], split_words(text)
    matches = people.patient_id == text.strip()
    if len(number) >= LEAST_DIGITS:
        matches |= people.phone.str.replace(r"[^\d/]", "", regex=True).str.contains(number, regex=False)
    if terms and not number:
        matches |= people.patient_name.map(lambda name: _has_words(name, terms)).astype(bool)
    own = {person.id: person for person in people[matches].itertuples()}
    found = []
    for listing in lists.listings_of(db, list(own))[:MOST_FOUND]:
        person, calls = own[listing.patient], results.attempts(db, listing.run_date, listing.patient)
        found.append(
            Found(
                run_date=listing.run_date,
                position=listing.position,
                patient_id=person.patient_id,
                name=person.patient_name,
                phone=person.phone,
                starts=revision.starts_of(listing.printed),
                result=next((call.result for call in calls if call.stands), None),
            )
        )
    return found


def _has_words(name: str, terms: tuple[str, ...]) -> bool:
    own = split_words(name)
    return all(any(word.startswith(term) for word in own) for term in terms)
