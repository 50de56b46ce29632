"""`rater-audit compare`: audit many datasets side by side, and write an index that compares them."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli import NO_VERDICT
from audit_helpers.cli.run import checked_parameters, report_and_conclude
from audit_helpers.errors import InputError
from audit_helpers.report.publishing import recover, require_writable, staging_folder
from audit_helpers.report.record import record_digest
from audit_helpers.report.series import find_notebooks
from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.manifest import RECORD
from audit_helpers.storage.results import RESULTS
from audit_helpers.tools.compare.datasets import FOLDER, Dataset, Job, Outcome, name_datasets
from audit_helpers.tools.compare.running import run_jobs


def compare(args: argparse.Namespace) -> int:

    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs is {args.jobs}. Give 1 or more.")
    if args.configs and not args.configs.is_dir():
        raise InputError(f"{args.configs} is not a folder. Give --configs a folder of NAME.toml files.")
    find_notebooks(args.notebooks or notebooks_folder())
    options = {name: _absolute(value) for name, value in checked_parameters(args).items()}
    datasets = name_datasets(args.datasets, args.out)
    shared = _absolute(args.out), options, _absolute(args.configs), _absolute(args.notebooks)
    done = count(1)

    def announce(outcome: Outcome) -> None:
        result = f"done, with the settings in {outcome.config}" if outcome.config else "done"
        result = result if outcome.digest else f"failed. {outcome.message}"
        progress.write(f"[{next(done)}/{len(datasets)}] {outcome.name}: {result}", file=sys.stderr)
        progress.update()

    with (
        _held_open(args.out),
        tqdm(total=len(datasets), unit="dataset", leave=False, disable=None) as progress,
    ):
        outcomes = run_jobs([Job(dataset, *shared) for dataset in datasets], args.jobs, announce)
    outcomes = _as_the_index_shows_them(outcomes, datasets, args.out)
    parts = {f"{FOLDER}/{outcome.name}": outcome.digest for outcome in outcomes if outcome.digest}
    failed = [outcome for outcome in outcomes if not outcome.digest]
    parameters = {
        "results": [args.out / folder / RESULTS for folder in parts],
        "links": [f"{folder}/report.html" for folder in parts],
        "failures": {outcome.name: outcome.cause for outcome in failed},
    }
    conclusion = report_and_conclude(
        notebooks_folder() / "compare", parameters, args.out, title=args.title, parts=parts
    )
    if failed:
        return 2 if all(outcome.bad_input for outcome in failed) else 3
    if args.fail_on and not conclusion["shift"] and not conclusion["testable"]:
        print(
            f"--fail-on {args.fail_on} cannot pass a dataset whose design allows no verdict.", file=sys.stderr
        )
        return NO_VERDICT
    return int(bool(args.fail_on and conclusion["shift"]))


def _absolute(value: Any) -> Any:
    return value.absolute() if isinstance(value, Path) else value


@contextmanager
def _held_open(out: Place) -> Iterator[None]:
    """Refuse now a folder that cannot be written. A job that fails must not tidy away one that others need."""

    if isinstance(out, Address):
        require_writable(out)
        yield
    else:
        with staging_folder(out / FOLDER):
            # A killed job leaves a folder behind, which may be named after a rater.
            for folder in (out / FOLDER).glob("[!.]*/"):
                recover(folder)
                with suppress(OSError):
                    folder.rmdir()
            yield


def _as_the_index_shows_them(
    outcomes: Sequence[Outcome], datasets: Sequence[Dataset], out: Place
) -> list[Outcome]:

    named_after_raters = any(
        one.name != dataset.name for one, dataset in zip(outcomes, datasets, strict=True)
    )
    shown = []
    for outcome, dataset in zip(outcomes, datasets, strict=True):
        folder = out / FOLDER / outcome.name
        if outcome.digest and not ((folder / RECORD).is_file() and record_digest(folder) == outcome.digest):
            cause = "Its results are not in the output folder. Every worker must see the same folder."
            print(f"{outcome.name}: {cause}", file=sys.stderr)
            outcome = Outcome(outcome.name, cause=cause)
        # A log that failed cannot say whether its name is a rater's.
        shown.append(
            replace(outcome, name=dataset.neutral_name)
            if named_after_raters and not outcome.digest
            else outcome
        )
    return shown
