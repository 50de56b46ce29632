"""The flags shared by every command that reads a log."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from audit_helpers.settings import DATE_ORDERS, STYLES, Settings
from audit_helpers.storage.addresses import Address, place
from audit_helpers.storage.config import FILE_SETTINGS, split_pairs

FILE_OPTIONS = ("config", *FILE_SETTINGS)


def add_log_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags. Each defaults to None, so that audit.toml decides unless the flag is given."""
    reading = parser.add_argument_group("reading the log").add_argument
    reading("--config", metavar="FILE", help="an audit.toml; flags override it")
    reading(
        "--map",
        dest="columns",
        action="append",
        metavar="NAME=COLUMN",
        help="the log's own name for a plain column, such as rater=worker (repeats)",
    )
    reading(
        "--choice",
        dest="choices",
        action="append",
        metavar="PATTERN=MEANING",
        help="what an answer means: a, b, tie, skip, slightly-a or slightly-b; * is a wildcard (repeats)",
    )
    reading("--state", metavar="FILE", help="workload, deadline and survey scores to join to the log")
    reading("--dimension", metavar="NAME", help="the primary dimension (default: overall, else the largest)")
    reading("--timezone", metavar="ZONE", help="the raters' time zone, such as Africa/Nairobi")
    reading("--date-order", choices=DATE_ORDERS, help="how to read a date such as 03/04/2025")
    reading("--sheet", metavar="NAME", help="the sheet to read, in a workbook with several")
    reading("--encoding", metavar="NAME", help="for text that is neither UTF-8 nor UTF-16, such as cp1251")
    reading(
        "--sides-unknown",
        action="store_true",
        default=None,
        help="a and b are in a stored order, not the one that raters saw",
    )
    reading(
        "--scheduler",
        metavar="ADDRESS",
        help="a Dask scheduler to spread the work over; needs the dask extra",
    )

    testing = parser.add_argument_group("testing it").add_argument
    testing(
        "--random-order",
        action="store_true",
        default=None,
        help="declare that items were served to raters in random order",
    )
    testing(
        "--style",
        choices=STYLES,
        help=f"the style to test; custom reads the columns style_a and style_b (default: {Settings.style})",
    )
    testing(
        "--smallest-effect",
        type=float,
        metavar="POINTS",
        help=f"the smallest shift that matters (default: {Settings.smallest_effect:g})",
    )
    testing(
        "--session-gap",
        type=float,
        metavar="MINUTES",
        help=f"a longer pause starts a new session (default: {Settings.session_gap:g})",
    )
    testing("--ratings", metavar="FILE", help="your ratings of some responses, to check the score against")
    testing(
        "--embedding-model",
        metavar="NAME",
        help="read texts by meaning, with this sentence-transformers model",
    )
    testing("--seed", type=int, metavar="N", help=f"seeds every random step (default: {Settings.seed})")


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """What the user gave, as JSON-serialisable keyword arguments for `resolve_settings`."""
    names = ["config", *(setting.name for setting in fields(Settings))]
    given = {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}
    for name in ("columns", "choices"):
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
