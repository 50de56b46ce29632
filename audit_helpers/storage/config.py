"""Settings from audit.toml and from flags or notebook parameters, and back to audit.toml."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import tomli_w

from audit_helpers.errors import InputError
from audit_helpers.settings import MEANINGS, PLAIN_COLUMNS, Settings, require_one_of
from audit_helpers.storage.addresses import Address, Place, place

FORMAT = 1
CONFIG_NAME = "audit.toml"
MAX_CONFIG_BYTES = 1_000_000
_NAMES = tuple(setting.name for setting in fields(Settings))
FILE_SETTINGS = ("state", "ratings")
_FLAGS = ("random_order", "sides_unknown")
_NUMBERS = {"session_gap": float, "smallest_effect": float, "seed": int}

# Each top-level key's comment, and the value to show while it is unset.
_EXPLAINED = {
    "state": ("Workload, deadline and survey scores. The path is relative to this file.", "state.csv"),
    "dimension": ("The primary dimension. Unset: the one named overall, else the largest.", "helpfulness"),
    "timezone": ("The raters' time zone: sets the hour of day, and reads times that name no zone.", "UTC"),
    "session_gap": ("Minutes without a judgment after which a new session starts.", None),
    "random_order": ("True only if items were served to raters in random order.", None),
    "sides_unknown": ("True if a and b are in a stored order, not the one that raters saw.", None),
    "style": ("authenticity, length, formatting, or custom (columns style_a and style_b).", None),
    "smallest_effect": ("The smallest shift that matters, in percentage points.", None),
    "ratings": ("Your own ratings of some responses, to check the built-in score against.", "ratings.csv"),
    "embedding_model": (
        "Reward models and references read texts by meaning. Needs the embeddings extra.",
        "sentence-transformers/all-MiniLM-L6-v2",
    ),
    "seed": ("Seeds every random step.", None),
    "date_order": ("How to read 03/04/2025: day-first or month-first.", "day-first"),
    "sheet": ("The sheet to read, in a workbook with several.", "Sheet1"),
    "encoding": ("The encoding of text files that are neither UTF-8 nor UTF-16.", "cp1252"),
}


def resolve_settings(config: str | Place | None = None, **overrides: Any) -> Settings:
    """The settings of `config`, an audit.toml, with each override that is not None laid over them.

    `columns`, `choices` and `dimensions` merge with the file's. Overrides may come as papermill's `-p`
    passes them: "NAME=VALUE,..." for a table, "true" or "false" for a flag, a number for text.
    """
    settings = _read_config(place(config)) if config else Settings()
    given = {}
    for name, value in overrides.items():
        require_one_of(name, _NAMES, "setting")
        if value is not None and not (isinstance(value, str) and not value):
            given[name] = _coerce(name, value)
    for name in ("columns", "choices", "dimensions"):
        if isinstance(given.get(name), Mapping):
            given[name] = {**getattr(settings, name), **given[name]}
    return replace(settings, **given)


def write_config(path: str | Path, settings: Settings) -> None:
    """Write a commented audit.toml that `resolve_settings` reads back as the same settings."""
    path = Path(path)
    blocks = [f"# Settings for rater-audit. Flags override them.\nformat = {FORMAT}\n"]
    for name, (comment, example) in _EXPLAINED.items():
        value = getattr(settings, name)
        if name in FILE_SETTINGS and value is not None and isinstance(address := place(value), Address):
            value = str(address)
        elif name in FILE_SETTINGS and value is not None:
            with suppress(ValueError):  # on another Windows drive
                value = Path(os.path.relpath(value, path.parent)).as_posix()
        line = "# " + tomli_w.dumps({name: example}) if value is None else tomli_w.dumps({name: value})
        blocks.append(f"# {comment}\n{line}")
    blocks.append(
        '# Plain column = the log\'s own, such as rater = "worker". "" turns a guess off.\n[columns]\n'
        + tomli_w.dumps(dict(settings.columns))
    )
    blocks.append(
        f"# Answer = {', '.join(MEANINGS)}. * is a wildcard; case is ignored.\n[choices]\n"
        + tomli_w.dumps(dict(settings.choices))
    )
    blocks.append(
        "# What each dimension's labels are for: extension, evidence or authority.\n"
        + (
            tomli_w.dumps({"dimensions": {name: dict(keys) for name, keys in settings.dimensions.items()}})
            if settings.dimensions
            else '# [dimensions.overall]\n# paradigm = "evidence"\n'
        )
    )
    try:
        path.write_text("\n".join(blocks), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from None


def _read_config(path: Place) -> Settings:
    try:
        with path.opened() if isinstance(path, Address) else path.open("rb") as file:
            content = b""
            # A stream may give less than it is asked for.
            while len(content) <= MAX_CONFIG_BYTES and (block := file.read(MAX_CONFIG_BYTES)):
                content += block
        if len(content) > MAX_CONFIG_BYTES:
            raise ValueError("it is over 1 MB")
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        stored = tomllib.loads(content.decode(encoding))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path of --config.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a TOML settings file in UTF-8: {error}.") from None
    version = stored.pop("format", FORMAT)
    if type(version) is not int or not 1 <= version <= FORMAT:
        raise InputError(
            f"{path}: format is {version!r}, but this version reads {FORMAT}. Upgrade rater-audit."
        )
    try:
        for name in stored:
            require_one_of(name, _NAMES, "setting")
        for name in FILE_SETTINGS:
            if isinstance(stored.get(name), str):
                stored[name] = _beside(path, stored[name])
        for name in ("columns", "choices"):
            table = stored.get(name)
            if isinstance(table, dict) and all(isinstance(value, str) for value in table.values()):
                stored[name] = _table(name, table)
        for name in ("session_gap", "smallest_effect"):
            if type(stored.get(name)) is int:
                stored[name] = float(stored[name])
        return Settings(**stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _beside(config: Place, named: str) -> str:
    """A file that `config` names, which is relative to it unless it is absolute or an address."""
    file = place(named)
    if isinstance(file, Path) and not file.is_absolute():
        file = config.parent / file.as_posix()
    return file.url if isinstance(file, Address) else os.path.normpath(file)


def _coerce(name: str, value: Any) -> Any:
    """Undo what a shell or papermill did to a value. Settings refuses whatever is still wrong."""
    if name in ("columns", "choices"):
        return _table(name, value)
    if name in FILE_SETTINGS and isinstance(value, str | os.PathLike | Address):
        file = place(value)
        return file.url if isinstance(file, Address) else str(file)
    if name in _FLAGS:
        return {"true": True, "false": False, "1": True, "0": False}.get(str(value).lower(), value)
    if isinstance(value, bool):
        return value
    if name in _NUMBERS:
        if isinstance(value, str | Integral) or (isinstance(value, Real) and name != "seed"):
            with suppress(ValueError):
                return _NUMBERS[name](value)
        return value
    return str(value) if isinstance(value, Real | os.PathLike) else value


def _table(name: str, value: Any) -> Any:
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple):
        value = dict(pair for text in value for pair in split_pairs(name, str(text)))
    if not isinstance(value, Mapping):
        return value
    if name == "columns":
        return {str(key).strip().lower(): str(own or "") if own != 0 else "0" for key, own in value.items()}
    return {str(pattern): str(meaning).strip().lower() for pattern, meaning in value.items()}


def split_pairs(name: str, text: str) -> list[tuple[str, str]]:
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
