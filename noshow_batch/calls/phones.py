"""Phone cells, made easy to dial from paper."""

import re
from itertools import pairwise

import phonenumbers
from phonenumbers import Leniency, PhoneNumberFormat, PhoneNumberMatcher

from noshow_batch.vocabulary import digits

# What gets typed into a required field.
_PLACEHOLDER = re.compile(r"\d?(\d)\1{4,}|0?1234567(89?0?)?|987654321|0+")


def readable(cell: str, region: str) -> list[str]:
    """One line per number, in groups, with any words that stand beside it. Empty if there is no number."""
    if len(digits(cell)) < 5:
        return []
    # Two bare numbers with only a space or a dash between them would be read as one.
    parts = re.split(r"\s*[/;,|]\s*|(?<=\d{9})\s*[- ]\s*(?=\+?\d{9})|(?<=\d)\s+[yo]\s+(?=[+\d])", cell)
    lines: list[str] = []
    for part in filter(None, parts):
        if lines and not re.search(r"\d", part):
            lines[-1] += f" {part}"
        else:
            lines += _numbers(part, region)
    return [line for line in dict.fromkeys(lines) if not _PLACEHOLDER.fullmatch(digits(line))]


def without(lines: list[str], wrong: list[str]) -> list[str]:
    """Less the numbers that stand in any of the `wrong` cells, however they are written."""
    return [line for line in lines if not any(digits(line)[-8:] in digits(cell) for cell in wrong)]


def _numbers(text: str, region: str) -> list[str]:
    """Words between two numbers go with the first, unless the cell puts its labels in front."""
    matches = list(PhoneNumberMatcher(text, region, leniency=Leniency.VALID))
    if not matches:
        return [_in_threes(text)]
    labels_first = bool(re.search(r"\w", text[: matches[0].start]))
    cuts = [0, *(left.end if labels_first else right.start for left, right in pairwise(matches)), len(text)]
    lines = []
    for match, (start, end) in zip(matches, pairwise(cuts), strict=True):
        at_home = match.number.country_code == phonenumbers.country_code_for_region(region)
        style = PhoneNumberFormat.NATIONAL if at_home else PhoneNumberFormat.INTERNATIONAL
        number = phonenumbers.format_number(match.number, style)
        lines.append(f"{_in_threes(text[start : match.start])}{number}{_in_threes(text[match.end : end])}".strip())
    return lines


def _in_threes(text: str) -> str:
    return re.sub(r"\d{7,}", lambda run: " ".join(re.findall(r"\d{3}(?:\d$)?|\d+", run[0])), text)
