"""Crowd platforms' results: MTurk's row per assignment, and Toloka's row per task."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object, as_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import (
    IDENTITY,
    REASON,
    Flat,
    Format,
    from_rows,
    has,
    has_pair,
    respell,
)
from audit_helpers.settings import Settings

_MTURK = {
    "rater": "WorkerId",
    "time": "SubmitTime",
    "started": "AcceptTime",
    "duration": "WorkTimeInSeconds",
    "status": "AssignmentStatus",
}
_TOLOKA = {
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


def _prefixed(table: pd.DataFrame, prefix: str) -> list[str]:
    return [column for column in table.columns if column.lower().startswith(prefix.lower())]


def _mturk(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "WorkerId", "HITId", "AssignmentId", "Answer.taskAnswers")
    table = _join_options(_spread_task_answers(table))
    assignment = as_text(table["AssignmentId"])
    table[IDENTITY] = (assignment + " " + as_text(table["WorkerId"]).str.lower()).where(assignment != "", "")
    columns = {name: own for name, column in _MTURK.items() if (own := names.find(table.columns, column))}
    return Flat(table, columns, tuple(_prefixed(table, "answer.")))


def _spread_task_answers(table: pd.DataFrame) -> pd.DataFrame:
    def answers(cell: Any) -> dict[str, Any]:
        spread: dict[str, Any] = {}
        for form in as_list(cell):
            for name, value in as_object(form).items():
                options = value.items() if isinstance(value, dict) else [("", value)]
                spread |= {f"Answer.{name}.{option}".rstrip("."): picked for option, picked in options}
        return spread

    spread = from_rows([(at, answers(cell)) for at, cell in table["Answer.taskAnswers"].items()])
    spread = spread.drop(columns=list(table.columns), errors="ignore")
    return pd.concat([table.drop(columns="Answer.taskAnswers"), spread], axis=1)


def _join_options(table: pd.DataFrame) -> pd.DataFrame:
    """Turn a true/false column for each option into one column that names the options picked."""
    groups: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for column in _prefixed(table, "answer."):
        question, _, option = column[len("answer.") :].partition(".")
        cells = as_text(table[column]).str.lower()
        if option and cells.isin(["true", "false", "1", "0", ""]).all():
            # Radio buttons with a name each come as Answer.left.on and Answer.right.on.
            if option in ("on", question) and Spellings({}).meaning(question):
                question, option = "choice", question
            groups[f"Answer.{question}"][option] = cells.isin(["true", "1"])
            table = table.drop(columns=column)
        elif option == "label" and f"Answer.{question}" not in table:
            table = table.rename(columns={column: f"Answer.{question}"})
    for question, options in groups.items():
        labels, picked = _as_points(list(options)), zip(*options.values(), strict=True)
        table[question] = [" + ".join(o for o, on in zip(labels, row, strict=True) if on) for row in picked]
    return table


def _as_points(options: list[str]) -> list[str]:
    """warm_1 to warm_5 are the points of a scale, but response_1 and response_2 are sides."""
    are_alike = len({option.rstrip("0123456789") for option in options}) == 1
    if not are_alike or any(map(Spellings({}).meaning, options)):
        return options
    return [re.sub(r"^[^\W\d].*?(?=\d+$)", "", option) for option in options]


def _toloka(batch: pd.DataFrame, settings: Settings) -> Flat:
    # A hint is the explanation shown after a training task, and no part of what was judged.
    hints = [column for column in _prefixed(batch, "HINT:") if column not in settings.columns.values()]
    table = respell(batch.drop(columns=hints), *_TOLOKA.values(), *_IDS)
    columns, notes = dict(_TOLOKA), [_PAGES]
    if not has(batch, columns["time"]) and has(batch, columns["started"]):
        columns |= {"time": columns["started"], "started": ""}
        table = table.drop(columns=_TOLOKA["time"])
        notes.append(_STARTS)
    assignment, task = (as_text(table[column]) for column in _IDS)
    table[IDENTITY] = (assignment + "/" + task).where((assignment != "") & (task != ""), "")
    if (inputs := _prefixed(table, "INPUT:")) and _needs_item(table, settings):
        texts = pd.DataFrame({column: as_text(table[column]) for column in sorted(inputs)})
        table[_INPUTS] = pd.util.hash_pandas_object(texts, index=False).astype("str")
        columns["item"] = _INPUTS
    table[REASON] = as_text(table[columns["status"]]).str.lower().map({"active": "draft"})
    spellings = Spellings(settings.choices)
    golden = [
        column
        for column in _prefixed(table, "GOLDEN:")
        if spellings.meanings(as_text(table[column])).notna().all()
    ]
    if golden:
        mapped = names.stem(settings.columns.get("choice", ""))
        golden.sort(key=lambda column: (names.stem(column) != mapped, (as_text(table[column]) == "").all()))
        table["control task"] = as_text(table[golden[0]]) != ""
        columns |= {"gold": golden[0], "attention_check": "control task"}
    elif marked := _prefixed(table, "GOLDEN:"):
        table["control task"] = (table[marked].apply(as_text) != "").any(axis=1)
        columns["attention_check"] = "control task"
    return Flat(table, columns, tuple(_prefixed(table, "OUTPUT:")), notes=tuple(notes))


def _needs_item(table: pd.DataFrame, settings: Settings) -> bool:
    if "item" in settings.columns:
        return settings.columns["item"] == _INPUTS
    has_ids = (as_text(table["ASSIGNMENT:task_id"]) != "").any() or names.named(table, names.synonyms("item"))
    return not has_ids and not has_pair(table.columns, settings)


MTURK = Format("MTurk", lambda batch: has(batch, "WorkerId") and bool(_prefixed(batch, "answer.")), _mturk)
TOLOKA = Format("Toloka", lambda batch: has(batch, _TOLOKA["rater"]), _toloka, naive_is_utc=True)
