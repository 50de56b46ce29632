"""The flags shared by every command that reads a log. `Settings` describes them."""

import argparse
from collections.abc import Collection
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from audit_helpers.settings import FILE_SETTINGS, Settings, about
from audit_helpers.storage.addresses import Address, place
from audit_helpers.storage.config import PAIRED, split_pairs

FILE_OPTIONS = ("config", *FILE_SETTINGS)


def add_log_options(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """Add the flags. Each defaults to None, so that audit.toml decides unless the flag is given."""
    groups = {
        "reading": parser.add_argument_group("reading the log"),
        "testing": parser.add_argument_group("testing it"),
    }
    groups["reading"].add_argument("--config", metavar="FILE", help="An audit.toml. Flags override it.")
    for setting in fields(Settings):
        if about(setting).flag != "" and setting.name not in without:
            flag = about(setting).flag or f"--{setting.name.replace('_', '-')}"
            groups[about(setting).step].add_argument(flag, dest=setting.name, **_as_argument(setting))
    groups["reading"].add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="A Dask scheduler to spread the work over. Needs the dask extra.",
    )


def _as_argument(setting: Field) -> dict[str, Any]:
    text, metavar, default = about(setting).text, about(setting).metavar, setting.default
    text = text.replace("%", "%%")  # argparse formats its help.
    if isinstance(default, bool):
        return {"action": "store_true", "default": None, "help": text}
    if setting.name in PAIRED or isinstance(default, tuple):
        return {"action": "append", "metavar": metavar, "help": f"{text} Repeats."}
    if default is None:
        return {"metavar": metavar, "help": text}
    return {
        "type": type(default),
        "metavar": metavar,
        "help": f"{text} Default: {str(default).replace('%', '%%')}.",
    }


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """What the user gave, as JSON-serialisable keyword arguments for `resolve_settings`."""
    names = ["config", *(setting.name for setting in fields(Settings))]
    given = {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}
    for name in PAIRED:
        if name in given:
            given[name] = dict(pair for text in given[name] for pair in split_pairs(name, text))
    return given


def given_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """The same for `make_report`, which knows an input by its type."""
    options = given_options(args)
    return options | {name: place(options[name]) for name in FILE_OPTIONS if options.get(name)}


def local_path(text: str) -> Path:
    """The type of an argument that cannot be an address."""
    path = place(text)
    if isinstance(path, Address):
        raise argparse.ArgumentTypeError(f"{path} is an address. Give a local path.")
    return path
