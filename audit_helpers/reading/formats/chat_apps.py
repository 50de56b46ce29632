"""What chat apps record of their users' votes: Arena, FastChat, Open WebUI, Gradio and Langfuse."""

from itertools import product, repeat

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names, paths
from audit_helpers.reading.cells import as_list, as_object, as_text, cell_text, is_filled
from audit_helpers.reading.chats import MODEL, USER, read_history
from audit_helpers.reading.flat import REASON, Flat
from audit_helpers.reading.formats.base import Format, Record, from_rows, has, respell, with_any
from audit_helpers.settings import Settings

_BROWSER = "evaluation_session_id"
_JUDGES = ("judge", "judge_hash", _BROWSER)
_BROWSERS_AS_RATERS = (
    "This Arena log names no judges, so a rater is one browser session: "
    "a person who came back counts as someone new."
)
_POINTERS = ("message_id", "rated_message_id", "message_index", "rated_message_index", "turn_index", "index")
_AUTHORS = ("author_user_id", "author_user_name", "author", "created_by")


def _arena(batch: pd.DataFrame, settings: Settings) -> Flat:
    rater = names.named(batch, _JUDGES)[0]
    table = batch.copy()
    for side in table.columns.intersection(["conversation_a", "conversation_b"] if "turn" in table else []):
        table[side] = paths.objects(list(map(_up_to_the_vote, table[side], table["turn"])), table.index)
    if names.key(settings.columns.get("rater", rater)) == names.key(_BROWSER):
        return Flat(table, {"rater": rater, "order": "evaluation_order"}, warnings=(_BROWSERS_AS_RATERS,))
    return Flat(table, {"rater": rater})


def _up_to_the_vote(conversation: object, turn: object) -> object:
    """MT-Bench stores the whole conversation with the vote on each turn. An odd message is the system's."""
    messages, turns = as_list(conversation), _count(turn) or 99
    return messages[: 2 * turns + len(messages) % 2] or conversation


def _count(cell: object) -> int:
    digits = cell_text(cell).strip().removesuffix(".0")[:6]
    return int(digits) if digits.isdecimal() else 0


def _fastchat(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "type", "states", "state", "models").drop(columns="state")
    is_vote = as_text(table["type"]).str.lower().isin(["leftvote", "rightvote", "tievote", "bothbad_vote"])
    rows = []
    for at, vote in table[is_vote].to_dict("index").items():
        states, models = ([*as_list(vote.pop(name)), None, None] for name in ("states", "models"))
        for side, state, model in zip("ab", map(as_object, states), models, strict=False):
            # In an anonymous battle `models` is blank, and only the state has the name.
            vote[f"model_{side}"] = state.get("model_name") or model
            vote[f"conversation_{side}"] = _after_the_template(state)
        rows.append((at, vote))
    return Flat(from_rows(rows))


def _after_the_template(state: Record) -> list[Record]:
    """The messages after the template's own examples. Roles have each model's own names, but alternate."""
    messages = as_list(state.get("messages"))[_count(state.get("offset")) :]
    return [
        as_object(message) or {"role": MODEL if at % 2 else USER, "content": as_list(message)[1:2]}
        for at, message in enumerate(messages)
    ]


def _open_webui(batch: pd.DataFrame, settings: Settings) -> Flat:
    inner = ["snapshot.chat.chat.messages", "snapshot.chat.chat.history.messages", "meta.message_id"]
    rows = []
    for at, record in paths.follow(respell(batch, "snapshot"), inner).to_dict("index").items():
        on_show, tree, rated = (record.pop(path, None) for path in inner)
        del record["snapshot"]
        # The history also has the replies that were set beside those on show.
        tree, step = dict(as_object(tree)), cell_text(rated)
        branch: list[Record] = []
        while message := as_object(tree.pop(step, None)):
            branch.insert(0, message | {"id": step})
            step = cell_text(message.get("parentId"))
        rows.append((at, record | _divided(branch or on_show, rated)))
    return Flat(from_rows(rows), answers=("data.rating",))


def _pointers(batch: pd.DataFrame) -> dict[tuple[str, str, int], float]:
    """For a column of chats, one of pointers and their first number, the share that point to a reply."""
    shares = {}
    columns = names.named(batch, names.CONVERSATIONS), names.named(batch, _POINTERS)
    for chats, pointers, first in product(*columns, (0, 1)):
        found = list(map(_divided, batch[chats].iloc[:50], batch[pointers], repeat(first)))
        shares[chats, pointers, first] = sum(map(bool, found)) / len(found)
    return shares


def _rates_messages(batch: pd.DataFrame) -> bool:
    """A column called index may as well count rows."""
    has_texts = names.has_responses(batch) or names.named(batch, ["response", "completion"])
    return not has_texts and any(share > 0.8 for share in _pointers(batch).values())


def _one_message(batch: pd.DataFrame, settings: Settings) -> Flat:
    shares = _pointers(batch)
    chats, pointers, first = max(shares, key=shares.__getitem__, default=("", "", 0))
    rows = []
    for at, record in batch.to_dict("index").items():
        texts = _divided(record.pop(chats, None), record.get(pointers), first)
        rows.append((at, record | (texts or {REASON: "no reply was rated"})))
    return Flat(from_rows(rows))


def _divided(chat: object, pointer: object, first: int = 0) -> Record:
    """The model's message with this id or number, and what came before it. Else nothing."""
    turns = read_history(chat) or []
    places = {str(first + at): at for at in range(len(turns))}
    for at, turn in enumerate(turns):
        message = as_object(turn.source)
        places[cell_text(divmod(at, 2))] = at  # as Gradio points into a list of exchanges
        places |= {cell_text(message[key]): at for key in ("id", "message_id") if message.get(key)}
    place = places.get(cell_text(pointer).strip().removesuffix(".0"))
    if place is None or turns[place].role != MODEL:
        return {}
    *prompt, reply = (turn.as_message() for turn in turns[: place + 1])
    return {"prompt": prompt, "response": [reply]}


def _langfuse(batch: pd.DataFrame, settings: Settings) -> Flat:
    """`userId` and `sessionId` are those of the conversation, and not of whoever scored it."""
    table = respell(batch, "source", "value")
    source = as_text(table["source"]).str.upper()
    if "rater" not in settings.columns:
        author = next((own for own in names.named(table, _AUTHORS) if is_filled(table[own])), None)
        if author is None and set(source) != {"EVAL"}:
            users = [] if "ANNOTATION" in set(source) else names.named(table, ["user_id"])
            raise InputError(
                "the export names no rater: its users are those of the app, who may not have given the scores.",
                "Export the scores through Langfuse's API, which gives each one's authorUserId.",
                code="no_rater",
                readings=[{"columns": {"rater": own}} for own in users],
            )
        table["rater"] = as_text(table.get(author, source)).mask(source == "EVAL", "evaluator")
    return Flat(table, answers=("value",))


FORMATS = (
    Format(
        "FastChat",
        with_any("tstamp type states", "tstamp type state"),
        "rater=ip time=tstamp choice=type",
        _fastchat,
        (
            "FastChat tells raters apart by network address only: people may share one, or change theirs.",
            "Events other than votes between two responses are not judgments, and are not counted.",
        ),
    ),
    Format("Arena", with_any(*(f"model_a model_b winner {who}" for who in _JUDGES)), "choice=winner", _arena),
    Format(
        "Open WebUI",
        with_any("user_id type data meta snapshot"),
        "rater=user_id time=created_at rating=data.rating model=data.model_id rationale=data.comment",
        _open_webui,
    ),
    Format(
        "Langfuse",
        lambda batch: has(batch, "traceId name source") and not names.named(batch, names.RATERS),
        "item=traceId dimension=name rating=value session=",
        _langfuse,
    ),
    Format("rated messages", _rates_messages, "prompt=prompt response=response rating=flag", _one_message),
)
