"""What a history's rows mean, so that rows which mean something else are never pooled with them.

A history holds no text to score again. So when scoring changes, a new *stretch* begins, and no estimate
spans two. A difference that looks like a slip of the user's, such as another time zone, is refused.
"""

import hashlib
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

import pandas as pd

from audit_helpers import measuring
from audit_helpers.errors import InputError
from audit_helpers.measuring.loading import load_with
from audit_helpers.measuring.log import Log
from audit_helpers.reading.times import NO_ZONE
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.history import History
from audit_helpers.tools.monitor.rows import measured_columns

READING = 2
"""Raise this for a change in how logs are read or scored that scoring_sample.jsonl would not show."""
_SCORING = "version of the scoring"
_FIXES = {
    "kind of judgment": "Export the same columns as before",
    "clock": "Check the time column, or name it with --map time=COLUMN",
    "style": "Give the same --style",
    "time zone": "Give the same --timezone",
    "kind of time": "Export the times with their offsets, as before",
    "authenticity score": "Export the same columns as before",
    "sides": "Give --sides-unknown on every run or on none",
}
# An upgrade may read these differently from the very same export.
_FOLLOW_THE_READING = ("authenticity score", "sides")


def stretch_for(history: History, log: Log) -> tuple[int, str | None]:
    """The stretch that this delivery belongs to, counting from 1, and a sentence if it begins one."""
    stretches, delivered = meanings(history) or [{}], meaning_of(log)
    kept = stretches[-1]
    upgraded = bool(kept) and kept.get(_SCORING) != delivered[_SCORING]
    differing = [name for name, value in delivered.items() if kept.get(name, value) != value]
    for name in differing:
        if name in _FIXES and not (upgraded and name in _FOLLOW_THE_READING):
            raise InputError(
                f"This delivery does not match the history, so nothing was added. Its {name} is "
                f'"{delivered[name]}", and the history\'s is "{kept[name]}".',
                f"{_FIXES[name]}, or start another --history and give it the earlier deliveries too.",
                code="another_meaning",
            )
    note = None
    if upgraded or differing:
        cause = (
            "This version reads and scores logs differently" if upgraded else f"The {differing[0]} changed"
        )
        note = (
            f"{cause}, so a new stretch of the history begins. No estimate pools rows from before and after."
        )
        stretches.append({name: value for name, value in kept.items() if name in _FIXES})
    stretches[-1] |= delivered
    history.set_fact("meaning", stretches[-1])
    history.set_fact("earlier meanings", stretches[:-1])
    return len(stretches), note


def meanings(history: History) -> list[dict[str, str]]:
    """Each stretch's, from the first. Format 1 knew only of pairs."""
    latest = history.fact("meaning")
    stretches = [*history.fact("earlier meanings", []), latest] if latest else []
    return [{"kind of judgment": "pairs"} | meaning for meaning in stretches]


def meaning_of(log: Log) -> dict[str, str]:
    judgments = log.every_dimension
    score = "your own" if "authenticity_first" in judgments else "none"
    meaning = {
        "kind of judgment": "pairs",
        "clock": "times of day" if "time" in judgments else "no times of day",
        "style": log.settings.style,
        "time zone": log.settings.timezone or "not given",
        "authenticity score": "built-in" if log.built_in_score else score,
        "sides": "as shown" if log.reading.sides_recorded else "unknown",
        _SCORING: scoring_version(),
    }
    if NO_ZONE in log.reading.guesses:
        meaning["kind of time"] = "without a zone"
    elif "utc_offset" in judgments and judgments["utc_offset"].fillna(0).any():
        meaning["kind of time"] = "with an offset"
    return meaning


@cache
def scoring_version() -> str:
    """Taken from the word lists and from what the code makes of a sample, so that nobody has to remember it."""
    sample = load_with(str(files(__package__) / "scoring_sample.jsonl"), Settings()).every_dimension
    scores = sample[sorted(measured_columns(sample))].astype(float).round(4) + 0.0  # -0.0 is 0.0.
    same_item = pd.factorize(sample["item"])[0]
    word_lists = [
        tomllib.loads(path.read_text(encoding="utf-8"))
        for path in sorted(Path(measuring.__file__).parent.rglob("*.toml"))
    ]
    parts = (READING, scores.to_dict("list"), sample["pair_key"].tolist(), same_item.tolist(), word_lists)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def sides_recorded(meaning: Mapping[str, str]) -> bool:
    return meaning["sides"] == "as shown"
