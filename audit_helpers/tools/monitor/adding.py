"""Add a delivery to the history: what is new, what is known, and what has changed."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.loading import Sources, load_with_reading
from audit_helpers.log.log import Log
from audit_helpers.reading.files import list_files
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.facts import record_facts, stretch_for
from audit_helpers.tools.monitor.history import History, joined, open_history
from audit_helpers.tools.monitor.matching import ROUNDED_TIME, slots_as_kept
from audit_helpers.tools.monitor.periods import latest_period
from audit_helpers.tools.monitor.rows import (
    BY,
    NOT_GIVEN,
    Delivery,
    compact,
    group_columns,
    measured_columns,
    mixed,
    salted_raters,
    whole,
)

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
    rows = reading.judgments
    if log.answers.empty:
        raise InputError(
            "Every answer in this delivery is a model's, so nothing was added.",
            "Audit it with rater-audit run.",
        )
    machines = tuple(sorted(set(rows["rater"].unique()) - set(log.rater_ids)))
    with_rejected = None
    if (
        any("rejected" in counts for counts in reading.set_aside.values())
        and "rejected" not in settings.choices
    ):
        with_rejected = read_delivery(
            source, replace(settings, choices={**settings.choices, "rejected": "keep"})
        )
    return Delivery(log, rows.get("session"), rows.get("swapped"), machines, with_rejected)


def add_delivery(folder: str | os.PathLike, delivery: Delivery) -> Receipt:
    log = delivery.log
    set_aside = sum(map(Counter, log.reading.set_aside.values()), Counter[str]())
    set_aside["a model's"] = len(log.tables.machine_answers)
    with open_history(folder, create=True) as history:
        stretch, new_stretch = stretch_for(history, log)
        kept = history.table("rows")
        watched = [column.removeprefix(BY) for column in group_columns(kept) if column.startswith(BY)]
        log = log.grouped_by(*(column for column in watched if column in log.column_names()))
        rows = _numbered(compact(replace(delivery, log=log), history.salt), kept, stretch)
        set_aside["no time"] += len(log.answers) - len(rows)

        known = _as_last_scored(history, kept, stretch)
        slots = pd.Series(slots_as_kept(rows, known), rows.index)
        new = ~(slots.isin(known.get("slot", [])) | slots.duplicated())
        history.append("rows", rows[new].assign(source=_sources(history, log, rows[new])))
        withdrawn = _withdraw(history, delivery, rows, known)
        kept = joined([kept, rows[new]])
        known = joined([known, rows[new].assign(kept_as=rows.loc[new, "slot"])])
        again = rows[~new]
        before = known.iloc[pd.Index(known["slot"]).get_indexer(slots[~new])].set_axis(again.index)

        # A row of an earlier stretch cannot be compared. Its copy is what later exports are compared with.
        rescored = before["stretch"] < stretch
        history.append("copies", again.assign(kept_as=before["kept_as"])[rescored].drop_duplicates("slot"))
        changed = _record_changes(history, again[~rescored], before[~rescored], kept)
        _record_reviews(history, again[~rescored], before[~rescored])
        notes = [*log.reading.guesses, *log.reading.notes, *record_facts(history, log, kept)]
        notes += [f"Warning: {warning}" for warning in log.warnings]
        notes += filter(None, [withdrawn, new_stretch])
    return Receipt(len(rows) - len(again), len(again) - changed, changed, dict(+set_aside), tuple(notes))


def _numbered(rows: pd.DataFrame, kept: pd.DataFrame, stretch: int) -> pd.DataFrame:
    """Those that can be placed, with their `delivery` and `stretch`, and their dimensions as first spelt."""
    spellings = {name.casefold(): name for name in kept["dimension"].unique()} if len(kept) else {}
    names = {name: spellings.get(name.casefold(), name) for name in rows["dimension"].unique()}
    return rows.dropna(subset=rows.columns.intersection(["time"])).assign(
        dimension=rows["dimension"].map(names),
        delivery=np.int32(kept["delivery"].max() + 1 if len(kept) else 1),
        stretch=np.int32(stretch),
    )


def _sources(history: History, log: Log, rows: pd.DataFrame) -> pd.Series:
    """Number the files that bring these rows. The file of a few raters may bear their names, so it goes unnamed."""
    files, labels, numbers = (
        log.given.loc[log.answers.index[rows.index]].get("file"),
        history.fact("files", []),
        {},
    )
    if files is None:
        return pd.Series(0, rows.index, "int32")
    for file, raters in log.answers["rater"].groupby(log.given["file"], observed=True).nunique().items():
        if (files == file).any():
            name, delivery = PurePath(file).name, f"delivery {rows['delivery'].iloc[0]}"
            if raters < SMALLEST_GROUP or log.reading.names_a_rater(name):
                name = f"an unnamed file of {delivery}"
            labels.append(f"{name} ({delivery})" if name in labels and delivery not in name else name)
            numbers[file] = len(labels)
    history.set_fact("files", labels)
    return files.astype(str).map(numbers).astype("int32").set_axis(rows.index)


def _withdraw(history: History, delivery: Delivery, rows: pd.DataFrame, known: pd.DataFrame) -> str | None:
    """Note what this delivery rejects, and which ids are models'. Returns a sentence if rows that stood are gone."""
    machines = {*history.fact("machines", []), *salted_raters(delivery.machines, history.salt).tolist()}
    if delivery.log.settings.machine:  # Naming the machines anew puts a mistake right.
        machines -= set(rows["rater"].tolist())
    if not delivery.with_rejected and machines == set(history.fact("machines", [])):
        return None
    stood = len(history.standing_rows())
    history.set_fact("machines", sorted(machines))
    if delivery.with_rejected:
        every = _numbered(compact(delivery.with_rejected, history.salt), known, rows["stretch"].max())
        slots = pd.Series(slots_as_kept(every, known))[~every["slot"].isin(rows["slot"]).to_numpy()]
        # One that is not kept yet is noted too, as the export from before its rejection may come later.
        slots = pd.concat([slots, known["kept_as"][known["slot"].isin(slots)]]) if len(known) else slots
        slots = slots[~slots.isin(history.table("rejected").get("slot", []))]
        history.append("rejected", slots.drop_duplicates().to_frame("slot"))
    gone = stood - len(history.standing_rows())
    return f"Withdrawn from the history, as now rejected or a model's: {gone:,} rows." if gone > 0 else None


def _record_reviews(history: History, again: pd.DataFrame, before: pd.DataFrame) -> None:
    """A review often comes in a later export than the answer that it is of."""
    if "review" in again:
        late = again["review"].notna() & before.reindex(columns=["review"])["review"].isna()
        reviews = pd.DataFrame({"slot": before["kept_as"], "review": again["review"]})[late]
        reviews = reviews[~reviews["slot"].isin(history.table("reviews").get("slot", []))]
        history.append("reviews", reviews.drop_duplicates("slot"))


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


SECONDS_BETWEEN_LOOKS, STILL_LOOKS = 1.0, 3


def arrivals(
    folders: Sequence[Path], settings: Settings, wait: Callable[[float], None] = time.sleep
) -> Iterator[list[Path]]:
    """For ever, the files that are new or changed, and whose size and time have since held still."""
    still: dict[Path, tuple[tuple[int, int], int]] = {}
    while True:
        stamps = _stamps(folders, settings)
        still = {
            path: (stamp, still[path][1] + 1 if path in still and still[path][0] == stamp else 0)
            for path, stamp in stamps.items()
        }
        if ready := [path for path, ((size, _), looks) in still.items() if looks == STILL_LOOKS and size]:
            yield ready
        wait(SECONDS_BETWEEN_LOOKS)


def _stamps(folders: Sequence[Path], settings: Settings) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for folder in folders:
        with suppress(InputError):  # It holds no log yet.
            for path in (Path(str(file)) for file in list_files(folder, settings)):
                with suppress(OSError):  # It has just been moved away.
                    found = path.stat()
                    stamps[path] = found.st_size, found.st_mtime_ns
    return stamps
