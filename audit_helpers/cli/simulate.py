"""`rater-audit simulate`: write a simulated log with known truth."""

import argparse

from audit_helpers.cli.arguments import WORLD_CHANGES
from audit_helpers.errors import InputError
from audit_helpers.simulating import simulation
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.simulation import named_world
from audit_helpers.storage.results import SUFFIXES, check_table_path, write_table

MOST_WEEKS = 104


def simulate(args: argparse.Namespace) -> None:
    if args.seed < 0:
        raise InputError(f"--seed is {args.seed}. Give a whole number, 0 or more.")
    changes = {name: getattr(args, name) for name in WORLD_CHANGES if getattr(args, name) is not None}
    if args.weeks is not None:
        return _write_weeks(args, changes)
    if args.state_out == args.out:
        raise InputError("The survey would replace the log.", "Give --state-out another name than --out.")
    for path in filter(None, (args.out, args.state_out)):
        check_table_path(path)
    simulated = simulation.simulate(args.world, seed=args.seed, **changes)
    write_table(simulated.judgments, args.out)
    if args.state_out:
        write_table(simulated.survey.assign(simulated=True), args.state_out)
    planted = ", ".join(f"{name} {points:g}" for name, points in simulated.truth.items())
    print(f"Wrote {len(simulated.judgments):,} simulated judgments to {args.out}. Planted: {planted}.")


def _write_weeks(args: argparse.Namespace, changes: dict[str, float]) -> None:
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
