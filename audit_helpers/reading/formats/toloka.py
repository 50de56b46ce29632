"""Toloka results: a row per task, with INPUT:, OUTPUT:, GOLDEN: and ASSIGNMENT: columns."""

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import IDENTITY, REASON, Flat, Format, has, respell
from audit_helpers.settings import Settings

_COLUMNS = {
    "rater": "ASSIGNMENT:worker_id",
    "time": "ASSIGNMENT:submitted",
    "started": "ASSIGNMENT:started",
    "status": "ASSIGNMENT:status",
}
_IDS = ("ASSIGNMENT:assignment_id", "ASSIGNMENT:task_id")
_PAGES = "The tasks on a Toloka page share the page's time and duration."
_STARTS = "The export has no ASSIGNMENT:submitted, so each page's start stands for its time."


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, _COLUMNS["rater"])


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, *_COLUMNS.values(), *_IDS)
    columns, notes = dict(_COLUMNS), [_PAGES]
    if not has(batch, columns["time"]) and has(batch, columns["started"]):
        columns |= {"time": columns["started"], "started": ""}
        table = table.drop(columns=_COLUMNS["time"])
        notes.append(_STARTS)
    assignment, task = (as_text(table[column]) for column in _IDS)
    table[IDENTITY] = (assignment + "/" + task).where((assignment != "") & (task != ""), "")
    table[REASON] = as_text(table[columns["status"]]).str.lower().map({"active": "draft"})
    spellings = Spellings(settings.choices)
    golden = [
        column
        for column in table.columns
        if column.upper().startswith("GOLDEN:") and spellings.meanings(as_text(table[column])).notna().all()
    ]
    if golden:
        mapped = names.stem(settings.columns.get("choice", ""))
        golden.sort(key=lambda column: (names.stem(column) != mapped, (as_text(table[column]) == "").all()))
        table["control task"] = as_text(table[golden[0]]) != ""
        columns |= {"gold": golden[0], "attention_check": "control task"}
    answers = tuple(column for column in table.columns if column.upper().startswith("OUTPUT:"))
    return Flat(table, columns, answers, notes=tuple(notes))


FORMAT = Format("Toloka", _recognises, _flatten, naive_is_utc=True)
