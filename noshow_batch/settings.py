"""Every setting, with its default and its limits. configuration.py reads them."""

import re
import sys
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import holidays
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict
from sqlalchemy import URL

from noshow_batch import urls
from noshow_batch.columns import ALIASES, COLUMNS, MAPPED_PARTS, Kind
from noshow_batch.vocabulary import RecipeName, fold
from noshow_batch.workdays import Workdays

PREFIX = "NOSHOW_"  # of the variables that override the file, in either case


def _known_column(name: str) -> str:
    if name not in (*COLUMNS, *ALIASES, *MAPPED_PARTS):
        raise ValueError(f"our name goes on the left, and is one of: {', '.join([*COLUMNS, *ALIASES, *MAPPED_PARTS])}")
    return name


def _valid_url(text: str) -> str:
    urls.parse(text)
    return text


Column = Annotated[str, AfterValidator(_known_column)]
Url = Annotated[str, AfterValidator(_valid_url)]
Names = Annotated[list[str] | str, AfterValidator(lambda names: [names] if isinstance(names, str) else names)]
Code = Annotated[str, AfterValidator(str.upper)]
Days = Annotated[int, Field(ge=1, le=36500)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, defer_build=True)


class Source(Section):
    path: Path | None = None
    url: Url | None = Field(None, repr=False)
    query: str | None = None
    mode: Literal["snapshot", "changes"] = "snapshot"
    every_days: int = Field(1, ge=1, le=365)
    date_order: Literal["day-first", "month-first"] | None = None
    late_cancel_hours: float | None = Field(None, gt=0, le=720)
    hospital_cancellations: Names = []
    encoding: str | None = None
    timeout_seconds: float = Field(1800, gt=0, le=86400)
    unused: Names = []
    columns: dict[Column, str | list[str]] = {}
    statuses: dict[str, Literal["booked", "attended", "no_show", "cancelled"]] = {}
    defaults: dict[Column, Annotated[str, BeforeValidator(str)]] = {}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError('unknown encoding. Use a name such as "utf-8", "cp1252" or "cp850"') from None
        return name

    @field_validator("columns")
    @classmethod
    def _few_enough_headers(cls, columns: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
        for name, headers in columns.items():
            column = COLUMNS.get(ALIASES.get(name, name))
            most = 1 + len(column.parts) if column and column.kind != Kind.STATUS else 1
            if isinstance(headers, list) and not 1 <= len(headers) <= most:
                raise ValueError(f"{name} takes " + (f"from 1 to {most} headers" if most > 1 else "one header"))
        return columns

    @property
    def is_set(self) -> bool:
        return bool(self.path or self.url)

    @property
    def mapped(self) -> dict[str, list[str]]:
        return {
            ALIASES.get(name, name): [headers] if isinstance(headers, str) else headers
            for name, headers in self.columns.items()
        }

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.url) != bool(self.query) or (self.path and self.url):
            raise ValueError("set either path, or both url and query")
        return self


class Distance(Section):
    postcodes: Path | None = None
    hospital_postcode: Annotated[str, BeforeValidator(str)] | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.postcodes) != bool(self.hospital_postcode):
            raise ValueError("set both postcodes and hospital_postcode")
        return self


class Calls(Section):
    specialties: Names = Field(["Fisioterapia"], min_length=1)
    threshold: float | None = Field(None, ge=0, le=1)
    max_per_day: int | None = Field(None, ge=1)
    split: Annotated[int, Field(ge=1, le=50)] | Literal["site"] | None = None
    days_ahead: int = Field(1, ge=1, le=30)
    quiet_days: int = Field(7, ge=0, le=365)
    control_share: float = Field(0.0, ge=0, lt=1)
    exclude_visit_types: Names = []
    show_risk: bool = True
    callback_phone: str = ""
    phone_region: Code | None = None

    @property
    def named_specialties(self) -> list[str]:
        """Empty when every specialty is chosen."""
        return [] if "all" in map(fold, self.specialties) else list(self.specialties)

    def covers(self, specialty: str) -> bool:
        return not self.named_specialties or fold(specialty) in map(fold, self.specialties)


class Model(Section):
    recipe: RecipeName = RecipeName.courses


class Calendar(Section):
    country: Code = "ES"
    subdivision: str | None = None
    closed: list[date] = []
    open: list[date] = []
    weekdays: list[Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]] = Field(
        ["Mon", "Tue", "Wed", "Thu", "Fri"], min_length=1
    )

    @model_validator(mode="after")
    def _known_place(self) -> Self:
        if both := sorted({*self.open} & {*self.closed}):
            raise ValueError(f"{both[0]} is both open and closed")
        if not self.country:
            return self
        try:
            codes = {code.upper(): code for code in holidays.country_holidays(self.country).subdivisions}
        except NotImplementedError:
            raise ValueError('unknown country. Use an ISO code, such as "ES"') from None
        if self.subdivision:
            self.subdivision = codes.get(self.subdivision.upper(), self.subdivision.upper())
            try:
                holidays.country_holidays(self.country, self.subdivision)
            except NotImplementedError:
                raise ValueError(f"unknown subdivision. {self.country} has: {', '.join(codes) or 'none'}") from None
        return self


class Schedule(Section):
    at: time = Field(time(5), alias="time")
    retries: int = Field(3, ge=0, le=20)
    retry_minutes: float = Field(10, gt=0, le=120)
    collect_minutes: float = Field(10, gt=0, le=1440)
    lock_wait_minutes: float = Field(30, ge=0, le=1440)

    @field_validator("at", mode="before")
    @classmethod
    def _wall_clock(cls, value: object) -> str:
        if not re.fullmatch(r"\d\d?:\d\d(:\d\d)?", str(value)):
            raise ValueError('write a time of day, such as "05:00"')
        return ":".join(part.zfill(2) for part in str(value).split(":"))


class Delivery(Section):
    command: list[str] = Field([], repr=False)
    handover: list[str] = Field([], repr=False)
    on_failure: list[str] = Field([], repr=False)
    timeout_seconds: float = Field(120, gt=0, le=86400)


class Privacy(Section):
    group: str | None = None
    keep_contacts_days: Days | None = None
    keep_lists_days: Days | None = None

    @field_validator("group")
    @classmethod
    def _known_group(cls, group: str) -> str:
        if sys.platform == "win32":
            raise ValueError("Windows has no such groups. Remove it, and give the clerks access to output_dir")
        import grp

        try:
            return grp.getgrnam(group).gr_name
        except KeyError:
            raise ValueError("this machine has no such group") from None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", extra="forbid", hide_input_in_errors=True, validate_default=False
    )

    database_url: Annotated[str, AfterValidator(urls.supported)] = Field("sqlite:///noshow.db", repr=False)
    output_dir: Path = Path("out")
    templates_dir: Path | None = None
    hospital: str = "Hospital Minermont"
    timezone: str = "Europe/Madrid"
    language: Annotated[Literal["es", "en"], BeforeValidator(lambda name: str(name).lower())] = "es"
    pdf: bool = True
    source: Source = Field(default_factory=Source)
    distance: Distance = Field(default_factory=Distance)
    calls: Calls = Field(default_factory=Calls)
    model: Model = Field(default_factory=Model)
    calendar: Calendar = Field(default_factory=Calendar)
    schedule: Schedule = Field(default_factory=Schedule)
    delivery: Delivery = Field(default_factory=Delivery)
    privacy: Privacy = Field(default_factory=Privacy)
    _folder: Path = Path()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (LookupError, ValueError, OSError):
            raise ValueError('unknown time zone. Use an IANA name, such as "Europe/Madrid"') from None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        *_: Any,
        **__: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def workdays(self) -> Workdays:
        days = self.calendar
        return Workdays(
            days.country, days.subdivision, days.closed, " ".join(days.weekdays), self.calls.days_ahead, days.open
        )

    @property
    def phone_region(self) -> str:
        return self.calls.phone_region or self.calendar.country or "ES"

    def now(self) -> datetime:
        """The hospital's wall clock. Only the command line and the scheduler ask."""
        return datetime.now(self.zone).replace(tzinfo=None, microsecond=0)

    def url(self, text: str) -> URL:
        url = urls.parse(text)
        file = urls.sqlite_file(url)
        return url.set(database=str((self._folder / file).resolve())) if file else url

    @property
    def database(self) -> URL:
        return self.url(self.database_url)

    def start_paths_at(self, folder: Path) -> None:
        self._folder = folder
        self.output_dir = folder / self.output_dir.expanduser()
        if self.source.path:
            self.source.path = folder / self.source.path.expanduser()
        if self.distance.postcodes:
            self.distance.postcodes = folder / self.distance.postcodes.expanduser()
        if self.templates_dir:
            self.templates_dir = folder / self.templates_dir.expanduser()
