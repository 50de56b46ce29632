"""What a run read and ran with."""

import platform
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from importlib import metadata
from typing import Any

from IPython import get_ipython
from IPython.display import display

from audit_helpers.log.log import Log
from audit_helpers.report.record import value_hash
from audit_helpers.report.series import OURS
from audit_helpers.report.sharing import shared_parameters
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
_version = cache(metadata.version)  # Every notebook asks, and each answer means a search of the disk.


def describe_run(log: Log) -> dict[str, Any]:
    """For shared output. A file or a sheet may be named after a rater, so only the reader's safe names are shown."""
    names = [source.name for source in log.reading.sources]
    files = {role: f"{role}{place(file).suffix}" for role, file in log.settings.files().items()}
    if log.settings.state:
        files["state"] = names.pop()
    settings = shared_parameters(log.settings.with_files(files).to_dict(), names_of_raters(log, []))
    title = names[0] if len(names) == 1 else f"{len(names):,} files"
    if len(log.dimensions) > 1:
        title += f", {log.dimension}"
    if log.simulated:
        title += " (simulated)"
    return {
        "title": title,
        "sources": [asdict(source) for source in log.reading.sources],
        "settings": settings,
        "versions": {"Python": platform.python_version(), **{name: _version(name) for name in LIBRARIES}},
    }


def what_was_read(log: Log) -> dict[str, str]:
    """A hash of each thing that the sections of one report must agree on."""
    hashes = [source.sha256 for source in log.reading.sources]
    state = hashes.pop() if log.settings.state else None
    # The column of choices is the primary dimension's unless it was mapped, and sections may differ in that.
    parts = {
        "log": hashes,
        "state file": state,
        "columns": {**log.reading.columns, "choice": log.settings.columns.get("choice")},
        "choices": log.settings.choices,
    }
    return {name: value_hash(part) for name, part in parts.items()}


def name_the_log(log: Log) -> None:
    """Display nothing but metadata, from which a page made of this notebook takes its heading."""
    if get_ipython() is not None:
        said = {"log": {"name": describe_run(log)["title"], "stamps": what_was_read(log)}}
        display({"text/html": "", "text/plain": ""}, raw=True, metadata={OURS: said})


def names_of_raters(log: Log, paths: Iterable[str]) -> set[str]:
    """The names that hold a rater's id, among the files and folders along `paths` and the mapped columns."""
    names = {*(name for path in paths for name in path.split("/")), *log.settings.columns.values()}
    return {name for name in names if log.reading.names_a_rater(name)}
