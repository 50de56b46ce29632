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

from audit_helpers import scoring
from audit_helpers.errors import InputError
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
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
CANNOT_SCORE = ("no_scores", "no_texts", "not_english", "little_emotion", "style_hardly_varies")
"""The reasons whose remedy is another style or score."""
STYLE_UNSEEN = "style unseen"
"""The fact that the last review was blind for one of them."""


def stretch_for(history: History, log: Log) -> tuple[int, str | None]:
    """The stretch that this delivery belongs to, counting from 1, and a sentence if it begins one."""
    stretches, delivered = meanings(history) or [{}], meaning_of(log)
    kept = stretches[-1]
    upgraded = bool(kept) and kept.get(_SCORING) != delivered[_SCORING]
    differing = [name for name, value in delivered.items() if kept.get(name, value) != value]
    for name in differing:
        if fix := _fix_for(name, log, upgraded, history.fact(STYLE_UNSEEN, False)):
            raise InputError(
                f"This delivery does not match the history, so nothing was added. Its {name} is "
                f'"{delivered[name]}", and the history\'s is "{kept[name]}".',
                f"{fix}, or start another --history and give it the earlier deliveries too.",
                code="another_meaning",
            )
    # Every style's scores are kept, so auditing another one changes no row's meaning.
    changed, note = [name for name in differing if name != "style"], None
    if upgraded or changed:
        cause = "This version reads and scores logs differently" if upgraded else f"The {changed[0]} changed"
        note = (
            f"{cause}, so a new stretch of the history begins. No estimate pools rows from before and after."
        )
        stretches.append({name: value for name, value in kept.items() if name in _FIXES})
    stretches[-1] |= delivered
    history.set_fact("meaning", stretches[-1])
    history.set_fact("earlier meanings", stretches[:-1])
    return len(stretches), note


def _fix_for(difference: str, log: Log, upgraded: bool, style_unseen: bool) -> str | None:
    """What to do about a difference that looks like a slip. None for one that is meant."""
    if upgraded and difference in _FOLLOW_THE_READING:
        return None
    if style_unseen and difference in ("style", "authenticity score"):
        return None
    if difference.startswith("scale of ") and log.settings.scale is None:
        return "Give the scale's ends with --scale LOW:HIGH"
    return _FIXES.get(difference)


def meanings(history: History) -> list[dict[str, str]]:
    """Each stretch's, from the first. Format 1 knew only of pairs."""
    latest = history.fact("meaning")
    stretches = [*history.fact("earlier meanings", []), latest] if latest else []
    return [{"kind of judgment": "pairs"} | meaning for meaning in stretches]


def meaning_of(log: Log) -> dict[str, str]:
    judgments = log.every_dimension
    score = "your own" if "authenticity_first" in judgments else "none"
    meaning = {
        "kind of judgment": log.kind,
        "clock": "times of day" if "time" in judgments else "no times of day",
        "style": log.settings.style,
        "time zone": log.settings.timezone or "not given",
        "authenticity score": "built-in" if log.built_in_score else score,
        "sides": "as shown" if log.reading.sides_recorded else "unknown",
        _SCORING: scoring_version(),
    }
    for name, style in log.styles.items():
        if f"{name}_first" in judgments:
            meaning[f"definition of {name}"] = style.fingerprint
    for dimension, (low, high) in log.reading.scales.items():
        meaning[f"scale of {dimension.casefold()}"] = f"{low:g}:{high:g}"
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
        for path in sorted(Path(scoring.__file__).parent.rglob("*.toml"))
    ]
    parts = (READING, scores.to_dict("list"), sample["pair_key"].tolist(), same_item.tolist(), word_lists)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def kept_every_measure(meaning: Mapping[str, str]) -> bool:
    """False for a stretch from format 1, which kept no grades, gold or rationales, and three styles."""
    return _SCORING in meaning


def sides_recorded(meaning: Mapping[str, str]) -> bool:
    return meaning["sides"] == "as shown"
