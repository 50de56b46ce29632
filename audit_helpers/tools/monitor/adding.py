"""Add a delivery to the history: what is new, what is known, and what has changed.

A history holds no text to score again. So when scoring changes, a new *stretch* begins, and no estimate
spans two. A difference that looks like a slip of the user's, such as another time zone, is refused.
"""

import hashlib
import os
import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from audit_helpers import scoring
from audit_helpers.errors import InputError
from audit_helpers.findings import wording
from audit_helpers.log.disclosure import MOST_GROUPS, SMALLEST_GROUP
from audit_helpers.log.loading import Sources, load_with, load_with_reading
from audit_helpers.log.log import Log
from audit_helpers.reading.times import NO_ZONE
from audit_helpers.settings import Settings
from audit_helpers.storage.config import overridden
from audit_helpers.tools.monitor.history import Facts, History, joined, open_history
from audit_helpers.tools.monitor.matching import ROUNDED_TIME, slots_as_kept
from audit_helpers.tools.monitor.periods import latest_period
from audit_helpers.tools.monitor.rows import (
    BY,
    NOT_GIVEN,
    TEAM,
    Delivery,
    answer_for_a,
    compact,
    group_columns,
    groups_of,
    measured_columns,
    mixed,
    salted_raters,
    salted_teams,
    whole,
)

TEST_SETTINGS = ("style", "session_gap", "smallest_effect", "random_order")
# The differences that rounding in an export can explain.
_ROUNDING = {"first": 0.0, "side": 0.0, "duration": 1.0}
_ROUNDED_SCORE = 0.006


@dataclass(frozen=True)
class Receipt:
    """Counts of rows: a judgment has one for each dimension."""

    added: int
    known: int
    changed: int
    """Rows that differ from the ones first delivered, which are the ones kept."""
    set_aside: dict[str, int]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        counts = {
            "Added": self.added,
            "Already known": self.known,
            "Changed, and kept as they were": self.changed,
        }
        set_aside = {f"Set aside ({why})": count for why, count in self.set_aside.items()}
        counts |= set_aside or {"Set aside": 0}
        lines = (f"{name}: {wording.counted(count, 'row')}" for name, count in counts.items())
        return "\n".join([*self.notes, *lines])


def read_delivery(source: Sources, settings: Settings) -> Delivery:
    log, reading = load_with_reading(source, settings)
    rows = reading.judgments
    if log.answers.empty:
        cause = "Every answer in this delivery is a model's, so nothing was added."
        raise InputError(cause, "Audit it with rater-audit run.")
    machines = tuple(sorted(set(rows["rater"].unique()) - set(log.rater_ids)))
    with_rejected = None
    if "rejected" in set().union(*reading.set_aside.values()) and "rejected" not in settings.choices:
        with_rejected = read_delivery(source, overridden(settings, choices={"rejected": "keep"}))
    return Delivery(log, rows.get("session"), rows.get("swapped"), machines, with_rejected)


def add_delivery(folder: str | os.PathLike, delivery: Delivery) -> Receipt:
    log = delivery.log
    set_aside = sum(map(Counter, log.reading.set_aside.values()), Counter[str]())
    set_aside["a model's"] = len(log.tables.machine_answers)
    with open_history(folder, create=True) as history:
        stretch, new_stretch = stretch_for(history.facts, log)
        kept = history.table("rows")
        watched = [column.removeprefix(BY) for column in group_columns(kept) if column.startswith(BY)]
        log = log.grouped_by(*(column for column in watched if column in log.column_names()))
        rows = _numbered(compact(replace(delivery, log=log), history.salt), kept, stretch)
        set_aside["no time"] += len(log.answers) - len(rows)

        known = _as_last_scored(history, kept, stretch)
        slots = pd.Series(slots_as_kept(rows, known), rows.index)
        new = ~(slots.isin(known.get("slot", [])) | slots.duplicated())
        added, again = rows[new], rows[~new]
        history.append("rows", added.assign(source=_sources(history.facts.files, log, added)))
        withdrawn = _withdraw(history, delivery, rows, known, stretch)
        kept = joined([kept, added])
        known = joined([known, added.assign(kept_as=added["slot"])])
        before = known.set_index("slot").loc[slots[~new]].set_axis(again.index)

        # A row of an earlier stretch cannot be compared. Its copy is what later exports are compared with.
        rescored = before["stretch"] < stretch
        history.append("copies", again.assign(kept_as=before["kept_as"])[rescored].drop_duplicates("slot"))
        changed = _record_changes(history, again[~rescored], before[~rescored], kept)
        _record_reviews(history, again[~rescored], before[~rescored])
        notes = [*log.reading.guesses, *log.reading.notes]
        notes += _name_groups(history, log, kept) + _adopt_settings(history.facts, log)
        notes += [f"Warning: {warning}" for warning in log.warnings]
        notes += filter(None, [withdrawn, new_stretch])
    return Receipt(len(added), len(again) - changed, changed, dict(+set_aside), tuple(notes))


def _numbered(rows: pd.DataFrame, kept: pd.DataFrame, stretch: int) -> pd.DataFrame:
    """Those that can be placed, with their `delivery` and `stretch`, and their dimensions as first spelt."""
    spellings = {name.casefold(): name for name in kept["dimension"].unique()} if len(kept) else {}
    names = {name: spellings.get(name.casefold(), name) for name in rows["dimension"].unique()}
    return rows.dropna(subset=rows.columns.intersection(["time"])).assign(
        dimension=rows["dimension"].map(names),
        delivery=np.int32(kept["delivery"].max() + 1 if len(kept) else 1),
        stretch=np.int32(stretch),
    )


def _sources(labels: list[str], log: Log, rows: pd.DataFrame) -> pd.Series:
    """Add these rows' files to `labels`. The file of a few raters may bear their names, so it goes unnamed."""
    if "file" not in log.given or rows.empty:
        return pd.Series(0, rows.index, "int32")
    files = log.given.loc[log.answers.index[rows.index], "file"]
    raters = log.answers["rater"].groupby(log.given["file"]).nunique()
    delivery = f"delivery {rows['delivery'].iloc[0]}"
    numbers = {}
    for file in raters.index[raters.index.isin(files)]:
        name = PurePath(file).name
        if raters[file] < SMALLEST_GROUP or log.reading.names_a_rater(name):
            name = f"an unnamed file of {delivery}"
        elif name in labels:
            name += f" ({delivery})"
        labels.append(name)
        numbers[file] = len(labels)
    return files.astype(str).map(numbers).astype("int32").set_axis(rows.index)


def _withdraw(
    history: History, delivery: Delivery, rows: pd.DataFrame, known: pd.DataFrame, stretch: int
) -> str | None:
    """Note what this delivery rejects, and which ids are models'. Returns a sentence if rows that stood are gone."""
    machines = history.facts.machines | set(salted_raters(delivery.machines, history.salt).tolist())
    if delivery.log.settings.machine:  # Naming the machines anew puts a mistake right.
        machines -= set(rows["rater"].tolist())
    if not delivery.with_rejected and machines == history.facts.machines:
        return None
    stood = len(history.standing_rows())
    history.facts.machines = machines
    if delivery.with_rejected:
        every = _numbered(compact(delivery.with_rejected, history.salt), known, stretch)
        is_rejected = ~every["slot"].isin(rows["slot"])
        # One that is not kept yet is noted too, as the export from before its rejection may come later.
        slots = pd.Series(slots_as_kept(every, known)[is_rejected])
        if len(known):
            slots = pd.concat([slots, known.loc[known["slot"].isin(slots), "kept_as"]])
        history.append_new("rejected", slots.to_frame("slot"), "slot")
    gone = stood - len(history.standing_rows())
    return f"Withdrawn from the history, as now rejected or a model's: {gone:,} rows." if gone > 0 else None


def _record_reviews(history: History, again: pd.DataFrame, before: pd.DataFrame) -> None:
    """A review often comes in a later export than the answer that it is of."""
    if "review" in again:
        late = again["review"].notna() & before.reindex(columns=["review"])["review"].isna()
        reviews = pd.DataFrame({"slot": before["kept_as"], "review": again["review"]})[late]
        history.append_new("reviews", reviews, "slot")


def _as_last_scored(history: History, kept: pd.DataFrame, stretch: int) -> pd.DataFrame:
    """The kept rows, each replaced by its copy in this stretch if it has one. `kept_as` is the kept row's slot."""
    if kept.empty:
        return kept
    kept, copies = kept.assign(kept_as=kept["slot"]), history.table("copies")
    if copies.empty:
        return kept
    copies = copies[copies["stretch"] == stretch]
    return joined([kept[~kept["slot"].isin(copies["kept_as"])], copies]).drop_duplicates("slot", keep="last")


def _record_changes(history: History, again: pd.DataFrame, before: pd.DataFrame, kept: pd.DataFrame) -> int:
    """Note each changed version once, however often it is delivered. A value that an export lacks is no change."""
    scores = [name for name in measured_columns(again) if name.endswith(("_first", "_second"))]
    # Texts decide which response is `first`, so an export without them may be the other way round.
    comparable = (again["content"] == NOT_GIVEN) == (before["content"] == NOT_GIVEN)
    differs = {}
    for name, rounding in (_ROUNDING | dict.fromkeys(scores, _ROUNDED_SCORE)).items():
        if name in again and name in before:
            allowed = rounding + 1e-5 * before[name].abs()
            differs[name] = comparable & ((again[name] - before[name]).abs() > allowed)
    differs["content"] = comparable & (again["content"] != before["content"])
    differs["answer"] = answer_for_a(again) != answer_for_a(before)
    if "time" in again:
        differs["time"] = (again["time"] - before["time"]).abs() >= ROUNDED_TIME
    changed = np.any(list(differs.values()), axis=0)
    version = mixed(before["kept_as"], whole(again["first"], 4), *differs.values())
    if changed.any():
        changes = pd.DataFrame({"slot": before["kept_as"], "version": version})[changed]
        history.append_new("changes", changes.assign(noticed=latest_period(kept)), "version")
    return int(changed.sum())


def _name_groups(history: History, log: Log, kept: pd.DataFrame) -> list[str]:
    """A group of one may well bear its rater's name, so a name is kept only once the group is large enough to show."""
    delivered = groups_of(log)
    for column, values in delivered.items():
        known = history.facts.group_names(column)
        names = pd.Series(values.unique(), dtype=str).sort_values()
        sizes = kept[kept[column] != NOT_GIVEN].groupby(column)["rater"].nunique()
        unnamed = set(sizes[sizes >= SMALLEST_GROUP].nlargest(MOST_GROUPS).index.tolist()) - set(known)
        hashes = salted_teams(names, history.salt).tolist()
        known |= {key: name for key, name in zip(hashes, names, strict=True) if key in unnamed}
        # A person goes by a part of their keyed hash, which is the same in every delivery.
        people = log.names_of_people(column.removeprefix(BY), known.values())
        known |= {key: f"person {str(key)[-6:]}" for key, name in known.items() if name in people}
    if (own := log.reading.columns.get(TEAM)) in log.settings.by:
        history.facts.team_column = own
    lacking = [column for column in group_columns(kept) if column != TEAM and column not in delivered]
    names = [column.removeprefix(BY) for column in lacking]
    return [f"Earlier deliveries had --by {name}, and this one has no such column." for name in names]


def _adopt_settings(facts: Facts, log: Log) -> list[str]:
    """Returns a sentence for each that has changed."""
    earlier = facts.settings
    facts.settings = {name: getattr(log.settings, name) for name in TEST_SETTINGS}
    for name, style in log.styles.items():
        if f"{name}_first" in log.judgments or name == log.settings.style:
            facts.styles[name] = style.validity
    if log.settings.dimension or log.settings.columns.get("choice"):
        facts.dimension = log.dimension
    return [
        f"The setting {name} was {earlier[name]} and is now {value}, for the whole history."
        for name, value in facts.settings.items()
        if earlier.get(name, value) != value
    ]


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


def stretch_for(facts: Facts, log: Log) -> tuple[int, str | None]:
    """The stretch that this delivery belongs to, counting from 1, and a sentence if it begins one."""
    delivered = meaning_of(log)
    kept = facts.meaning and {"kind of judgment": "pairs"} | facts.meaning  # Format 1 knew only of pairs.
    upgraded = bool(kept) and kept.get(_SCORING) != delivered[_SCORING]
    differing = [name for name, value in delivered.items() if kept.get(name, value) != value]
    for name in differing:
        if fix := _fix_for(name, log, upgraded, facts.style_unseen):
            raise InputError(
                f"This delivery does not match the history, so nothing was added. Its {name} is "
                f'"{delivered[name]}", and the history\'s is "{kept[name]}".',
                f"{fix}, or start another --history and give it the earlier deliveries too.",
                code="another_meaning",
            )
    # Every style's scores are kept, so auditing another one changes no row's meaning.
    changed = [name for name in differing if name != "style"]
    note = None
    if upgraded or changed:
        cause = "This version reads and scores logs differently" if upgraded else f"The {changed[0]} changed"
        note = f"{cause}, so a new stretch of the history begins. No estimate pools the two."
        facts.earlier_meanings.append(kept)
        kept = {name: value for name, value in kept.items() if name in _FIXES}
    facts.meaning = kept | delivered
    return len(facts.earlier_meanings) + 1, note


def _fix_for(difference: str, log: Log, upgraded: bool, style_unseen: bool) -> str | None:
    """What to do about a difference that looks like a slip. None for one that is meant."""
    if upgraded and difference in _FOLLOW_THE_READING:
        return None
    if style_unseen and difference in ("style", "authenticity score"):
        return None
    if difference.startswith("scale of ") and log.settings.scale is None:
        return "Give the scale's ends with --scale LOW:HIGH"
    return _FIXES.get(difference)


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
    sample = load_with(Path(__file__).with_name("scoring_sample.jsonl"), Settings()).every_dimension
    scores = sample[sorted(measured_columns(sample))].astype(float).round(4) + 0.0  # -0.0 is 0.0.
    same_item = pd.factorize(sample["item"])[0]
    paths = sorted(Path(scoring.__file__).parent.rglob("*.toml"))
    word_lists = [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]
    parts = (READING, scores.to_dict("list"), sample["pair_key"].tolist(), same_item.tolist(), word_lists)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
