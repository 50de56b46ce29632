"""Published sets of preferences: MultiPref, and OpenAI's summarize-from-feedback."""

import pandas as pd

from audit_helpers.reading.cells import as_list, as_object, as_text
from audit_helpers.reading.formats.base import REASON, Flat, Format, from_rows, has, records, respell
from audit_helpers.settings import Settings

_GROUPS = {"normal_worker_annotations": "normal", "expert_worker_annotations": "expert"}
_MULTIPREF = {"rater": "evaluator", "time": "timestamp", "duration": "time_spent", "prompt": "text"}
_SUMMARIES = {
    "rater": "worker",
    "choice": "choice",
    "response": "summaries[].text",
    "model": "summaries[].policy",
}
_NO_TIMES = (
    "summarize-from-feedback records no times or order. To audit for a shift, log the time of each judgment."
)


def _multipref(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    for at, pair in records(respell(batch, *_GROUPS)):
        lists = {group: as_list(pair.pop(column)) for column, group in _GROUPS.items()}
        answers = [{"group": group} | as_object(each) for group in lists for each in lists[group]]
        rows += [(at, pair | answer) for answer in answers or [{REASON: "unlabelled"}]]
    table = from_rows(rows)
    questions = tuple(name for name in table.columns if name.endswith("_pref"))
    return Flat(table, _MULTIPREF, questions, questions=questions)


def _summaries(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = batch.assign(choice=as_text(batch["choice"]).replace({"0": "a", "1": "b"}))
    return Flat(table, _SUMMARIES, ("choice",), notes=(_NO_TIMES,))


MULTIPREF = Format("MultiPref", lambda batch: any(has(batch, column) for column in _GROUPS), _multipref)
SUMMARIES = Format(
    "summarize-from-feedback",
    lambda batch: {"info", "summaries", "choice", "worker"} <= set(batch),
    _summaries,
)
