"""Read one cell as the turns of a chat, however it was saved."""

import re
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import cell_text, from_json

USER, MODEL, SYSTEM = "user", "assistant", "system"
MAY_BE_A_CHAT = r"""\s*(?:[\[{]\s*[\[{("']|(?:### )?(?i:human|user|system) ?:|<\|im_start\|>)"""
"""How a text begins if it is a list of messages or a transcript."""
FIRST_BYTES = b"[{#<HhUuSs \t\r\n"
NESTED = (list, tuple, dict, np.ndarray)

_LISTS = (list, tuple, np.ndarray)
_ROLES = {
    **dict.fromkeys(("user", "human", "prompter", "customer"), USER),
    **dict.fromkeys(("assistant", "gpt", "bot", "model", "ai", "chatbot", "agent"), MODEL),
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
_SPEAKER_KEYS = ("role", "from", "author", "speaker", "sender")
_TEXT_KEYS = ("content", "text", "value", "parts", "message", "utterance", "body", "html")
_THINKING = ("thinking", "reasoning", "redacted_thinking", "reasoning_text", "analysis", "thought")
_TOOL_PARTS = ("tool_use", "tool_result", "tool_call")
_KEYS_FOR_TRAINING = ("reasoning_content", "reasoning", "thinking", "channel", "tool_calls", "tool_call_id")
_SPEAKER = r"(?:### )?(human|user|system|assistant|ai|bot) ?: ?"
_TRANSCRIPTS = (
    re.compile(r"(?:<\|im_end\|>\s{0,9})?<\|im_start\|>(\w{1,20})\r?\n"),
    re.compile(rf"(?:\A|\r?\n\r?\n){_SPEAKER}", re.IGNORECASE),
    re.compile(rf"(?:\A|\r?\n){_SPEAKER}", re.IGNORECASE),
)


class Turn(NamedTuple):
    role: str
    """Empty if the cell does not say who spoke."""
    text: str
    """What a reader sees: no reasoning parts, images or tool calls."""
    source: Any = None
    """The message or the parts as they came, if they were more than a text."""

    def as_message(self) -> dict[str, Any]:
        """The turn as a trainer takes it, with its content unchanged."""
        if not isinstance(self.source, dict):
            return {"role": self.role, "content": self.text if self.source is None else _plain(self.source)}
        content = self.source.get("content")
        if not isinstance(content, (str, *_LISTS)):
            content = self.text
        extras = {key: self.source[key] for key in _KEYS_FOR_TRAINING if cell_text(self.source.get(key))}
        return _plain({"role": self.role, "content": content, **extras})


def read_messages(cell: Any) -> list[Turn] | None:
    """The turns in a list of messages, or in its JSON or Python text. None for any other cell."""
    chat = from_json(cell)
    if type(chat) is list and (usual := _usual_turns(chat)):
        return usual
    if isinstance(chat, dict):
        inner = chat.get("messages", chat.get("conversation"))
        chat = inner if isinstance(inner, _LISTS) else [chat]
    if not isinstance(chat, _LISTS):
        return None
    speakers = [_speaker(message) for message in chat]
    if any(speaker in _ROLES for speaker in speakers):
        return _with_speakers(chat, speakers)
    if len(chat) and all(_is_part(part) for part in chat):
        return [Turn("", _seen(chat), chat)]
    if isinstance(cell, str):  # a model may well answer in JSON
        return None
    if any(speakers):
        return _with_speakers(chat, speakers)
    return [Turn("", _seen(message)) for message in chat]


def _usual_turns(chat: list[Any]) -> list[Turn]:
    """The quick way, for messages that each have a known role and a text as their content."""
    try:
        turns = [
            Turn(_ROLES[each["role"]], each["content"], each)
            for each in chat
            if type(each["content"]) is str and "channel" not in each and "type" not in each
        ]
    except (KeyError, TypeError, IndexError):
        return []
    return turns if len(turns) == len(chat) else []


def read_history(cell: Any) -> list[Turn] | None:
    """As `read_messages`, but also a transcript, or a list of [question, answer] or [role, text] pairs."""
    exchanges = from_json(cell)
    if isinstance(exchanges, _LISTS) and len(exchanges) and all(map(_is_two_texts, exchanges)):
        if all(cell_text(first).lower() in _ROLES for first, _ in exchanges):
            return [Turn(_ROLES[role.lower()], cell_text(text)) for role, text in exchanges]
        turns = [
            Turn(role, cell_text(text))
            for two in exchanges
            for role, text in zip((USER, MODEL), two, strict=True)
        ]
        return [turn for turn in turns if turn.text]
    if isinstance(cell, str) and exchanges == []:
        return []
    messages = read_messages(cell)
    return read_transcript(cell) if messages is None else messages


def read_transcript(cell: Any) -> list[Turn] | None:
    """The turns of a text such as "Human: ...\\n\\nAssistant: ...". None for any other cell."""
    if not isinstance(cell, str):
        return None
    text = cell.lstrip()
    if text.startswith("<|im_start|>"):
        text = text.rstrip(" ").removesuffix("<|im_end|>\n").removesuffix("<|im_end|>")
    for marker in _TRANSCRIPTS:
        if marker.match(text):
            _, *pieces = marker.split(text)
            spoken = zip(pieces[::2], pieces[1::2], strict=True)
            turns = [Turn(_ROLES.get(speaker.lower(), USER), said) for speaker, said in spoken]
            if turns[0].role != MODEL and any(turn.role == MODEL for turn in turns):
                return turns
    return None


def sample_chats(cells: pd.Series) -> list[list[Turn]]:
    """The chats among a column's first cells. There are none if it holds something else."""
    if cells.dtype.kind != "O":
        return []
    filled = (cell for cell in cells.dropna().iloc[:2_000].tolist() if cell_text(cell) not in ("", "[]"))
    chats = [read_history(cell) for cell in islice(filled, 20)]
    return [chat for chat in chats if chat and chat[0].role]


def _with_speakers(chat: Any, speakers: list[str]) -> list[Turn]:
    """A speaker with an unknown name is the model, unless the model is known or nobody else is the user."""
    roles = {speaker: _ROLES[speaker] for speaker in speakers if speaker in _ROLES}
    known = set(roles.values())
    for speaker in speakers:
        if speaker not in roles:
            is_user = bool(speaker) and (MODEL in known or USER not in roles.values())
            roles[speaker] = USER if is_user else MODEL
    return [
        Turn(roles[speaker], _seen(message), message if isinstance(message, dict) else None)
        for speaker, message in zip(speakers, chat, strict=True)
    ]


def _speaker(message: Any) -> str:
    if not isinstance(message, dict):
        return ""
    for key in _SPEAKER_KEYS:
        if (speaker := message.get(key)) is not None:
            return (_speaker(speaker) if isinstance(speaker, dict) else cell_text(speaker)).strip().lower()
    kind = message.get("type")
    return kind if kind in ("human", "ai", "system") else ""


def _is_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in (
        "text",
        "output_text",
        "image_url",
        "image",
        *_THINKING,
    )


def _is_two_texts(two: Any) -> bool:
    return (
        isinstance(two, _LISTS)
        and len(two) == 2
        and isinstance(two[0], str)
        and isinstance(two[1], str | None)
    )


def _seen(content: Any) -> str:
    if type(content) is str:
        return content
    if isinstance(content, _LISTS):
        return "\n".join(filter(None, map(_seen, content)))
    if not isinstance(content, dict):
        return cell_text(content)
    kind = content.get("type") or content.get("channel")
    if (isinstance(kind, str) and kind in (*_THINKING, *_TOOL_PARTS)) or content.get("thought") is True:
        return ""
    for key in _TEXT_KEYS:
        if content.get(key) is not None:
            return _seen(content[key])
    return "" if kind is not None or _speaker(content) else cell_text(content)


def _plain(value: Any) -> Any:
    """Lists for arrays, and without the empty keys that Parquet gives every part."""
    if isinstance(value, _LISTS):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    return value
