"""Read logs, in whatever form they come, as one table of plain columns."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from pathlib import PurePath

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.files import Excerpt, Sources, left_out, list_files, open_file, open_files
from audit_helpers.reading.gather import Gathered, Measure
from audit_helpers.reading.joining import join
from audit_helpers.reading.offers import with_offers
from audit_helpers.reading.result import Reading
from audit_helpers.reading.state import read_state
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place

ReadApart = Callable[[Sequence[Place], Gathered], Iterable[Gathered | None]]


def read_log(
    sources: Sources,
    settings: Settings,
    measure: Measure | None = None,
    read_apart: ReadApart | None = None,
) -> Reading:
    """Read files, folders or a DataFrame, and the state file if `settings` names one.

    `measure` is applied to each batch of plain rows, so that texts need not be held in memory. It returns the
    same rows with the texts replaced by numbers. Batches reach it without times, and before duplicates are
    set aside: both need the whole log. `read_apart` may read some of the files by other means.
    """
    try:
        return _read(sources, settings, measure, read_apart)
    except InputError as refusal:
        if not refusal.readings:
            raise
        raise with_offers(refusal, sources, settings, _read) from None


def _read(
    sources: Sources, settings: Settings, measure: Measure | None = None, read_apart: ReadApart | None = None
) -> Reading:
    state = read_state(settings.state, settings) if settings.state else None
    gathered = Gathered(settings, measure, elsewhere=list(state.columns) if state else [])
    if isinstance(sources, pd.DataFrame | Excerpt):
        for opened in open_files(sources, settings):
            gathered.add(opened)
        return join(gathered, state, [file.name for file in gathered.files])
    files = list_files(sources, settings)
    read_elsewhere = read_apart(files, gathered) if read_apart else repeat(None)
    for file, read in zip(files, read_elsewhere, strict=False):
        if read is None:
            gathered.add(open_file(file, settings))
        else:
            gathered.merge(read)
    gathered.warnings += left_out(sources, settings).warnings
    return join(gathered, state, _told_apart(files))


def _told_apart(files: Sequence[Place]) -> list[str]:
    """The files' names, each with as many of its folders as it takes to make them differ."""
    parts = [PurePath(str(file)).parts for file in files]
    for depth in range(1, max(map(len, parts)) + 1):
        paths = ["/".join(own[-depth:]) for own in parts]
        if len(set(paths)) == len(set(parts)):
            break
    return paths
