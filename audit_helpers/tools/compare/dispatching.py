"""Run jobs side by side, on this machine or on a cluster's workers.

A job's work is all in its kernel, which is a process of its own. So a thread is enough to see it through, and a
kernel that is killed fails no other job.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from audit_helpers.parallel import connect
from audit_helpers.tools.compare.datasets import Job, Outcome
from audit_helpers.tools.compare.job import audit_dataset

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_BETWEEN_LOOKS = 0.2
# Each job holds a whole log in memory, so a large machine does not get one for each core unasked.
MOST_JOBS_UNASKED = 4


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
