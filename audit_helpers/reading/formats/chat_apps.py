"""What chat apps record of their users' votes: Arena, FastChat, Open WebUI, Gradio and Langfuse."""

import re
from itertools import product, repeat
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object, as_text, cell_text, is_filled
from audit_helpers.reading.chats import MODEL, USER, read_history
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import REASON, Flat, Format, from_rows, has, records, respell
from audit_helpers.settings import Settings

_BROWSER = "evaluation_session_id"
_JUDGES = ("judge", "judge_hash", _BROWSER)
_BROWSERS_AS_RATERS = (
    "This Arena log names no judges, so a rater is one browser session: "
    "a person who came back counts as someone new."
)
_VOTES = ("leftvote", "rightvote", "tievote", "bothbad_vote")
_FASTCHAT_NOTES = (
    "FastChat tells raters apart by network address only: people may share one, or change theirs.",
    "Events other than votes between two responses are not judgments, and are not counted.",
)
_POINTERS = ("message_id", "rated_message_id", "message_index", "rated_message_index", "turn_index", "index")
_OPEN_WEBUI = {"rater": "user_id", "time": "created_at", "rating": "data.rating", "model": "data.model_id"}
_AUTHORS = ("author_user_id", "author_user_name", "author", "created_by")


def _arena(batch: pd.DataFrame, settings: Settings) -> Flat:
    rater = next(name for name in _JUDGES if has(batch, name))
    table, columns = respell(batch, rater, "winner"), {"rater": rater, "choice": "winner"}
    if {"turn", "conversation_a", "conversation_b"} <= set(table.columns):
        # MT-Bench stores the whole conversation with the vote on each turn. An odd message is the system's.
        turns = as_text(table["turn"]).str.extract(r"^([1-9][0-9]?)$")[0].fillna("99").astype(int)
        for column in ("conversation_a", "conversation_b"):
            chats = zip(table[column], map(as_list, table[column]), turns, strict=True)
            cut = [chat[: 2 * turn + len(chat) % 2] or cell for cell, chat, turn in chats]
            table[column] = pd.Series(cut, index=table.index, dtype=object)
    if names.key(settings.columns.get("rater", rater)) == names.key(_BROWSER):
        return Flat(table, columns | {"order": "evaluation_order"}, warnings=(_BROWSERS_AS_RATERS,))
    return Flat(table, columns)


def _fastchat(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    for at, event in records(respell(batch, "type", "states", "models", "ip", "tstamp")):
        if cell_text(event["type"]).strip().lower() in _VOTES:
            row = {name: cell for name, cell in event.items() if name not in ("states", "state", "models")}
            states, models = ([*as_list(event[name]), None, None] for name in ("states", "models"))
            for side, state, model in zip("ab", map(as_object, states), models, strict=False):
                # In an anonymous battle `models` is blank, and only the state has the name.
                row[f"model_{side}"] = state.get("model_name") or model
                row[f"conversation_{side}"] = _after_the_template(state)
            rows.append((at, row))
    return Flat(from_rows(rows), {"rater": "ip", "time": "tstamp", "choice": "type"}, notes=_FASTCHAT_NOTES)


def _after_the_template(state: dict[str, Any]) -> list[dict[str, Any]]:
    """The messages after the template's own examples. Roles have each model's own names, but alternate."""
    offset = re.match(r"[0-9]{1,6}", cell_text(state.get("offset")))
    messages = as_list(state.get("messages"))[int(offset[0]) if offset else 0 :]
    return [
        each if isinstance(each, dict) else {"role": (USER, MODEL)[at % 2], "content": as_list(each)[1:2]}
        for at, each in enumerate(messages)
    ]


def _open_webui(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    for at, record in records(respell(batch, "snapshot", "meta")):
        chat = as_object(as_object(as_object(record.pop("snapshot")).get("chat")).get("chat"))
        rated = cell_text(as_object(record["meta"]).get("message_id"))
        # `messages` is the branch on show, and `history` also has the replies that were set beside it.
        tree, step = dict(as_object(as_object(chat.get("history")).get("messages"))), rated
        branch: list[dict[str, Any]] = []
        while message := as_object(tree.pop(step, None)):
            branch.insert(0, message | {"id": step})
            step = cell_text(message.get("parentId"))
        rows.append((at, record | _divided(branch or chat.get("messages"), rated)))
    return Flat(from_rows(rows), _OPEN_WEBUI | {"rationale": "data.comment"}, ("data.rating",))


def _pointer_to_a_message(batch: pd.DataFrame) -> tuple[str, str, int] | None:
    """The column of chats, the one that points to a reply in each, and its first number. `index` may count rows."""
    if names.has_responses(batch.columns) or names.named(batch.columns, ["response", "completion"]):
        return None
    columns = names.named(batch.columns, names.CONVERSATIONS), names.named(batch.columns, _POINTERS)
    for chats, pointers, first in product(*columns, (0, 1)):
        found = list(map(_divided, batch[chats].iloc[:50], batch[pointers], repeat(first)))
        if sum(map(bool, found)) > 0.8 * len(found):
            return chats, pointers, first
    return None


def _one_message(batch: pd.DataFrame, settings: Settings) -> Flat:
    chats, pointers, first = _pointer_to_a_message(batch) or ("", "", 0)
    rows = []
    for at, record in records(batch):
        texts = _divided(record.pop(chats, None), record.get(pointers), first)
        rows.append((at, record | (texts or {REASON: "no reply was rated"})))
    columns = {"prompt": "prompt", "response": "response"}
    return Flat(from_rows(rows), columns | ({"rating": "flag"} if "flag" in batch else {}))


def _divided(chat: Any, pointer: Any, first: int = 0) -> dict[str, Any]:
    """The model's message with this id or number, and what came before it. Else nothing."""
    turns = read_history(chat) or []
    places = {str(first + at): at for at in range(len(turns))}
    for at, message in enumerate(as_object(turn.source) for turn in turns):
        places |= {cell_text(message[key]): at for key in ("id", "message_id") if message.get(key)}
    place = places.get(cell_text(pointer).strip().removesuffix(".0"))
    if place is None or turns[place].role != MODEL:
        return {}
    *prompt, reply = (turn.as_message() for turn in turns[: place + 1])
    return {"prompt": prompt, "response": [reply]}


def _is_langfuse(batch: pd.DataFrame) -> bool:
    return has(batch, "traceId", "name", "source") and not names.named(batch.columns, names.RATERS)


def _langfuse(batch: pd.DataFrame, settings: Settings) -> Flat:
    """`userId` and `sessionId` are those of the conversation, and not of whoever scored it."""
    table = respell(batch, "traceId", "name", "source", "value")
    source = as_text(table["source"]).str.upper()
    columns = {"item": "traceId", "dimension": "name", "rating": "value", "session": ""}
    if "rater" not in settings.columns:
        author = next((own for own in names.named(table.columns, _AUTHORS) if is_filled(table[own])), None)
        if author is None and (source != "EVAL").any():
            users = [] if (source == "ANNOTATION").any() else names.named(table.columns, ["user_id"])
            raise InputError(
                "the export names no rater: its users are those of the app, who may not have given the scores.",
                "Export the scores through Langfuse's API, which gives each one's authorUserId.",
                code="no_rater",
                readings=[{"columns": {"rater": own}} for own in users],
            )
        table["rater"] = as_text(table.get(author, source)).mask(source == "EVAL", "evaluator")
    return Flat(table, columns, ("value",))


FORMATS = (
    Format("FastChat", base.with_any("tstamp type states", "tstamp type state"), _fastchat),
    Format("Arena", base.with_any(*(f"model_a model_b winner {judge}" for judge in _JUDGES)), _arena),
    Format("Open WebUI", base.with_any("user_id type data meta snapshot"), _open_webui),
    Format("Langfuse", _is_langfuse, _langfuse),
    Format("rated messages", lambda batch: _pointer_to_a_message(batch) is not None, _one_message),
)
