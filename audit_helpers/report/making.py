"""The one way to make a report: notebooks and their parameters in, an output folder out."""

import html
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat

from audit_helpers.report.executing import execute_notebooks
from audit_helpers.report.page import render_page, vega_bundle
from audit_helpers.report.publishing import (
    REPORT,
    RESULTS,
    publish,
    read_results,
    refuse_to_overwrite,
    staging_folder,
)
from audit_helpers.report.series import Notebook, inject_parameters, read_notebook


def make_report(notebooks: Sequence[Path], parameters: Mapping[str, Any], out: Path) -> Path:
    """Execute `notebooks` in the order given, write the run under `out`, and return the report's path.

    A parameter is a plain Python value. One that is a `Path`, or a list of them, is an input: notebooks get
    it as an absolute string, it is never overwritten, and the report shows its name alone. Whatever the
    notebooks write in their `out_dir` is published, except `findings/`.

    Raises InputError for bad input, even from inside a cell, and NotebookError for any other failing cell.
    Either way `out` is left as it was.
    """
    series = [read_notebook(path) for path in notebooks]
    inputs = [*notebooks, *_paths(parameters)]
    refuse_to_overwrite(out, [REPORT, RESULTS, *map(_executed_name, series)], inputs)

    with staging_folder(out) as staging, ThreadPoolExecutor(1) as background:
        bundle = background.submit(vega_bundle)
        for notebook in series:
            inject_parameters(notebook, {**parameters, "out_dir": staging})
        execute_notebooks(series)

        (staging / "notebooks").mkdir(exist_ok=True)
        for notebook in series:
            executed = _with_paths_replaced(notebook, {staging: str(out.absolute())})
            nbformat.write(executed.node, staging / _executed_name(notebook))
            if _wrote_to_stderr(notebook):
                print(
                    f"Warnings are left out of the report: see {out / _executed_name(notebook)}",
                    file=sys.stderr,
                )

        short_names = {**_short_names(inputs), staging: out.resolve().name}
        shown = [_with_paths_replaced(notebook, short_names) for notebook in series]
        title = _replace_text(read_results(staging).get("title", ""), _spellings(short_names))
        page = render_page(shown, title=title, bundle=bundle.result())
        (staging / REPORT).write_text(page, encoding="utf-8", errors="replace", newline="\n")
        publish(staging, out, inputs)
    return out / REPORT


def _executed_name(notebook: Notebook) -> str:
    return f"notebooks/{notebook.path.name}"


def _paths(parameters: Mapping[str, Any]) -> list[Path]:
    groups = (value if isinstance(value, list | tuple) else [value] for value in parameters.values())
    return [item for group in groups for item in group if isinstance(item, Path)]


def _short_names(paths: Sequence[Path]) -> dict[Path, str]:
    return {
        full: path.resolve().name if path.is_dir() else path.name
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
