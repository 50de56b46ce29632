"""`rater-audit demo`: the whole audit on the bundled, simulated log."""

import argparse
from pathlib import Path

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.run import report_and_conclude
from audit_helpers.storage.addresses import place

ORDER = 40


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "demo",
        help="audit a simulated log with a planted shift",
        description="Audit the bundled log of a simulated labelling team, which has a planted shift.",
    )
    parser.add_argument(
        "--out",
        type=place,
        default=Path("out", "demo"),
        metavar="DIR",
        help="the folder to write to (default: %(default)s)",
    )
    parser.set_defaults(func=demo)


def demo(args: argparse.Namespace) -> int:
    report_and_conclude(notebooks_folder(), {"log_path": None}, args.out)
    return 0
