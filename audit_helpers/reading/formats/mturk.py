"""Mechanical Turk batch results: a row per assignment, with Input.* and Answer.* columns."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object, as_text, cell_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import IDENTITY, Flat, Format, from_rows, has, prefixed, respell
from audit_helpers.settings import Settings

_COLUMNS = {
    "rater": "WorkerId",
    "time": "SubmitTime",
    "started": "AcceptTime",
    "duration": "WorkTimeInSeconds",
    "status": "AssignmentStatus",
}
_NUMBER = re.compile(r"[_-]?(\d+)")


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "WorkerId") and bool(prefixed(batch, "answer."))


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "HITId", "AssignmentId", "Answer.taskAnswers")
    table = _join_options(_spread_task_answers(table))
    assignment = as_text(table["AssignmentId"])
    worker = as_text(table[names.find(table.columns, "WorkerId") or "AssignmentId"])
    table[IDENTITY] = (assignment + " " + worker.str.lower()).where(assignment != "", "")
    pairs = _one_pair_a_row(table)
    notes = ("Assignments hold several judgments, which share the assignment's time and duration.",)
    return Flat(
        pairs,
        {name: own for name, column in _COLUMNS.items() if (own := names.find(pairs.columns, column))},
        tuple(prefixed(pairs, "answer.")),
        notes=notes if len(pairs) > len(table) else (),
    )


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
    for column in prefixed(table, "answer."):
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
        picked = zip(*options.values(), strict=True)
        table[question] = [" + ".join(o for o, on in zip(options, row, strict=True) if on) for row in picked]
    return table


def _slots(columns: list[str], last: bool = True) -> dict[str, dict[str, str]]:
    """Columns by their name without a number, and then by that number."""
    slots: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if found := list(_NUMBER.finditer(column)):
            number = found[-1 if last else 0]
            name = column[: number.start()] + column[number.end() :]
            slots[re.sub(r"\.[_-]", ".", name)][cell_text(int(number[1][:9]))] = column
    return slots


def _one_pair_a_row(table: pd.DataFrame) -> pd.DataFrame:
    """Stack numbered columns (Input.left_1, Answer.choice_1, ...) into a row for each number."""
    answers = {name: slots for name, slots in _slots(prefixed(table, "answer.")).items() if len(slots) > 1}
    if not answers:
        return table
    numbers = sorted(set().union(*answers.values()), key=int)
    # In answer1_3 either number may count the pairs: take the one that accounts for more columns.
    readings = [
        {
            name: slots
            for name, slots in _slots(prefixed(table, "input."), last).items()
            if set(slots) == set(numbers)
        }
        for last in (True, False)
    ]
    inputs = max(readings, key=len)
    if not _counts_judgments(list(inputs), list(answers), table, len(numbers)):
        return table
    stacked = answers | inputs
    shared = table.drop(columns=[column for slots in stacked.values() for column in slots.values()])
    parts = []
    for number in numbers:
        part = shared.assign(
            **{name: table[slots[number]] for name, slots in stacked.items() if number in slots}
        )
        for name in (IDENTITY, "HITId"):
            ids = as_text(part[name])
            part[name] = (ids + f"/{number}").where(ids != "", "")
        # A last assignment may have fewer pairs than the rest.
        used = sum((as_text(part[name]) != "").to_numpy() for name in stacked if name in part)
        parts.append(part[used > 0])
    return pd.concat(parts).sort_index(kind="stable")


def _counts_judgments(inputs: list[str], answers: list[str], table: pd.DataFrame, numbers: int) -> bool:
    """Whether the numbers on these inputs and answers count separate judgments, and not sides or questions."""
    if names.has_responses(inputs):
        return True
    # Input.text1 and Input.text2 are the sides of one pair, unless each has a prompt of its own.
    prompts = [name for name in names.named(inputs, names.synonyms("prompt")) if names.stem(name) != "text"]
    numbered_responses = names.has_responses(prefixed(table, "input."))
    if numbers == 2 and numbered_responses and not prompts:
        return False
    rated = any({"rating", "score"} & set(names.words(name)) for name in answers)
    return (
        len(inputs) > 1
        or any("id" in names.words(name) for name in inputs)
        or (numbered_responses and rated and bool(inputs))
    )


FORMAT = Format("MTurk", _recognises, _flatten)
