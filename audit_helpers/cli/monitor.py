"""`rater-audit monitor`: add a delivery to a history, raise alerts, and render the dashboard."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from time import sleep

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli import CONDITION_MET, FAILED, gate
from audit_helpers.cli.arguments import DASHBOARD, WEBHOOK_VARIABLE, given_options
from audit_helpers.errors import InputError, NotebookError
from audit_helpers.findings import wording
from audit_helpers.reading.files import list_files
from audit_helpers.report.build import make_report
from audit_helpers.report.publishing import REPORT, published_results, recover
from audit_helpers.report.series import find_notebooks
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.log_folders import published_names
from audit_helpers.tools.monitor.adding import add_delivery, read_delivery
from audit_helpers.tools.monitor.history import FILE, local_folder, taking_turns
from audit_helpers.tools.monitor.review import Review, mark_dealt_with, review_history
from audit_helpers.tools.monitor.status import Status, status_of
from audit_helpers.tools.monitor.webhook import Undelivered, announce, check_url

SECONDS_BETWEEN_LOOKS, STILL_LOOKS = 1.0, 3
Stamp = tuple[Path, int, int]
"""A file, its size and when it was last written."""


def monitor(args: argparse.Namespace) -> int:
    folder, settings = local_folder(args.history), resolve_settings(**given_options(args))
    if webhook := args.webhook or os.environ.get(WEBHOOK_VARIABLE):
        check_url(webhook)
    if args.watch:
        if args.dealt_with or not args.logs:
            cause = "--watch takes a folder as LOG, and no --dealt-with."
            raise InputError(cause, "Mark a week in a run of its own.")
        return _watch(args.logs, folder, settings, webhook, is_gate=bool(args.fail_on))
    if args.dealt_with:  # First, since the user has not seen what this run's rows hold.
        mark_dealt_with(folder, args.dealt_with)
    if args.logs:
        _add(args.logs, folder, settings)
    status, failure = _review(folder, webhook)
    return failure or gate(args.fail_on, status.state == "alert", status.testable, "the latest period")


def _watch(logs: list[Place], folder: Path, settings: Settings, webhook: str | None, is_gate: bool) -> int:
    followed = [log for log in logs if isinstance(log, Path) and log.is_dir()]
    if others := [log for log in logs if log not in followed]:
        cause = f"{others[0]} is not a local folder, so --watch cannot follow it."
        raise InputError(cause, "Give the folder that files reach.")
    failure = 0
    try:
        print(f"Watching {', '.join(map(str, followed))}. Press Ctrl-C to stop.", flush=True)
        for files in _arrivals(followed, settings):
            if not sum(_add_or_skip(file, folder, settings) for file in files):
                continue
            try:
                status, failure = _review(folder, webhook)
                if is_gate and status.state == "alert":
                    return failure or CONDITION_MET
            except (InputError, NotebookError) as error:  # A table may be open in a spreadsheet just now.
                _warn(error)
    except KeyboardInterrupt:
        print("Stopped watching.")
    return failure


def _add_or_skip(file: Path, folder: Path, settings: Settings) -> bool:
    try:
        _add([file], folder, settings)
    except InputError as error:
        _warn(f"skipped a file until it changes. {error}")
        return False
    return True


def _add(logs: Sequence[Place], folder: Path, settings: Settings) -> None:
    delivery = read_delivery(logs, settings)
    with taking_turns(folder):
        print(add_delivery(folder, delivery), end="\n\n", flush=True)


def _review(folder: Path, webhook: str | None) -> tuple[Status, int]:
    """Print the status, tell the webhook and render the dashboard. The code is FAILED if it was not told."""
    with taking_turns(folder):
        review = review_history(folder)
        status, failure = status_of(review), 0
        headline = f"Simulated data. {status.headline}" if review.simulated else status.headline
        print(headline, *status.lines, " ".join(["Next:", *status.next_steps]), "", sep="\n", flush=True)
        try:
            if webhook and (sent := announce(folder, review, webhook)):
                print(f"Sent {wording.counted(sent, 'alert')} to the webhook.")
        except Undelivered as why:
            failure = FAILED
            _warn(f"the webhook was not told, as {why}. The next run tries again.")
        print(f"Dashboard: {_render(folder, review)}", flush=True)
    return status, failure


def _warn(message: object) -> None:
    print(f"rater-audit: {message}", file=sys.stderr, flush=True)


def _render(folder: Path, review: Review) -> Place:
    out = folder / DASHBOARD
    recover(out)
    whole = all((out / name).is_file() for name in published_names(out))
    if whole and published_results(out).get("stamp") == review.stamp:
        return out / REPORT
    return make_report(find_notebooks(notebooks_folder() / "monitor"), {"history": folder / FILE}, out)


def _arrivals(folders: Sequence[Path], settings: Settings) -> Iterator[list[Path]]:
    """For ever, the files that are new or changed, and whose size and time have since held still."""
    looks: dict[Stamp, int] = {}
    while True:
        looks = {stamp: looks.get(stamp, -1) + 1 for stamp in _stamps(folders, settings)}
        if ready := [path for (path, size, _), count in looks.items() if count == STILL_LOOKS and size]:
            yield ready
        sleep(SECONDS_BETWEEN_LOOKS)


def _stamps(folders: Sequence[Path], settings: Settings) -> Iterator[Stamp]:
    for folder in folders:
        with suppress(InputError):  # It holds no log yet.
            for file in list_files(folder, settings):
                with suppress(OSError):  # It has just been moved away.
                    found = os.stat(str(file))
                    yield Path(str(file)), found.st_size, found.st_mtime_ns
