"""Read one cell as the turns of a chat, however it was saved."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import as_list, as_object, cell_text, from_json

Message = dict[str, object]
USER, MODEL, SYSTEM = "user", "assistant", "system"
MAY_BE_A_CHAT = (
    r"""\s*(?:[\[{]\s*[\[{("']|(?:### |\*\*)?(?i:human|user|system|customer)[ *]{0,2}:|<[|sb]|\[INST)"""
)
"""How a text begins if it is a list of messages or a transcript."""
FIRST_BYTES = b"[{#<*CcHhUuSs \t\r\n"
NESTED = (list, tuple, dict, np.ndarray)
_LISTS = (list, tuple, np.ndarray)
_ROLES = {
    **dict.fromkeys(("user", "human", "prompter", "customer", "[inst]"), USER),
    **dict.fromkeys(("assistant", "gpt", "bot", "model", "ai", "chatbot", "agent", "[/inst]"), MODEL),
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
_SPEAKER_KEYS = ("role", "from", "author", "speaker", "sender")
_TEXT_KEYS = ("content", "text", "value", "parts", "message", "utterance", "body", "html")
_THINKING = ("thinking", "reasoning", "redacted_thinking", "reasoning_text", "analysis", "thought")
_PARTS = ("text", "output_text", "image_url", "image", *_THINKING)
_TOOL_PARTS = ("tool_use", "tool_result", "tool_call")
_KEYS_FOR_TRAINING = ("reasoning_content", "reasoning", "thinking", "channel", "tool_calls", "tool_call_id")
_SPEAKER = r"(?:### )?(human|user|system|assistant|ai|bot) ?: ?"
_TRANSCRIPTS = (
    re.compile(r"(?:<\|im_end\|>\s{0,9})?<\|im_start\|>(\w{1,20})\r?\n"),
    re.compile(rf"(?:\A|\r?\n\r?\n){_SPEAKER}", re.IGNORECASE),
    re.compile(rf"(?:\A|\r?\n){_SPEAKER}", re.IGNORECASE),
)
_TOKENS = r"(?:<\|(?:begin_of_text|eot_id|end|endoftext)\|>|</?s>|<bos>|<end_of_turn>)"
_WHOLE_CHATS = (
    re.compile(r"<\|start_header_id\|>(\w{1,20})<\|end_header_id\|>"),
    re.compile(r"<start_of_turn>(user|model)"),
    re.compile(r"<\|(system|user|assistant)\|>"),
    re.compile(r"(\[/?INST\])"),
    re.compile(
        r"(?:\A|\n)(?:### |\*\*)?(human|user|customer|system|assistant|ai|bot|chatbot|agent|model|gpt)"
        r"(?:\*\*:|:\*\*(?=\s)| ?:)",
        re.IGNORECASE,
    ),
    re.compile(r"\b(USER|ASSISTANT):"),
)
"""Chat templates and other speakers. A prompt may only quote such a dialogue, so these are for responses alone."""


class Turn(NamedTuple):
    role: str
    """Empty if the cell does not say who spoke."""
    text: str
    """What a reader sees: no reasoning parts, images or tool calls."""
    source: object = None
    """The message or the parts as they came, if they were more than a text."""

    def as_message(self) -> Message:
        """The turn as a trainer takes it, with its content unchanged."""
        message = self.source if isinstance(self.source, dict) else {"content": self.source}
        content = message.get("content")
        if not isinstance(content, (str, *_LISTS)):
            content = self.text
        extras = {key: _plain(message[key]) for key in _KEYS_FOR_TRAINING if cell_text(message.get(key))}
        return {"role": self.role, "content": _plain(content), **extras}


def read_messages(cell: object) -> list[Turn] | None:
    """The turns in a list of messages, or in its JSON or Python text. None for any other cell."""
    chat = from_json(cell)
    if isinstance(chat, dict):
        inner = chat.get("messages", chat.get("conversation"))
        chat = inner if isinstance(inner, _LISTS) else _messages_in(chat)
    if not isinstance(chat, _LISTS):
        return None
    speakers = [_speaker(message) for message in chat]
    is_text = isinstance(cell, str)  # a model may well answer in JSON
    if _ROLES.keys() & speakers or (any(speakers) and not is_text):
        return _with_speakers(chat, speakers)
    if len(chat) and all(isinstance(part, dict) and part.get("type") in _PARTS for part in chat):
        return [Turn("", _seen(chat), chat)]
    return None if is_text else [Turn("", _seen(message)) for message in chat]


def _messages_in(cell: Message) -> list[object]:
    """An object is one message, an API's completion, or a list for each key, as Hugging Face saves sequences."""
    if isinstance(cell.get("role", cell.get("from")), _LISTS):
        lists = {key: values for key, values in cell.items() if isinstance(values, _LISTS)}
        return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=False)]
    completions = [as_object(choice).get("message") for choice in as_list(cell.get("choices"))[:1]]
    return completions if any(map(_speaker, completions)) else [cell]


def read_history(cell: object) -> list[Turn] | None:
    """As `read_messages`, but also a transcript, or a list of exchanges."""
    exchanges = from_json(cell)
    if isinstance(cell, str) and exchanges == []:
        return []
    messages = _read_exchanges(exchanges) or read_messages(cell)
    return read_transcript(cell) if messages is None else messages


def read_whole_chat(cell: object, by_turns: bool) -> list[Turn]:
    """A response's cell as exchanges or a chat template; with `by_turns`, also as a list of bare texts."""
    if isinstance(cell, str) and not re.match(MAY_BE_A_CHAT, cell):
        return []
    chat = from_json(cell)
    if isinstance(chat, str):
        turns = _split(re.sub(_TOKENS, "", chat).lstrip(), _WHOLE_CHATS) or []
        return [turn._replace(text=turn.text.strip()) for turn in turns]
    texts = as_list(chat)
    if by_turns and len(texts) % 2 == 0 and all(isinstance(text, str) for text in texts):
        return in_turn(texts)
    return _read_exchanges(chat)


def _read_exchanges(exchanges: object) -> list[Turn]:
    """The turns in a list of [question, answer], of [role, text] or of {"user": question, "bot": answer}."""
    if not isinstance(exchanges, _LISTS) or not len(exchanges):
        return []
    if isinstance(exchanges[0], dict) and not _speaker(exchanges[0]):
        turns = []
        for each in map(as_object, exchanges):
            # The keys may be in any order. "model" names the model if another key holds its answer.
            said = {role: each[key] for key, role in reversed(_ROLES.items()) if each.get(key)}
            turns += [Turn(role, cell_text(said[role])) for role in (USER, MODEL) if role in said]
        return turns if {USER, MODEL} <= {turn.role for turn in turns} else []
    if not all(isinstance(two, _LISTS) and len(two) == 2 for two in exchanges):
        return []
    if not all(isinstance(first, str) and isinstance(second, str | None) for first, second in exchanges):
        return []
    if all(first.lower() in _ROLES for first, _ in exchanges):
        return [Turn(_ROLES[role.lower()], cell_text(text)) for role, text in exchanges]
    return [turn for turn in in_turn(chain(*exchanges)) if turn.text]


def in_turn(texts: Iterable[object]) -> list[Turn]:
    """The texts as the user's and the model's, by turns."""
    return [Turn(MODEL if at % 2 else USER, cell_text(text)) for at, text in enumerate(texts)]


def read_transcript(cell: object) -> list[Turn] | None:
    """The turns of a text such as "Human: ...\\n\\nAssistant: ...". None for any other cell."""
    if not isinstance(cell, str):
        return None
    text = cell.lstrip()
    if text.startswith("<|im_start|>"):
        text = text.rstrip(" ").removesuffix("<|im_end|>\n").removesuffix("<|im_end|>")
    return _split(text, _TRANSCRIPTS)


def _split(text: str, markers: tuple[re.Pattern[str], ...]) -> list[Turn] | None:
    """By the first marker that opens the text and shows both speakers."""
    for marker in markers:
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


def _with_speakers(chat: Iterable[object], speakers: list[str]) -> list[Turn]:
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


def _speaker(message: object) -> str:
    if not isinstance(message, dict):
        return ""
    for key in _SPEAKER_KEYS:
        if (speaker := message.get(key)) is not None:
            return (_speaker(speaker) if isinstance(speaker, dict) else cell_text(speaker)).strip().lower()
    kind = message.get("type")
    return kind if kind in ("human", "ai", "system") else ""


def _seen(content: object) -> str:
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
    if _speaker(content) and isinstance(content.get("data"), dict):  # as LangChain saves a message
        return _seen(content["data"])
    return "" if kind is not None or _speaker(content) else cell_text(content)


def _plain(value: object) -> object:
    """Lists for arrays, and without the empty keys that Parquet gives every part."""
    if isinstance(value, _LISTS):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    return value
