"""The words that exports use, from words.toml."""

import tomllib
from pathlib import Path

_TABLES: dict[str, dict[str, list[str]]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

HEADERS = _TABLES["headers"]
QUALIFIERS = _TABLES["qualifiers"]
ABBREVIATIONS = _TABLES["abbreviations"]
SUSPECTS = _TABLES["suspects"]
STATUSES = _TABLES["statuses"]
SENSES = _TABLES["senses"]
MARKS = _TABLES["marks"]
STATEMENTS = _TABLES["statements"]
CANCELLATIONS = _TABLES["cancellations"]
MONTHS = _TABLES["months"]
OTHER = _TABLES["other"]
