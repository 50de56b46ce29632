"""What an answer says of a task's responses, as a place for each: from a ranking, a pick, ranks or flags.

A lower place is better, and equal places are a tie. Every response that an answer puts forward is below
UNPLACED, and one that it names as the worst is above. So ranked beats unranked, and two unranked are not compared.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.reading import names, roles
from audit_helpers.reading.cells import BadCell, as_number, as_text, cell_text, from_json, is_blank, quoted
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.paths import ORDINALS, SAMPLE, Members

UNPLACED = 0.0
_TOP = -1e6
IDS = ("id", "response_id", "completion_id", "candidate_id", "option_id", "value", "key", "label")
_TRUE, _FALSE = ("true", "yes", "1"), ("false", "no", "0")
_LETTERS = {name: at for series in (ascii_lowercase, ORDINALS) for at, name in enumerate(series)}
_NOUN = re.compile(r"^(?:model|response|answer|option|text|completion|output|summary|reply|candidate)[ _#-]*")
_INDEX_WORDS = {"best", "index", "idx", "chosen", "selected"}


@dataclass(frozen=True)
class Coding:
    """How one column's answers name the responses."""

    form: str
    """ranking for several responses, best first; rank for the rank of each in turn; best for those picked."""
    by: str | None = None
    """The responses' column of ids, models or texts. With none, answers give a letter or a number."""
    first: int | None = None
    """The number of the first response. With none, a bare number names no response."""


@dataclass(frozen=True)
class Placed:
    places: np.ndarray
    """One for each response."""
    is_pick: bool
    said: np.ndarray | None = None
    """For each answer, what it holds in place of responses, such as "tie" or "skip"."""


def tiers_in(cell: Any) -> list[list[str]]:
    """The names in an answer such as "B > A = C" or ["b", ["a", "c"]], in groups that tie."""
    cell = from_json(cell)
    if isinstance(cell, list | tuple):
        return [[_name(one) for one in each] if isinstance(each, list) else [_name(each)] for each in cell]
    if isinstance(cell, dict):
        return [[_name(cell)]]
    tiers = re.split(r"[>,;|→]+", cell_text(cell).casefold())
    return [[name.strip() for name in tier.split("=")] for tier in tiers if tier.strip()]


def _name(response: Any) -> str:
    if isinstance(response, dict):
        response = next((response[key] for key in IDS if key in response), None)
    return cell_text(response).strip().casefold()


def slot_of(name: str, keys: Sequence[str], first: int | None) -> int | None:
    """Which of a task's responses a name means. `keys` are their own names, or empty."""
    if name and name in keys:
        return keys.index(name) if keys.count(name) == 1 else None
    if any(keys):
        return None
    bare = _NOUN.sub("", name)
    if first is None and bare != name:
        first = 1
    if first is not None and bare.isdecimal() and len(bare) < 4:
        slot = int(bare) - first
    else:
        slot = {"left": 0, "right": 1}.get(bare, -1) if len(keys) == 2 and len(bare) > 1 else -1
        slot = _LETTERS.get(bare, slot)
    return slot if 0 <= slot < len(keys) else None


def _places(cell: Any, keys: Sequence[str], coding: Coding) -> list[float] | None:
    tiers = [[whole]] if (whole := _name(cell)) and whole in keys else tiers_in(cell)
    listed = [name for tier in tiers for name in tier]
    if coding.form == "rank":
        if not 0 < len(listed) <= len(keys) or not all(re.fullmatch(r"\d{0,4}", name) for name in listed):
            return None
        return [_TOP + int(name) if name else UNPLACED for name in listed + [""] * (len(keys) - len(listed))]
    if coding.form == "ranking" and len(listed) == 1 and slot_of(listed[0], keys, coding.first) is None:
        # As in "BAC" or "r2 r1 r3".
        tiers = [[name] for name in (listed[0].split() if " " in listed[0] else listed[0][: len(keys) + 1])]
    places = [UNPLACED] * len(keys)
    for rank, tier in enumerate(tiers):
        for name in tier:
            slot = slot_of(name, keys, coding.first)
            if slot is None or places[slot] != UNPLACED:
                return None
            places[slot] = _TOP + (0 if coding.form == "best" and ">" not in whole else rank)
    return places if tiers else None


def naming_columns(responses: Members) -> list[str | None]:
    """The columns by which an answer may name a response. None stands for its letter or number."""
    return [*names.named(responses.cells, (*IDS, *names.lone_names("model"), "name", "response")), None]


def keys_by_task(responses: Members, by: str | None, tasks: int | None = None) -> list[tuple[str, ...]]:
    """What the responses of each task, or of the first so many, are called in the column `by`."""
    edges = np.searchsorted(
        responses.parent, np.arange(len(responses.rest) + 1)[: tasks and tasks + 1]
    ).tolist()
    texts = [""] * edges[-1]
    if by in responses.cells:
        texts = as_text(responses.cells[by].iloc[: edges[-1]]).str.casefold().tolist()
    return [tuple(texts[start:end]) for start, end in pairwise(edges)]


def find_coding(
    responses: Members,
    cells: pd.Series,
    form: str | None,
    like: Coding | None,
    spellings: Spellings,
    must: bool,
) -> Coding | None:
    """The coding that reads most of a column's first answers. None if it reads few, unless it `must` do.

    `form` is the plain name that the user mapped it to, and `like` the coding of the answers beside it.
    """
    filled = np.flatnonzero(~is_blank(cells))[:SAMPLE].tolist()
    keys = {by: keys_by_task(responses, by, filled[-1] + 1) for by in naming_columns(responses)}
    answers = {at: cells.iloc[at] for at in filled if not _says_nothing(cells.iloc[at], spellings)}
    listed = [
        ([name for tier in tiers_in(cell) for name in tier], len(keys[None][at]))
        for at, cell in answers.items()
    ]
    numbers = [(list(map(int, some)), size) for some, size in listed if _are_numbers(some)]
    from_zero = any(_NOUN.sub("", name) == "0" for some, _ in listed for name in some)
    first = _first_number(numbers, from_zero, responses, like, spellings)
    said = {"worst": "best"}.get(form or "", form) or _form_by_name(str(cells.name), like)
    has_ties = any(len(set(some)) < len(some) for some, _ in numbers)
    forms = ["rank"] * (said == "rank" or (has_ties and not said)) + ["best" if said == "best" else "ranking"]
    codings = [Coding(own, by, first) for own in forms for by in keys]
    read = [sum(_places(answers[at], keys[own.by][at], own) is not None for at in answers) for own in codings]
    coding, most = codings[int(np.argmax(read))], max(map(len, keys[None]))
    if coding.by is None and numbers and all(len(some) == 1 for some, _ in listed):
        # Of two responses, 1 may mean either. And a number for a quality is its rating.
        is_index = form or not _INDEX_WORDS.isdisjoint(names.words(str(cells.name)))
        return coding if is_index or (most > 2 and (said == "best" or must or like)) else None
    is_unclear = len(numbers) == len(listed) > 0 and all(len(some) == size for some, size in numbers)
    if is_unclear and most > 2 and not (said or like) and coding == Coding("ranking", None, 1):
        at = next(iter(answers))
        if ">" not in cell_text(answers[at]):
            raise BadCell(
                cells.index[at],
                f"{cells.name} is {quoted(answers[at])}, which may list the responses best first, or their ranks.",
                code="bad_ranking",
                readings=[{"columns": {form: str(cells.name)}} for form in ("ranking", "rank")],
            )
    return coding if must or max(read) >= 0.8 * max(len(answers), 1) else None


def _first_number(
    numbers: list[tuple[list[int], int]],
    from_zero: bool,
    responses: Members,
    like: Coding | None,
    spellings: Spellings,
) -> int | None:
    """Whether answers count from 0 or from 1: as the user or the responses' columns say, else as the numbers show."""
    if declared := spellings.declared("1"):
        return {"a2": 1, "b2": 0}.get(declared)
    if like is not None and like.first is not None:
        return like.first
    if not responses.list_name and responses.labels[0].isdigit():
        return int(responses.labels[0])
    if from_zero:
        return 0
    return 1 if any(size in some or len(some) > 1 for some, size in numbers) else None


def _form_by_name(name: str, like: Coding | None) -> str | None:
    """A column called ranking may be in either form."""
    if not {"rank", "ranks"}.isdisjoint(names.words(name)):
        return "rank"
    if names.is_placing(name) and not names.is_ranking(name) and "order" not in names.words(name):
        return "best"
    return "rank" if like and like.form == "rank" else None


def _are_numbers(listed: list[str]) -> bool:
    return bool(listed) and all(name.isdecimal() and len(name) < 4 for name in listed)


def _says_nothing(cell: Any, spellings: Spellings) -> bool:
    text = cell_text(cell).strip()
    return spellings.meaning(text) in ("tie", "skip", "blank") or text.lower() in roles.APPROVALS


def from_answers(responses: Members, cells: pd.Series, coding: Coding, spellings: Spellings) -> Placed:
    """Of two responses, an answer may also be any choice, such as "A is slightly better"."""
    known: dict[tuple[str, tuple[str, ...]], tuple[list[float], str]] = {}

    def read(row: Any, cell: Any, own: tuple[str, ...]) -> tuple[list[float], str]:
        text = cell_text(cell).strip()
        is_declared = len(own) == 2 and spellings.declared(text)
        if not is_declared and (places := _places(cell, own, coding)):
            return places, ""
        if len(own) > 2 and not _says_nothing(text, spellings):
            raise BadCell(
                row,
                f"{cells.name} is {quoted(cell)}, which does not name that task's responses, each once.",
                "Name them by id or letter, best first, like C > A = B.",
                code="bad_ranking",
                readings=[{"choices": {"1": side}} for side in "ab"] if text.isdecimal() else (),
            )
        return [UNPLACED] * len(own), text

    places: list[float] = []
    said = []
    for row, cell, own in zip(cells.index, cells.tolist(), keys_by_task(responses, coding.by), strict=True):
        if (found := known.get(seen := (repr(cell), own))) is None:
            found = known[seen] = read(row, cell, own)
        places += found[0]
        said.append(found[1])
    is_pick = all(len(set(own) - {UNPLACED}) < 2 for own, _ in known.values())
    return Placed(np.array(places, dtype=float), is_pick, np.array(said, dtype=object))


def from_ranks(ranks: pd.Series) -> Placed:
    numbers = as_number(ranks).to_numpy()
    return Placed(np.where(numbers >= 0, _TOP + numbers, UNPLACED), is_pick=False)


def are_flags(cells: pd.Series) -> bool:
    return bool(as_text(cells).str.lower().isin([*_TRUE, *_FALSE, ""]).all())


def from_flags(responses: Members, flags: pd.Series, ties: pd.Series | None) -> Placed:
    """With no column for a tie, two noes are one."""
    texts, parent, tasks = as_text(flags).str.lower(), responses.parent, len(responses.rest)
    picked = texts.isin(_TRUE).to_numpy()
    if ties is None:
        noes = np.bincount(parent, texts.isin(_FALSE), tasks)
        tied = (noes == 2) & (np.bincount(parent, minlength=tasks) == 2)
    else:
        tied = as_text(ties).str.lower().isin(_TRUE).to_numpy()
    return Placed(np.where(picked | tied[parent], _TOP, UNPLACED), is_pick=True)
