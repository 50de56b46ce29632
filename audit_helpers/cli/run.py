"""`rater-audit run`: execute the notebooks on a log and write the report."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.log_options import add_log_options, given_parameters, local_path
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Place, place
from audit_helpers.storage.config import CONFIG_NAME, resolve_settings

ORDER = 10
FAIL_ON = ("found", "shift")
"""Each is a key of the conclusion in results.json."""
NO_VERDICT = 4


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "run",
        help="audit a log and write the report",
        description="Audit a log. Writes report.html, results.json, tables/ and the executed notebooks/.",
    )
    parser.add_argument("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    parser.add_argument("--out", required=True, type=place, metavar="DIR", help="the folder to write to")
    parser.add_argument(
        "--notebooks",
        type=local_path,
        metavar="DIR",
        help=f"run your own notebooks (see init); --config defaults to the {CONFIG_NAME} beside them",
    )
    parser.add_argument(
        "--title", default="", metavar="TEXT", help="the report's heading (default: the log's name)"
    )
    parser.add_argument(
        "--fail-on",
        choices=FAIL_ON,
        help='exit 1 if the report says "a shift was found" (found), or if it finds one or signs of one (shift); '
        "exit 4 if the log could not have shown one",
    )
    add_log_options(parser)
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    options = checked_parameters(args)
    folder = args.notebooks or notebooks_folder()
    conclusion = report_and_conclude(folder, {"log_path": args.logs, **options}, args.out, title=args.title)
    if not args.fail_on:
        return 0
    if args.fail_on not in conclusion:
        raise InputError(
            f"{folder}: no notebook here drew a conclusion, so --fail-on {args.fail_on} has nothing to go by. "
            "Restore the conclusion notebook with rater-audit init."
        )
    if not conclusion.get("testable", True):
        print(
            f"--fail-on {args.fail_on} cannot pass this log, whose design allows no verdict.", file=sys.stderr
        )
        return NO_VERDICT
    return 1 if conclusion[args.fail_on] else 0


def checked_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """The flags, with the settings beside --notebooks if no others were given."""
    options = given_parameters(args)
    if args.notebooks and "config" not in options and (args.notebooks / CONFIG_NAME).is_file():
        options["config"] = args.notebooks / CONFIG_NAME
        print(f"Using the settings in {options['config']}", file=sys.stderr)
    resolve_settings(**options)  # Refuses a bad setting now, before a kernel has started.
    return options


def report_and_conclude(
    folder: Path, parameters: Mapping[str, Any], out: Place, **keywords: Any
) -> dict[str, Any]:
    """Make the report of the notebooks in `folder`, then print and return its conclusion, if it has one."""
    from audit_helpers.report.build import make_report
    from audit_helpers.report.publishing import published_results
    from audit_helpers.report.record import record_digest
    from audit_helpers.report.series import find_notebooks

    report = make_report(find_notebooks(folder), parameters, out, **keywords)
    conclusion = published_results(out).get("conclusion", {})
    if conclusion:
        print(conclusion["headline"], *conclusion["lines"], "", sep="\n")
    print(f"Digest: {record_digest(out)} (keep it elsewhere, for rater-audit verify --digest)")
    print(f"Report: {report}")
    return conclusion
