"""What a history knows beside its rows: its settings, the names of its groups, and what its rows mean.

A history holds no text to score again. So when scoring changes, a new *stretch* begins, and no estimate
spans two. A difference that looks like a slip of the user's, such as another time zone, is refused.
"""

import hashlib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import pandas as pd

from audit_helpers import scoring
from audit_helpers.errors import InputError
from audit_helpers.log.disclosure import MOST_GROUPS, SMALLEST_GROUP
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
from audit_helpers.reading.times import NO_ZONE
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.history import History
from audit_helpers.tools.monitor.rows import (
    BY,
    NOT_GIVEN,
    TEAM,
    group_columns,
    groups_of,
    measured_columns,
    salted_teams,
)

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
"""The fact that the last review was blind for one of the reasons in CANNOT_SCORE."""
GroupNames = Mapping[str, Mapping[int, str]]
"""For each column of groups in the history's rows, the name of each hash that is large enough to have one."""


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


# These apply to the whole history, whichever run gave them.
TEST_SETTINGS = ("style", "session_gap", "smallest_effect", "random_order")


@dataclass(frozen=True, kw_only=True)
class Facts:
    settings: Settings
    dimension: str | None
    """The primary one, if a run named it."""
    meanings: list[dict[str, str]]
    validities: dict[str, float]
    """Of each style that a delivery defined or scored."""
    group_names: GroupNames
    team_column: str
    """What the user calls the teams, if they asked for them with `by`."""
    files: list[str]
    """What to call each row's `source`, which counts from 1."""
    dealt_with: dict[str, int]
    """The periods that the user has dealt with, each with the number of rows that it held then."""

    @classmethod
    def of(cls, history: History) -> "Facts":
        names = {TEAM: history.fact("teams", {})} | history.fact("groups", {})
        return cls(
            settings=Settings(**history.fact("settings")),
            dimension=history.fact("dimension"),
            meanings=meanings(history),
            validities=history.fact("styles", {}),
            group_names={
                column: {int(hashed): name for hashed, name in sorted(own.items(), key=lambda pair: pair[1])}
                for column, own in names.items()
            },
            team_column=history.fact("team column", TEAM),
            files=history.fact("files", []),
            dealt_with=history.fact("dealt with", {}),
        )

    @property
    def styles(self) -> dict[str, Style]:
        """Their words and validity. They score nothing, as the rows hold the scores."""
        own = {
            name: replace(STYLES.get(name) or Style.named(name), validity=validity)
            for name, validity in self.validities.items()
        }
        return dict(STYLES) | own


def record_facts(history: History, log: Log, kept: pd.DataFrame) -> list[str]:
    """Note what a delivery says of the whole history. Returns a sentence for each change that the user should know."""
    validities = {
        name: style.validity
        for name, style in log.styles.items()
        if f"{name}_first" in log.judgments or name == log.settings.style
    }
    history.set_fact("styles", history.fact("styles", {}) | validities)
    return [*_name_groups(history, log, kept), *_adopt_settings(history, log)]


def _name_groups(history: History, log: Log, kept: pd.DataFrame) -> list[str]:
    """A group of one may well bear its rater's name, so a name is kept only once the group is large enough to show."""
    known, delivered = {TEAM: history.fact("teams", {})} | history.fact("groups", {}), groups_of(log)
    for column, values in delivered.items():
        names = pd.Series(values.unique(), dtype=str).sort_values()
        sizes = kept[kept[column] != NOT_GIVEN].groupby(column)["rater"].nunique()
        large = set(sizes[sizes >= SMALLEST_GROUP].nlargest(MOST_GROUPS).index.tolist())
        hashes = salted_teams(names, history.salt).tolist()
        found = {str(hashed): name for hashed, name in zip(hashes, names, strict=True) if hashed in large}
        known[column] = found | known.get(column, {})
        # A person goes by a part of their keyed hash, which is the same in every delivery.
        people = log.names_of_people(column.removeprefix(BY), known[column].values())
        known[column] |= {key: f"person {key[-6:]}" for key, name in known[column].items() if name in people}
    history.set_fact("teams", known.pop(TEAM))
    history.set_fact("groups", known)
    if (own := log.reading.columns.get(TEAM)) in log.settings.by:
        history.set_fact("team column", own)
    return [
        f"Earlier deliveries had --by {column.removeprefix(BY)}, and this one has no such column."
        for column in group_columns(kept)
        if column != TEAM and column not in delivered
    ]


def _adopt_settings(history: History, log: Log) -> list[str]:
    earlier = history.fact("settings", {})
    given = {name: getattr(log.settings, name) for name in TEST_SETTINGS}
    history.set_fact("settings", given)
    if log.settings.dimension or log.settings.columns.get("choice"):
        history.set_fact("dimension", log.dimension)
    return [
        f"The setting {name} was {earlier[name]} and is now {value}, for the whole history."
        for name, value in given.items()
        if earlier.get(name, value) != value
    ]
