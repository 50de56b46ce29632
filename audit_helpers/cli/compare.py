"""`rater-audit compare`: audit many datasets side by side, and write an index that compares them."""

import argparse

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli import BAD_INPUT, FAILED, gate
from audit_helpers.cli.run import checked_parameters, report_and_conclude
from audit_helpers.errors import InputError
from audit_helpers.storage.results import RESULTS
from audit_helpers.tools.compare.running import FOLDER, audit_all, plan_jobs


def compare(args: argparse.Namespace) -> int:
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs is {args.jobs}. Give 1 or more.")
    if args.configs and not args.configs.is_dir():
        raise InputError(f"{args.configs} is not a folder. Give --configs a folder of NAME.toml files.")
    series = args.notebooks or notebooks_folder()
    jobs = plan_jobs(args.datasets, args.out, checked_parameters(args), args.configs, series)
    outcomes = audit_all(jobs, args.jobs)
    parts = {f"{FOLDER}/{outcome.name}": outcome.digest for outcome in outcomes if outcome.digest}
    failed = [outcome for outcome in outcomes if not outcome.digest]
    parameters = {
        "results": [args.out / folder / RESULTS for folder in parts],
        "links": [f"{folder}/report.html" for folder in parts],
        "failures": {outcome.name: outcome.cause for outcome in failed},
    }
    index = notebooks_folder() / "compare"
    conclusion = report_and_conclude(index, parameters, args.out, title=args.title, parts=parts)
    if failed:
        return BAD_INPUT if all(outcome.bad_input for outcome in failed) else FAILED
    return gate(args.fail_on, conclusion["shift"], conclusion["testable"], "a dataset")
