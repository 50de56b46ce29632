"""Read and measure in one pass."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from audit_helpers.errors import InputError
from audit_helpers.log.build import build_log
from audit_helpers.log.definitions import as_table, define_styles
from audit_helpers.log.log import Log
from audit_helpers.parallel import THREADS, connect
from audit_helpers.reading import Reading, read_log
from audit_helpers.reading.files import Excerpt, Sources
from audit_helpers.scoring.cluster_loading import read_on_workers
from audit_helpers.scoring.rated_sample import read_rated_sample
from audit_helpers.scoring.score_check import SCALE, ScoreFit, check_score
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.scoring.texts import TextMeasurer
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings

SECONDS_BEFORE_PROGRESS = 5


def load(
    source: Sources,
    columns: Mapping[str, str] | None = None,
    choices: Mapping[str, str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Log:
    """Read a log from a path, several paths or a DataFrame, and score its texts.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        Files, folders or addresses, in any format that docs/formats.md lists.
    columns : dict, optional
        Plain column names to the log's own, where they are not recognised: ``{"rater": "worker"}``.
    choices : dict, optional
        Patterns to what they mean: a, b, much-a, much-b, tie or skip.
    config : path, optional
        An audit.toml.
    **settings
        Any other key of audit.toml, which wins over the file. The usual ones are ``by=["site"]`` to break the
        measures down, ``scale="1:5"`` for ratings, ``state="survey.csv"`` for the raters' stress, and
        ``styles={"apology": ["sorry"]}`` for styles of your own.

    Returns
    -------
    Log

    Raises
    ------
    InputError
        For input that cannot be read as it is. It names the cause and the fix.

    Examples
    --------
    >>> log = ah.load(log_file, styles={"apology": ["sorry", "I apologise"]})
    >>> log.kind, "apology" in log.styles
    ('pairs', True)
    """
    config_path = None if config is None else str(config)
    return load_with(source, resolve_settings(config_path, columns=columns, choices=choices, **settings))


def load_with(source: Sources, settings: Settings) -> Log:
    return load_with_reading(source, settings)[0]


def load_with_reading(source: Sources, settings: Settings) -> tuple[Log, Reading]:
    """The log, and the plain rows that it was built from."""
    settings = replace(
        settings, styles={name: as_table(name, style) for name, style in settings.styles.items()}
    )
    styles = define_styles(settings)
    score_fit = _check_score(settings.ratings, settings) if settings.ratings else None
    if score_fit and styles["authenticity"].source == "built_in":
        styles["authenticity"] = replace(
            styles["authenticity"],
            validity=max(score_fit.validity or 0.0, 0.0),
            rated_by_model=score_fit.rated_by_model,
        )
    reading, pairs = read_and_score(source, settings, styles)
    unused_fits = [str(style.unused_fit) for style in styles.values() if style.unused_fit]
    reading = replace(reading, warnings=(*reading.warnings, *unused_fits))
    log = build_log(reading, pairs, settings, styles)
    return replace(log, score_fit=score_fit, source=_kept(source)), reading


def _kept(source: Sources) -> Sources:
    """The source as it is now, whatever is later done to the frame or the working folder."""
    if isinstance(source, pd.DataFrame):
        return source.copy(deep=False)
    if isinstance(source, Excerpt):
        return source
    paths = [source] if isinstance(source, str | PathLike) else source
    return [path if "://" in str(path) else Path(path).expanduser().absolute() for path in paths]


def read_and_score(
    source: Sources, settings: Settings, styles: Mapping[str, Style] = STYLES
) -> tuple[Reading, pd.DataFrame]:
    """The rows with measures in place of their texts, and the sample of pairs that keep theirs."""
    with connect() as cluster, _workers(cluster) as (workers, count), _progress() as progress:
        measurer = TextMeasurer(workers, at_once=count + 1, styles=styles, on_scored=progress.update)
        apart = partial(read_on_workers, workers, measurer) if cluster else None
        reading = read_log(source, settings, measurer.take, apart)
        return replace(reading, judgments=measurer.with_measures(reading.judgments)), measurer.sample


def _progress() -> tqdm:
    """A count of the responses scored, shown once a log has proved slow. A scheduler's log gets fewer lines."""
    # Under `run` it goes to the terminal, and not into the notebook that becomes the report.
    stream = sys.__stderr__ if os.environ.get("RATER_AUDIT_RUN") else sys.stderr
    watched = stream is not None and (
        stream.isatty() or ("ipykernel" in sys.modules and stream is sys.stderr)
    )
    return tqdm(
        desc="Scoring",
        unit=" responses",
        unit_scale=True,
        file=stream,
        leave=False,
        delay=SECONDS_BEFORE_PROGRESS,
        mininterval=0.5 if watched else SECONDS_BEFORE_PROGRESS,
    )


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


def _check_score(path: str, settings: Settings) -> ScoreFit:
    sample = read_rated_sample(path, settings, SCALE)
    try:
        return check_score(sample)
    except InputError as error:
        raise error.at(Path(path).name, None) from None
