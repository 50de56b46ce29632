"""Join the batches of all files into one table of judgments."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.choices import grades
from audit_helpers.reading.clock import add_times, drop_false_times
from audit_helpers.reading.dimensions import OVERALL, lone_columns, primary_dimension
from audit_helpers.reading.duplicates import join_resaved_ids, without_duplicates
from audit_helpers.reading.formats.base import IDENTITY, UNMOVED
from audit_helpers.reading.gather import ROWS_A_FILE, Gathered
from audit_helpers.reading.layout import listed
from audit_helpers.reading.result import Reading
from audit_helpers.reading.rows import LABELS, SCORES
from audit_helpers.reading.state import State

_WORKING = ("started", "shift", "timezone")
_OPTIONAL = ("time", "utc_offset", "duration", "gold", "attention_check", *SCORES, *LABELS, *names.MEASURES)
_RANKINGS_TO_JUDGE = 5


def join(gathered: Gathered, state: State | None) -> Reading:
    settings = gathered.settings
    files = listed(file.name for file in gathered.files)
    if not gathered.parts:
        aside = Counter[str]()
        for (_, reason), count in gathered.tally.counts.items():
            aside[reason] += count
        why = "; set aside: " + ", ".join(f"{n:,} {reason}" for reason, n in aside.items()) if aside else ""
        raise InputError(f"{files}: the log is empty. It holds no judgments{why}. Check the export.")
    guesses, notes = gathered.guesses, gathered.notes
    rows = pd.concat(gathered.parts, ignore_index=True)
    gathered.parts.clear()
    for name in {"time", "started", IDENTITY, UNMOVED, *LABELS, *names.TEXTS} & set(rows.columns):
        rows[name] = rows[name].fillna("")
    spelled = _unify_spellings(rows, gathered, guesses)
    join_resaved_ids(rows, guesses)
    if state is not None:
        state.add_roster(rows)
    try:
        if "time" in rows:
            columns = {name: own for layout in gathered.layouts for name, own in layout.columns.items()}
            add_times(rows, columns, settings, guesses, notes)
    except BadCell as error:
        place, row = divmod(int(rows["_row"].iloc[error.row]), ROWS_A_FILE)
        raise gathered.files[place].locate(BadCell(row, str(error))) from None
    rows = without_duplicates(rows, gathered)
    if "time" in rows:
        drop_false_times(rows, notes)
        _drop_false_sessions(rows, gathered)
    sizes = rows["dimension"].value_counts(sort=False).to_dict()
    try:
        _check_rankings(rows, notes)
        primary = primary_dimension(sizes, spelled.get(names.fold(_mapped_dimension(gathered))), settings)
    except InputError as error:
        raise InputError(f"{files}: {error}") from None
    _drop_empty(rows)
    if state is not None:
        state.add_measures(rows, guesses, notes)
    if len(sizes) > 1 and any(len(layout.choices) > 1 for layout in gathered.layouts):
        guesses.append(
            f"Read a dimension from each of the columns {listed(sizes)}; {primary} is the primary one."
        )
    sides_recorded = gathered.sides_recorded and not settings.sides_unknown
    if not sides_recorded:
        notes.append("The log does not record which response was shown first, so the side is not tested.")
    sources = [*gathered.sources, *([state.source] if state else [])]
    guesses = [guess for layout in gathered.layouts for guess in layout.guesses()] + guesses
    notes += [note for layout in gathered.layouts for note in layout.notes]
    raters = set(map(names.fold, rows["rater"].unique()))
    for at, source in enumerate(sources):
        if _names_a_rater(source.name, raters):
            sources[at] = replace(source, name=f"file {at + 1}")
            guesses, notes = (
                [t.replace(source.name, sources[at].name) for t in texts] for texts in (guesses, notes)
            )
    return Reading(
        judgments=_finish(rows),
        primary=primary,
        set_aside=_set_aside(gathered, list(sizes), spelled),
        sources=tuple(sources),
        columns=_columns(gathered, primary),
        guesses=tuple(dict.fromkeys(guesses)),
        notes=tuple(dict.fromkeys(notes)),
        sides_recorded=sides_recorded,
    )


def _names_a_rater(file_name: str, raters: set[str]) -> bool:
    """Some teams keep a file for each rater, and file names reach the report."""
    name = names.fold(file_name)
    parts = list(re.finditer(r"[^\W_]+", name))
    spans = {name[first.start() : last.end()] for first in parts for last in parts}
    return any(len(span) > 2 for span in spans & raters)


def _unify_spellings(rows: pd.DataFrame, gathered: Gathered, guesses: list[str]) -> dict[str, str]:
    """Give names that differ only in letter case one spelling. Returns the dimensions' spellings."""
    for name in [n for n in ("rater", "team", "group", "session", "language", "dimension") if n in rows]:
        found = rows[name].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        spelled = {names.fold(own): own for own in found[::-1]}
        if len(spelled) < len(found):
            guesses.append(f"Values of {name} that differ only in case or typing were read as one.")
        if name == "dimension":
            spelled |= {names.fold(own): own for own in (OVERALL, *gathered.settings.dimensions)}
            spelled |= {names.fold(own): OVERALL for own in lone_columns(gathered.layouts, gathered.settings)}
        if any(spelled[names.fold(own)] != own for own in found):
            rows[name] = rows[name].map({own: spelled[names.fold(own)] for own in found})
    return spelled


def _drop_false_sessions(rows: pd.DataFrame, gathered: Gathered) -> None:
    """In chat logs, session_id often names the conversation that was judged."""
    guessed = [
        layout for layout in gathered.layouts if "session" in layout.columns and "session" in layout.guessed
    ]
    if (
        guessed
        and rows["time"].notna().any()
        and rows.duplicated(["rater", "session", "dimension"]).mean() < 0.2
    ):
        del rows["session"]
        for layout in guessed:
            layout.ignore("session", "changes with nearly every judgment")


def _check_rankings(rows: pd.DataFrame, notes: list[str]) -> None:
    if UNMOVED not in rows:
        return
    rankings = rows[rows[UNMOVED] != ""].drop_duplicates(["rater", "_row", "dimension"])[UNMOVED]
    unmoved = int((rankings == "true").sum())
    if unmoved == len(rankings) >= _RANKINGS_TO_JUDGE:
        raise InputError(
            f"all {unmoved:,} rankings are the order in which the responses were shown. "
            "The export has lost the ranks, or the ranker was submitted untouched. Export the ranks."
        )
    if unmoved:
        notes.append(
            f"{unmoved:,} of {len(rankings):,} rankings are the order shown, "
            "as an untouched one would be. They are kept."
        )


def _mapped_dimension(gathered: Gathered) -> str:
    if gathered.settings.columns.get("choice"):
        for layout in gathered.layouts:
            for name, column in layout.choices.items():
                if column == layout.columns.get("choice"):
                    return name
    return ""


def _drop_empty(rows: pd.DataFrame) -> None:
    for name in set(_OPTIONAL) & set(rows.columns):
        if (rows[name].isna() | (rows[name] == "")).all():
            del rows[name]
    for kind in ("model", "authenticity", "style"):
        if (f"{kind}_a" in rows) != (f"{kind}_b" in rows):
            del rows[f"{kind}_a" if f"{kind}_a" in rows else f"{kind}_b"]


def _finish(rows: pd.DataFrame) -> pd.DataFrame:
    if (grade := grades(rows["_strength"])) is not None:
        rows["grade"] = grade
    if "attention_check" in rows:
        rows["attention_check"] = rows["attention_check"].fillna(0) != 0
    first = ["rater", "choice", "dimension"]
    return rows[first + [c for c in rows.columns if c not in (*first, *_WORKING) and not c.startswith("_")]]


def _set_aside(
    gathered: Gathered, dimensions: list[str], spelled: dict[str, str]
) -> dict[str, dict[str, int]]:
    aside = {name: Counter[str]() for name in dimensions}
    for (name, reason), count in sorted(gathered.tally.counts.items(), key=lambda entry: entry[0][0] is None):
        for dimension in list(aside) if name is None else [spelled.get(names.fold(name), name)]:
            aside.setdefault(dimension, Counter())[reason] += count
    return {name: dict(sorted(reasons.items())) for name, reasons in aside.items()}


def _columns(gathered: Gathered, primary: str) -> dict[str, str]:
    """The columns on which all files agree: mapping any other would fail on one of them."""
    each = [
        ({"choice": layout.choices[primary]} if primary in layout.choices else {}) | layout.columns
        for layout in gathered.layouts
    ]
    agreed = {name: own for name, own in each[0].items() if all(other.get(name) == own for other in each)}
    return dict(gathered.settings.columns) | agreed
