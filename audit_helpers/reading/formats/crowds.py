"""Crowd work: MTurk's and Toloka's results, and the published MultiPref and summarize-from-feedback."""

import re
from collections import defaultdict
from itertools import chain

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object, as_text, is_filled, texts_of
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import IDENTITY, REASON, Flat, Format, Row, has, respell
from audit_helpers.settings import Settings

_MTURK = {"rater": "WorkerId", "time": "SubmitTime", "started": "AcceptTime", "status": "AssignmentStatus"}
_MTURK["duration"] = "WorkTimeInSeconds"
_TOLOKA = {"rater": "ASSIGNMENT:worker_id", "time": "ASSIGNMENT:submitted"}
_TOLOKA |= {name: f"ASSIGNMENT:{name}" for name in ("started", "status")}
_IDS = ("ASSIGNMENT:assignment_id", "ASSIGNMENT:task_id")
_INPUTS = "INPUT:(all)"
"""A column, made where nothing else names the task, that stands for all of its inputs."""
_PAGES = "The tasks on a Toloka page share the page's time and duration."
_STARTS = "The export has no ASSIGNMENT:submitted, so each page's start stands for its time."
_GROUPS = {"normal_worker_annotations": "normal", "expert_worker_annotations": "expert"}
_MULTIPREF = {"rater": "evaluator", "time": "timestamp", "duration": "time_spent", "prompt": "text"}
_SUMMARIES = {"rater": "worker", "response": "summaries[].text", "model": "summaries[].policy"}
_NO_TIMES = "summarize-from-feedback records no times or order, so it cannot show a shift."


def _prefixed(table: pd.DataFrame, prefix: str) -> list[str]:
    return [column for column in table.columns if column.lower().startswith(prefix.lower())]


def _mturk(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "WorkerId", "HITId", "AssignmentId", "Answer.taskAnswers")
    rows: list[Row] = []
    for at, cell in table.pop("Answer.taskAnswers").items():
        rows.append((at, answers := dict[str, object]()))
        for name, value in chain(*(as_object(form).items() for form in as_list(cell))):
            options = value.items() if isinstance(value, dict) else [("", value)]
            answers |= {f"Answer.{name}.{option}".rstrip("."): picked for option, picked in options}
    spread = base.from_rows(rows).drop(columns=list(table.columns), errors="ignore")
    table = _join_options(pd.concat([table, spread], axis=1))
    assignment = as_text(table["AssignmentId"])
    table[IDENTITY] = (assignment + " " + as_text(table["WorkerId"]).str.lower()).where(assignment != "", "")
    columns = {name: own for name, column in _MTURK.items() if (own := names.find(table.columns, column))}
    return Flat(table, columns, tuple(_prefixed(table, "answer.")))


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
        labels, picked = list(options), zip(*options.values(), strict=True)
        # warm_1 to warm_5 are the points of a scale, but response_1 and response_2 are sides.
        are_alike = len({own.rstrip("0123456789") for own in labels}) == 1
        if are_alike and not any(map(Spellings({}).meaning, labels)):
            labels = [re.sub(r"^[^\W\d].*?(?=\d+$)", "", own) for own in labels]
        table[question] = [" + ".join(o for o, on in zip(labels, row, strict=True) if on) for row in picked]
    return table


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
    has_ids = is_filled(task) or names.named(table, names.synonyms("item"))
    item = settings.columns.get("item", "" if has_ids or base.has_pair(table.columns, settings) else _INPUTS)
    if item == _INPUTS and (inputs := _prefixed(table, "INPUT:")):
        hashes = pd.util.hash_pandas_object(texts_of(table, sorted(inputs)), index=False)
        table[_INPUTS] = hashes.astype("str").array
        columns["item"] = _INPUTS
    table[REASON] = as_text(table[columns["status"]]).str.lower().map({"active": "draft"})
    spellings = Spellings(settings.choices)
    marked = _prefixed(table, "GOLDEN:")
    golden = [column for column in marked if spellings.meanings(as_text(table[column])).notna().all()]
    mapped = names.stem(settings.columns.get("choice", ""))
    golden.sort(key=lambda column: (names.stem(column) != mapped, not is_filled(table[column])))
    if marked:
        table["control task"] = (texts_of(table, golden[:1] or marked) != "").any(axis=1).array
        columns |= {"attention_check": "control task"} | ({"gold": golden[0]} if golden else {})
    return Flat(table, columns, tuple(_prefixed(table, "OUTPUT:")), notes=tuple(notes))


MTURK = Format("MTurk", lambda batch: has(batch, "WorkerId") and bool(_prefixed(batch, "answer.")), _mturk)
TOLOKA = Format("Toloka", base.with_any(_TOLOKA["rater"]), _toloka, naive_is_utc=True)


def _multipref(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    for at, pair in base.records(respell(batch, *_GROUPS)):
        lists = {group: as_list(pair.pop(column)) for column, group in _GROUPS.items()}
        answers = [{"group": group} | as_object(each) for group in lists for each in lists[group]]
        rows += [(at, pair | answer) for answer in answers or [{REASON: "unlabelled"}]]
    table = base.from_rows(rows)
    questions = tuple(name for name in table.columns if name.endswith("_pref"))
    return Flat(table, _MULTIPREF, questions, questions=questions)


def _summaries(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "choice", "worker", "summaries")
    table["choice"] = as_text(table["choice"]).replace({"0": "a", "1": "b"})
    return Flat(table, _SUMMARIES | {"choice": "choice"}, ("choice",), notes=(_NO_TIMES,))


MULTIPREF = Format("MultiPref", base.with_any(*_GROUPS), _multipref)
SUMMARIES = Format("summarize-from-feedback", base.with_any("info summaries choice worker"), _summaries)
