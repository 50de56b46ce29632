"""`rater-audit plan`: size a study that the audit can settle, and write its schedule."""

import argparse
from dataclasses import fields

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.log_options import add_log_options, given_parameters, local_path
from audit_helpers.cli.run import report_and_conclude
from audit_helpers.storage.addresses import place
from audit_helpers.storage.config import resolve_settings
from audit_helpers.tools.plan.request import Request

ORDER = 60


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "plan",
        help="size a study and write its schedule",
        description="Work out the raters, sessions and pairs that it takes to find a shift. Writes a "
        "pre-registration page and audit.toml, and with --pairs the schedule, as CSV and as Label Studio tasks.",
    )
    add = parser.add_argument
    add("logs", nargs="*", type=place, metavar="LOG", help="a past log to learn noise and pace from")
    add("--shift", required=True, type=float, metavar="POINTS", help="the smallest shift worth finding")
    add("--out", required=True, type=local_path, metavar="DIR", help="the folder to write to")
    add("--pairs", type=place, metavar="FILE", help="the pairs to schedule: prompt, response_a, response_b")
    add("--power", type=float, metavar="CHANCE", help=f"of finding that shift (default: {Request.power:g})")
    add("--budget", type=int, metavar="JUDGMENTS", help="the most judgments that you can pay for")
    add("--raters", type=int, metavar="N", help="the size of your team; the plan then sets the sessions")
    add("--overlap", type=int, metavar="N", help="raters a pair (default: 4 to 10, by how well they agree)")
    add(
        "--contrasting",
        type=float,
        metavar="SHARE",
        help=f"the share of pairs that differ in the style (default: {Request.contrasting:g})",
    )
    add("--session-minutes", type=float, metavar="N", help="a session's length (default: the log's, else 60)")
    add("--seconds", type=float, metavar="N", help="the time a judgment takes (default: the log's, else 60)")
    add_log_options(parser)
    parser.set_defaults(func=plan)


def plan(args: argparse.Namespace) -> None:
    from audit_helpers.tools.plan.handouts import refuse_to_replace_work

    asked = {part.name: value for part in fields(Request) if (value := getattr(args, part.name)) is not None}
    options = given_parameters(args)
    # Bad input is refused now, before a kernel has started.
    Request(**asked).threshold(args.smallest_effect, resolve_settings(**options).smallest_effect)
    refuse_to_replace_work(args.out)
    parameters = {"log_path": args.logs or None, "pairs_path": args.pairs, **asked, **options}
    report_and_conclude(notebooks_folder() / "plan", parameters, args.out)
