"""Crowd work: MTurk's and Toloka's results, and the published MultiPref and summarize-from-feedback."""

import re
from collections import defaultdict
from itertools import compress

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object, as_text, is_filled, texts_of
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.flat import IDENTITY, REASON, Flat
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import Format, respell, with_any
from audit_helpers.settings import Settings

_INPUTS = "INPUT:(all)"
"""A column, made where nothing else names the task, that stands for all of its inputs."""
_GROUPS = {"normal_worker_annotations": "normal", "expert_worker_annotations": "expert"}


def _prefixed(table: pd.DataFrame, prefix: str) -> tuple[str, ...]:
    return tuple(column for column in table if column.lower().startswith(prefix))


def _mturk(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "WorkerId", "HITId", "AssignmentId", "Answer.taskAnswers")
    forms = [(at, _as_columns(cell)) for at, cell in table.pop("Answer.taskAnswers").items()]
    answers = base.from_rows(forms).drop(columns=table.columns, errors="ignore")
    table = _join_options(table.join(answers))
    table[IDENTITY] = base.identity(table["AssignmentId"], as_text(table["WorkerId"]).str.lower())
    return Flat(table, answers=_prefixed(table, "answer."))


def _as_columns(task_answers: object) -> base.Record:
    """As a flat export has them."""
    columns: base.Record = {}
    for form in as_list(task_answers):
        for name, value in as_object(form).items():
            if isinstance(value, dict):
                columns |= {f"Answer.{name}.{option}": value[option] for option in value}
            else:
                columns[f"Answer.{name}"] = value
    return columns


def _join_options(table: pd.DataFrame) -> pd.DataFrame:
    """Turn a true/false column for each option into one column that names the options picked."""
    is_a_choice = Spellings({}).meaning
    questions: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for column in _prefixed(table, "answer."):
        question, _, option = column[len("answer.") :].partition(".")
        cells = as_text(table[column]).str.lower()
        if option and cells.isin(["true", "false", "1", "0", ""]).all():
            # Radio buttons with a name each come as Answer.left.on and Answer.right.on.
            if option in ("on", question) and is_a_choice(question):
                question, option = "choice", question
            questions[question][option] = cells.isin(["true", "1"])
            del table[column]
        elif option == "label" and f"Answer.{question}" not in table:
            table = table.rename(columns={column: f"Answer.{question}"})
    for question, options in questions.items():
        labels = list(options)
        # warm_1 to warm_5 are the points of a scale, but response_1 and response_2 are sides.
        if len({own.rstrip("0123456789") for own in labels}) == 1 and not any(map(is_a_choice, labels)):
            labels = [re.sub(r"^[^\W\d].*?(?=\d+$)", "", own) for own in labels]
        picked = zip(*options.values(), strict=True)
        table[f"Answer.{question}"] = [" + ".join(compress(labels, row)) for row in picked]
    return table


def _toloka(batch: pd.DataFrame, settings: Settings) -> Flat:
    # A hint is the explanation shown after a training task, and no part of what was judged.
    hints = [column for column in _prefixed(batch, "hint:") if column not in settings.columns.values()]
    ids = ("ASSIGNMENT:assignment_id", "ASSIGNMENT:task_id")
    table = respell(batch.drop(columns=hints), *ids, "ASSIGNMENT:status", "ASSIGNMENT:started")
    if not base.has(batch, "ASSIGNMENT:started"):  # with it, a start stands for a missing time
        table = respell(table, "ASSIGNMENT:submitted")
    assignment, task = (table[column] for column in ids)
    table[IDENTITY] = base.identity(assignment, task)
    table[REASON] = as_text(table["ASSIGNMENT:status"]).str.lower().map({"active": "draft"})
    columns = {}
    is_told = is_filled(task) or names.named(table, names.synonyms("item")) or base.has_pair(table, settings)
    inputs = sorted(_prefixed(table, "input:"))
    if inputs and settings.columns.get("item", "" if is_told else _INPUTS) == _INPUTS:
        table[_INPUTS] = pd.util.hash_pandas_object(texts_of(table, inputs), index=False).astype("str").array
        columns["item"] = _INPUTS
    if marked := _prefixed(table, "golden:"):
        meanings = Spellings(settings.choices).meanings
        golden = [column for column in marked if meanings(as_text(table[column])).notna().all()]
        mapped = names.stem(settings.columns.get("choice", ""))
        golden.sort(key=lambda column: (names.stem(column) != mapped, not is_filled(table[column])))
        table["control task"] = (texts_of(table, golden[:1] or marked) != "").any(axis=1).array
        columns["attention_check"] = "control task"
        if golden:
            columns["gold"] = golden[0]
    return Flat(table, columns, _prefixed(table, "output:"))


def _multipref(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    for at, pair in respell(batch, *_GROUPS).to_dict("index").items():
        answers = []
        for column, group in _GROUPS.items():
            answers += [{"group": group} | as_object(each) for each in as_list(pair.pop(column))]
        rows += [(at, pair | answer) for answer in answers or [{REASON: "unlabelled"}]]
    table = base.from_rows(rows)
    questions = tuple(name for name in table if name.endswith("_pref"))
    return Flat(table, answers=questions, questions=questions)


def _summaries(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "choice")
    table["choice"] = as_text(table["choice"]).replace({"0": "a", "1": "b"})
    return Flat(table, answers=("choice",))


FORMATS = (
    Format(
        "MTurk",
        lambda batch: base.has(batch, "WorkerId") and bool(_prefixed(batch, "answer.")),
        "rater=WorkerId time=SubmitTime started=AcceptTime status=AssignmentStatus duration=WorkTimeInSeconds",
        _mturk,
    ),
    Format(
        "Toloka",
        with_any("ASSIGNMENT:worker_id"),
        "rater=ASSIGNMENT:worker_id time=ASSIGNMENT:submitted started=ASSIGNMENT:started status=ASSIGNMENT:status",
        _toloka,
        ("The tasks on a Toloka page share the page's time and duration.",),
        naive_is_utc=True,
    ),
    Format(
        "MultiPref",
        with_any(*_GROUPS),
        "rater=evaluator time=timestamp duration=time_spent prompt=text",
        _multipref,
    ),
    Format(
        "summarize-from-feedback",
        with_any("info summaries choice worker"),
        "rater=worker response=summaries[].text model=summaries[].policy choice=choice",
        _summaries,
        ("summarize-from-feedback records no times or order, so it cannot show a shift.",),
    ),
)
