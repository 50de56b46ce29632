"""`rater-audit check`: say what was read, and what can be tested."""

import argparse
import json
from typing import TYPE_CHECKING

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.storage.addresses import place

if TYPE_CHECKING:
    from audit_helpers.measuring.log import Log
    from audit_helpers.predictions.finding import Finding

ORDER = 20


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "check",
        help="show what was read and what can be tested",
        description="Read a log, and say for each prediction whether it can be tested and what is missing.",
    )
    parser.add_argument("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    parser.add_argument("--json", action="store_true", help="print only the data object of results.json")
    add_log_options(parser)
    parser.set_defaults(func=check)


def check(args: argparse.Namespace) -> int:
    from audit_helpers.measuring.loading import load
    from audit_helpers.paradigms.declarations import read_declarations
    from audit_helpers.predictions.auditing import find

    log = load(args.logs, **given_options(args))
    read_declarations(log.settings.dimensions, log.dimensions)  # Refuses now what a run would refuse late.
    if args.json:
        print(json.dumps(log.describe(), indent=1))
        return 0
    print(*_what_was_read(log), "", sep="\n")
    for finding in find(log, robustness=False).values():
        print(f"{finding.prediction} {finding.claim}: {_testability(finding)}")
    return 0


def _what_was_read(log: "Log") -> list[str]:
    data, reading = log.describe(), log.reading
    lines = [f"Read {source.name}: {source.format}, {source.rows:,} rows" for source in reading.sources]
    lines += [f"  {line}" for line in (*reading.guesses, *reading.notes)]
    lines += [
        "",
        ", ".join(f"{data[name]:,} {name}" for name in ("judgments", "raters", "items", "sessions")),
    ]
    lines += ["These judgments are simulated."] * data["simulated"]
    counted = {
        "Choices": data["choices"],
        "Set aside": data["set_aside"],
        "Left out of the tests": data["left_out_of_tests"],
    }
    if len(log.dimensions) > 1:
        counted[f"Dimensions ({log.dimension} is the primary one)"] = log.dimensions
    for title, counts in counted.items():
        lines.append(f"{title}: {', '.join(f'{name} {count:,}' for name, count in counts.items()) or 'none'}")
    return lines + [f"From {data['start']} to {data['end']}"] * bool(data["start"])


def _testability(finding: "Finding") -> str:
    if finding.design is None:
        return f"cannot be tested.\n   {finding.summary}"
    if finding.obstacle:
        return f"gives an estimate, but no verdict.\n   {finding.summary}"
    skipped = "".join(f"\n   Not {name}: {reason}" for name, reason in finding.not_tested)
    return f"can be tested, {finding.design.replace('_', ' ')}.{skipped}"
