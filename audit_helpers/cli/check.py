"""`rater-audit check`: say what was read, and what can be tested."""

import argparse
import json
from collections import defaultdict
from typing import TYPE_CHECKING

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.storage.addresses import place

if TYPE_CHECKING:
    from audit_helpers.findings.finding import Finding
    from audit_helpers.log.log import Log
    from audit_helpers.reading import Reading

ORDER = 20


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "check",
        help="show what was read and what can be tested",
        description="Read a log, and say which measures and predictions can be tested, and what is missing.",
    )
    parser.add_argument("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    parser.add_argument("--json", action="store_true", help="print only the data object of results.json")
    add_log_options(parser)
    parser.set_defaults(func=check)


def check(args: argparse.Namespace) -> int:
    from audit_helpers.findings.auditing import find
    from audit_helpers.log.loading import load
    from audit_helpers.paradigms.declarations import read_declarations
    from audit_helpers.reading.files import left_out

    log = load(args.logs, **given_options(args))
    read_declarations(log.settings.dimensions, log.dimensions)  # Refuses now what a run would refuse late.
    if args.json:
        print(json.dumps(log.describe(), indent=1))
        return 0
    unread = left_out(args.logs, log.settings).files
    print(*_files(log.reading, unread), "", *_counts(log), "", sep="\n")
    if log.warnings:
        print(*(f"Warning: {warning}" for warning in log.warnings), "", sep="\n")
    print(*_measures(log), "", sep="\n")
    for finding in find(log, robustness=False).values():
        print(f"{finding.prediction} {finding.claim}: {_testability(finding)}")
    return 0


def _files(reading: "Reading", unread: tuple[str, ...]) -> list[str]:
    """This goes to the user's own terminal, so files have their real names."""
    lines = []
    for source, name in zip(reading.sources, reading.file_names, strict=True):
        in_reports = "" if source.name == name else f" ({source.name})"
        lines.append(f"Read {name}: {source.format}, {source.rows:,} rows{in_reports}")
    lines += [f"Left out {name}" for name in unread]
    lines += [f"  {line}" for line in (*reading.guesses, *reading.notes)]
    if reading.unused_columns:
        lines.append(
            f"  Columns not used, but kept for --by and log.table(): {', '.join(reading.unused_columns)}"
        )
    return lines


def _counts(log: "Log") -> list[str]:
    data = log.describe()
    lines = [", ".join(f"{data[name]:,} {name}" for name in ("judgments", "raters", "items", "sessions"))]
    if data["simulated"]:
        lines.append("These judgments are simulated.")
    if scale := log.reading.scales.get(log.dimension):
        lines.append(f"Ratings of one response each, from {scale[0]:g} to {scale[1]:g}")
    else:
        lines.append(_counted("Choices", data["choices"]))
    lines.append(_counted("Set aside", data["set_aside"]))
    for dimension, reasons in log.reading.set_aside.items():
        if dimension != log.dimension and reasons != data["set_aside"]:
            lines.append(_counted(f"Set aside in {dimension}", reasons))
    lines.append(_counted("Left out of the tests", data["left_out_of_tests"]))
    if len(log.dimensions) > 1:
        lines.append(_counted(f"Dimensions ({log.dimension} is the primary one)", log.dimensions))
    if data["start"]:
        lines.append(f"From {data['start']} to {data['end']}")
    return lines


def _measures(log: "Log") -> list[str]:
    from audit_helpers.findings.changes import find_changes

    changes = find_changes(log, by=[])
    tested = [member.measure for member in changes.members if not member.obstacle]
    estimated = [member.measure for member in changes.members if member.obstacle]
    lines = [f"Measures that can be tested: {', '.join(tested) or 'none'}"]
    if estimated:
        lines.append(f"Measures that give an estimate, but no verdict: {', '.join(estimated)}")
    by_cause = defaultdict(list)
    for measure, cause in changes.not_tested.items():
        by_cause[cause].append(measure)
    lines += [f"   Not tested: {', '.join(measures)}. {cause}" for cause, measures in by_cause.items()]
    if log.group_columns:
        for column in log.group_columns:
            if log.groups(column).nunique() > 1:
                lines.append(f"Broken down by: {column}")
            else:
                lines.append(f"Not broken down by {column}: it has no two groups of five raters or more.")
    return lines


def _counted(title: str, counts: dict[str, int]) -> str:
    return f"{title}: {', '.join(f'{name} {count:,}' for name, count in counts.items()) or 'none'}"


def _testability(finding: "Finding") -> str:
    if finding.design is None:
        return f"cannot be tested.\n   {finding.summary}"
    if finding.obstacle:
        return f"gives an estimate, but no verdict.\n   {finding.summary}"
    skipped = "".join(f"\n   Not tested: {name}. {reason}" for name, reason in finding.not_tested)
    return f"can be tested, {finding.design.replace('_', ' ')}.{skipped}"
