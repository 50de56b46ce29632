"""What a run read and ran with."""

import platform
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from audit_helpers.measuring.log import Log
from audit_helpers.report.integrity.record import WITHHELD
from audit_helpers.storage.addresses import place

LIBRARIES = (
    "rater-audit",
    "pandas",
    "numpy",
    "scipy",
    "scikit-learn",
    "pingouin",
    "altair",
    "papermill",
    "nbconvert",
)


def describe_run(log: Log) -> dict[str, Any]:
    """File names only: a path can hold a person's name."""
    files = {role: place(file).name for role, file in log.settings.files().items()}
    withheld = names_of_raters(log, files.values())
    shown = {role: WITHHELD if file in withheld else file for role, file in files.items()}
    settings = log.settings.with_files(shown).to_dict()
    names = [source.name for source in log.reading.sources[: -1 if log.settings.state else None]]
    title = ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
    title += f", {log.dimension}" * (len(log.dimensions) > 1) + " (simulated)" * bool(log.simulated)
    return {
        "title": title,
        "sources": [asdict(source) for source in log.reading.sources],
        "settings": settings,
        "versions": {"Python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
    }


def names_of_raters(log: Log, paths: Iterable[str]) -> set[str]:
    """The names of files and folders along `paths` that hold a rater's id."""
    return {name for path in paths for name in path.split("/") if log.reading.names_a_rater(name)}
