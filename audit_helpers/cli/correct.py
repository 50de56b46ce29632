"""`rater-audit correct`: write the log's labels with its supported shifts taken out."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import is_inside, place

if TYPE_CHECKING:
    from audit_helpers.corrections.exporting import TrlPairs
    from audit_helpers.corrections.labels import Labels
    from audit_helpers.corrections.scope import Scope
    from audit_helpers.settings import Settings

ORDER = 25


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "correct",
        help="write labels with the supported shifts taken out",
        description="Correct a log back to fresh raters. Only a shift that the audit supports is corrected.",
    )
    parser.add_argument("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    parser.add_argument(
        "--method",
        required=True,
        choices=("reweight", "normalise"),
        help="reweight changes each judgment's weight; normalise makes its label, p_a, a soft one",
    )
    parser.add_argument("--out", required=True, type=place, metavar="FILE", help=".csv, .jsonl or .parquet")
    parser.add_argument(
        "--format",
        choices=("table", "trl"),
        default="table",
        help="table (default): the plain columns, weight and p_a; trl: prompt, chosen and rejected, resampled",
    )
    parser.add_argument(
        "--correct-votes", action="store_true", help="also alter dimensions whose paradigm is authority"
    )
    add_log_options(parser)
    parser.set_defaults(func=correct)


def correct(args: argparse.Namespace) -> int:
    from audit_helpers.storage.config import FILE_SETTINGS, resolve_settings
    from audit_helpers.storage.copies import local_copies

    options = given_options(args)
    settings = resolve_settings(options.pop("config", None), **options)
    _check_out(args, settings)
    with local_copies() as copies:
        files: dict[str, Any] = {
            name: str(copies.fetch(place(given)))
            for name in FILE_SETTINGS
            if (given := getattr(settings, name))
        }
        _correct(args, [copies.fetch(log) for log in args.logs], replace(settings, **files))
    return 0


def _correct(args: argparse.Namespace, logs: list[Path], settings: "Settings") -> None:
    from audit_helpers.corrections.bias import measure_push
    from audit_helpers.corrections.exporting import corrected_table, require_texts, trl_pairs
    from audit_helpers.corrections.labels import METHODS
    from audit_helpers.corrections.scope import audit_shifts, choose_scopes
    from audit_helpers.measuring.loading import load_with
    from audit_helpers.reading import read_log
    from audit_helpers.storage.table_files import write_table

    log, for_trl = load_with(logs, settings), args.format == "trl"
    if for_trl:
        require_texts(log)
    scopes = choose_scopes(audit_shifts(log), args.correct_votes)[: 1 if for_trl else None]
    pushes = [measure_push(scope.log, scope.to_correct) for scope in scopes]
    labels = [METHODS[args.method](push) for push in pushes]

    # The log keeps scores in place of texts, so the files are read once more.
    reading = read_log(logs, settings)
    if reading.sources != log.reading.sources:
        raise InputError(f"{args.logs[0]}: the log changed while it was being read. Correct a finished copy.")
    withheld = _from_state_file(settings, list(reading.judgments))
    corrected = [(scope.log, own) for scope, own in zip(scopes, labels, strict=True)]
    table = corrected_table(reading.judgments, corrected, withheld)

    lines = ["These judgments are simulated."] * bool(log.simulated)
    for scope, own in zip(scopes, labels, strict=True):
        lines.append(f"{scope.log.dimension}: {' '.join(_what_was_done(scope, own, args.method))}")
    if for_trl:
        resampled = trl_pairs(table, log, pushes[0].total)
        table = resampled.pairs
        lines += _what_was_resampled(resampled)
        if len(log.dimensions) > 1:
            lines.append(f"The file holds only {log.dimension}. Choose another with --dimension.")
    elif withheld:
        lines.append(f"Left out, so that no rater is named beside them: {', '.join(withheld)} from --state.")
    if args.out.suffix.lower() == ".csv" and {"chosen", "response_a"} & set(table.columns):
        lines.append(
            "In CSV, text that a spreadsheet would run as a formula gets an apostrophe first. "
            "To keep every text exact, write .jsonl or .parquet."
        )
    write_table(table, args.out)
    print(*lines, f"Wrote {len(table):,} {'pairs' if for_trl else 'judgments'} to {args.out}.", sep="\n")


def _check_out(args: argparse.Namespace, settings: "Settings") -> None:
    from audit_helpers.reading.files import list_files
    from audit_helpers.storage.table_files import check_table_path

    inputs = [*list_files(args.logs, settings), settings.state, settings.ratings, args.config]
    check_table_path(args.out, inputs)
    for folder in args.logs:
        if is_inside(args.out, folder) and folder.is_dir():
            raise InputError(
                f"{args.out} is inside {folder}, and would be read as part of the log next time. "
                "Write it somewhere else."
            )


def _from_state_file(settings: "Settings", columns: list[str]) -> list[str]:
    from audit_helpers.measuring.log import STATE_MEASURES
    from audit_helpers.reading.state import read_state

    given = read_state(settings.state, settings).columns if settings.state else {}
    return [name for name in (*STATE_MEASURES, "group") if name in given and name in columns]


def _what_was_done(scope: "Scope", labels: "Labels", method: str) -> list[str]:
    from audit_helpers.corrections.scope import holds_votes, name_shifts

    log, said = scope.log, []
    if not scope.to_correct:
        said += [*scope.caveats(), "Weights are 1 and labels are unchanged."]
    else:
        said.append(f"Corrected the shift in {name_shifts(scope.to_correct)}, back to the lowest state.")
        if method == "reweight":
            said.append(
                f"Weights run from {labels.weight.min():.2f} to {labels.weight.max():.2f}, "
                f"and keep {labels.effective_share:.0%} of the effective sample."
            )
        else:
            moved = (log.tested["first"] - labels.first).abs()
            said.append(
                f"{(moved > 0).sum():,} labels moved, which adds up to {moved.sum():,.0f} whole choices."
            )
        if labels.reached < 0.95:
            said.append(
                f"The shift is too large to take out whole: about {labels.reached:.0%} of it is gone."
            )
        if unknown := log.tested[[m.state for m in scope.to_correct]].isna().any(axis=1).sum():
            said.append(f"{unknown:,} judgments lack a state, and are not corrected along it.")
        if holds_votes(log, log.dimension):
            said.append("These labels are votes, and were altered because of --correct-votes.")
        said += scope.caveats()
    if aside := log.reading.set_aside.get(log.dimension):
        said.append(f"Set aside when reading, and not written: {_counted(aside)}.")
    return said


def _what_was_resampled(resampled: "TrlPairs") -> list[str]:
    others = dict(resampled.left_out)
    lines = [
        f"{others.pop('a tie', 0):,} ties were left out, since a pair needs a chosen and a rejected text."
    ]
    if others:
        lines.append(f"Also left out: {_counted(others)}.")
    if resampled.dropped or resampled.repeated:
        lines.append(
            f"In place of weights, {resampled.dropped:,} judgments were dropped and "
            f"{resampled.repeated:,} copies added."
        )
    if resampled.swapped:
        lines.append(f"In place of soft labels, {resampled.swapped:,} pairs were swapped.")
    return lines


def _counted(reasons: dict[str, int]) -> str:
    return ", ".join(f"{count:,} ({reason})" for reason, count in reasons.items())
