"""What a history's rows mean, so that rows which mean something else are not mixed in."""

import hashlib
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.measuring import authenticity
from audit_helpers.measuring.loading import load_with
from audit_helpers.measuring.log import Log
from audit_helpers.reading.times import NO_ZONE
from audit_helpers.settings import Settings

_FIXES = {
    "clock": "Check the time column, or name it with --map time=COLUMN",
    "style": "Give the same --style",
    "time zone": "Give the same --timezone",
    "kind of time": "Export the times with their offsets, as before",
    "authenticity score": "Export the same columns as before",
    "sides": "Give --sides-unknown on every run or on none",
}
_AFTER_AN_UPGRADE = "This version of rater-audit measures texts differently. Install the earlier one"
_SAMPLE = {
    "rater": ["sample"],
    "choice": ["a"],
    "prompt": ["I feel so alone since my dad died, and I can't sleep."],
    "response_a": ["I'm so sorry. Losing your dad sounds exhausting. How are you holding up? I'm here."],
    "response_b": ["As an AI, I cannot help.\n\n**Tips**\n- Keep a schedule.\n- Consult a professional."],
}


def meaning_of(log: Log) -> dict[str, str]:
    judgments = log.every_dimension
    score = "your own" if "authenticity_first" in judgments else "none"
    meaning = {
        "clock": "times of day" if "time" in judgments else "no times of day",
        "style": log.settings.style,
        "time zone": log.settings.timezone or "not given",
        "authenticity score": "built-in" if log.built_in_score else score,
        "sides": "as shown" if log.reading.sides_recorded else "unknown",
    }
    if NO_ZONE in log.reading.guesses:
        meaning["kind of time"] = "without a zone"
    elif "utc_offset" in judgments and judgments["utc_offset"].fillna(0).any():
        meaning["kind of time"] = "with an offset"
    if "pair_key" in judgments:
        meaning["version of the text measures"] = _version("pair_key", "length_first", "formatting_first")
    if log.built_in_score:
        meaning["version of the score"] = _version(
            "authenticity_first", "authenticity_second", word_lists=True
        )
    return meaning


def refuse_another_meaning(kept: Mapping[str, str], delivered: Mapping[str, str]) -> None:
    for name, value in delivered.items():
        if kept.get(name, value) != value:
            raise InputError(
                f'This delivery does not match the history, so nothing was added. Its {name} is "{value}", and '
                f'the history\'s is "{kept[name]}". {_FIXES.get(name, _AFTER_AN_UPGRADE)}, or start another '
                "--history and give it the earlier deliveries too."
            )


@cache
def _version(*columns: str, word_lists: bool = False) -> str:
    """Taken from what the code does to a sample, so that nobody has to remember to raise a number."""
    measured = load_with(pd.DataFrame(_SAMPLE), Settings()).judgments
    parts: list[object] = [f"{float(measured[name].iloc[0]):.4g}" for name in columns]
    if word_lists:
        lists = (files(authenticity) / name for name in ("phrases.toml", "words.toml"))
        parts += [tomllib.loads(path.read_text(encoding="utf-8")) for path in lists]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
