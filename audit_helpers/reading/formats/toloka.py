"""Toloka results: a row per task, with INPUT:, OUTPUT:, GOLDEN: and ASSIGNMENT: columns."""

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import (
    IDENTITY,
    REASON,
    Flat,
    Format,
    has,
    has_pair,
    prefixed,
    respell,
)
from audit_helpers.settings import Settings

_COLUMNS = {
    "rater": "ASSIGNMENT:worker_id",
    "time": "ASSIGNMENT:submitted",
    "started": "ASSIGNMENT:started",
    "status": "ASSIGNMENT:status",
}
_IDS = ("ASSIGNMENT:assignment_id", "ASSIGNMENT:task_id")
_INPUTS = "INPUT:(all)"
"""A column, made where nothing else names the task, that stands for all of its inputs."""
_PAGES = "The tasks on a Toloka page share the page's time and duration."
_STARTS = "The export has no ASSIGNMENT:submitted, so each page's start stands for its time."


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, _COLUMNS["rater"])


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    # A hint is the explanation shown after a training task, and no part of what was judged.
    hints = [column for column in prefixed(batch, "HINT:") if column not in settings.columns.values()]
    table = respell(batch.drop(columns=hints), *_COLUMNS.values(), *_IDS)
    columns, notes = dict(_COLUMNS), [_PAGES]
    if not has(batch, columns["time"]) and has(batch, columns["started"]):
        columns |= {"time": columns["started"], "started": ""}
        table = table.drop(columns=_COLUMNS["time"])
        notes.append(_STARTS)
    assignment, task = (as_text(table[column]) for column in _IDS)
    table[IDENTITY] = (assignment + "/" + task).where((assignment != "") & (task != ""), "")
    if (inputs := prefixed(table, "INPUT:")) and _needs_item(table, settings):
        texts = pd.DataFrame({column: as_text(table[column]) for column in sorted(inputs)})
        table[_INPUTS] = pd.util.hash_pandas_object(texts, index=False).astype("str")
        columns["item"] = _INPUTS
    table[REASON] = as_text(table[columns["status"]]).str.lower().map({"active": "draft"})
    spellings = Spellings(settings.choices)
    golden = [
        column
        for column in prefixed(table, "GOLDEN:")
        if spellings.meanings(as_text(table[column])).notna().all()
    ]
    if golden:
        mapped = names.stem(settings.columns.get("choice", ""))
        golden.sort(key=lambda column: (names.stem(column) != mapped, (as_text(table[column]) == "").all()))
        table["control task"] = as_text(table[golden[0]]) != ""
        columns |= {"gold": golden[0], "attention_check": "control task"}
    elif marked := prefixed(table, "GOLDEN:"):
        table["control task"] = (table[marked].apply(as_text) != "").any(axis=1)
        columns["attention_check"] = "control task"
    return Flat(table, columns, tuple(prefixed(table, "OUTPUT:")), notes=tuple(notes))


def _needs_item(table: pd.DataFrame, settings: Settings) -> bool:
    if "item" in settings.columns:
        return settings.columns["item"] == _INPUTS
    has_ids = (as_text(table["ASSIGNMENT:task_id"]) != "").any() or names.named(table, names.synonyms("item"))
    return not has_ids and not has_pair(table.columns, settings)


FORMAT = Format("Toloka", _recognises, _flatten, naive_is_utc=True)
