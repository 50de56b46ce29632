"""`rater-audit verify`: name whatever has changed since a run."""

import argparse
import re
from collections import Counter

from audit_helpers.errors import InputError
from audit_helpers.report.record import FileStatus, verify_run


def verify(args: argparse.Namespace) -> int:
    digest = None if args.digest is None else args.digest.strip().lower()
    if digest is not None and not re.fullmatch("[0-9a-f]{64}", digest):
        raise InputError("--digest takes the 64 characters that the run printed after Digest.")
    checked = verify_run(args.folder, digest)
    if replaced := sum(one.status is FileStatus.REPLACED for one in checked):
        print(
            f"This run comes from another release of rater-audit, which shipped {replaced} of its files differently."
        )
        checked = [one for one in checked if one.status is not FileStatus.REPLACED]
    for one in checked:
        if one.status is not FileStatus.SAME:
            print(f"{one.status.capitalize():<10} {one.what}")
    counts = Counter(one.status for one in checked)
    differs = bool(counts.keys() - {FileStatus.SAME, FileStatus.UNCHECKED})
    tally = ", ".join(f"{counts[status]:,} {status}" for status in FileStatus if counts[status])
    if differs:
        print(f"This is not as recorded: {tally}.")
    elif counts[FileStatus.UNCHECKED]:
        print(f"Nothing has changed in what could be checked: {tally}.")
    else:
        print(f"All is as recorded: {len(checked):,} checked.")
    if digest is None:
        print("The record itself was taken on trust. To check it too, give the run's digest with --digest.")
    return int(differs or bool(args.fail_on and counts[FileStatus.UNCHECKED]))
