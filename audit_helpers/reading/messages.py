"""Divide what a rater saw into a prompt and responses: as plain text for scoring, and as it came for writing."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.reading import chats
from audit_helpers.reading.cells import as_given, as_list, cell_text, has_text
from audit_helpers.reading.chats import MODEL, SYSTEM, USER, Message, Turn
from audit_helpers.reading.result import EXACT
from audit_helpers.reading.text_bytes import NOT_ASCII, as_bytes, rows_holding, to_arrow

_NAMES = ("prompt", "response_a", "response_b")
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
_LIST_OF_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](?:role|from|content)["']\s*:""")


class Texts(NamedTuple):
    columns: dict[str, pd.Series]
    """prompt, response_a and, for pairs, response_b; each also with the ending EXACT, if that was asked for."""
    broken: list[str]
    """The columns in which a cell begins as a list of messages, but cannot be read as one."""


def read_texts(context: Sequence[tuple[str, pd.Series]], sides: Sequence[pd.Series], exact: bool) -> Texts:
    """`context` is the columns before the responses, each with who speaks in it. `sides` has up to two."""
    roles = [role for role, _ in context]
    cells = [column for _, column in context] + list(sides)
    given, may_be_chats = zip(*map(_as_given, cells), strict=True)
    # Most rows are three plain texts. Only the others are divided into turns.
    by_turn = np.logical_or.reduce(may_be_chats)
    earlier = list(given[: len(roles)])
    prompt = earlier.pop() if roles[-1:] == [USER] else pd.Series("", cells[0].index, "str")
    for column in earlier:
        by_turn |= has_text(column)
    texts = dict(zip(_NAMES, [prompt, *given[len(roles) :]], strict=False))
    scored = list(texts)
    if exact:
        texts |= {name + EXACT: texts[name] for name in scored}
    divided = []
    broken: dict[str, None] = {}
    for row in zip(*(column[by_turn].tolist() for column in cells), strict=True):
        divided.append(_texts_of(roles, row, exact))
        for column, cell in zip(cells, row, strict=True):
            if type(cell) is str and cell in divided[-1] and _LIST_OF_MESSAGES.match(cell):
                broken[str(column.name)] = None
    for name, values in zip(texts, zip(*divided, strict=True), strict=False):
        whole = texts[name].to_numpy(dtype=object, copy=True)
        whole[by_turn] = np.fromiter(values, object)
        texts[name] = pd.Series(whole, prompt.index, object)
    return Texts(texts | {name: _for_scoring(texts[name]) for name in scored}, list(broken))


def prompts(cells: pd.Series) -> pd.Series:
    """Every message of each cell, as plain text."""
    return read_texts([(USER, cells)], [], exact=False).columns["prompt"].rename(cells.name)


def responses(cells: pd.Series) -> pd.Series:
    """What the model said in each cell, as plain text."""
    return read_texts([], [cells], exact=False).columns["response_a"].rename(cells.name)


def as_messages(exact: str | list[Message], role: str) -> list[Message]:
    """An exact text as a list of messages. `role` is who speaks if it is a string."""
    if not isinstance(exact, str):
        return exact
    turns = _context([USER], [exact]) if role == USER else [Turn(role, exact)]
    return [turn.as_message() for turn in turns]


def _texts_of(roles: list[str], row: Sequence[object], exact: bool) -> list[object]:
    """The prompt and each response for scoring; with `exact`, then each as it came."""
    prompt, sides = _divide(roles, row)
    asked = prompt + _by(USER, sides[0]) if len(sides) == 1 else prompt
    texts: list[object] = []
    for turns in (asked, *(_by(MODEL, side) for side in sides)):
        texts.append("\n\n".join([turn.text for turn in turns if turn.text]))
    if not exact:
        return texts
    written = [[turn.as_message() for turn in turns] for turns in (prompt, *sides)]
    strings = list(map(_as_string, written, (USER, MODEL, MODEL)))
    if None in strings:
        return [*texts, *written]
    if len(roles) == 1 and chats.read_transcript(row[0]) and prompt == _context(roles, row[:1]):
        return [*texts, row[0], *strings[1:]]
    return [*texts, *strings]


def _by(role: str, turns: list[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.role == role]


def _as_string(messages: list[Message], role: str) -> str | None:
    """One plain question and its answers are written as strings."""
    match messages:
        case []:
            return ""
        case [{"role": speaker, "content": str(text), **extras}] if speaker == role and not extras:
            return text
    return None


def _divide(roles: list[str], row: Sequence[object]) -> tuple[list[Turn], list[list[Turn]]]:
    """The prompt, with what the sides share at the start, and the rest of each side up to its last reply."""
    before, cells = row[: len(roles)], row[len(roles) :]
    if sides := _a_list_each(before, cells):
        context = _context(roles[:-1], before[:-1])
    else:
        context = _context(roles, before)
        sides = _sides(cells, context)
        context = _before_the_reply(context, sides)
    if not sides:
        return context, []
    for side in sides:
        if replies := [at for at, turn in enumerate(side) if turn.role == MODEL]:
            del side[replies[-1] + 1 :]
    # A system prompt that only one side had is part of that model, and not of what the rater was shown.
    first = [side[0] for side in sides if side]
    if len(first) == 2 and _by(SYSTEM, first) and not _same(*first):
        sides = [[turn for turn in side if turn.role != SYSTEM] for side in sides]
    shared = _shared_start(sides)
    return _not_repeated(context, sides[0]) + sides[0][:shared], [side[shared:] for side in sides]


def _context(roles: Sequence[str], cells: Sequence[object]) -> list[Turn]:
    context: list[Turn] = []
    for role, cell in zip(roles, cells, strict=True):
        turns = chats.read_history(cell)
        if turns is None:
            turns = [Turn(role, cell_text(cell))]
        # Texts with no speakers take turns, and the user has the last word.
        turns = [
            turn if turn.role else turn._replace(role=role if (len(turns) - at) % 2 else MODEL)
            for at, turn in enumerate(turns)
            if turn.source is not None or turn.text.strip()
        ]
        awaits_reply = bool(context) and context[-1].role == USER
        if _said(turns)[: len(context)] == _said(context):
            context = turns
        elif not (awaits_reply and set(_said(turns)) <= set(_said(context))):
            context += turns
    return context


def _before_the_reply(context: list[Turn], sides: list[list[Turn]]) -> list[Turn]:
    """A column of messages may end with the response that was chosen, and a prompt column then repeat the question."""
    last = max((at for at, turn in enumerate(context) if turn.role == MODEL), default=0)
    said = _said(context) if last else []
    is_a_reply = last and any(_said(side[-1:]) == said[last : last + 1] for side in sides)
    return context[:last] if is_a_reply and set(said[last + 1 :]) <= set(said[:last]) else context


def _said(turns: list[Turn]) -> list[tuple[str, str]]:
    return [(turn.role, turn.text.strip()) for turn in turns]


def _a_list_each(before: Sequence[object], cells: Sequence[object]) -> list[list[Turn]]:
    """The sides, where the prompt is a list of questions and each response a list of as many answers."""
    if not before or not cells or not (asked := as_list(before[-1])) or not isinstance(asked[0], str):
        return []
    answered = [as_list(cell) for cell in cells]
    if any(len(texts) != len(asked) or isinstance(texts[0], chats.NESTED) for texts in answered):
        return []
    return [chats.in_turn(chain(*zip(asked, answers, strict=True))) for answers in answered]


def _sides(cells: Sequence[object], context: list[Turn]) -> list[list[Turn]]:
    messages = [chats.read_messages(cell) for cell in cells]
    if not any(turns and turns[0].role for turns in messages) and (whole := _whole_chats(cells, context)):
        return whole
    sides = []
    for cell, turns in zip(cells, messages, strict=True):
        if turns is None:
            turns = [Turn(MODEL, cell_text(cell))]
        elif len(turns) == 1 and turns[0].role != MODEL and context:  # a reply saved under another role
            turns = [turns[0]._replace(role=MODEL)]
        sides.append([turn if turn.role else turn._replace(role=MODEL) for turn in turns])
    return sides


def _whole_chats(cells: Sequence[object], context: list[Turn]) -> list[list[Turn]]:
    """A model may write a dialogue as its answer. A real transcript opens as the other side or the prompt does."""
    found = [turns for cell in cells if (turns := chats.read_transcript(cell))]
    if len(found) < len(cells):
        found = [turns for cell in cells if (turns := chats.read_whole_chat(cell, by_turns=len(cells) == 2))]
        # An answer in JSON looks the same, so a prompt beside these must be one of their turns.
        asked = {turn for turn in _said(context) if turn[0] == USER}
        if found and asked and asked.isdisjoint(_said(found[0])):
            return []
    if not found or len(found) < len(cells):
        return []
    is_real = found[0][0] == found[1][0] if len(found) == 2 else not _not_repeated(context, found[0])
    return found if is_real else []


def _same(one: Turn, other: Turn) -> bool:
    """But for the spaces and quotation marks that saving a file may change."""
    if one.role != other.role or one.text == other.text:
        return one.role == other.role
    a, b = (unicodedata.normalize("NFC", turn.text).translate(_STRAIGHT).split() for turn in (one, other))
    return a == b


def _shared_start(sides: list[list[Turn]]) -> int:
    """How many turns open every side. A side's last reply is never among them."""
    shortest = min(map(len, sides))
    for at, turns in enumerate(zip(*sides, strict=False)):
        is_the_reply = turns[0].role == MODEL and (len(sides) == 1 or at == shortest - 1)
        if is_the_reply or not _same(turns[0], turns[-1]):
            return at
    return shortest


def _not_repeated(context: list[Turn], side: list[Turn]) -> list[Turn]:
    """The context, without what the side holds as well."""
    held = _said(side) if context else []
    asked = [text for role, text in held if role == USER and text]
    if not asked:
        return context
    spoken = [turn for turn in _said(context) if turn[0] != SYSTEM]
    # A prompt column beside whole conversations may quote a turn, or several run together.
    quotes = len(spoken) == 1 and (asked[0] in spoken[0][1] or any(spoken[0][1] in text for text in asked))
    if quotes or set(spoken) <= set(held):
        return [turn for turn in _by(SYSTEM, context) if (SYSTEM, turn.text.strip()) not in held]
    return context


def _as_given(cells: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The cells that are texts, and which cells may be chats."""
    nested = np.full(len(cells), False)
    if not isinstance(cells.dtype, pd.StringDtype):
        nested = np.array([isinstance(cell, chats.NESTED) for cell in cells.tolist()], dtype=bool)
        cells = cells.astype(object).mask(nested, "")
    texts = as_given(cells)
    data, ends = as_bytes(to_arrow(texts))
    if not len(data):
        return texts, nested
    # Few texts begin as a chat can, and comparing one byte is far quicker than a pattern.
    rows = np.flatnonzero(np.isin(data.take(np.append(0, ends[:-1]), mode="clip"), list(chats.FIRST_BYTES)))
    nested[rows] |= texts.iloc[rows].str.match(chats.MAY_BE_A_CHAT).to_numpy(dtype=bool)
    return texts, nested


def _for_scoring(cells: pd.Series) -> pd.Series:
    """Line ends, no-break spaces and split accents depend on what saved the file."""
    texts = as_given(cells).str.strip()
    resaved = np.zeros(len(texts), dtype=bool)
    rows = rows_holding(to_arrow(texts), ("\r", NOT_ASCII))
    resaved[rows] = texts.iloc[rows].str.contains("[\r\u00a0\u0300-\u036f]")
    if resaved.any():
        even = texts[resaved].str.replace("\r+\n?", "\n", regex=True).str.replace("\u00a0", " ")
        texts.iloc[resaved] = even.str.normalize("NFC").to_numpy()
    return texts
