"""What shared output says that a run read and ran with. Any file or folder may be named after a rater.

So no folder is ever named. A lone log keeps its name, unless that holds a rater's id; several are numbered; and any
other input is called after its role.
"""

import html
import json
import platform
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat

from audit_helpers.report.record import LOG, NOTEBOOK, WITHHELD, value_hash
from audit_helpers.report.series import OURS, Notebook
from audit_helpers.storage.addresses import place
from audit_helpers.storage.config import CONFIG_NAME

if TYPE_CHECKING:
    from audit_helpers.log.log import Log

LIBRARIES = ("pandas", "numpy", "scipy", "scikit-learn", "pingouin", "altair", "papermill", "nbconvert")
_version = cache(metadata.version)  # Every notebook asks, and each answer means a search of the disk.


def shared_names(inputs: Sequence[tuple[str, Path]], withheld: Collection[str]) -> dict[Path, str]:
    """What to call each input, given as its role and its path. `withheld` are names that hold a rater's id."""
    names: dict[Path, str] = {}
    for role in dict.fromkeys(role for role, _ in inputs):
        paths = [path for own, path in inputs if own == role]
        for number, path in enumerate(paths, 1):
            name = path.resolve().name if path.is_dir() else path.name
            if role == "config":
                name = CONFIG_NAME
            elif role == LOG and (len(paths) > 1 or name in withheld):
                name = f"file {number}"
            elif role not in (LOG, NOTEBOOK):
                name = f"{role} {number}" if len(paths) > 1 else role
                name += path.suffix if path.is_file() else ""
            names |= {full: name for full in (path.absolute(), path.resolve()) if full.name}
    return names


def shared_parameters(parameters: Mapping[str, object], withheld: Collection[str]) -> dict[str, object]:
    """A workbook may have a sheet for each rater, or a column. Paths are left to `with_names`."""
    shared = dict(parameters)
    if shared.get("sheet") is not None:
        shared["sheet"] = WITHHELD
    if isinstance(columns := shared.get("columns"), Mapping):
        shared["columns"] = {plain: WITHHELD if own in withheld else own for plain, own in columns.items()}
    return shared


def with_names(notebook: Notebook, names: Mapping[Path, str]) -> Notebook:
    """The notebook with each path replaced, as HTML, as Python source and as plain text write it."""
    spellings = {}
    for path, name in names.items():
        for spell in (html.escape, lambda text: repr(text)[1:-1], str):
            spellings[spell(str(path))] = spell(name)
    text = json.dumps(notebook.node)
    for spelt in sorted(spellings, key=len, reverse=True):
        text = text.replace(json.dumps(spelt)[1:-1], json.dumps(spellings[spelt])[1:-1])
    return Notebook(notebook.path, nbformat.from_dict(json.loads(text)))


def describe_run(log: "Log") -> dict[str, Any]:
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
    versions = {name: _version(name) for name in ("rater-audit", *LIBRARIES)}
    sources = [asdict(source) for source in log.reading.sources]
    versions = {"Python": platform.python_version(), **versions}
    return {"title": title, "sources": sources, "settings": settings, "versions": versions}


def what_was_read(log: "Log") -> dict[str, str]:
    """A hash of each thing that the sections of one report must agree on."""
    hashes = [source.sha256 for source in log.reading.sources]
    state = hashes.pop() if log.settings.state else None
    # The column of choices is the primary dimension's unless it was mapped, and sections may differ in that.
    columns = {**log.reading.columns, "choice": log.settings.columns.get("choice")}
    parts = {"log": hashes, "state file": state, "columns": columns, "choices": log.settings.choices}
    return {name: value_hash(part) for name, part in parts.items()}


def name_the_log(log: "Log") -> None:
    """Display nothing but metadata, from which a page made of this notebook takes its heading."""
    import IPython.display  # The run's own process starts without it.

    if IPython.get_ipython() is not None:
        said = {"log": {"name": describe_run(log)["title"], "stamps": what_was_read(log)}}
        IPython.display.display({"text/html": "", "text/plain": ""}, raw=True, metadata={OURS: said})


def names_of_raters(log: "Log", paths: Iterable[str]) -> set[str]:
    """The names that hold a rater's id, among the files and folders along `paths` and the mapped columns."""
    names = {*(name for path in paths for name in path.split("/")), *log.settings.columns.values()}
    return {name for name in names if log.reading.names_a_rater(name)}
