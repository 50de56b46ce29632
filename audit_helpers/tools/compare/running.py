"""Name the datasets of a comparison, and audit them side by side, on this machine or on a cluster's workers.

A job's work is all in its kernel, which is a process of its own. So a thread is enough to see it through, and a
kernel that is killed fails no other job.
"""

import os
import re
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm import tqdm

from audit_helpers.errors import InputError, NotebookError
from audit_helpers.parallel import connect
from audit_helpers.report.build import NamedAfterRater, make_report
from audit_helpers.report.executing import KERNEL_DIED, SECONDS_BETWEEN_LOOKS
from audit_helpers.report.publishing import published_results, recover, remove_if_empty, staging_folder
from audit_helpers.report.record import record_digest
from audit_helpers.report.series import find_notebooks
from audit_helpers.storage.addresses import Place, is_inside, resolved
from audit_helpers.storage.config import CONFIG_NAME, resolve_settings
from audit_helpers.storage.log_folders import RECORD, SUFFIXES

if TYPE_CHECKING:
    from distributed import Client

FOLDER = "datasets"
_ENDING = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})?(\.gz)?$", re.IGNORECASE)
Value = TypeVar("Value")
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


@dataclass(frozen=True)
class Job:
    """All that is needed to audit one dataset. Paths are absolute, since a worker may be in another folder."""

    log: Place
    name: str
    named_after: tuple[str, ...]
    """The names in the log's path that `name` was made from."""
    neutral_name: str
    """For use if one of those turns out to hold a rater's id."""
    folder: Place
    """Where each dataset gets a folder of its name."""
    options: Mapping[str, Any]
    config: Place | None
    """The dataset's own settings, if it has any."""
    notebooks: Sequence[Path]


@dataclass
class Outcome:
    name: str
    digest: str | None = None
    """None if the audit failed."""
    cause: str = ""
    """What the index may say of a failure."""
    message: str = ""
    """The whole error, for the terminal."""
    bad_input: bool = False


def plan_jobs(
    logs: Sequence[Place], out: Place, options: Mapping[str, object], configs: Place | None, notebooks: Path
) -> list[Job]:
    """Each is called after its file or folder; where that is not enough, also after its parent, then its number."""
    logs = [Path(os.path.abspath(log)) if isinstance(log, Path) else log for log in logs]
    folder = _absolute(out / FOLDER)
    for log, times in Counter(map(resolved, logs)).items():
        if times > 1:
            raise InputError(f"{log} is given {times} times. Give each dataset once.")
        if is_inside(out, log):
            raise InputError(f"{out} is inside the dataset {log}, and would be read too. Give another --out.")
        if is_inside(log, folder):
            raise InputError(f"{log} is inside {out / FOLDER}, where the audits go. Give another --out.")
    series = find_notebooks(notebooks.absolute())
    options = {name: _absolute(value) for name, value in options.items()}
    stems = [_folder_name(_stem(log)).casefold() for log in logs]
    neutral_names = [f"dataset-{at + 1}" for at in range(len(logs))]
    taken, jobs = set(neutral_names), []
    for log, stem, neutral in zip(logs, stems, neutral_names, strict=True):
        parents = [log.parent.name] if stems.count(stem) > 1 else []
        name = _folder_name("-".join([*parents, _stem(log)]))
        name = neutral if name in ("", neutral) else _free(name, taken)
        config = _own_config(log, _absolute(configs))
        jobs.append(Job(log, name, (*parents, log.name), neutral, folder, options, config, series))
    return jobs


def _own_config(log: Place, configs: Place | None) -> Place | None:
    candidates = [folder / f"{_stem(log)}.toml" for folder in (configs, log.parent) if folder]
    if log.is_dir():
        candidates.append(log / CONFIG_NAME)
    return next((file for file in candidates if file.is_file()), None)


def _absolute(value: Value) -> Value:
    return value.absolute() if isinstance(value, Path) else value


def _stem(log: Place) -> str:
    return _ENDING.sub("", log.name)


def _folder_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)[:60].strip(".-")


def _free(name: str, taken: set[str]) -> str:
    """Some file systems ignore case."""
    free, number = name, 1
    while free.casefold() in taken:
        number += 1
        free = f"{name}-{number}"
    taken.add(free.casefold())
    return free


def audit_all(jobs: Sequence[Job], at_once: int | None) -> list[Outcome]:
    """An outcome for each job, in order, as the index may show it. An interrupt stops them all."""
    folder, stopping = jobs[0].folder, threading.Event()
    outcomes = {}
    with ExitStack() as stack:
        # Refuse now a folder that cannot be written. A job that fails must not tidy away one that others need.
        stack.enter_context(staging_folder(folder))
        if isinstance(folder, Path):
            # A killed job leaves its folder, which may be named after a rater.
            for earlier in folder.glob("[!.]*/"):
                recover(earlier)
                remove_if_empty(earlier)
        client = stack.enter_context(connect())
        room = sum(client.nthreads().values()) if client else min(os.cpu_count() or 1, MOST_JOBS_UNASKED)
        run: Callable[..., Outcome] = partial(_on_cluster, client) if client else _outcome
        threads = ThreadPoolExecutor(at_once or room or 1)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(stopping.set)
        futures = {threads.submit(run, job, stopping.is_set): job for job in jobs}
        for future in tqdm(as_completed(futures), total=len(jobs), unit="dataset", leave=False, disable=None):
            job = futures[future]
            outcome = outcomes[job.name] = future.result()
            said = f"done, with the settings in {job.config}" if job.config else "done"
            if not outcome.digest:
                said = f"failed. {outcome.message or outcome.cause}"
            tqdm.write(f"[{len(outcomes)}/{len(jobs)}] {outcome.name}: {said}", file=sys.stderr)
    # If some are named after raters, a log that failed cannot say whether it is.
    some_renamed = any(outcome.name != name for name, outcome in outcomes.items())
    for job in jobs:
        if some_renamed and not outcomes[job.name].digest:
            outcomes[job.name].name = job.neutral_name
    return [outcomes[job.name] for job in jobs]


def _outcome(job: Job, should_stop: Callable[[], bool]) -> Outcome:
    try:
        return _audit(job, should_stop)
    except Exception as error:
        message = str(error) if isinstance(error, InputError | NotebookError) else traceback.format_exc()
        return Outcome(job.name, None, _shareable_cause(error), message, isinstance(error, InputError))


def _audit(job: Job, should_stop: Callable[[], bool]) -> Outcome:
    options = {**job.options, "config": job.config} if job.config else job.options
    resolve_settings(**options)
    parameters, out = {"log_path": [job.log], **options}, job.folder / job.name
    try:
        make_report(job.notebooks, parameters, out, named_after=job.named_after, should_stop=should_stop)
    except NamedAfterRater:
        return _audit(replace(job, name=job.neutral_name, named_after=()), should_stop)
    if not {"data", "predictions", "conclusion"} <= published_results(out).keys():
        remedy = "Restore the conclusion notebook with rater-audit init."
        raise InputError("No notebook drew a conclusion.", remedy, code="no_conclusion")
    return Outcome(job.name, record_digest(out))


def _shareable_cause(error: Exception) -> str:
    """Only the error's code and row.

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


def _on_cluster(client: "Client", job: Job, should_stop: Callable[[], bool]) -> Outcome:
    """If its worker dies, the scheduler gives the job to another."""
    try:
        future = client.submit(_on_a_worker, job, pure=False)
        while not future.done():
            if should_stop():
                future.cancel()
                return Outcome(job.name, cause="It was interrupted.")
            with suppress(TimeoutError):
                future.exception(SECONDS_BETWEEN_LOOKS)
        outcome = future.result()
    except Exception as error:
        cause = f"The cluster could not finish it ({type(error).__name__}). Its workers may have run out of memory."
        return Outcome(job.name, cause=cause)
    own = job.folder / outcome.name
    if outcome.digest and not ((own / RECORD).is_file() and record_digest(own) == outcome.digest):
        cause = "Its results are not in the output folder. Every worker must see the same folder."
        return Outcome(outcome.name, cause=cause)
    return outcome


def _on_a_worker(job: Job) -> Outcome:
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def is_unwanted() -> bool:
        # Dask lets a cancelled task run to its end.
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    return _outcome(job, is_unwanted)
