"""`rater-audit correct`: write the log's labels with the shifts that were found taken out."""

import argparse
from typing import TYPE_CHECKING

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import is_inside, place

if TYPE_CHECKING:
    from audit_helpers.settings import Settings

ORDER = 25


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "correct",
        help="write labels with the shifts that were found taken out",
        description="Correct a log back to fresh raters. Only a shift that the audit calls found is corrected.",
    )
    parser.add_argument("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    parser.add_argument(
        "--method",
        required=True,
        choices=("reweight", "normalise"),
        help="reweight changes each judgment's weight; normalise changes its label: p_a, or corrected_rating",
    )
    parser.add_argument("--out", required=True, type=place, metavar="FILE", help=".csv, .jsonl or .parquet")
    parser.add_argument(
        "--format",
        choices=("table", "trl"),
        default="table",
        help="table (default): the plain columns, weight and p_a; trl: prompt, chosen and rejected, resampled",
    )
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also write this column, such as item, grade, row or one of your own (repeats)",
    )
    parser.add_argument(
        "--correct-votes", action="store_true", help="also alter dimensions whose paradigm is authority"
    )
    add_log_options(parser)
    parser.set_defaults(func=correct)


def correct(args: argparse.Namespace) -> int:
    from audit_helpers.corrections.writing import correct_files
    from audit_helpers.storage.config import resolve_settings
    from audit_helpers.storage.copies import local_copies

    options = given_options(args)
    settings = resolve_settings(options.pop("config", None), **options)
    _check_out(args, settings)
    with local_copies() as copies:
        files = {role: str(copies.fetch(place(given))) for role, given in settings.files().items()}
        lines = correct_files(
            [copies.fetch(log) for log in args.logs],
            settings.with_files(files),
            args.out,
            method=args.method,
            for_trl=args.format == "trl",
            keep=args.keep,
            correct_votes=args.correct_votes,
        )
    print(*lines, sep="\n")
    return 0


def _check_out(args: argparse.Namespace, settings: "Settings") -> None:
    from audit_helpers.storage.table_files import check_table_path

    check_table_path(args.out, [*args.logs, *settings.files().values(), args.config])
    for folder in args.logs:
        if is_inside(args.out, folder) and folder.is_dir():
            raise InputError(
                f"{args.out} is inside {folder}, and would be read as part of the log next time.",
                "Write it somewhere else.",
            )
