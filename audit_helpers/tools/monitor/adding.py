"""Add a delivery to the history: what is new, what is known, and what has changed."""

import os
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.log.loading import Sources, load_with_reading
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.compatibility import stretch_for
from audit_helpers.tools.monitor.facts import record_facts
from audit_helpers.tools.monitor.history import History, joined, open_history
from audit_helpers.tools.monitor.matching import ROUNDED_TIME, slots_as_kept
from audit_helpers.tools.monitor.placing import latest_period
from audit_helpers.tools.monitor.rows import NOT_GIVEN, Delivery, compact, measured_columns, mixed, whole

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


def read_delivery(source: Sources, settings: Settings) -> Delivery:
    log, reading = load_with_reading(source, settings)
    return Delivery(log, reading.judgments.get("session"), reading.judgments.get("swapped"))


def add_delivery(folder: str | os.PathLike, delivery: Delivery) -> Receipt:
    log = delivery.log
    set_aside = sum(map(Counter, log.reading.set_aside.values()), Counter[str]())
    with open_history(folder, create=True) as history:
        stretch, new_stretch = stretch_for(history, log)
        rows, kept = compact(delivery, history.salt), history.table("rows")
        if "time" in rows:
            set_aside["no time"] += int(rows["time"].isna().sum())
            rows = rows[rows["time"].notna()].reset_index(drop=True)
        rows["dimension"] = _as_first_spelt(rows["dimension"], kept)
        rows["delivery"] = np.int32(kept["delivery"].max() + 1 if len(kept) else 1)
        rows["stretch"] = np.int32(stretch)

        known = _as_last_scored(history, kept, stretch)
        slots = pd.Series(slots_as_kept(rows, known))
        new = ~(slots.isin(known.get("slot", [])) | slots.duplicated())
        history.append("rows", rows[new])
        kept = _joined(kept, rows[new])
        known = _joined(known, rows[new].assign(kept_as=rows.loc[new, "slot"]))
        again = rows[~new]
        before = known.iloc[pd.Index(known["slot"]).get_indexer(slots[~new])].set_axis(again.index)

        # A row of an earlier stretch cannot be compared. Its copy is what later exports are compared with.
        rescored = before["stretch"] < stretch
        history.append("copies", again.assign(kept_as=before["kept_as"])[rescored].drop_duplicates("slot"))
        changed = _record_changes(history, again[~rescored], before[~rescored], kept)
        notes = [*log.reading.guesses, *log.reading.notes, *record_facts(history, log, kept)]
        notes += [f"Warning: {warning}" for warning in log.warnings]
        if new_stretch:
            notes.append(new_stretch)
    return Receipt(len(rows) - len(again), len(again) - changed, changed, dict(+set_aside), tuple(notes))


def _joined(kept: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    return joined([table for table in (kept, rows) if len(table)] or [rows])


def _as_last_scored(history: History, kept: pd.DataFrame, stretch: int) -> pd.DataFrame:
    """The kept rows, each replaced by its copy in this stretch if it has one. `kept_as` is the kept row's slot."""
    if kept.empty:
        return kept
    kept, copies = kept.assign(kept_as=kept["slot"]), history.table("copies")
    if copies.empty:
        return kept
    copies = copies[copies["stretch"] == stretch]
    return _joined(kept[~kept["slot"].isin(copies["kept_as"])], copies).drop_duplicates("slot", keep="last")


def _as_first_spelt(dimensions: pd.Series, kept: pd.DataFrame) -> pd.Series:
    spellings = {name.casefold(): name for name in kept["dimension"].unique()} if len(kept) else {}
    return dimensions.map({name: spellings.get(name.casefold(), name) for name in dimensions.unique()})


def _record_changes(history: History, again: pd.DataFrame, before: pd.DataFrame, kept: pd.DataFrame) -> int:
    """Note each changed version once, however often it is delivered. A value that an export lacks is no change."""
    scores = [name for name in measured_columns(again) if name.endswith(("_first", "_second"))]
    differs = {
        name: (again[name] - before[name]).abs() > rounding + 1e-5 * before[name].abs()
        for name, rounding in (_ROUNDING | dict.fromkeys(scores, _ROUNDED_SCORE)).items()
        if name in again and name in before
    }
    written = (again["content"] != NOT_GIVEN) & (before["content"] != NOT_GIVEN)
    differs["content"] = written & (again["content"] != before["content"])
    # Texts decide which response is `first`, so an export without them may be the other way round.
    comparable = (again["content"] != NOT_GIVEN) == (before["content"] != NOT_GIVEN)
    differs = {name: found & comparable for name, found in differs.items()}
    differs["answer"] = (again["first"] - 0.5) * again["side"] != (before["first"] - 0.5) * before["side"]
    if "time" in again:
        differs["time"] = (again["time"] - before["time"]).abs() >= ROUNDED_TIME
    changed = np.any(list(differs.values()), axis=0)
    version = mixed(before["kept_as"], whole(again["first"], 4), *differs.values())
    changes = pd.DataFrame({"slot": before["kept_as"], "version": version})[changed].drop_duplicates()
    changes = changes[~changes["version"].isin(history.table("changes").get("version", []))]
    if len(changes):
        history.append("changes", changes.assign(noticed=latest_period(kept)))
    return int(changed.sum())
