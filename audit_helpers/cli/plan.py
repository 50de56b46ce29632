"""`rater-audit plan`: schedule second looks at a log's pairs, or a study, and say what power they give."""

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
        help="schedule second looks or a study that can settle the question",
        description="With --second-looks, say which of a log's pairs to show again, to whom and when. Otherwise, "
        "work out the raters, sessions and pairs that a study needs. Both write a pre-registration page, which "
        "states the power, and an audit.toml.",
    )
    add = parser.add_argument
    add(
        "logs",
        nargs="*",
        type=place,
        metavar="LOG",
        help="the log to pick second looks from, or to learn a study's noise and pace from",
    )
    add(
        "--shift",
        type=float,
        metavar="POINTS",
        help=f"the smallest shift worth finding (default: {Request.shift:g})",
    )
    add("--power", type=float, metavar="CHANCE", help=f"of finding that shift (default: {Request.power:g})")
    add(
        "--second-looks",
        metavar="SHARE",
        help="a budget of second looks, such as 10%% of the log, or a count",
    )
    add("--out", required=True, type=local_path, metavar="DIR", help="the folder to write to")
    add = parser.add_argument_group("a study").add_argument
    add("--pairs", type=place, metavar="FILE", help="the pairs to schedule: prompt, response_a, response_b")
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
    add_log_options(parser, without=["budget"])
    parser.set_defaults(func=plan)


def plan(args: argparse.Namespace) -> None:
    from audit_helpers.tools.plan.handouts import refuse_to_replace_work

    asked = {part.name: value for part in fields(Request) if (value := getattr(args, part.name)) is not None}
    options = given_parameters(args)
    options.pop("budget", None)  # A study's, and not the setting of that name.
    # Bad input is refused now, before a kernel has started.
    request = Request(**asked)
    request.check_inputs(has_log=bool(args.logs), has_pairs=args.pairs is not None)
    request.threshold(args.smallest_effect, resolve_settings(**options).smallest_effect)
    refuse_to_replace_work(args.out)
    parameters = {"log_path": args.logs or None, "pairs_path": args.pairs, **asked, **options}
    report_and_conclude(notebooks_folder() / "plan", parameters, args.out)
