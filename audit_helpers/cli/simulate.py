"""`rater-audit simulate`: write a simulated log with known truth."""

import argparse

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import place

MOST_WEEKS = 104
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
    "responses": (int, "in a world of rankings, 3 or 4 responses a task"),
    "careless": (float, "the share of raters who click at random, from 0 to 1"),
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
        "--weeks",
        type=int,
        metavar="N",
        help="write a file a week for `monitor`, into the folder --out. A planted taste shifts in the last third",
    )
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
    changes = {name: getattr(args, name) for name in _CHANGES if getattr(args, name) is not None}
    if args.weeks is not None:
        return _write_weeks(args, changes)
    for path in filter(None, (args.out, args.state_out)):
        check_table_path(path)
    simulated = simulation.simulate(args.world, seed=args.seed, **changes)
    write_table(simulated.judgments, args.out)
    if args.state_out:
        write_table(simulated.survey.assign(simulated=True), args.state_out)
    planted = ", ".join(f"{name} {points:g}" for name, points in simulated.truth.items())
    print(f"Wrote {len(simulated.judgments):,} simulated judgments to {args.out}. Planted: {planted}.")
    return 0


def _write_weeks(args: argparse.Namespace, changes: dict[str, float]) -> int:
    from audit_helpers.simulating.deliveries import simulate_weeks
    from audit_helpers.simulating.simulation import named_world
    from audit_helpers.storage.table_files import SUFFIXES, write_table

    if not 1 <= args.weeks <= MOST_WEEKS:
        raise InputError(f"--weeks is {args.weeks}. Give a number from 1 to {MOST_WEEKS}.")
    if args.state_out:
        raise InputError("Simulated weeks have no stress survey. Leave out --state-out, or --weeks.")
    world, clean = named_world(args.world, **changes), 2 * args.weeks // 3
    rows = simulate_weeks(world, args.weeks, args.seed, clean_weeks=clean, texts=True)
    # Given a file's name, such as log.parquet, the weeks are log-01.parquet and so on.
    pattern = args.out if args.out.suffix.lower() in SUFFIXES else args.out / "week.csv"
    for week, own in rows.groupby("week"):
        path = pattern.parent / f"{pattern.name.removesuffix(pattern.suffix)}-{week + 1:02}{pattern.suffix}"
        write_table(own.drop(columns="week").sort_values("time", kind="stable"), path)
        print(f"Wrote {len(own):,} simulated judgments to {path}.")
    if world.shift:
        print(f"Planted: shift {world.shift:g}, from week {clean + 1} on.")
    return 0
