"""FastChat's raw server logs: votes among other events."""

import re
from typing import Any

import pandas as pd

from audit_helpers.reading.cells import as_list, as_object, cell_text
from audit_helpers.reading.formats.base import Flat, Format, from_rows, has, records, respell
from audit_helpers.settings import Settings

_VOTES = ("leftvote", "rightvote", "tievote", "bothbad_vote")
_COLUMNS = {"rater": "ip", "time": "tstamp", "choice": "type"}
_NOTES = (
    "FastChat tells raters apart by network address only: people may share one, or change theirs.",
    "Events other than votes between two responses are not judgments, and are not counted.",
)


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "tstamp", "type") and (has(batch, "states") or has(batch, "state"))


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    for at, event in records(respell(batch, "type", "states", "models", "ip", "tstamp")):
        if cell_text(event["type"]).strip().lower() in _VOTES:
            row = {name: cell for name, cell in event.items() if name not in ("states", "state", "models")}
            states, models = ([*as_list(event[name]), None, None] for name in ("states", "models"))
            for side, state, model in zip("ab", map(as_object, states), models, strict=False):
                # In an anonymous battle `models` is blank, and only the state has the name.
                row[f"model_{side}"] = state.get("model_name") or model
                row[f"conversation_{side}"] = _conversation(state)
            rows.append((at, row))
    return Flat(from_rows(rows), _COLUMNS, notes=_NOTES)


def _conversation(state: dict[str, Any]) -> list[dict[str, Any]]:
    """The messages after the template's own examples. Roles have each model's own names, but alternate."""
    offset = re.match(r"[0-9]{1,6}", cell_text(state.get("offset")))
    messages = as_list(state.get("messages"))[int(offset[0]) if offset else 0 :]
    return [
        message
        if isinstance(message, dict)
        else {"role": ("user", "assistant")[at % 2], "content": as_list(message)[1:2]}
        for at, message in enumerate(messages)
    ]


FORMAT = Format("FastChat", _recognises, _flatten)
