"""Cleaned Chatbot Arena battles: a row per vote, with a conversation for each side."""

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_text
from audit_helpers.reading.formats.base import Flat, Format, has, respell, spread_objects
from audit_helpers.settings import Settings

_JUDGES = ("judge", "judge_hash")
_SESSION = "evaluation_session_id"
_BROWSERS = (
    "This Arena log names no judges, so a rater is one browser session: "
    "a person who came back counts as someone new."
)


def _recognises(batch: pd.DataFrame) -> bool:
    return any(has(batch, "model_a", "model_b", "winner", rater) for rater in (*_JUDGES, _SESSION))


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    rater = next(name for name in (*_JUDGES, _SESSION) if has(batch, name))
    table = respell(batch, rater, "winner")
    columns = {"rater": rater, "choice": "winner"}
    by_browser = names.key(settings.columns.get("rater", rater)) == names.key(_SESSION)
    if by_browser:
        columns["order"] = "evaluation_order"
    if {"turn", "conversation_a", "conversation_b"} <= set(table.columns):
        # MT-Bench stores the whole conversation with the vote on each turn.
        turns = as_text(table["turn"]).str.extract(r"^([1-9][0-9]?)$")[0].fillna("99").astype(int)
        for column in ("conversation_a", "conversation_b"):
            cut = [
                _up_to(as_list(cell), turn) or cell for cell, turn in zip(table[column], turns, strict=True)
            ]
            table[column] = pd.Series(cut, index=table.index, dtype=object)
    return Flat(spread_objects(table), columns, warnings=(_BROWSERS,) if by_browser else ())


def _up_to(messages: list, turn: int) -> list:
    """An odd number of messages means that a system message comes first."""
    return messages[: 2 * turn + len(messages) % 2]


FORMAT = Format("Arena", _recognises, _flatten)
