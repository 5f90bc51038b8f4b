"""Reading the settings from noshow.toml and the NOSHOW_ variables, and saying what is wrong with them."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from noshow_batch.errors import UsageError
from noshow_batch.files import read_toml
from noshow_batch.settings import PREFIX, Section, Settings

DEFAULT_FILE = Path("noshow.toml")


def load(path: Path | None = None) -> Settings:
    """Read `path`, or noshow.toml in the current folder if there is one."""
    file = path or DEFAULT_FILE
    if path and not path.is_file():
        raise UsageError(f"There is no settings file {path}. `noshow init` writes one.")
    _refuse_unknown_variables()
    try:
        settings = Settings(**(read_toml(file) if file.exists() else {}))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}. Put text, and Windows paths, in 'quotes'.") from None
    except SettingsError as error:
        raise UsageError(f"A NOSHOW_ variable is wrong: {error}. Write lists and tables as JSON.") from None
    except ValidationError as error:
        raise UsageError(f"Wrong setting {_explain(error.errors()[0])}") from None

    settings.start_paths_at(file.absolute().parent)
    if settings.templates_dir and not settings.templates_dir.is_dir():
        raise UsageError(f"Wrong setting templates_dir: there is no folder {settings.templates_dir}.")
    return settings


def known_keys() -> list[str]:
    keys = []
    for name, field in Settings.model_fields.items():
        if isinstance(section := field.annotation, type) and issubclass(section, Section):
            keys += [f"{name}.{inner.alias or key}" for key, inner in section.model_fields.items()]
        else:
            keys.append(name)
    return keys


def _refuse_unknown_variables() -> None:
    """The library passes over a name that does not start with a setting's or a section's."""
    for name in (name for name in os.environ if name.upper().startswith(PREFIX)):
        key = name[len(PREFIX) :].lower().replace("__", ".")
        section, _, rest = key.partition(".")
        if key not in Settings.model_fields and not (rest and any(k.startswith(f"{section}.") for k in known_keys())):
            near = [PREFIX + known.upper().replace(".", "__") for known in _like(key)]
            raise UsageError(
                f"The variable {name} is no setting. " + (f"Did you mean {near[0]}?" if near else "Unset it.")
            )


def _like(key: str) -> list[str]:
    misplaced = [known for known in known_keys() if known.split(".")[-1] == key.split(".")[-1]]
    return misplaced or difflib.get_close_matches(key, known_keys(), 1)


def _explain(error: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
    if error["type"] != "extra_forbidden":
        return f"{key}: {error['msg'].removeprefix('Value error, ')}."
    near = _like(key)
    return f"{key}: unknown key. " + (f"Did you mean {near[0]}?" if near else "docs/settings.md lists them all.")
