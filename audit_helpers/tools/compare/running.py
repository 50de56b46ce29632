"""Audit the datasets of a comparison side by side, on this machine or on a cluster's workers.

A job's work is all in its kernel, which is a process of its own. So a thread is enough to see it through, and a
kernel that is killed fails no other job.
"""

import os
import re
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from audit_helpers.bundled import notebooks_folder
from audit_helpers.errors import InputError, NotebookError
from audit_helpers.parallel import SCHEDULER_VARIABLE, connect
from audit_helpers.report.build import NamedAfterRater, make_report
from audit_helpers.report.executing import KERNEL_DIED, Oversight
from audit_helpers.report.publishing import published_results
from audit_helpers.report.record import record_digest
from audit_helpers.report.series import find_notebooks
from audit_helpers.storage.config import resolve_settings
from audit_helpers.tools.compare.datasets import FOLDER, Job, Outcome

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_BETWEEN_LOOKS = 0.2
# Each job holds a whole log in memory, so a large machine does not get one for each core unasked.
MOST_JOBS_UNASKED = 4
# Any other code speaks for itself, as "unknown choice" does.
_IN_WORDS = {
    "bad_config": "its settings file has a mistake",
    "bad_setting": "a setting has a mistake",
    "no_file": "there is no such file",
    "no_log": "the folder holds no log",
    "over_limit": "it is past a size limit",
    "no_conclusion": "no notebook drew a conclusion",
    "would_overwrite": "its output would replace another file",
    "cannot_write": "its output cannot be written",
}
_ROW_NUMBER = re.compile(r"(row|record|line) [\d,]+")
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def audit_dataset(job: Job, should_stop: Callable[[], bool] = lambda: False) -> Outcome:
    """A failure is an outcome too."""
    # A job that waited for the cluster's workers could be holding the last of them.
    environment = {name: value for name, value in os.environ.items() if name != SCHEDULER_VARIABLE}
    environment |= dict.fromkeys(_THREAD_LIMITS, "1")
    try:
        return _audit(job, Oversight(quiet=True, environment=environment, should_stop=should_stop))
    except Exception as error:
        message = str(error) if isinstance(error, InputError | NotebookError) else traceback.format_exc()
        cause, bad_input = shareable_cause(error), isinstance(error, InputError)
        return Outcome(job.dataset.name, message=message, cause=cause, bad_input=bad_input)


def _audit(job: Job, oversight: Oversight) -> Outcome:
    dataset, config = job.dataset, job.own_config()
    options = {**job.options, "config": config} if config else job.options
    resolve_settings(**options)
    notebooks = find_notebooks(job.notebooks or notebooks_folder())
    parameters = {"log_path": [dataset.log], **options}

    def report(name: str, named_after: tuple[str, ...]) -> Outcome:
        out = job.out / FOLDER / name
        make_report(notebooks, parameters, out, named_after=named_after, oversight=oversight)
        if not {"data", "predictions", "conclusion"} <= published_results(out).keys():
            remedy = "Restore the conclusion notebook with rater-audit init."
            raise InputError("No notebook drew a conclusion.", remedy, code="no_conclusion")
        return Outcome(name, record_digest(out), str(config) if config else None)

    try:
        return report(dataset.name, dataset.named_after)
    except NamedAfterRater:
        return report(dataset.neutral_name, ())


def shareable_cause(error: Exception) -> str:
    """What the index may say of a failure: only the error's code and row.

    An error's sentence can quote a file's name, its header or a cell. A log that could not be read has not said who
    its raters are, so any of these may be a rater's id.
    """
    if isinstance(error, InputError):
        where = f" at {error.row}" if _ROW_NUMBER.fullmatch(error.row or "") else ""
        why = _IN_WORDS.get(error.code, error.code.replace("_", " "))
        return f"Its input was refused{where}" + ("." if error.code == "bad_input" else f": {why}.")
    if not isinstance(error, NotebookError):
        return f"It failed with {type(error).__name__}."
    if error.kind == KERNEL_DIED:
        return f"The kernel died in {error.where}. It may have run out of memory."
    return f"{error.where} failed with {error.kind}."


def run_jobs(jobs: Sequence[Job], at_once: int | None, on_done: Callable[[Outcome], None]) -> list[Outcome]:
    """An outcome for each job, in order. An interrupt stops them all."""
    stopping = threading.Event()
    with connect() as client:
        room = sum(client.nthreads().values()) if client else min(os.cpu_count() or 1, MOST_JOBS_UNASKED)
        run: Callable[..., Outcome] = partial(_on_cluster, client) if client else audit_dataset
        threads = ThreadPoolExecutor(at_once or room or 1)
        try:
            futures = [threads.submit(run, job, stopping.is_set) for job in jobs]
            for future in as_completed(futures):
                on_done(future.result())
            return [future.result() for future in futures]
        finally:
            stopping.set()
            threads.shutdown(cancel_futures=True)


def _on_cluster(client: "Client", job: Job, should_stop: Callable[[], bool]) -> Outcome:
    """If its worker dies, the scheduler gives the job to another."""
    try:
        future = client.submit(_on_a_worker, job, pure=False)
        while not should_stop():
            with suppress(TimeoutError):
                future.exception(_SECONDS_BETWEEN_LOOKS)
            if future.done():
                return future.result()
        future.cancel()
        cause = "It was interrupted."
    except Exception as error:
        cause = f"The cluster could not finish it ({type(error).__name__}). Its workers may have run out of memory."
    return Outcome(job.dataset.name, message=cause, cause=cause)


def _on_a_worker(job: Job) -> Outcome:
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def is_unwanted() -> bool:
        # Dask lets a cancelled task run to its end.
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    return audit_dataset(job, is_unwanted)
