"""Try the readings that a refusal suggests, so that only advice that works is ever given."""

import shlex
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.cells import quoted
from audit_helpers.reading.files import Excerpt, Sources
from audit_helpers.reading.result import Reading
from audit_helpers.settings import Settings
from audit_helpers.storage.config import as_flags, overridden

Read = Callable[[Sources, Settings], Reading]
Overrides = Mapping[str, Any]

MOST_STEPS = 3
"""A suggestion may meet a further refusal with suggestions of its own: a column, then its scale."""
MOST_OFFERS = 8
MOST_TRIALS = 40
MOST_TRIALS_ON_A_LARGE_LOG = 4


class Undecided(InputError):
    """A refusal whose `readings` were all tried, and work."""

    question: str
    """The refusal, without the readings."""
    examples: list[str]
    """For each reading, one judgment in plain words."""
    tried_on: Sources


def with_offers(refusal: InputError, sources: Sources, settings: Settings, read: Read) -> InputError:
    """The refusal with those of its `readings` that work, and their flags in its message."""
    part, trials = Excerpt(sources), MOST_TRIALS
    tried_on: Sources = part
    met = _attempt(read, part, settings, {})
    if part.is_cut and not (isinstance(met, InputError) and met.cause == refusal.cause):
        # The fault lies further on, so the first rows would prove nothing.
        tried_on, trials = sources, MOST_TRIALS_ON_A_LARGE_LOG
    offers = _search(refusal, lambda overrides: _attempt(read, tried_on, settings, overrides), trials)
    remedy = refusal.remedy
    if offers:
        flags = " or with ".join(shlex.join(as_flags(overrides)) for overrides, _ in offers)
        remedy = f"{remedy} It can be read with {flags} (rater-audit check shows the result).".strip()
    error = Undecided(
        refusal.cause,
        remedy,
        code=refusal.code,
        file=refusal.file,
        row=refusal.row,
        readings=[overrides for overrides, _ in offers],
    )
    error.question, error.examples, error.tried_on = str(refusal), [words for _, words in offers], tried_on
    return error


def _attempt(read: Read, sources: Sources, settings: Settings, overrides: Overrides) -> Reading | InputError:
    try:
        return read(sources, overridden(settings, **overrides))
    except InputError as error:
        return error


def _search(
    refusal: InputError, attempt: Callable[[Overrides], Reading | InputError], trials: int
) -> list[tuple[Overrides, str]]:
    """Each different reading that works, with its example: the likeliest first, and by the fewest steps."""
    waiting = deque((overrides, 1) for overrides in refusal.readings)
    tried: list[Overrides] = []
    offers: dict[object, tuple[Overrides, str]] = {}
    while waiting and len(tried) < trials and len(offers) < MOST_OFFERS:
        overrides, steps = waiting.popleft()
        if overrides in tried:
            continue
        tried.append(overrides)
        outcome = attempt(overrides)
        if isinstance(outcome, Reading):
            offers.setdefault(_content(outcome), (overrides, _example(outcome)))
        elif steps < MOST_STEPS:
            waiting += [(_together(overrides, further), steps + 1) for further in outcome.readings]
    return list(offers.values())


def _together(first: Overrides, then: Overrides) -> Overrides:
    tables = {name: {**first.get(name, {}), **own} for name, own in then.items() if isinstance(own, Mapping)}
    return {**first, **then, **tables}


def _content(reading: Reading) -> object:
    """Equal for two readings that give the same log."""
    cells = reading.judgments.loc[:, reading.judgments.dtypes != "object"]
    return int(pd.util.hash_pandas_object(cells, index=False).sum()), reading.primary, reading.sides_recorded


def _example(reading: Reading) -> str:
    """The first decided judgment, since a tie would look the same in two readings that are opposites."""
    rows = reading.judgments[reading.judgments["dimension"] == reading.primary]
    decided = rows[rows["choice"] != "tie"] if "choice" in rows else rows
    row = (decided if len(decided) else rows).iloc[0].dropna()
    shown = {
        side: quoted(text) if (text := row.get(f"response_{side}") or row.get(f"model_{side}")) else None
        for side in "ab"
    }
    a, b = (f"{side} ({text})" if text else side for side, text in shown.items())
    if reading.kind == "ratings":
        low, high = reading.scales[reading.primary]
        did = f"gave {shown['a'] or 'a response'} {row['rating']:g} on a scale from {low:g} to {high:g}"
    else:
        did = {"a": f"preferred {a} to {b}", "b": f"preferred {b} to {a}", "tie": f"tied {a} and {b}"}[
            row["choice"]
        ]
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
