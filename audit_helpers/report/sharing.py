"""Keep the names of files and folders out of shared output, since any of them may be a rater's.

No folder is ever named. A lone log keeps its name, unless that holds a rater's id; several are numbered; and any
other input is called after its role.
"""

import html
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat

from audit_helpers.report.record import LOG, NOTEBOOK, WITHHELD
from audit_helpers.report.series import Notebook
from audit_helpers.storage.config import CONFIG_NAME

OUT = "out"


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
                name = (
                    f"{role}{f' {number}' if len(paths) > 1 else ''}{path.suffix if path.is_file() else ''}"
                )
            names |= {full: name for full in (path.absolute(), path.resolve()) if full.name}
    return names


def shared_parameters(parameters: Mapping[str, Any], withheld: Collection[str]) -> dict[str, Any]:
    """A workbook may have a sheet for each rater, or a column. Paths are left to `with_names`."""
    shared = dict(parameters)
    if shared.get("sheet") is not None:
        shared["sheet"] = WITHHELD
    if isinstance(columns := shared.get("columns"), Mapping):
        shared["columns"] = {plain: WITHHELD if own in withheld else own for plain, own in columns.items()}
    return shared


def with_names(notebook: Notebook, names: Mapping[Path, str]) -> Notebook:
    """The notebook with each path replaced, as HTML, as Python source and as plain text write it."""
    spellings = {
        spell(str(path)): spell(name)
        for path, name in names.items()
        for spell in (html.escape, lambda text: repr(text)[1:-1], str)
    }
    text = json.dumps(notebook.node)
    for path in sorted(spellings, key=len, reverse=True):
        text = text.replace(json.dumps(path)[1:-1], json.dumps(spellings[path])[1:-1])
    return Notebook(notebook.path, nbformat.from_dict(json.loads(text)))
