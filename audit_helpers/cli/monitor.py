"""`rater-audit monitor`: add a delivery to a history, raise alerts, and render the dashboard."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli import FAILED, NO_VERDICT
from audit_helpers.cli.arguments import DASHBOARD, WEBHOOK_VARIABLE, given_options
from audit_helpers.errors import InputError, NotebookError
from audit_helpers.report.build import make_report
from audit_helpers.report.publishing import REPORT, published_results, recover
from audit_helpers.report.series import find_notebooks
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.manifest import published_names
from audit_helpers.tools.monitor.adding import add_delivery, arrivals, read_delivery
from audit_helpers.tools.monitor.history import FILE, local_folder, taking_turns
from audit_helpers.tools.monitor.review import Review, mark_dealt_with, review_history
from audit_helpers.tools.monitor.status import Status, status_of
from audit_helpers.tools.monitor.webhook import Undelivered, announce, check_url


def monitor(args: argparse.Namespace) -> int:

    folder, settings = local_folder(args.history), resolve_settings(**given_options(args))
    if webhook := args.webhook or os.environ.get(WEBHOOK_VARIABLE):
        check_url(webhook)
    if args.watch:
        if args.dealt_with or not args.logs:
            raise InputError(
                "--watch takes a folder as LOG, and no --dealt-with.", "Mark a week in a run of its own."
            )
        return _watch(args.logs, folder, settings, webhook, is_gate=bool(args.fail_on))
    if args.dealt_with:  # First, since the user has not seen what this run's rows hold.
        mark_dealt_with(folder, args.dealt_with)
    if args.logs:
        _add(args.logs, folder, settings)
    status, delivered = _review(folder, webhook)
    if not delivered:
        return FAILED
    if args.fail_on and status.state != "alert" and not status.testable:
        print("--fail-on alert cannot pass, as the latest period allows no verdict.", file=sys.stderr)
        return NO_VERDICT
    return int(bool(args.fail_on) and status.state == "alert")


def _watch(
    logs: Sequence[Place], folder: Path, settings: Settings, webhook: str | None, is_gate: bool
) -> int:

    followed = [log for log in logs if isinstance(log, Path) and log.is_dir()]
    if len(followed) < len(logs):
        other = next(log for log in logs if log not in followed)
        raise InputError(
            f"{other} is not a local folder, so --watch cannot follow it. Give the folder that files reach."
        )
    delivered = True
    try:
        print(f"Watching {', '.join(map(str, followed))}. Press Ctrl-C to stop.", flush=True)
        for files in arrivals(followed, settings):
            if not sum(_add_or_skip(file, folder, settings) for file in files):
                continue
            try:
                status, delivered = _review(folder, webhook)
                if is_gate and status.state == "alert":
                    return 1 if delivered else FAILED
            except (InputError, NotebookError) as error:  # A table may be open in a spreadsheet just now.
                print(f"rater-audit: {error}", file=sys.stderr)
            sys.stdout.flush()
    except KeyboardInterrupt:
        print("Stopped watching.")
    return 0 if delivered else FAILED


def _add_or_skip(file: Path, folder: Path, settings: Settings) -> bool:
    try:
        _add([file], folder, settings)
    except InputError as error:
        print(f"rater-audit: skipped a file until it changes. {error}", file=sys.stderr, flush=True)
        return False
    return True


def _add(logs: Sequence[Place], folder: Path, settings: Settings) -> None:

    delivery = read_delivery(logs, settings)
    with taking_turns(folder):
        receipt = add_delivery(folder, delivery)
    counts = {
        "Added": receipt.added,
        "Already known": receipt.known,
        "Changed, and kept as they were": receipt.changed,
    }
    counts |= {f"Set aside ({reason})": count for reason, count in receipt.set_aside.items()} or {
        "Set aside": 0
    }
    lines = (f"{name}: {count:,} {'row' if count == 1 else 'rows'}" for name, count in counts.items())
    print(*receipt.notes, *lines, "", sep="\n")


def _review(folder: Path, webhook: str | None) -> tuple[Status, bool]:
    """Print the status, tell the webhook and render the dashboard. False if the webhook was not told."""

    with taking_turns(folder):
        review = review_history(folder)
        status = status_of(review)
        headline = f"Simulated data. {status.headline}" if review.simulated else status.headline
        print(headline, *status.lines, " ".join(["Next:", *status.next_steps]), "", sep="\n", flush=True)
        delivered = True
        try:
            if webhook and (sent := announce(folder, review, webhook)):
                print(f"Sent {sent} {'alert' if sent == 1 else 'alerts'} to the webhook.")
        except Undelivered as why:
            delivered = False
            print(
                f"rater-audit: the webhook was not told, as {why}. The next run tries again.", file=sys.stderr
            )
        print(f"Dashboard: {_render(folder, review)}")
    return status, delivered


def _render(folder: Path, review: Review) -> Place:

    out = folder / DASHBOARD
    recover(out)
    whole = all((out / name).is_file() for name in published_names(out))
    if whole and published_results(out).get("stamp") == review.stamp:
        return out / REPORT
    return make_report(find_notebooks(notebooks_folder() / "monitor"), {"history": folder / FILE}, out)
