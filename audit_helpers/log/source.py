"""Read a log's source and score its texts in one pass, on threads or on a cluster."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from audit_helpers.errors import InputError
from audit_helpers.parallel import RUN_VARIABLE, THREADS, connect
from audit_helpers.reading import Reading, read_log
from audit_helpers.reading.files import Excerpt, Sources, open_file
from audit_helpers.reading.gather import Gathered
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.scoring.texts import TextMeasurer
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place

SECONDS_BEFORE_PROGRESS = 5


def as_it_is_now(source: Sources) -> Sources:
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
    with connect() as cluster, ExitStack() as stack:
        if cluster:
            stack.enter_context(warnings.catch_warnings())
            # Texts travel in the task and are not scattered, so that it outlives a worker that dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            workers, count = cluster.get_executor(pure=False), sum(cluster.nthreads().values())
        else:  # Scoring is mostly in Arrow, which lets threads run side by side.
            workers, count = ThreadPoolExecutor(THREADS), THREADS
            stack.callback(workers.shutdown, cancel_futures=True)
        progress = stack.enter_context(_progress())
        measurer = TextMeasurer(workers, at_once=count + 1, styles=styles, on_scored=progress.update)
        apart = partial(_read_on_workers, workers, measurer) if cluster else None
        reading = read_log(source, settings, measurer.take, apart)
        return replace(reading, judgments=measurer.with_measures(reading.judgments)), measurer.sample


def read_again(
    source: Sources | None, settings: Settings, before: Reading, style: Style | None = None
) -> pd.DataFrame:
    """The rows of an earlier reading with their texts, which a log does not keep, or with a `style`'s scores."""
    if source is None:
        raise InputError("This log was not made by load, so its texts cannot be read again.")
    reading = (
        read_and_score(source, settings, {style.name: style})[0] if style else read_log(source, settings)
    )
    then, now = ([file.sha256 for file in each.sources] for each in (before, reading))
    if then != now and not isinstance(source, pd.DataFrame):
        raise InputError("The log's files have changed since it was loaded.", "Load it again.")
    return reading.judgments


def _progress() -> tqdm:
    """A count of the responses scored, shown once a log has proved slow. A scheduler's log gets fewer lines."""
    # Under `run` it goes to the terminal, and not into the notebook that becomes the report.
    stream = sys.__stderr__ if os.environ.get(RUN_VARIABLE) else sys.stderr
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


def _read_on_workers(
    workers: Executor, measurer: TextMeasurer, files: Sequence[Place], into: Gathered
) -> Iterator[Gathered | None]:
    """What was read from each file, or None where it has to be read here. A lone file always is, since its
    texts are then scored by all the workers and not by one."""
    if len(files) == 1:
        yield None
        return
    others = list(into.elsewhere)
    files = [file.absolute() if isinstance(file, Path) else file for file in files]
    tasks = [
        workers.submit(_read, file, _stamp(file), into.settings, others, measurer.styles) for file in files
    ]
    while tasks:
        gathered, measured = tasks.pop(0).result() or (None, None)
        if measured:
            measurer.merge(measured)
        yield gathered


def _read(
    file: Place,
    stamp: tuple[int, int] | None,
    settings: Settings,
    elsewhere: list[str],
    styles: Mapping[str, Style],
) -> tuple[Gathered, TextMeasurer] | None:
    if _stamp(file) != stamp:  # This worker does not share the folder.
        return None
    measurer = TextMeasurer(styles=styles)
    gathered = Gathered(settings, measurer.take, elsewhere)
    try:
        gathered.add(open_file(file, settings))
    except InputError:
        return None
    gathered.measure = None
    return gathered, measurer


def _stamp(file: Place) -> tuple[int, int] | None:
    if not (isinstance(file, Path) and file.is_file()):
        return None
    return file.stat().st_size, file.stat().st_mtime_ns
