"""The commands of the notebook series: `run`, `demo`, `render` and `init`."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli import gate
from audit_helpers.cli.arguments import given_options
from audit_helpers.errors import InputError
from audit_helpers.report.build import make_report
from audit_helpers.report.publishing import published_results
from audit_helpers.report.record import record_digest
from audit_helpers.report.series import conclusion_last, find_notebooks, read_notebook, require_one_log
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place, is_among
from audit_helpers.storage.config import CONFIG_NAME, resolve_settings, write_config
from audit_helpers.storage.whole_files import cannot_write, writing_whole


def run(args: argparse.Namespace) -> int:
    options = checked_parameters(args)
    folder = args.notebooks or notebooks_folder()
    conclusion = report_and_conclude(folder, {"log_path": args.logs, **options}, args.out, title=args.title)
    if args.fail_on and args.fail_on not in conclusion:
        raise InputError(
            f"{folder}: no notebook here drew a conclusion, so --fail-on {args.fail_on} has nothing to go by. "
            "Restore the conclusion notebook with rater-audit init."
        )
    is_met = bool(conclusion.get(args.fail_on))
    return gate(args.fail_on, is_met, conclusion.get("testable", True), "this log's design")


def checked_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """The flags, with the settings beside --notebooks if no others were given."""
    options = given_options(args)
    if args.notebooks and "config" not in options and (args.notebooks / CONFIG_NAME).is_file():
        options["config"] = args.notebooks / CONFIG_NAME
        print(f"Using the settings in {options['config']}", file=sys.stderr)
    resolve_settings(**options)  # Refuses a bad setting now, before a kernel has started.
    return options


def report_and_conclude(
    folder: Path, parameters: Mapping[str, object], out: Place, title: str = "", parts: Mapping[str, str] = {}
) -> dict[str, Any]:
    """Make the report of the notebooks in `folder`, then print and return its conclusion, if it has one."""
    report = make_report(find_notebooks(folder), parameters, out, title=title, parts=parts)
    conclusion = published_results(out).get("conclusion", {})
    if conclusion:
        print(conclusion["headline"], *conclusion["lines"], "", sep="\n")
    print(f"Digest: {record_digest(out)} (keep it elsewhere, for rater-audit verify --digest)")
    print(f"Report: {report}")
    return conclusion


def demo(args: argparse.Namespace) -> None:
    report_and_conclude(notebooks_folder(), {"log_path": None}, args.out)


def render(args: argparse.Namespace) -> None:
    from audit_helpers.report.exporter import ReportExporter, require_executed

    paths: list[Path] = []
    for given in args.notebooks:
        paths += find_notebooks(given) if given.is_dir() else [given]
    if is_among(args.out, paths):
        raise InputError(f"{args.out} is an input, and inputs are never changed.", "Write to another file.")
    if args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {args.out}, but the report is one HTML file.", "End its name in .html.")
    notebooks = [read_notebook(path) for path in conclusion_last(paths)]
    for notebook in notebooks:
        require_executed(notebook)
    require_one_log(notebooks)
    page = ReportExporter(title=args.title).from_notebooks(notebooks)
    with writing_whole(args.out) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace", newline="\n")
    print(f"Report: {args.out}")


def init(args: argparse.Namespace) -> None:
    settings = resolve_settings(**given_options(args))
    config = args.folder / CONFIG_NAME
    if args.logs and not config.exists():
        settings = _worked_out(args.logs, settings)
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        for notebook in sorted(notebooks_folder().glob("*.ipynb")):
            if _is_new(copy := args.folder / notebook.name):
                shutil.copyfile(notebook, copy)
                print(f"Wrote {copy}")
    except OSError as error:
        raise cannot_write(args.folder, error) from error
    if _is_new(config):
        write_config(config, settings)
        print(f"Wrote {config}")
    elif args.logs or settings != Settings():
        print(f"The log and flags that you gave are not recorded in it. Delete {config} to write it afresh.")

    command = ["rater-audit", "run", *(args.logs or ["LOG"]), "--notebooks", args.folder, "--out", "out"]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    print(f"\nEdit them, then run:\n  {join([str(word) for word in command])}")


def _is_new(path: Path) -> bool:
    """Whether `path` may be written. If not, say that it is kept."""
    if os.path.lexists(path):
        print(f"Kept  {path}")
        return False
    return True


def _worked_out(logs: list[Place], settings: Settings) -> Settings:
    from audit_helpers.reading import read_log

    log = read_log(logs, settings)
    return replace(settings, columns={**log.columns, **settings.columns}, dimension=log.primary)
