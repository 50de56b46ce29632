"""The process that audits one dataset. It reads a pickled Job from stdin, and prints an Outcome as JSON.

It stops, with its kernel, as soon as stdin closes. That happens however the process that started it ends.
"""

import json
import os
import pickle
import shutil
import signal
import threading
import traceback
from contextlib import suppress
from dataclasses import asdict, replace

from audit_helpers.bundled import notebooks_folder
from audit_helpers.errors import InputError, NotebookError
from audit_helpers.report.build import NamedAfterRater, make_report
from audit_helpers.report.integrity.record import names_in, record_digest
from audit_helpers.report.publishing import STAGING_PREFIX, published_results
from audit_helpers.report.series import find_notebooks
from audit_helpers.report.uploading import remove_folder
from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.log_folders import logs_in
from audit_helpers.tools.compare.causes import cause_of_bad_input, cause_of_failed_cell
from audit_helpers.tools.compare.datasets import FOLDER, Job, Outcome


def audit_dataset(job: Job) -> Outcome:
    failed = Outcome(job.dataset.name)
    try:
        return _audit(job)
    except InputError as error:
        cause = cause_of_bad_input(str(error), _file_names(job.dataset.log))
        return replace(failed, message=str(error), cause=cause, bad_input=True)
    except NotebookError as error:
        return replace(failed, message=str(error), cause=cause_of_failed_cell(str(error)))
    except Exception as error:
        return replace(
            failed, message=traceback.format_exc(), cause=f"It failed with {type(error).__name__}."
        )


def _audit(job: Job) -> Outcome:
    dataset, config = job.dataset, job.own_config()
    options = {**job.options, **({"config": config} if config else {})}
    resolve_settings(**options)
    notebooks = find_notebooks(job.notebooks or notebooks_folder())
    parameters = {"log_path": [dataset.log], **options}

    def report(name: str, named_after: tuple[str, ...]) -> Outcome:
        out = job.out / FOLDER / name
        abandoned = [out / entry for entry in names_in(out) if entry.startswith(STAGING_PREFIX)]
        make_report(notebooks, parameters, out, named_after=named_after)
        for folder in abandoned:  # by an attempt whose machine was lost
            if isinstance(folder, Address):
                remove_folder(folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)
        if not {"data", "predictions", "conclusion"} <= published_results(out).keys():
            raise InputError(
                "no notebook drew a conclusion. Restore the conclusion notebook with rater-audit init."
            )
        return Outcome(name, record_digest(out), str(config) if config else None)

    try:
        return report(dataset.name, dataset.named_after)
    except NamedAfterRater:
        return report(dataset.neutral_name, ())


def _file_names(log: Place) -> set[str]:
    with suppress(InputError, OSError):
        return {log.name, *(file.name for file in (logs_in(log) if log.is_dir() else ()))}
    return {log.name}


def _interrupt_when_closed(lifeline: int) -> None:
    os.read(lifeline, 1)
    # Only a real signal wakes a main thread that is waiting for the kernel.
    os.kill(os.getpid(), signal.SIGINT) if os.name == "posix" else signal.raise_signal(signal.SIGINT)


def _interrupt_once(*_: object) -> None:
    """A second interrupt would cut the cleaning up short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    # A pipe that is being read must not be the stdin that other processes inherit: on Windows they would hang.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt_once)
    with open(lifeline, "rb", closefd=False) as stream:
        job = pickle.load(stream)
    threading.Thread(target=_interrupt_when_closed, args=[lifeline], daemon=True).start()
    print(json.dumps(asdict(audit_dataset(job))), flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
