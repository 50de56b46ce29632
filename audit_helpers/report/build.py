"""The one way to make a report: notebooks and their parameters in, an output folder out."""

import html
import sys
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat

from audit_helpers.errors import InputError
from audit_helpers.report.executing import execute_notebooks
from audit_helpers.report.integrity.input_watch import Recording
from audit_helpers.report.integrity.record import NOTEBOOK, withhold
from audit_helpers.report.page import render_page, vega_bundle
from audit_helpers.report.publishing import (
    RECORD,
    REPORT,
    RESULTS,
    publish,
    read_results,
    recover,
    refuse_to_overwrite,
    staging_folder,
)
from audit_helpers.report.series import Notebook, inject_parameters, read_notebook
from audit_helpers.report.uploading import require_writable, stand_in_for, upload
from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.copies import Copies, local_copies


class NamedAfterRater(InputError):
    """The output folder's name would give away a rater's id."""


def make_report(
    notebooks: Sequence[Path],
    parameters: Mapping[str, Any],
    out: Place,
    *,
    parts: Mapping[str, str] | None = None,
    named_after: Collection[str] = (),
) -> Place:
    """Execute `notebooks` in the order given, write the run under `out`, and return where the report is.

    A parameter is a plain Python value. One that is a `Path` or an `Address`, or a list of them, is an input:
    notebooks get it, or a copy of it, as an absolute string; it is never overwritten; its hash is recorded; and
    the report shows its name alone. Whatever the notebooks write in their `out_dir` is published, except
    `findings/`.

    `parts` are subfolders of `out` that hold runs of their own, each with its digest. `named_after` are the names
    in the log's path that `out` took its own from: NamedAfterRater is raised if one holds a rater's id.

    Raises InputError for bad input, even from inside a cell, and NotebookError for any other failing cell.
    Either way `out` is left as it was.
    """
    series = [read_notebook(path) for path in notebooks]
    with local_copies() as copies, ThreadPoolExecutor(1) as background:
        if isinstance(out, Address):
            require_writable(out)
        local = copies.localise(parameters)
        configured, stand_in_config = copies.localise_config(parameters)
        inputs = [*((NOTEBOOK, path) for path in notebooks), *_paths(local), *configured.items()]
        paths = [path for _, path in inputs]
        if stand_in_config:
            local["config"] = stand_in_config
        folder = copies.path_for(out) if isinstance(out, Address) else out
        if isinstance(out, Address):
            stand_in_for(out, folder)
        recover(folder)
        refuse_to_overwrite(folder, [REPORT, RESULTS, RECORD, *map(_executed_name, series)], paths)

        with staging_folder(folder) as staging:
            bundle = background.submit(vega_bundle)
            recording = Recording(inputs, folder, staging, copies)
            for notebook in series:
                inject_parameters(notebook, {**local, "out_dir": staging})
            execute_notebooks(series)
            recording.finish_reading()
            if recording.withheld.intersection(named_after):
                raise NamedAfterRater(f"{out} is named after a rater. Give another --out.")

            named = [*paths, *filter(None, [stand_in_config])]
            out_name = str(out if isinstance(out, Address) else out.absolute())
            _write_notebooks(
                series, staging, out, _full_names(named, copies, recording.withheld) | {staging: out_name}
            )
            short_names = _short_names(named, recording.withheld) | {staging: folder.resolve().name}
            _write_page(series, staging, short_names, bundle.result())
            recording.write(parameters, parts or {})
            publish(staging, folder, paths)
        if isinstance(out, Address):
            upload(folder, out)
    return out / REPORT


def _write_notebooks(
    series: Sequence[Notebook], staging: Path, out: Place, names: Mapping[Path, str]
) -> None:
    (staging / "notebooks").mkdir(exist_ok=True)
    for notebook in series:
        nbformat.write(_with_paths_replaced(notebook, names).node, staging / _executed_name(notebook))
        if _wrote_to_stderr(notebook):
            print(
                f"Warnings are left out of the report: see {out / _executed_name(notebook)}", file=sys.stderr
            )


def _write_page(series: Sequence[Notebook], staging: Path, names: Mapping[Path, str], bundle: str) -> None:
    shown = [_with_paths_replaced(notebook, names) for notebook in series]
    title = _replace_text(read_results(staging).get("title", ""), _spellings(names))
    page = render_page(shown, title=title, bundle=bundle)
    (staging / REPORT).write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _executed_name(notebook: Notebook) -> str:
    return f"notebooks/{notebook.path.name}"


def _paths(parameters: Mapping[str, Any]) -> list[tuple[str, Path]]:
    groups = {
        name: value if isinstance(value, list | tuple) else [value] for name, value in parameters.items()
    }
    return [(name, item) for name, group in groups.items() for item in group if isinstance(item, Path)]


def _full_names(paths: Sequence[Path], copies: Copies, withheld: Collection[str]) -> dict[Path, str]:
    """For the executed notebooks: a copy's address, and no rater's id."""
    names = {path.absolute(): copies.address_of(path) or path.absolute().as_posix() for path in paths}
    safe = {path: withhold(name, withheld) for path, name in names.items()}
    return {path: name for path, name in safe.items() if name != path.as_posix()}


def _short_names(paths: Sequence[Path], withheld: Collection[str]) -> dict[Path, str]:
    return {
        full: withhold(path.resolve().name if path.is_dir() else path.name, withheld)
        for path in paths
        for full in (path.absolute(), path.resolve())
        if full.name
    }


def _wrote_to_stderr(notebook: Notebook) -> bool:
    outputs = (output for cell in notebook.node.cells for output in cell.get("outputs", ()))
    return any(output.get("name") == "stderr" for output in outputs)


def _with_paths_replaced(notebook: Notebook, paths: Mapping[Path, str]) -> Notebook:
    return Notebook(notebook.path, nbformat.from_dict(_replace_text(notebook.node, _spellings(paths))))


def _spellings(paths: Mapping[Path, str]) -> list[tuple[str, str]]:
    """Each path and its replacement as HTML, as Python source and as plain text write them, longest first."""
    pairs = {
        spell(str(path)): spell(replacement)
        for path, replacement in paths.items()
        for spell in (html.escape, lambda text: repr(text)[1:-1], str)
    }
    return sorted(pairs.items(), key=lambda pair: -len(pair[0]))


def _replace_text(value: Any, pairs: Sequence[tuple[str, str]]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_text(item, pairs) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_text(item, pairs) for item in value]
    if isinstance(value, str):
        for old, new in pairs:
            value = value.replace(old, new)
    return value
