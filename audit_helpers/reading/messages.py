"""Prompts and responses as text, whether a log holds strings or lists of chat messages."""

from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import as_text, cell_text, from_json
from audit_helpers.reading.text_bytes import NOT_ASCII, rows_holding, to_arrow

_SPEAKER_KEYS = ("role", "from", "author", "speaker")
_TEXT_KEYS = ("content", "text", "value", "body", "html")
_MODEL_ROLES = ("assistant", "gpt", "bot", "model", "ai", "chatbot")
_CHAT_AS_JSON = r'\[\s*\{\s*"(?:role|from|content)"\s*:'


def prompts(cells: pd.Series) -> pd.Series:
    """Every message of each cell."""
    return _texts(cells, model=None)


def responses(cells: pd.Series) -> pd.Series:
    """What the model said in each cell."""
    return _texts(cells, model=True)


def questions(cells: pd.Series) -> pd.Series:
    """What the user said in each cell that holds a conversation; else empty."""
    chats = _chats(cells)
    return (
        as_text(cells.where(chats.to_numpy(), "").pipe(_texts, model=False)) if chats.any() else _blank(cells)
    )


def _blank(cells: pd.Series) -> pd.Series:
    return pd.Series("", index=cells.index, dtype="str")


def _chats(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.StringDtype):
        chats = cells.str.startswith("[", na=False)
        return cells.str.match(_CHAT_AS_JSON, na=False) if chats.any() else chats
    nested = [
        value.startswith(('[{"role"', '[{"content"', '[{"from"'))
        if type(value) is str
        else isinstance(from_json(value), list | dict)
        for value in cells.tolist()
    ]
    return pd.Series(nested, index=cells.index, dtype=bool)


def _texts(cells: pd.Series, model: bool | None) -> pd.Series:
    chats = _chats(cells)
    if chats.any():
        said = [
            _said(from_json(cell), model) if chat else cell for cell, chat in zip(cells, chats, strict=True)
        ]
        cells = pd.Series(said, index=cells.index, name=cells.name, dtype=object)
    texts = as_text(cells)
    # Line ends, no-break spaces and split accents depend on what saved the file.
    resaved = np.zeros(len(texts), dtype=bool)
    rows = rows_holding(to_arrow(texts), ("\r", NOT_ASCII))
    resaved[rows] = texts.iloc[rows].str.contains("[\r\u00a0\u0300-\u036f]")
    if resaved.any():
        even = texts[resaved].str.replace("\r+\n?", "\n", regex=True).str.replace("\u00a0", " ")
        texts.iloc[resaved] = even.str.normalize("NFC").to_numpy()
    return texts


def _said(chat: Any, model: bool | None) -> str:
    turns = [(_is_model(turn), _content(turn)) for turn in (chat if isinstance(chat, list) else [chat])]
    if model is None or (model and not any(by_model for by_model, _ in turns) and len(turns) == 1):
        return "\n\n".join(text for _, text in turns)
    # A turn with no speaker counts as the model's.
    return "\n\n".join(text for by_model, text in turns if (by_model is not False) == model)


def _is_model(turn: Any) -> bool | None:
    speakers = [turn[key] for key in _SPEAKER_KEYS if key in turn] if isinstance(turn, dict) else []
    return cell_text(speakers[0]).lower() in _MODEL_ROLES if speakers else None


def _content(turn: Any) -> str:
    if isinstance(turn, list):
        return "\n".join(filter(None, map(_content, turn)))
    if isinstance(turn, dict):
        for key in _TEXT_KEYS:
            if key in turn:
                return _content(turn[key])
    return cell_text(turn)
