"""`rater-audit plan`: hand out sentinels, second looks or a study, and say what power they give."""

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
        help="plan sentinels, second looks or a study that can settle the question",
        description="With --sentinels, mix pairs of known contrast into a queue. With --second-looks, say which of "
        "a log's pairs to show again, to whom and when. Otherwise, size and schedule a study. Each writes tasks for "
        "Label Studio and Argilla, an audit.toml, and a page to pre-register, which states the power.",
    )
    add = parser.add_argument
    add(
        "logs",
        nargs="*",
        type=place,
        metavar="LOG",
        help="the log to pick second looks from, or to learn the raters' noise and pace from",
    )
    add(
        "--shift",
        type=float,
        metavar="POINTS",
        help=f"the smallest shift worth finding (default: {Request.shift:g})",
    )
    add("--power", type=float, metavar="CHANCE", help=f"of finding that shift (default: {Request.power:g})")
    add("--pairs", type=place, metavar="FILE", help="the tasks to hand out: prompt, response_a, response_b")
    add(
        "--sentinels",
        metavar="SHARE",
        help="the share of the queue to fill with sentinels, such as 5%%, or a count",
    )
    add("--bank", type=place, metavar="FILE", help="sentinels of your own: prompt, styled, plain, kind")
    add(
        "--second-looks",
        metavar="SHARE",
        help="a budget of second looks, such as 10%% of the log, or a count",
    )
    add("--out", required=True, type=local_path, metavar="DIR", help="the folder to write to")
    add("--raters", type=int, metavar="N", help="the size of your team; each rater gets a queue of their own")
    add(
        "--overlap",
        type=int,
        metavar="N",
        help="raters a task (default: 1 with sentinels, 4 to 10 in a study)",
    )
    add = parser.add_argument_group("a study").add_argument
    add("--budget", type=int, metavar="JUDGMENTS", help="the most judgments that you can pay for")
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
    request.check_inputs(
        has_log=bool(args.logs), has_pairs=args.pairs is not None, has_bank=args.bank is not None
    )
    request.threshold(args.smallest_effect, resolve_settings(**options).smallest_effect)
    refuse_to_replace_work(args.out, args.pairs if args.sentinels else None)
    parameters = {
        "log_path": args.logs or None,
        "pairs_path": args.pairs,
        "bank_path": args.bank,
        **asked,
        **options,
    }
    report_and_conclude(notebooks_folder() / "plan", parameters, args.out)
