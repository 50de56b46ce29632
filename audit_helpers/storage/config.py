"""Settings from audit.toml and from flags or notebook parameters, and back to audit.toml."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import tomli_w

from audit_helpers.errors import InputError
from audit_helpers.settings import (
    FILE_SETTINGS,
    MEANINGS,
    PLAIN_COLUMNS,
    Settings,
    about,
    coerced,
    require_one_of,
)
from audit_helpers.storage.addresses import Address, Place, place, with_secrets
from audit_helpers.storage.whole_files import writing_whole

FORMAT = 1
CONFIG_NAME = "audit.toml"
MAX_CONFIG_BYTES = 1_000_000
PAIRED = ("columns", "choices")
"""The settings that a flag gives as NAME=VALUE."""
_SETTINGS = {setting.name: setting for setting in fields(Settings)}


def resolve_settings(config: str | Place | None = None, **overrides: Any) -> Settings:
    """The settings of `config`, an audit.toml, with each override that is not None laid over them.

    Tables, such as `columns` and `styles`, merge with the file's. Overrides may come as papermill's `-p`
    passes them: "NAME=VALUE,..." for a table, "true" or "false" for a flag, a number for text.
    """
    return overridden(_read_config(place(config)) if config else Settings(), **overrides)


def overridden(settings: Settings, /, **overrides: Any) -> Settings:
    given: dict[str, Any] = {}
    for name, value in overrides.items():
        require_one_of(name, _SETTINGS, "setting")
        if value is None or (isinstance(value, str) and not value):
            continue
        value, stored = _as_meant(name, value), getattr(settings, name)
        is_table = isinstance(stored, Mapping) and isinstance(value, Mapping)
        given[name] = {**stored, **value} if is_table else value
    return replace(settings, **given)


def flag_of(name: str) -> str:
    own = about(_SETTINGS[name]).flag if name in _SETTINGS else None
    return own or "--" + name.replace("_", "-")


def as_flags(overrides: Mapping[str, Any]) -> list[str]:
    """The words of a command line that give these keywords of `resolve_settings`."""
    words = []
    for name, value in overrides.items():
        flag = flag_of(name)
        if isinstance(value, Mapping):
            value = [f"{key}={own}" for key, own in value.items()]
        elif name == "scale" and not isinstance(value, str):
            value = "{:g}:{:g}".format(*value)
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, bool):
                words += [flag] * each
            else:  # Without "=", argparse would take -1=a for a flag.
                words += [f"{flag}={each}"] if str(each).startswith("-") else [flag, str(each)]
    return words


def write_config(path: str | Path, settings: Settings, folder_moves: bool = False) -> None:
    """Write a commented audit.toml that `resolve_settings` reads back as the same settings.

    If its folder will be moved, files outside that are named by their full paths.
    """
    path = Path(path)
    files = {role: _relative_to(path.parent, file, folder_moves) for role, file in settings.files().items()}
    styles = {name: style for name, style in settings.styles.items() if _fits_toml(style)}
    portable = replace(settings, styles=styles).with_files(files)
    keys = [
        f"# Settings for rater-audit. Flags override them. Paths are relative to this file.\nformat = {FORMAT}\n"
    ]
    tables: list[str] = []
    for name, setting in _SETTINGS.items():
        value, example = getattr(portable, name), about(setting).example
        if value or example is None:
            toml = tomli_w.dumps({name: value})
        else:
            toml = re.sub(r"(?m)^(?=.)", "# ", tomli_w.dumps({name: example}))
        (tables if isinstance(value, Mapping) else keys).append(f"# {about(setting).text}\n{toml}")
    with writing_whole(path) as partial:
        partial.write_text("\n".join([*keys, *tables]), encoding="utf-8")


def _fits_toml(style: object) -> bool:
    """A function or a fitted style exists only in Python."""
    try:
        tomli_w.dumps({"style": style})
    except TypeError:
        return False
    return True


def _read_config(path: Place) -> Settings:
    import chardet

    try:
        with path.open("rb") as file:
            content = b""
            # A stream may give less than it is asked for.
            while len(content) <= MAX_CONFIG_BYTES and (block := file.read(MAX_CONFIG_BYTES)):
                content += block
        if len(content) > MAX_CONFIG_BYTES:
            raise ValueError("it is over 1 MB")
        encoding = chardet.detect(content, max_bytes=MAX_CONFIG_BYTES)["encoding"] or "utf-8"
        settings = _from_toml(tomllib.loads(content.decode(encoding)))
    except InputError as error:
        code = "bad_config" if error.file is None else error.code  # A store's failure keeps its own.
        raise InputError(error.cause, error.remedy, file=str(path), code=code) from None
    except OSError as error:
        cause = f"cannot be read ({error.strerror})."
        raise InputError(cause, "Check the path of --config.", file=str(path), code="bad_config") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not a TOML settings file: {error}.", file=str(path), code="bad_config") from None
    return settings.with_files({role: _beside(path, file) for role, file in settings.files().items()})


def _from_toml(stored: dict[str, Any]) -> Settings:
    version = stored.pop("format", FORMAT)
    if type(version) is not int or not 1 <= version <= FORMAT:
        raise InputError(f"format is {version!r}, but this version reads {FORMAT}.", "Upgrade rater-audit.")
    for name, value in stored.items():
        require_one_of(name, _SETTINGS, "setting")
        if name in PAIRED and isinstance(value, dict) and all(isinstance(own, str) for own in value.values()):
            stored[name] = as_table(name, value)
    return Settings(**stored)


def _beside(config: Place, named: str) -> str:
    """A file that `config` names, which is relative to it unless it is absolute or an address."""
    file = place(named)
    if isinstance(file, Path) and not file.is_absolute():
        file = config.parent / file.as_posix()
    return file.url if isinstance(file, Address) else os.path.normpath(file)


def _relative_to(folder: Path, named: str, folder_moves: bool) -> str:
    file = place(named)
    if isinstance(file, Path):
        if folder_moves and not file.resolve().is_relative_to(folder.resolve()):
            return file.resolve().as_posix()
        with suppress(ValueError):  # on another Windows drive
            return Path(os.path.relpath(file, folder)).as_posix()
    return str(file)


def _as_meant(name: str, value: Any) -> Any:
    """Undo what a shell or papermill did to a value. Settings refuses whatever is still wrong."""
    if hasattr(value, "tolist"):  # from numpy or pandas
        value = value.tolist()
    if name in PAIRED:
        return as_table(name, value)
    if name in FILE_SETTINGS and isinstance(value, str | int | float | os.PathLike | Address):
        return with_secrets(place(value))
    if name == "styles" and isinstance(value, Mapping):
        return {own: _with_path_as_text(style) for own, style in value.items()}
    if name == "by" and type(value) in (int, float):
        return str(value)
    return coerced(_SETTINGS[name], os.fspath(value) if isinstance(value, os.PathLike) else value)


def _with_path_as_text(style: object) -> object:
    if isinstance(style, Mapping) and isinstance(style.get("ratings"), os.PathLike):
        return {**style, "ratings": os.fspath(style["ratings"])}
    return style


def as_table(name: str, value: Any) -> Any:
    """One of PAIRED as a dict, from a mapping or from texts of NAME=VALUE."""
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple):
        value = dict(pair for text in value for pair in _split_pairs(name, str(text)))
    if not isinstance(value, Mapping):
        return value
    if name == "columns":
        return {str(key).strip().lower(): "" if own is None else str(own) for key, own in value.items()}
    return {str(pattern): str(meaning).strip().lower() for pattern, meaning in value.items()}


def _split_pairs(name: str, text: str) -> list[tuple[str, str]]:
    """Split "NAME=VALUE,..." for `columns` or `choices`, whose free side may itself hold commas and "="."""
    if name == "columns":
        parts = re.split(rf",\s*(?=(?:{'|'.join(PLAIN_COLUMNS)})\s*=)", text)
        pairs = [part.partition("=") for part in parts]
    else:
        parts = re.sub(rf"(=\s*(?:{'|'.join(MEANINGS)}))\s*,", "\\1\0", text, flags=re.I).split("\0")
        pairs = [part.rpartition("=") for part in parts if part]
    if not all(equals and key.strip() for key, equals, _ in pairs):
        form = "NAME=COLUMN, such as rater=worker" if name == "columns" else "PATTERN=MEANING, such as N=tie"
        raise InputError(f'"{text}" is not of the form {form}.')
    return [(key.strip(), value.strip()) for key, _, value in pairs]
