"""The one way to make a report: notebooks and their parameters in, an output folder out."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat

from audit_helpers.errors import InputError
from audit_helpers.report.executing import ALONE, Oversight, execute_notebooks
from audit_helpers.report.publishing import (
    REPORT,
    publish,
    read_results,
    recover,
    refuse_to_overwrite,
    require_writable,
    staging_folder,
    upload,
)
from audit_helpers.report.record import NOTEBOOK, Recording
from audit_helpers.report.series import (
    OURS,
    Notebook,
    cleared,
    inject_parameters,
    read_notebook,
    require_one_log,
)
from audit_helpers.report.sharing import OUT, shared_names, shared_parameters, with_names
from audit_helpers.report.vega import vega_bundle
from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.copies import configured_files, local_copies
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
    named = [
        *((NOTEBOOK, path) for path in notebooks),
        *_places(parameters),
        *configured_files(parameters).items(),
    ]
    places = [where for _, where in named]
    with local_copies() as copies:
        if isinstance(out, Address):
            require_writable(out)
        else:
            recover(out)
        refuse_to_overwrite(out, [REPORT, RESULTS, RECORD, *map(_executed_name, series)], places)
        inputs = [(role, copies.fetch(where)) for role, where in named]

        with staging_folder(out if isinstance(out, Path) else copies.root) as staging:
            recording = Recording(inputs, out, staging, copies)
            local = copies.localise(parameters) | {"out_dir": staging}
            for notebook in series:
                inject_parameters(notebook, local)
            execute_notebooks(series, oversight, meanwhile=_ready_exporter)
            recording.finish_reading()
            require_one_log(series)
            if recording.withheld.intersection(named_after):
                raise NamedAfterRater(f"{out} is named after a rater.", "Give another --out.")

            heading = {"title": title, "log_name": read_results(staging).get("title", "")}
            for notebook in series:
                inject_parameters(notebook, shared_parameters(local, recording.withheld))
                notebook.node.metadata.setdefault(OURS, {}).update(heading)
            names = shared_names(inputs, recording.withheld) | {staging: OUT}
            _write_shared([with_names(notebook, names) for notebook in series], staging, out, oversight)
            recording.write(parameters, parts or {})
            if isinstance(out, Address):
                upload(staging, out, places)
            else:
                publish(staging, out, places)
    return out / REPORT


def _ready_exporter() -> "ReportExporter":
    """Slow the first time, so it is done while the notebooks run."""
    from audit_helpers.report.exporter import ReportExporter

    vega_bundle()
    return ReportExporter()


def _write_shared(series: Sequence[Notebook], staging: Path, out: Place, oversight: Oversight) -> None:
    page = _ready_exporter().from_notebooks(series)
    (staging / REPORT).write_text(page, encoding="utf-8", errors="replace", newline="\n")
    (staging / "notebooks").mkdir(exist_ok=True)
    for notebook in series:
        nbformat.write(notebook.node, staging / _executed_name(notebook))
        outputs = (output for cell in notebook.node.cells for output in cell.get("outputs", ()))
        if any(output.get("name") == "stderr" for output in outputs):
            oversight.say(f"Warnings are left out of the report: see {out / _executed_name(notebook)}")


def _executed_name(notebook: Notebook) -> str:
    return f"notebooks/{notebook.path.name}"


def _places(parameters: Mapping[str, Any]) -> list[tuple[str, Place]]:
    groups = {
        name: value if isinstance(value, list | tuple) else [value] for name, value in parameters.items()
    }
    return [(name, item) for name, group in groups.items() for item in group if isinstance(item, Place)]
