"""MultiPref: a row per pair, with a list of annotations from each group of raters."""

import pandas as pd

from audit_helpers.reading.formats.annotation_lists import one_annotation_a_row
from audit_helpers.reading.formats.base import Flat, Format, has, respell
from audit_helpers.settings import Settings

_GROUPS = {"normal_worker_annotations": {"group": "normal"}, "expert_worker_annotations": {"group": "expert"}}
_COLUMNS = {
    "rater": "evaluator",
    "time": "timestamp",
    "duration": "time_spent",
    "prompt": "text",
    "response_a": "completion_a",
    "response_b": "completion_b",
}


def _recognises(batch: pd.DataFrame) -> bool:
    return any(has(batch, column) for column in _GROUPS)


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = one_annotation_a_row(respell(batch, *_GROUPS), _GROUPS)
    answers = tuple(name for name in table.columns if name.endswith("_pref"))
    return Flat(table, _COLUMNS, answers, questions=answers)


FORMAT = Format("MultiPref", _recognises, _flatten)
