"""`rater-audit check`: say what was read, and what can be tested."""

import argparse
import json
import shlex
import sys
from collections import defaultdict
from typing import Any

from audit_helpers.cli import BAD_INPUT
from audit_helpers.cli.arguments import given_options
from audit_helpers.errors import InputError
from audit_helpers.findings.auditing import find
from audit_helpers.findings.changes import find_changes
from audit_helpers.findings.finding import Finding
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
from audit_helpers.quality.declarations import read_declarations
from audit_helpers.reading import Reading, Undecided
from audit_helpers.reading.files import Excerpt, left_out
from audit_helpers.settings import Settings
from audit_helpers.storage.config import as_flags, overridden, resolve_settings, write_config

COUNTS = ("judgments", "raters", "items", "sessions")


def check(args: argparse.Namespace) -> int:
    try:
        if args.save and args.save.exists():
            raise InputError("it exists already.", "Give --save another name.", file=str(args.save))
        settings = _chosen(args, resolve_settings(**given_options(args)))
        log = _load(args, settings)
        if args.save:
            write_config(args.save, settings)
            print(f"Saved. Give --config {shlex.quote(str(args.save))} to any command.", file=sys.stderr)
    except Undecided as error:
        _show_readings(error, given_options(args), args.json)
        return BAD_INPUT
    except InputError as error:
        if args.json:
            print(json.dumps({"error": str(error), "readings": []}, indent=1))
        raise
    if args.json:
        print(json.dumps(log.describe(), indent=1))
    else:
        _show(log, args)
    return 0


def _load(args: argparse.Namespace, settings: Settings) -> Log:
    log = load_with(args.logs, settings)
    read_declarations(log.settings.dimensions, log.dimensions)  # Refuses now what a run would refuse late.
    return log


def _chosen(args: argparse.Namespace, settings: Settings) -> Settings:
    """The settings with the reading that --reading names."""
    if args.reading is None:
        return settings
    try:
        _load(args, settings)
    except InputError as error:
        if 1 <= args.reading <= len(error.readings):
            return overridden(settings, **error.readings[args.reading - 1])
        raise
    raise InputError("This log is read as it is, so there is no reading to choose.", "Leave out --reading.")


def _show_readings(error: Undecided, options: dict[str, Any], as_json: bool) -> None:
    """In JSON the flags are complete: the user's own, then the reading's."""
    part, readings, lines = error.tried_on, [], []
    cut = {"first_rows": part.ROWS} if isinstance(part, Excerpt) and part.is_cut else {}
    for number, (overrides, example) in enumerate(zip(error.readings, error.examples, strict=True), 1):
        data = load_with(part, overridden(resolve_settings(**options), **overrides)).describe()
        flags = as_flags(overrides)
        readings.append({"flags": as_flags(options) + flags} | {name: data[name] for name in COUNTS} | cut)
        several = f", in {len(data['dimensions']):,} dimensions" if len(data["dimensions"]) > 1 else ""
        lines += ["", f"{number}. {shlex.join(flags)}", f"   {_sizes(data)}{several}", f"   {example}"]
        lines += [f"   Warning: {warning}" for warning in data["warnings"]]
    if lines:
        on = f" on the first {Excerpt.ROWS:,} rows" if cut else ""
        closing = "Compare the examples with the file. Add the right flags, or --reading N --save audit.toml."
        lines = ["", f"Readings that were tried{on}, and work:", *lines, "", closing]
    print(f"rater-audit: {error.question}", *lines, sep="\n", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": error.question, "readings": readings}, indent=1))


def _sizes(data: dict[str, Any]) -> str:
    return ", ".join(f"{data[name]:,} {name}" for name in COUNTS)


def _show(log: Log, args: argparse.Namespace) -> None:
    unread = left_out(args.logs, log.settings).files
    print(*_files(log.reading, unread), "", *_counts(log), "", sep="\n")
    if log.warnings:
        print(*(f"Warning: {warning}" for warning in log.warnings), "", sep="\n")
    print(*_measures(log), "", sep="\n")
    for finding in find(log, robustness=False).values():
        print(f"{finding.prediction} {finding.claim}: {_testability(finding)}")


def _files(reading: Reading, unread: list[str]) -> list[str]:
    """This goes to the user's own terminal, so files have their real names."""
    lines = []
    for source, name in zip(reading.sources, reading.file_names, strict=True):
        in_reports = "" if source.name == name else f" ({source.name})"
        lines.append(f"Read {name}: {source.format}, {source.rows:,} rows{in_reports}")
    lines += [f"Left out {name}" for name in unread]
    lines += [f"  {line}" for line in (*reading.guesses, *reading.notes)]
    if reading.unused_columns:
        unused = ", ".join(reading.unused_columns)
        lines.append(f"  Columns not used, but kept for --by and log.table(): {unused}")
    return lines


def _counts(log: Log) -> list[str]:
    data = log.describe()
    lines = [_sizes(data)]
    if len(log.judges):
        lines.append(_counted("Models, audited apart", log.judges["judge"].value_counts().to_dict()))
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


def _measures(log: Log) -> list[str]:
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
    for column in log.group_columns:
        if log.groups(column).nunique() > 1:
            lines.append(f"Broken down by: {column}")
        else:
            lines.append(f"Not broken down by {column}: it has no two groups of five raters or more.")
    return lines


def _counted(title: str, counts: dict[str, int]) -> str:
    return f"{title}: {', '.join(f'{name} {count:,}' for name, count in counts.items()) or 'none'}"


def _testability(finding: Finding) -> str:
    if finding.design is None or not finding.members:
        return f"cannot be tested.\n   {finding.summary}"
    if finding.obstacle:
        return f"gives an estimate, but no verdict.\n   {finding.summary}"
    skipped = "".join(f"\n   Not tested: {name}. {reason}" for name, reason in finding.not_tested)
    way = f"\n   {finding.next_step}" if finding.next_step and finding.prediction in ("P1", "P2") else ""
    return f"can be tested, {finding.design.replace('_', ' ')}.{skipped}{way}"
