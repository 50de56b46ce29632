"""`rater-audit correct`: write the log's labels with the shifts that were found taken out."""

import argparse

from audit_helpers.cli.arguments import given_options
from audit_helpers.corrections.writing import correct_files
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import is_inside, place
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.copies import local_copies
from audit_helpers.storage.results import check_table_path


def correct(args: argparse.Namespace) -> None:
    settings = resolve_settings(**given_options(args))
    check_table_path(args.out, [*args.logs, *settings.files().values(), args.config])
    for folder in args.logs:
        if is_inside(args.out, folder) and folder.is_dir():
            cause = f"{args.out} is inside {folder}, and would be read as part of the log next time."
            raise InputError(cause, "Write it somewhere else.")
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
