"""Cleaned Chatbot Arena battles: a row per vote, with a conversation for each side."""

import pandas as pd

from audit_helpers.reading.cells import as_list, as_text
from audit_helpers.reading.formats.base import Flat, Format, has, respell, spread_objects
from audit_helpers.settings import Settings

_COLUMNS = {"rater": "judge", "choice": "winner"}


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "model_a", "model_b", "winner", "judge")


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, *_COLUMNS.values())
    if {"turn", "conversation_a", "conversation_b"} <= set(table.columns):
        # MT-Bench stores the whole conversation with the vote on each turn.
        turns = as_text(table["turn"]).str.extract(r"^([1-9][0-9]?)$")[0].fillna("99").astype(int)
        for column in ("conversation_a", "conversation_b"):
            cut = [
                _up_to(as_list(cell), turn) or cell for cell, turn in zip(table[column], turns, strict=True)
            ]
            table[column] = pd.Series(cut, index=table.index, dtype=object)
    return Flat(spread_objects(table), _COLUMNS)


def _up_to(messages: list, turn: int) -> list:
    return messages[: 2 * turn + len(messages) % 2]


FORMAT = Format("Arena", _recognises, _flatten)
