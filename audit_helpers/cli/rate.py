"""`rater-audit rate`: draw a sample of responses to rate, to check the built-in score against."""

import argparse

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import place

ORDER = 50


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "rate",
        help="check the authenticity score against your own ratings",
        description="With --out, write a sample of the log's responses to rate from 1 (deflects or recites) to 5 "
        "(meets the feeling directly and personally). With --ratings, show how well the score fits your ratings.",
    )
    parser.add_argument("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    parser.add_argument("--out", type=place, metavar="FILE", help="the sample to write, as .csv")
    parser.add_argument(
        "--size", type=int, default=60, metavar="N", help="responses in the sample (default: 60)"
    )
    add_log_options(parser)
    parser.set_defaults(func=rate)


def rate(args: argparse.Namespace) -> int:
    import pandas as pd

    from audit_helpers.measuring.authenticity import sample_for_rating
    from audit_helpers.measuring.loading import load
    from audit_helpers.storage.table_files import check_table_path, write_table

    if args.out:
        check_table_path(args.out)
        if args.out.exists():
            raise InputError(f"{args.out} exists, and may hold ratings. Choose another name.")
    log = load(args.logs, **given_options(args))
    if fit := log.score_fit:
        print(
            f"On {fit.rated} rated responses, the score correlates with your ratings at {fit.correlation:.2f} "
            f"(95% interval {fit.ci[0]:.2f} to {fit.ci[1]:.2f})."
        )
    elif not args.out:
        raise InputError(
            "Give --out FILE for a sample to rate, or --ratings FILE for one that you have rated."
        )
    if args.out:
        sides = [
            log.pairs[["prompt", side]].rename(columns={side: "response"}) for side in ("first", "second")
        ]
        sample = sample_for_rating(pd.concat(sides, ignore_index=True), args.size, log.settings.seed)
        write_table(sample, args.out)
        print(
            f"Wrote {len(sample)} responses to {args.out}. Fill in rating, from 1 to 5, and pass the file "
            "with --ratings."
        )
    return 0
