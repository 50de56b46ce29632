"""Read logs, in whatever form they come, as one table of plain columns.

The readings that a refusal or a warning suggests are tried, so that only advice that works is ever given.
"""

import shlex
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, repeat
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from audit_helpers.errors import InputError, Overrides
from audit_helpers.reading.cells import quoted
from audit_helpers.reading.files import Excerpt, Sources, left_out, list_files, open_file, open_files
from audit_helpers.reading.gather import Gathered, Measure
from audit_helpers.reading.joining import join
from audit_helpers.reading.result import Reading
from audit_helpers.reading.state import read_state
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.config import as_flags, overridden

Apart = Callable[[Sequence[Place], Gathered], Iterable[Gathered | None]]

MOST_STEPS = 3
"""A suggestion may meet a further refusal with suggestions of its own: a column, then its scale."""
MOST_OFFERS = 8
MOST_EXAMPLES = 100
MOST_TRIALS = 40
MOST_TRIALS_ON_A_LARGE_LOG = 4


class Offer(NamedTuple):
    """A reading that works."""

    overrides: Overrides
    examples: list[str]
    """Its first judgments, in plain words."""


class Undecided(InputError):
    """A refusal whose `readings` were all tried, and work."""

    question: str
    """The refusal, without the readings."""
    examples: Sequence[str]
    """For each reading, one judgment in plain words."""
    tried_on: Sources


def read_log(
    sources: Sources, settings: Settings, measure: Measure | None = None, read_apart: Apart | None = None
) -> Reading:
    """Read files, folders or a DataFrame, and the state file if `settings` names one.

    `measure` is applied to each batch of plain rows, so that texts need not be held in memory. It returns the
    same rows with the texts replaced by numbers. Batches reach it without times, and before duplicates are
    set aside: both need the whole log. `read_apart` may read some of the files by other means.
    """
    first_rows = Excerpt(sources)

    def advice(readings: Sequence[Overrides]) -> str:
        return " or ".join(map(_flags, _working(readings, first_rows, settings)))

    try:
        return join(_gather(sources, settings, measure, read_apart), advice)
    except InputError as refusal:
        if not refusal.readings:
            raise
        met = _attempt(first_rows, settings, {})
        # If the fault lies further on, the first rows would prove nothing.
        is_further = first_rows.is_cut and not (isinstance(met, InputError) and met.cause == refusal.cause)
        tried_on: Sources = sources if is_further else first_rows
        raise _undecided(refusal, _working(refusal.readings, tried_on, settings), tried_on) from None


def _undecided(refusal: InputError, offers: list[Offer], tried_on: Sources) -> Undecided:
    remedy = refusal.remedy
    if flags := " or with ".join(map(_flags, offers)):
        remedy = f"{remedy} It can be read with {flags} (rater-audit check shows the result).".strip()
    error = Undecided(refusal.cause, remedy, code=refusal.code, file=refusal.file, row=refusal.row)
    error.readings = tuple(offer.overrides for offer in offers)
    error.question, error.tried_on = str(refusal), tried_on
    # The first judgment that best tells the readings apart. A tie says least.
    alike = zip(*(offer.examples for offer in offers), strict=False)
    error.examples = max(alike, key=lambda row: (len(set(row)), " tied " not in row[0]), default=())
    return error


def _gather(sources: Sources, settings: Settings, measure: Measure | None, apart: Apart | None) -> Gathered:
    state = read_state(settings.state, settings) if settings.state else None
    gathered = Gathered(settings, measure, elsewhere=list(state.columns) if state else [], state=state)
    if isinstance(sources, pd.DataFrame | Excerpt):
        for opened in open_files(sources, settings):
            gathered.add(opened)
            gathered.paths.append(opened.name)
        return gathered
    files = list_files(sources, settings)
    for file, read in zip(files, apart(files, gathered) if apart else repeat(None), strict=False):
        if read is None:
            gathered.add(open_file(file, settings))
        else:
            gathered.merge(read)
    gathered.warnings += left_out(sources, settings).warnings
    # Each file is called by as many of its folders as it takes to tell them apart.
    parts = {PurePath(str(file)).parts for file in files}
    depth = next(depth for depth in count(1) if len({path[-depth:] for path in parts}) == len(parts))
    gathered.paths = ["/".join(PurePath(str(file)).parts[-depth:]) for file in files]
    return gathered


def _working(readings: Iterable[Overrides], sources: Sources, settings: Settings) -> list[Offer]:
    """The likeliest come first, and those of the fewest steps. Two that give the same log are one."""
    trials = MOST_TRIALS if isinstance(sources, Excerpt) else MOST_TRIALS_ON_A_LARGE_LOG
    waiting = deque((overrides, 1) for overrides in readings)
    tried: list[Overrides] = []
    offers: dict[object, Offer] = {}
    while waiting and len(tried) < trials and len(offers) < MOST_OFFERS:
        overrides, steps = waiting.popleft()
        if overrides in tried:
            continue
        tried.append(overrides)
        outcome = _attempt(sources, settings, overrides)
        if isinstance(outcome, Reading):
            rows = outcome.judgments.loc[:, outcome.judgments.dtypes != "object"]
            log = pd.util.hash_pandas_object(rows, index=False).sum(), outcome.primary, outcome.sides_recorded
            offers.setdefault(log, Offer(overrides, _examples(outcome)))
        elif steps < MOST_STEPS:
            waiting += [(_merged(overrides, then), steps + 1) for then in outcome.readings]
    return list(offers.values())


def _attempt(sources: Sources, settings: Settings, overrides: Overrides) -> Reading | InputError:
    try:
        return join(_gather(sources, overridden(settings, **overrides), None, None), advice=lambda _: "")
    except InputError as error:
        return error


def _merged(first: Overrides, then: Overrides) -> Overrides:
    merged = {**first, **then}
    for name in ("columns", "choices"):
        if isinstance(old := first.get(name), Mapping) and isinstance(new := then.get(name), Mapping):
            merged[name] = {**old, **new}
    return merged


def _flags(offer: Offer) -> str:
    return shlex.join(as_flags(offer.overrides))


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
