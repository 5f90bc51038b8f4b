"""The wording of a language, from templates/LANGUAGE.toml, and how it writes dates and numbers."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache
from itertools import groupby
from typing import Any

from noshow_batch import files
from noshow_batch.errors import UsageError
from noshow_batch.moments import has_time
from noshow_batch.settings import Settings

LANGUAGES = ("es", "en")


@dataclass(frozen=True)
class Words:
    language: str
    tables: dict[str, Any]

    @classmethod
    def load(cls, settings: Settings, language: str | None = None) -> "Words":
        """A hospital's own file needs only the entries that it changes."""
        language = language or settings.language
        tables = dict(_shipped(language))
        if settings.templates_dir and (path := settings.templates_dir / f"{language}.toml").exists():
            try:
                for name, table in files.read_toml(path).items():
                    tables[name] = tables.get(name, {}) | table
            except (tomllib.TOMLDecodeError, TypeError) as error:
                raise UsageError(f"{path} is not valid: {error}. Follow the one in templates/.") from None
        return cls(language, tables)

    @classmethod
    def every(cls, settings: Settings) -> list["Words"]:
        return [cls.load(settings, language) for language in LANGUAGES]

    def __call__(self, key: str, count: int | None = None, **values: object) -> str:
        """The text of `table.entry`. An entry that is a pair is singular and plural, chosen by `count`."""
        table, entry = key.split(".")
        text = self.tables[table][entry]
        if isinstance(text, list):
            text = text[count != 1]
        try:
            return str(text.format(count=self.number(count), **values))
        except (LookupError, ValueError):
            raise UsageError(
                f"{key} in {self.language}.toml has a wrong {{placeholder}}. Follow the one in templates/."
            ) from None

    def number(self, value: float | None, decimals: int = 0) -> str:
        if value is None or math.isnan(value):
            return "–"
        marks = self.tables["format"]
        return f"{value:z,.{decimals}f}".translate(
            {ord(","): marks["thousands"], ord("."): marks["decimal"], ord("-"): "−"}
        )

    def percent(self, share: float | None, decimals: int = 0) -> str:
        if share is None or math.isnan(share):
            return "–"
        return self("format.percent", value=self.number(100 * share, decimals))

    def date(self, day: date, style: str = "long") -> str:
        names = self.tables["format"]
        weekday, month = names["weekdays"][day.weekday()], names["months"][day.month - 1]
        return self(
            f"format.{style}", weekday=weekday, wkd=weekday[:3], day=day.day, month=month, mon=month[:3], year=day.year
        )

    def moment(self, moment: datetime, style: str = "short") -> str:
        return self.date(moment, style) + (f", {moment:%H:%M}" if has_time(moment) else "")

    def sessions(self, moments: Sequence[datetime]) -> str:
        """Compactly: days that share a time give it once, after them."""
        runs = []
        for at, run in groupby(moments, datetime.time):
            days = ", ".join(self.date(moment, "session") for moment in run)
            runs.append(f"{days} ({at:%H:%M})" if at != time() else days)
        return "; ".join(runs)

    def reason(self, reason: dict[str, Any]) -> str:
        name, value = reason["reason"], reason.get("value")
        if name == "history":
            if reason.get("misses"):
                return self("reason.recent_misses", reason["visits"], misses=reason["misses"])
            if reason.get("late_cancellations"):
                return self("reason.late_cancellations", reason["late_cancellations"])
            return self("reason.misses", value) if value else self("reason.little_history")
        if name == "first_visit" and not value:
            name = "later_visit"
        if name == "age" and value == 0:
            name = "infant"
        return self(f"reason.{name}", value, hour=value)


@cache
def _shipped(language: str) -> dict[str, Any]:
    return tomllib.loads((files.shipped("templates") / f"{language}.toml").read_text("utf-8"))


def in_a_line(*names: str | None) -> str:
    """As `Norte · Sala 2`, with each name once and no blanks."""
    return " · ".join(dict.fromkeys(filter(None, names)))
