"""`rater-audit simulate`: write a simulated log with known truth."""

import argparse

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import place

ORDER = 45
_CHANGES = {
    "shift": (
        float,
        "points of preference for the more authentic response, fresh to late; negative penalises it",
    ),
    "stress_effect": (float, "the same, from low to high stress"),
    "afternoon_shift": (float, "the same, from morning to afternoon"),
    "raters": (int, "how many raters"),
    "judgments": (int, "how many judgments"),
    "raters_per_item": (int, "how many raters judge each pair"),
}


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "simulate",
        help="write a simulated log with known truth",
        description="Simulate a support-chat labelling team. The options after --seed change the chosen world.",
    )
    parser.add_argument(
        "--out", required=True, type=place, metavar="FILE", help="the log, as .csv, .jsonl or .parquet"
    )
    parser.add_argument("--state-out", type=place, metavar="FILE", help="the stress survey, for --state")
    parser.add_argument(
        "--world",
        default="demo",
        metavar="NAME",
        help="such as clean, shift, vendor or ratings-shift; docs/simulator.md lists them all (default: demo)",
    )
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same log (default: 0)")
    for name, (kind, meaning) in _CHANGES.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=meaning)
    parser.set_defaults(func=simulate)


def simulate(args: argparse.Namespace) -> int:
    from audit_helpers.simulating import simulation
    from audit_helpers.storage.table_files import check_table_path, write_table

    if args.seed < 0:
        raise InputError(f"--seed is {args.seed}. Give a whole number, 0 or more.")
    for path in filter(None, (args.out, args.state_out)):
        check_table_path(path)
    changes = {name: getattr(args, name) for name in _CHANGES if getattr(args, name) is not None}
    simulated = simulation.simulate(args.world, seed=args.seed, **changes)
    write_table(simulated.judgments, args.out)
    if args.state_out:
        write_table(simulated.survey.assign(simulated=True), args.state_out)
    planted = ", ".join(f"{name} {points:g}" for name, points in simulated.truth.items())
    print(f"Wrote {len(simulated.judgments):,} simulated judgments to {args.out}. Planted: {planted}.")
    return 0
