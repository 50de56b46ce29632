"""OpenAI's summarize-from-feedback comparisons: two summaries, and the index of the better one."""

import pandas as pd

from audit_helpers.reading.cells import as_list, as_object, as_text
from audit_helpers.reading.formats.base import Flat, Format, spread_objects
from audit_helpers.settings import Settings

_NOTE = (
    "summarize-from-feedback records no times or order. To audit for a shift, log the time of each judgment."
)


def _recognises(batch: pd.DataFrame) -> bool:
    return {"info", "summaries", "choice", "worker"} <= set(batch.columns)


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = spread_objects(batch).assign(choice=as_text(batch["choice"]).replace({"0": "a", "1": "b"}))
    for at, side in enumerate("ab"):
        summaries = [as_object([*as_list(cell), None, None][at]) for cell in batch["summaries"]]
        for name, key in (("response", "text"), ("model", "policy")):
            table[f"{name}_{side}"] = pd.Series(
                [each.get(key) for each in summaries], table.index, dtype=object
            )
    return Flat(table, {"rater": "worker", "choice": "choice"}, ("choice",), notes=(_NOTE,))


FORMAT = Format("summarize-from-feedback", _recognises, _flatten)
