"""What an answer says of a task's responses, as a place for each: from a ranking, a pick, ranks or flags.

A lower place is better, and equal places are a tie. Every response that an answer puts forward is below
UNPLACED, and one that it names as the worst is above. So ranked beats unranked, and two unranked are not compared.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase
from typing import Any, Literal

import numpy as np
import pandas as pd

from audit_helpers.reading import names, roles
from audit_helpers.reading.cells import BadCell, as_number, as_text, cell_text, from_json, quoted
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.paths import ORDINALS

UNPLACED = 0.0
_TOP = -1e6
IDS = (
    "id",
    "response_id",
    "completion_id",
    "candidate_id",
    "option_id",
    "output_id",
    "value",
    "key",
    "label",
)
_TRUE, _FALSE = ("true", "yes", "1"), ("false", "no", "0")
_LETTERS = {name: at for series in (ascii_lowercase, ORDINALS) for at, name in enumerate(series)}
_NOUN = re.compile(r"^(?:model|response|answer|option|text|completion|output|summary|reply|candidate)[ _#-]*")
_SAMPLE = 200

Form = Literal["ranking", "rank", "best"]


@dataclass(frozen=True)
class Coding:
    """How one column's answers name the responses."""

    form: Form
    """Several responses, best first; the rank of each in turn; or those that were picked."""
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


def keys_by_task(
    responses: pd.DataFrame, parent: np.ndarray, tasks: int, by: str | None
) -> list[tuple[str, ...]]:
    """What each task's responses are called in the column `by`."""
    texts = as_text(responses[by]).str.casefold().tolist() if by in responses else [""] * len(parent)
    edges = np.searchsorted(parent, np.arange(tasks + 1)).tolist()
    return [tuple(texts[start:end]) for start, end in pairwise(edges)]


def find_coding(
    cells: pd.Series, form: Form | None, keys: dict[str | None, list[tuple[str, ...]]], first: int | None
) -> tuple[Coding, float]:
    """The coding that reads most of a column's first answers, and the share that it reads.

    `form` is what the user or the column's name says, if either does. `first` is the number of the first
    response, if their columns give it.
    """
    spellings = Spellings({})
    answers = [
        (at, cell)
        for at, cell in enumerate(cells.iloc[: len(keys[None])].tolist())
        if not _says_nothing(cell, spellings)
    ]
    listed = [
        ([name for tier in tiers_in(cell) for name in tier], len(keys[None][at])) for at, cell in answers
    ]
    numbers = [([int(name) for name in some], size) for some, size in listed if _are_numbers(some)]
    if any(0 in some for some, _ in numbers):
        first = 0 if first is None else first
    elif first is None and any(size in some or len(some) > 1 for some, size in numbers):
        first = 1
    if form is None:
        form = "rank" if any(len(set(some)) < len(some) for some, _ in numbers) else "ranking"
    codings = [Coding(form, by, first) for by in keys]
    answers = answers[:_SAMPLE]
    read = [sum(_places(cell, keys[own.by][at], own) is not None for at, cell in answers) for own in codings]
    return codings[int(np.argmax(read))], max(read) / max(len(answers), 1)


def _are_numbers(listed: list[str]) -> bool:
    return bool(listed) and all(name.isdecimal() and len(name) < 4 for name in listed)


def _says_nothing(cell: Any, spellings: Spellings) -> bool:
    text = cell_text(cell).strip()
    return spellings.meaning(text) in ("tie", "skip", "blank") or text.lower() in roles.APPROVALS


def refuse_order_or_ranks(cells: pd.Series, keys: list[tuple[str, ...]]) -> None:
    """[2, 3, 1] may list the responses best first, or give the first of them second place."""
    lists = [(at, cell) for at, cell in enumerate(cells.iloc[:_SAMPLE].tolist()) if tiers_in(cell)]
    listed = [([tier[0] for tier in tiers_in(cell)], len(keys[at])) for at, cell in lists]
    full = [_are_numbers(some) and len(some) == size for some, size in listed]
    if lists and all(full) and max(size for _, size in listed) > 2 and ">" not in cell_text(lists[0][1]):
        raise BadCell(
            cells.index[lists[0][0]],
            f"{cells.name} is {quoted(lists[0][1])}, which may list the responses best first, or give their ranks.",
            code="bad_ranking",
            readings=[{"columns": {form: str(cells.name)}} for form in ("ranking", "rank")],
        )


def from_answers(
    cells: pd.Series, keys: list[tuple[str, ...]], coding: Coding, spellings: Spellings
) -> Placed:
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
    for row, cell, own in zip(cells.index, cells.tolist(), keys, strict=True):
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


def from_flags(flags: pd.Series, parent: np.ndarray, ties: pd.Series | None, tasks: int) -> Placed:
    """With no column for a tie, two noes are one."""
    texts = as_text(flags).str.lower()
    picked = texts.isin(_TRUE).to_numpy()
    if ties is None:
        noes = np.bincount(parent, texts.isin(_FALSE), tasks)
        tied = (noes == 2) & (np.bincount(parent, minlength=tasks) == 2)
    else:
        tied = as_text(ties).str.lower().isin(_TRUE).to_numpy()
    return Placed(np.where(picked | tied[parent], _TOP, UNPLACED), is_pick=True)


def form_of(name: str) -> Form | None:
    """What a column's name says of its answers. A ranking's may be in either form."""
    words = set(names.words(name))
    if words & {"rank", "ranks"}:
        return "rank"
    return None if words & names.RANKING_WORDS or not words & names.PICK_WORDS else "best"
