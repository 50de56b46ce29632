"""Read a log's files on a cluster's workers, a file to a task."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path

from audit_helpers.errors import InputError
from audit_helpers.reading.files import open_file
from audit_helpers.reading.gather import Gathered
from audit_helpers.scoring.styles import Style
from audit_helpers.scoring.texts import TextMeasurer
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place


def read_on_workers(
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
