"""Phone cells, made easy to dial from paper."""

import re

import phonenumbers
from phonenumbers import Leniency, PhoneNumberFormat, PhoneNumberMatcher


def readable(cell: str, region: str) -> list[str]:
    """One line per number, in groups, with any words that stand beside it. Empty if there is no number."""
    if len(re.findall(r"\d", cell)) < 5:
        return []
    # Two bare numbers with only a space or a dash between them would be read as one.
    parts = re.split(r"\s*[/;,|]\s*|(?<=\d{9})\s*[- ]\s*(?=\+?\d{9})|(?<=\d)\s+[yo]\s+(?=[+\d])", cell)
    lines: list[str] = []
    for part in filter(None, parts):
        if lines and not re.search(r"\d", part):
            lines[-1] += f" {part}"
        else:
            lines += _numbers(part, region)
    return list(dict.fromkeys(lines))


def _numbers(text: str, region: str) -> list[str]:
    lines, done = [], 0
    for match in PhoneNumberMatcher(text, region, leniency=Leniency.VALID):
        at_home = match.number.country_code == phonenumbers.country_code_for_region(region)
        style = PhoneNumberFormat.NATIONAL if at_home else PhoneNumberFormat.INTERNATIONAL
        lines.append(_in_threes(text[done : match.start]).lstrip() + phonenumbers.format_number(match.number, style))
        done = match.end
    last = lines.pop() if lines else ""
    return [*lines, last + _in_threes(text[done:])]


def _in_threes(text: str) -> str:
    return re.sub(r"\d{7,}", lambda digits: " ".join(re.findall(r"\d{3}(?:\d$)?|\d+", digits[0])), text)
