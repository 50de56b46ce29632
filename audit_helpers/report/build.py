"""The one way to make a report: notebooks and their parameters in, an output folder out."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import nbformat

from audit_helpers.errors import InputError
from audit_helpers.report.executing import execute_notebooks
from audit_helpers.report.provenance import shared_names, shared_parameters, with_names
from audit_helpers.report.publishing import REPORT, publish, read_results, refuse_to_overwrite, staging_folder
from audit_helpers.report.record import NOTEBOOK, Recording
from audit_helpers.report.series import OURS, cleared, inject_parameters, read_notebook, require_one_log
from audit_helpers.report.vega import vega_bundle
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.copies import configured_files, local_copies
from audit_helpers.storage.log_folders import RECORD
from audit_helpers.storage.results import RESULTS

if TYPE_CHECKING:
    from audit_helpers.report.exporter import ReportExporter


class NamedAfterRater(InputError):
    """The output folder's name would give away a rater's id."""


def make_report(
    notebooks: Sequence[Path],
    parameters: Mapping[str, object],
    out: Place,
    *,
    title: str = "",
    parts: Mapping[str, str] = {},
    named_after: Collection[str] = (),
    should_stop: Callable[[], bool] | None = None,
) -> Place:
    """Execute `notebooks` in the order given, write the run under `out`, and return where the report is.

    A parameter is a plain Python value. One that is a `Path` or an `Address`, or a list of them, is an input:
    notebooks get it, or a copy of it, as an absolute string; it is never overwritten; its hash is recorded; and
    shared output calls it what `shared_names` says. Whatever the notebooks write in their `out_dir` is published,
    except `findings/`.

    `parts` are subfolders of `out` that hold runs of their own, each with its digest. `named_after` are the names
    in the log's path that `out` took its own from: NamedAfterRater is raised if one holds a rater's id.

    A run that is one of several at once cannot hear an interrupt, so it is given `should_stop`. It then prints
    nothing, and keeps to one thread.

    Raises InputError for bad input, even from inside a cell, and NotebookError for any other failing cell.
    Either way `out` is left as it was.
    """
    series = [cleared(read_notebook(path)) for path in notebooks]
    executed_names = [f"notebooks/{path.name}" for path in notebooks]
    named: list[tuple[str, Place]] = [(NOTEBOOK, path) for path in notebooks]
    for name, value in (*parameters.items(), *configured_files(parameters).items()):
        given = value if isinstance(value, list | tuple) else [value]
        named += [(name, item) for item in given if isinstance(item, Place)]
    places = [where for _, where in named]

    with local_copies() as copies, staging_folder(out) as staging:
        refuse_to_overwrite(out, [REPORT, RESULTS, RECORD, *executed_names], places)
        inputs = [(role, copies.fetch(where)) for role, where in named]
        recording = Recording(inputs, out, staging, copies)
        local = copies.localise(parameters) | {"out_dir": staging}
        for notebook in series:
            inject_parameters(notebook, local)
        execute_notebooks(series, should_stop, meanwhile=_ready_exporter)
        recording.finish_reading()
        require_one_log(series)
        if recording.withheld.intersection(named_after):
            raise NamedAfterRater(f"{out} is named after a rater.", "Give another --out.")

        heading = {"title": title, "log_name": read_results(staging).get("title", "")}
        for notebook in series:
            inject_parameters(notebook, shared_parameters(local, recording.withheld))
            notebook.node.metadata.setdefault(OURS, {}).update(heading)
        names = shared_names(inputs, recording.withheld) | {staging: "out"}
        shared = [with_names(notebook, names) for notebook in series]
        page = _ready_exporter().from_notebooks(shared)
        (staging / REPORT).write_text(page, encoding="utf-8", errors="replace", newline="\n")
        (staging / "notebooks").mkdir(exist_ok=True)
        for name, notebook in zip(executed_names, shared, strict=True):
            nbformat.write(notebook.node, staging / name)
            if not should_stop and any(output.get("name") == "stderr" for output in notebook.outputs):
                print(f"Warnings are left out of the report: see {out / name}", file=sys.stderr)
        recording.write(parameters, parts)
        publish(staging, out, places)
    return out / REPORT


def _ready_exporter() -> "ReportExporter":
    """Slow the first time, so it is done while the notebooks run."""
    from audit_helpers.report.exporter import ReportExporter

    vega_bundle()
    return ReportExporter()
