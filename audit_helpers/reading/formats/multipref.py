"""MultiPref: a row per pair, with a list of annotations from each group of raters."""

import pandas as pd

from audit_helpers.reading.cells import as_list, as_object
from audit_helpers.reading.formats.base import REASON, Flat, Format, from_rows, has, records, respell
from audit_helpers.settings import Settings

_GROUPS = {"normal_worker_annotations": "normal", "expert_worker_annotations": "expert"}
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
    rows, answers = [], {}
    for at, record in records(respell(batch, *_GROUPS)):
        pair = {name: cell for name, cell in record.items() if name not in _GROUPS}
        annotations = [
            as_object(annotation) | {"group": group}
            for column, group in _GROUPS.items()
            for annotation in as_list(record[column])
        ]
        for annotation in annotations or [{REASON: "unlabelled"}]:
            rows.append((at, pair | annotation))
            answers |= {name: None for name in annotation if name.endswith("_pref")}
    return Flat(from_rows(rows), _COLUMNS, tuple(answers))


FORMAT = Format("MultiPref", _recognises, _flatten)
