"""Run jobs side by side, each in a process of its own, on this machine or on a cluster's workers."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import TYPE_CHECKING

from audit_helpers.parallel import SCHEDULER_VARIABLE, connect
from audit_helpers.tools.compare.causes import UNKNOWN
from audit_helpers.tools.compare.datasets import Job, Outcome

if TYPE_CHECKING:
    from distributed import Client

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_SECONDS_BETWEEN_LOOKS = 0.2
_SECONDS_TO_CLEAN_UP = 30
# Each job holds a whole log in memory, so a large machine does not get one for each core unasked.
MOST_JOBS_UNASKED = 4


def run_jobs(jobs: Sequence[Job], at_once: int | None, on_done: Callable[[Outcome], None]) -> list[Outcome]:
    """An outcome for each job, in order. An interrupt stops them all."""
    stopping = threading.Event()
    with connect() as client:
        room = sum(client.nthreads().values()) if client else min(os.cpu_count() or 1, MOST_JOBS_UNASKED)

        def run(job: Job) -> Outcome:
            return (
                _on_cluster(client, job, stopping.is_set) if client else _in_a_process(job, stopping.is_set)
            )

        threads = ThreadPoolExecutor(at_once or room or 1)
        try:
            futures = [threads.submit(run, job) for job in jobs]
            for future in as_completed(futures):
                on_done(future.result())
            return [future.result() for future in futures]
        finally:
            stopping.set()
            threads.shutdown(cancel_futures=True)


def _in_a_process(job: Job, should_stop: Callable[[], bool]) -> Outcome:
    # A job that waited for the cluster's workers could be holding the last of them.
    environment = {name: value for name, value in os.environ.items() if name != SCHEDULER_VARIABLE}
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as complaints:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "audit_helpers.tools.compare.job"],
            stdin=subprocess.PIPE,
            stdout=printed,
            stderr=complaints,
            env=environment | dict.fromkeys(_THREAD_LIMITS, "1"),
        )
        _see_through(process, pickle.dumps(job), should_stop)
        printed.seek(0)
        with suppress(ValueError, IndexError, TypeError):
            return Outcome(**json.loads(printed.read().splitlines()[-1]))
        complaints.seek(0)
        last_words = complaints.read().decode(errors="replace")[-2000:]
    return Outcome(job.dataset.name, message=f"{UNKNOWN}\n{last_words}".strip(), cause=UNKNOWN)


def _see_through(process: "subprocess.Popen[bytes]", job: bytes, should_stop: Callable[[], bool]) -> None:
    assert process.stdin is not None
    try:
        with suppress(OSError), process.stdin:  # Closing it tells the job to stop.
            process.stdin.write(job)
            process.stdin.flush()
            while process.returncode is None and not should_stop():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_BETWEEN_LOOKS)
    finally:
        try:
            process.wait(_SECONDS_TO_CLEAN_UP)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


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

    return _in_a_process(job, is_unwanted)
