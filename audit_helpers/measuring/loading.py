"""Read and measure in one pass."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.measuring.authenticity import ScoreFit, fit_to_ratings
from audit_helpers.measuring.build import build_log
from audit_helpers.measuring.cluster_loading import read_on_workers
from audit_helpers.measuring.log import Log
from audit_helpers.measuring.texts import TextMeasurer
from audit_helpers.parallel import THREADS, connect
from audit_helpers.reading import Reading, read_log
from audit_helpers.reading.files import open_file
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings

Sources: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame


def load(
    source: Sources,
    columns: Mapping[str, str] | None = None,
    choices: Mapping[str, str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Log:
    """Read a log from a path, several paths or a DataFrame, and score its texts.

    `columns` maps plain column names to the log's own, and `choices` maps patterns to a, b, tie or
    skip. Any other key of audit.toml may be given by name, such as `state="survey.csv"`, and wins
    over the file named by `config`. Raises `InputError` for input that cannot be read as it is.
    """
    config_path = None if config is None else str(config)
    return load_with(source, resolve_settings(config_path, columns=columns, choices=choices, **settings))


def load_with(source: Sources, settings: Settings) -> Log:
    score_fit = _fit_to_ratings(settings.ratings, settings) if settings.ratings else None
    log = build_log(*read_and_score(source, settings), settings)
    return replace(log, score_fit=score_fit, source=_kept(source))


def _kept(source: Sources) -> Sources:
    """The source as it is now, whatever is later done to the frame or the working folder."""
    if isinstance(source, pd.DataFrame):
        return source.copy(deep=False)
    paths = [source] if isinstance(source, str | PathLike) else source
    return [path if "://" in str(path) else Path(path).expanduser().absolute() for path in paths]


def read_and_score(source: Sources, settings: Settings) -> tuple[Reading, pd.DataFrame]:
    """The rows with measures in place of their texts, and the sample of pairs that keep theirs."""
    with connect() as cluster, _workers(cluster) as (workers, count):
        measurer = TextMeasurer(workers, at_once=count + 1)
        apart = partial(read_on_workers, workers, measurer) if cluster else None
        reading = read_log(source, settings, measurer.take, apart)
        return replace(reading, judgments=measurer.with_measures(reading.judgments)), measurer.sample


@contextmanager
def _workers(cluster: Any) -> Iterator[tuple[Executor, int]]:
    """The cluster's, else threads: scoring is mostly in Arrow, which lets them run side by side."""
    if cluster:
        with warnings.catch_warnings():
            # Texts travel in the task and are not scattered, so that it outlives a worker that dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield cluster.get_executor(pure=False), sum(cluster.nthreads().values())
        return
    threads = ThreadPoolExecutor(THREADS)
    try:
        yield threads, THREADS
    finally:
        threads.shutdown(cancel_futures=True)


def _fit_to_ratings(path: str, settings: Settings) -> ScoreFit:
    file = open_file(Path(path), replace(settings, sheet=None))
    try:
        rated = pd.concat([pd.DataFrame(), *file.batches], ignore_index=True)
        return fit_to_ratings(rated.rename(columns=lambda name: str(name).strip().lower()))
    except InputError as error:
        raise file.locate(error) from None
