"""`rater-audit plan`: hand out sentinels, second looks or a study, and say what power they give."""

import argparse
from dataclasses import fields

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.arguments import given_options
from audit_helpers.cli.run import report_and_conclude
from audit_helpers.report.record import file_hash
from audit_helpers.storage.config import resolve_settings
from audit_helpers.tools.plan.handouts import refuse_to_replace_work
from audit_helpers.tools.plan.request import Request


def plan(args: argparse.Namespace) -> None:
    asked = {part.name: value for part in fields(Request) if (value := getattr(args, part.name)) is not None}
    options = given_options(args)
    options.pop("budget", None)  # A study's, and not the setting of that name.
    # Bad input is refused now, before a kernel has started.
    request = Request(**asked)
    request.check_inputs(has_log=bool(args.logs), has_pairs=bool(args.pairs), has_bank=bool(args.bank))
    request.threshold(args.smallest_effect, resolve_settings(**options).smallest_effect)
    has_queue = args.sentinels and args.pairs and args.pairs.is_file()
    refuse_to_replace_work(args.out, file_hash(args.pairs) if has_queue else None)
    files = {"log_path": args.logs or None, "pairs_path": args.pairs, "bank_path": args.bank}
    report_and_conclude(notebooks_folder() / "plan", files | asked | options, args.out)
