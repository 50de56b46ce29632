"""Read logs, in whatever form they come, as one table of plain columns.

The readings that a refusal suggests are tried, so that only advice that works is ever given.
"""

import shlex
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, repeat
from pathlib import PurePath
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.cells import quoted
from audit_helpers.reading.files import Excerpt, Sources, left_out, list_files, open_file, open_files
from audit_helpers.reading.gather import Gathered, Measure, join
from audit_helpers.reading.result import Reading
from audit_helpers.reading.state import read_state
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.config import as_flags, overridden

ReadApart = Callable[[Sequence[Place], Gathered], Iterable[Gathered | None]]
Overrides = Mapping[str, Any]

MOST_STEPS = 3
"""A suggestion may meet a further refusal with suggestions of its own: a column, then its scale."""
_TABLES = ("columns", "choices")
MOST_OFFERS = 8
MOST_EXAMPLES = 100
MOST_TRIALS = 40
MOST_TRIALS_ON_A_LARGE_LOG = 4


def read_log(
    sources: Sources, settings: Settings, measure: Measure | None = None, read_apart: ReadApart | None = None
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
        raise _with_offers(refusal, sources, settings) from None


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
    # Each file is called by as many of its folders as it takes to tell them apart.
    parts = [PurePath(str(file)).parts for file in files]
    depth = next(depth for depth in count(1) if len({own[-depth:] for own in parts}) == len(set(parts)))
    return join(gathered, state, ["/".join(own[-depth:]) for own in parts])


class Undecided(InputError):
    """A refusal whose `readings` were all tried, and work."""

    question: str
    """The refusal, without the readings."""
    examples: list[str]
    """For each reading, one judgment in plain words."""
    tried_on: Sources


def _with_offers(refusal: InputError, sources: Sources, settings: Settings) -> InputError:
    """The refusal with those of its `readings` that work, and their flags in its message."""
    part, trials = Excerpt(sources), MOST_TRIALS
    tried_on: Sources = part
    met = _attempt(part, settings, {})
    if part.is_cut and not (isinstance(met, InputError) and met.cause == refusal.cause):
        # The fault lies further on, so the first rows would prove nothing.
        tried_on, trials = sources, MOST_TRIALS_ON_A_LARGE_LOG
    # The likeliest come first, and those of the fewest steps. Two that give the same log are one.
    waiting = deque[tuple[Overrides, int]]((overrides, 1) for overrides in refusal.readings)
    tried: list[Overrides] = []
    offers: dict[object, tuple[Overrides, list[str]]] = {}
    while waiting and len(tried) < trials and len(offers) < MOST_OFFERS:
        overrides, steps = waiting.popleft()
        if overrides in tried:
            continue
        tried.append(overrides)
        outcome = _attempt(tried_on, settings, overrides)
        if isinstance(outcome, Reading):
            rows = outcome.judgments.loc[:, outcome.judgments.dtypes != "object"]
            log = pd.util.hash_pandas_object(rows, index=False).sum()
            offers.setdefault((log, outcome.primary, outcome.sides_recorded), (overrides, _examples(outcome)))
        elif steps < MOST_STEPS:
            for then in list[Overrides](outcome.readings):
                tables = {name: {**overrides.get(name, {}), **then[name]} for name in _TABLES if name in then}
                waiting.append(({**overrides, **then, **tables}, steps + 1))
    remedy, readings = refusal.remedy, [overrides for overrides, _ in offers.values()]
    if flags := " or with ".join(shlex.join(as_flags(overrides)) for overrides in readings):
        remedy = f"{remedy} It can be read with {flags} (rater-audit check shows the result).".strip()
    error = Undecided(refusal.cause, remedy, code=refusal.code, file=refusal.file, row=refusal.row)
    error.readings = tuple(readings)
    error.question, error.tried_on = str(refusal), tried_on
    # The first judgment that best tells the readings apart. A tie says least.
    alike = zip(*(examples for _, examples in offers.values()), strict=False)
    error.examples = list(max(alike, key=lambda own: (len(set(own)), " tied " not in own[0]), default=()))
    return error


def _attempt(sources: Sources, settings: Settings, overrides: Overrides) -> Reading | InputError:
    try:
        return _read(sources, overridden(settings, **overrides))
    except InputError as error:
        return error


def _examples(reading: Reading) -> list[str]:
    rows = reading.judgments[reading.judgments["dimension"] == reading.primary]
    return [_in_words(row.dropna(), reading) for _, row in rows.head(MOST_EXAMPLES).iterrows()]


def _in_words(row: pd.Series, reading: Reading) -> str:
    texts = {side: row.get(f"response_{side}") or row.get(f"model_{side}") for side in "ab"}
    a, b = (f"{side} ({quoted(text)})" if text else side for side, text in texts.items())
    if reading.kind == "ratings":
        low, high = reading.scales[reading.primary]
        rated = quoted(texts["a"]) if texts["a"] else "a response"
        did = f"gave {rated} {row['rating']:g} on a scale from {low:g} to {high:g}"
    else:
        deeds = {"a": f"preferred {a} to {b}", "b": f"preferred {b} to {a}", "tie": f"tied {a} and {b}"}
        did = deeds[row["choice"]]
    parts = [f"In data row {row['row'] + 1}, rater {quoted(row['rater'])} {did}"]
    if len(reading.set_aside) > 1:
        parts.append(f"for {reading.primary}")
    if row.get("prompt"):
        parts.append(f"in answer to {quoted(row['prompt'])}")
    elif row.get("item"):
        parts.append(f"on item {quoted(row['item'])}")
    if "time" in row:
        parts.append(f"on {row['time']:%d %B %Y at %H:%M} UTC")
    if "duration" in row:
        parts.append(f"in {row['duration']:g} seconds")
    return ", ".join(parts) + "."
