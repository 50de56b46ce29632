"""The one way to make a report: notebooks and their parameters in, an output folder out."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat

from audit_helpers.errors import InputError
from audit_helpers.report.executing import execute_notebooks
from audit_helpers.report.integrity.input_watch import Recording
from audit_helpers.report.integrity.record import NOTEBOOK
from audit_helpers.report.kernel import ALONE, Oversight
from audit_helpers.report.publishing import (
    REPORT,
    publish,
    read_results,
    recover,
    refuse_to_overwrite,
    staging_folder,
)
from audit_helpers.report.series import (
    OURS,
    Notebook,
    cleared,
    inject_parameters,
    read_notebook,
    require_one_log,
)
from audit_helpers.report.sharing import OUT, shared_names, shared_parameters, with_names
from audit_helpers.report.uploading import require_writable, stand_in_for, upload
from audit_helpers.report.vega import vega_bundle
from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.copies import local_copies
from audit_helpers.storage.manifest import RECORD
from audit_helpers.storage.results import RESULTS

if TYPE_CHECKING:
    from audit_helpers.report.exporter import ReportExporter


class NamedAfterRater(InputError):
    """The output folder's name would give away a rater's id."""


def make_report(
    notebooks: Sequence[Path],
    parameters: Mapping[str, Any],
    out: Place,
    *,
    title: str = "",
    parts: Mapping[str, str] | None = None,
    named_after: Collection[str] = (),
    oversight: Oversight = ALONE,
) -> Place:
    """Execute `notebooks` in the order given, write the run under `out`, and return where the report is.

    A parameter is a plain Python value. One that is a `Path` or an `Address`, or a list of them, is an input:
    notebooks get it, or a copy of it, as an absolute string; it is never overwritten; its hash is recorded; and
    shared output calls it what `sharing` says. Whatever the notebooks write in their `out_dir` is published, except
    `findings/`.

    `parts` are subfolders of `out` that hold runs of their own, each with its digest. `named_after` are the names
    in the log's path that `out` took its own from: NamedAfterRater is raised if one holds a rater's id.

    Raises InputError for bad input, even from inside a cell, and NotebookError for any other failing cell.
    Either way `out` is left as it was.
    """
    series = [cleared(read_notebook(path)) for path in notebooks]
    with local_copies() as copies:
        folder = copies.path_for(out) if isinstance(out, Address) else out
        if isinstance(out, Address):
            require_writable(out)
            stand_in_for(out, folder)
        recover(folder)
        local = copies.localise(parameters)
        configured, stand_in_config = copies.localise_config(parameters)
        inputs = [*((NOTEBOOK, path) for path in notebooks), *_paths(local), *configured.items()]
        paths = [path for _, path in inputs]
        refuse_to_overwrite(folder, [REPORT, RESULTS, RECORD, *map(_executed_name, series)], paths)

        with staging_folder(folder) as staging:
            recording = Recording(inputs, folder, staging, copies)
            local["out_dir"] = staging
            if stand_in_config:
                local["config"] = stand_in_config
            for notebook in series:
                inject_parameters(notebook, local)
            execute_notebooks(series, oversight, meanwhile=_ready_exporter)
            recording.finish_reading()
            require_one_log(series)
            if recording.withheld.intersection(named_after):
                raise NamedAfterRater(f"{out} is named after a rater.", "Give another --out.")

            names = shared_names(list(dict.fromkeys([*inputs, *_paths(local)])), recording.withheld)
            heading = {"title": title, "log_name": read_results(staging).get("title", "")}
            for notebook in series:
                inject_parameters(notebook, shared_parameters(local, recording.withheld))
                notebook.node.metadata.setdefault(OURS, {}).update(heading)
            shared = [with_names(notebook, names | {staging: OUT}) for notebook in series]
            page = _ready_exporter().from_notebooks(shared)
            (staging / REPORT).write_text(page, encoding="utf-8", errors="replace", newline="\n")
            _write_notebooks(shared, staging, out, oversight)
            recording.write(parameters, parts or {})
            publish(staging, folder, paths)
        if isinstance(out, Address):
            upload(folder, out)
    return out / REPORT


def _ready_exporter() -> "ReportExporter":
    """Slow the first time, so it is done while the notebooks run."""
    from audit_helpers.report.exporter import ReportExporter

    vega_bundle()
    return ReportExporter()


def _write_notebooks(series: Sequence[Notebook], staging: Path, out: Place, oversight: Oversight) -> None:
    (staging / "notebooks").mkdir(exist_ok=True)
    for notebook in series:
        nbformat.write(notebook.node, staging / _executed_name(notebook))
        outputs = (output for cell in notebook.node.cells for output in cell.get("outputs", ()))
        if any(output.get("name") == "stderr" for output in outputs):
            oversight.say(f"Warnings are left out of the report: see {out / _executed_name(notebook)}")


def _executed_name(notebook: Notebook) -> str:
    return f"notebooks/{notebook.path.name}"


def _paths(parameters: Mapping[str, Any]) -> list[tuple[str, Path]]:
    groups = {
        name: value if isinstance(value, list | tuple) else [value] for name, value in parameters.items()
    }
    return [(name, item) for name, group in groups.items() for item in group if isinstance(item, Path)]
