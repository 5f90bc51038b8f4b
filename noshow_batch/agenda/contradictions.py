"""Exports that go so much against what is stored that they are refused, unless forced."""

import pandas as pd

from noshow_batch.agenda.patients import People
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.shares import FEW, is_most
from noshow_batch.errors import Refused
from noshow_batch.exports.ending import CUT_SHORT
from noshow_batch.vocabulary import OUTCOMES, digits

FORCE = "If the file is right, take it with `noshow ingest --force`."


def refuse_swapped_outcomes(match: Match) -> None:
    pairs = match.pairs("status")
    both = pairs[pairs.status.isin(OUTCOMES) & pairs.stored_status.isin(OUTCOMES)]
    swapped = int(((both.status == OUTCOMES[0]) != (both.stored_status == OUTCOMES[0])).sum())
    if is_most(swapped, len(both)):
        raise Refused(
            f"it reverses {swapped:,} of the {len(both):,} known outcomes that it repeats, so attended "
            f"and no_show may be swapped. Check [source.statuses]. {FORCE}"
        )


def refuse_row_numbers(match: Match, renumbered: pd.DataFrame) -> None:
    """Ids that count the rows of each file belong to other patients every time."""
    named = (match.holders >= 0) & ~match.rows.shares_id.to_numpy()
    holders = match.stored[["patient", "starts_at"]].take(match.holders[named])
    other_patient = holders.patient != match.rows.patient.to_numpy()[named]
    strangers = int((other_patient & ~holders.index.isin(renumbered.index)).sum())
    if is_most(strangers, len(holders)):
        raise Refused(
            f"{strangers:,} of the {len(holders):,} stored appointment ids that it repeats belong to other patients, "
            f"so they may be row numbers, or another hospital's. {FORCE}"
        )


def may_have_lost_zeros(people: People) -> bool:
    return bool(people.stored.is_new.sum() >= FEW and not people.given.patient_id.str.match("0.").any())


def refuse_lost_zeros(people: People, ids_with_zeros: pd.Series) -> None:
    """Opened and saved in Excel, 00123 becomes 123: a new patient, without the old one's marks."""
    new = people.given.patient_id[people.stored.is_new]
    shortened = int(new.isin(ids_with_zeros.str.lstrip("0")).sum())
    if is_most(shortened, len(new)):
        raise Refused(
            f"{shortened:,} of its patient ids are stored ones without their leading zeros. Export it again with "
            "that column as text or, if they really are other patients, take it with `noshow ingest --force`."
        )


def refuse_a_cut_phone(people: People, last_row: pd.Series, *, looks_cut: bool) -> None:
    """For a file that ends in a phone, with no line break: it must not be just the start of the stored one."""
    stored = people.stored.phone[people.given.patient_id == last_row.patient_id].dropna()
    given = "" if pd.isna(last_row.phone) else digits(last_row.phone)
    for phone in stored:
        whole_number = given and phone.startswith(f"{last_row.phone} /")
        if digits(phone) != given and digits(phone).startswith(given) and (looks_cut or (given and not whole_number)):
            raise Refused(CUT_SHORT)
