"""What an answer says of a task's responses.

A ranking, a pick, ranks or flags give each response a place. Lower is better, and equal places are a tie. Every
response that an answer puts forward is below UNPLACED, and one that it names as the worst is above.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise
from string import ascii_lowercase

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError, each_as
from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import BadCell, as_number, as_text, cell_text, from_json, is_blank, quoted
from audit_helpers.reading.columns import APPROVALS, NO, YES, Column, columns_of, holds
from audit_helpers.reading.paths import ORDINALS, SAMPLE, Members

UNPLACED = 0.0
_TOP = -1e6
IDS = ("id", "response_id", "completion_id", "candidate_id", "option_id", "value", "key", "label")
_NAMES = (*IDS, *names.MODELS, "name", "response")
_LETTERS = {name: at for series in (ascii_lowercase, ORDINALS) for at, name in enumerate(series)}
_NOUN = re.compile(r"^(?:model|response|answer|option|text|completion|output|summary|reply|candidate)[ _#-]*")
_NUMBER = re.compile(r"\d{1,3}").fullmatch
_RANK = re.compile(r"\d{0,4}(\.\d)?|-").fullmatch
_IN_WORDS = r"(?i)^(\d+)(?:st|nd|rd|th)$|^(?:un|not )ranked$"
_FEWEST_TO_SETTLE = 5
"""Scores settle a doubt if over this many tasks fit one reading alone, for each that fits only the other."""


@dataclass(frozen=True)
class Placed:
    places: np.ndarray
    """One for each response."""
    is_pick: bool
    said: np.ndarray | None = None
    """For each answer, what it holds in place of responses, such as "tie" or "skip"."""


@dataclass(frozen=True)
class Coding:
    """How one column's answers name the responses."""

    form: str
    """ranking for several responses, best first; rank for the rank of each in turn; best for those picked."""
    by: str | None = None
    """The responses' column of ids, models or texts. With none, answers give a letter or a number."""
    first: int | None = None
    """The number of the first response. With none, a bare number names no response."""

    def places(self, cell: object, keys: Sequence[str]) -> list[float] | None:
        """The place of each of a task's responses, whose own names are `keys`. None if the cell gives none."""
        whole = _name(cell)
        tiers = [[whole]] if whole and whole in keys else _tiers(cell)
        listed, places = list(chain(*tiers)), [UNPLACED] * len(keys)
        if self.form == "rank":
            if not 0 < len(listed) <= len(keys) or not all(map(_RANK, listed)):
                return None
            places[: len(listed)] = [_TOP + float(rank) if rank.strip("-") else UNPLACED for rank in listed]
            return places
        if self.form == "ranking" and len(listed) == 1 and slot_of(listed[0], keys, self.first) is None:
            # As in "BAC" or "r2 r1 r3".
            parts = listed[0].split() if " " in listed[0] else listed[0][: len(keys) + 1]
            tiers = [[name] for name in parts]
        is_ordered = self.form == "ranking" or ">" in whole
        for rank, tier in enumerate(tiers):
            for name in tier:
                slot = slot_of(name, keys, self.first)
                if slot is None or places[slot] != UNPLACED:
                    return None
                places[slot] = _TOP + rank * is_ordered
        return places if tiers else None

    def read(self, responses: Members, answers: Column) -> Placed:
        """Of two responses, an answer may also be any choice, such as "A is slightly better"."""
        known: dict[tuple[str, tuple[str, ...]], tuple[list[float], str]] = {}
        places, said = list[float](), list[str]()
        for (row, cell), keys in zip(answers.cells.items(), keys_by_task(responses, self.by), strict=True):
            seen = (repr(cell), keys)
            if seen not in known:
                text = cell_text(cell).strip()
                is_declared = len(keys) == 2 and answers.spellings.declared(text)
                found = None if is_declared else self.places(cell, keys)
                if not found and len(keys) > 2 and not _says_nothing(text, answers):
                    cause = f"{answers.name} is {quoted(cell)}, which does not name its responses, each once."
                    remedy = "Name them by id or letter, best first, like C > A = B."
                    meanings = [{"1": "a"}, {"1": "b"}] if text.isdecimal() else [{text: "skip"}]
                    readings = [{"choices": meaning} for meaning in meanings]
                    raise BadCell(row, cause, remedy, code="bad_ranking", readings=readings)
                known[seen] = (found, "") if found else ([UNPLACED] * len(keys), text)
            places += known[seen][0]
            said.append(known[seen][1])
        is_pick = all(len(set(found) - {UNPLACED}) < 2 for found, _ in known.values())
        placed = np.array(places, dtype=float)
        if self.form == "rank":
            placed = _places_of(np.where(placed == UNPLACED, np.nan, placed - _TOP), responses, answers)
        return Placed(placed, is_pick, np.array(said, dtype=object))


def _tiers(cell: object) -> list[list[str]]:
    """The names in an answer such as "B > A = C" or ["b", ["a", "c"]], in groups that tie."""
    cell = from_json(cell)
    if isinstance(cell, list | tuple):
        return [list(map(_name, tier if isinstance(tier, list) else [tier])) for tier in cell]
    if isinstance(cell, dict):
        return [[_name(cell)]]
    text = cell_text(cell).casefold()
    tiers = re.split(">+" if ">" in text else "[,;|→]+", text)  # beside arrows, a comma may as well be a tie
    return [list(map(str.strip, tier.split("="))) for tier in tiers if tier.strip()]


def _name(response: object) -> str:
    if isinstance(response, dict):
        response = next((response[key] for key in IDS if key in response), None)
    return cell_text(response).strip().casefold()


def _says_nothing(cell: object, column: Column) -> bool:
    text = cell_text(cell).strip()
    return column.spellings.meaning(text) in ("tie", "skip", "blank") or text.lower() in APPROVALS


def slot_of(name: str, keys: Sequence[str], first: int | None) -> int | None:
    """Which of a task's responses a name means. `keys` are their own names, or empty."""
    if name and name in keys:
        return keys.index(name) if keys.count(name) == 1 else None
    if any(keys):
        return None
    bare = _NOUN.sub("", name)
    if first is None and bare != name:
        first = 1
    if first is not None and _NUMBER(bare):
        slot = int(bare) - first
    else:
        slot = {"left": 0, "right": 1}.get(bare, -1) if len(keys) == 2 and len(bare) > 1 else -1
        slot = _LETTERS.get(bare, slot)
    return slot if 0 <= slot < len(keys) else None


def keys_by_task(responses: Members, by: str | None, tasks: int | None = None) -> list[tuple[str, ...]]:
    """What the responses of each task, or of the first so many, are called in the column `by`."""
    count = len(responses.rest) if tasks is None else tasks
    edges = np.searchsorted(responses.parent, np.arange(count + 1)).tolist()
    texts = [""] * edges[-1]
    if by in responses.cells:
        texts = as_text(responses.cells[by].iloc[: edges[-1]]).str.casefold().tolist()
    return [tuple(texts[start:end]) for start, end in pairwise(edges)]


def naming_columns(responses: Members, key: str | None = None) -> list[str | None]:
    """The columns by which an answer may name a response. None stands for its letter or number.

    `key` is the user's choice among those that are not called an id or the like.
    """
    known = names.named(responses.cells, _NAMES)
    if key is not None:
        return [*responses.cells.columns.intersection([key]), *known, None]
    for other in map(names.Name, responses.cells.columns.difference(known, sort=False)):
        if not (other.says(*names.RATINGS, *names.ROLES) or other.is_placing or other.is_quality):
            known.append(other.name)
    return [*known, None]


def key_in_doubt(column: str, key: str) -> InputError:
    cause = f'"{column}" may name the responses by "{key}", or by their place in the list.'
    return InputError(cause, code="key_in_doubt", readings=each_as("response_key", [key, ""]))


class FirstAnswers:
    """A column's first answers, from which its coding is told. `like` is that of the answers beside it."""

    def __init__(self, responses: Members, column: Column, key: str | None, like: Coding | None) -> None:
        self.responses, self.column, self.key, self.like = responses, column, key, like
        tasks = np.flatnonzero(~is_blank(column.cells))[:SAMPLE].tolist()
        self.keys = {by: keys_by_task(responses, by, tasks[-1] + 1) for by in naming_columns(responses, key)}
        filled = zip(tasks, column.cells.iloc[tasks], strict=True)
        self.cells = {task: cell for task, cell in filled if not _says_nothing(cell, column)}
        self.listed = {task: list(chain(*_tiers(cell))) for task, cell in self.cells.items()}
        in_numbers = [task for task, some in self.listed.items() if some and all(map(_NUMBER, some))]
        self.numbers = {task: list(map(int, self.listed[task])) for task in in_numbers}
        self.is_family = "{n}" in column.name
        self.places = cache(self._places)

    def coding(self, form: str | None, must: bool) -> Coding | None:
        """The one that reads most. None if it reads few, unless it `must` do. `form` is what the user mapped."""
        said, first = self._form(form), self._first_number()
        codings = [Coding("best" if said == "best" else "ranking", by, first) for by in self.keys]
        as_ranks = Coding("rank", None, first)
        has_ties = any(len(set(some)) < len(some) for some in self.numbers.values())
        if said == "rank":
            codings.insert(0, as_ranks)
        elif not said and (has_ties or self.is_family):
            codings.append(as_ranks)
        coding = max(codings, key=self._count_read)
        is_by_id = bool(names.named([coding.by or ""], _NAMES))
        if not is_by_id and self.numbers and all(len(some) == 1 for some in self.listed.values()):
            # Of two responses, 1 may mean either. And a number for a quality is its rating.
            is_index = form or self.column.says("best", "index", "idx", "chosen", "selected")
            is_of_several = self.responses.sizes.max() > 2 and (said == "best" or must or self.like)
            if not (is_index or is_of_several):
                return None
        elif not must and self._count_read(coding) < 0.8 * max(len(self.cells), 1):
            return None
        by_place = replace(coding, by=None)
        is_as_good = self._count_read(by_place) == self._count_read(coding)
        if not is_by_id and self.key is None and is_as_good and self.places(by_place) != self.places(coding):
            raise key_in_doubt(self.column.name, str(coding.by))
        return coding if is_by_id or said or self.like else self._order_or_ranks(coding, as_ranks)

    def _form(self, mapped: str | None) -> str | None:
        """What the user or the column's name says. One called ranking may be in either form."""
        column = self.column
        if mapped == "worst":
            mapped = None if column.is_ranking else "best"
        if mapped or self.is_family:
            return mapped
        if column.is_placing and not column.is_ranking and not column.says("order"):
            return "best"
        are_ranks = column.says("ranks")
        return "rank" if are_ranks or (self.like and self.like.form == "rank") else None

    def _first_number(self) -> int | None:
        """Answers count from 0 or from 1 as the user or the responses' columns say, else as the numbers show."""
        if declared := self.column.spellings.declared("1"):
            return {"a2": 1, "b2": 0}.get(declared)
        if self.like and self.like.first is not None:
            return self.like.first
        if not self.responses.list_name and self.responses.labels[0].isdigit():
            return int(self.responses.labels[0])
        if any(_NOUN.sub("", name) == "0" for name in chain(*self.listed.values())):
            return 0
        sizes = self.responses.sizes
        return 1 if any(sizes[task] in some or len(some) > 1 for task, some in self.numbers.items()) else None

    def _order_or_ranks(self, order: Coding, ranks: Coding) -> Coding:
        """[2, 3, 1] may be either, and the raters' scores may tell which. Ranks seldom count from 0."""
        are_whole = all(max(some) - len(some) < (order.first or 0) for some in self.numbers.values())
        has_arrows = any(">" in cell_text(cell) for cell in self.cells.values())
        is_as_good = self.numbers and self._count_read(ranks) == self._count_read(order)
        if has_arrows or not (are_whole and is_as_good and self.responses.sizes.max() > 2):
            return order
        for scores in names.called(columns_of(self.responses.cells, self.column.settings), names.RATINGS):
            fits = {coding: self._won_by_the_best(coding, scores) for coding in (order, ranks)}
            for one, other in ((order, ranks), (ranks, order)):
                if len(fits[one] - fits[other]) > _FEWEST_TO_SETTLE * (1 + len(fits[other] - fits[one])):
                    return one
        if order.first == 0 and not self.is_family and not self.column.says("rank", "rankings"):
            return order
        name, (task, cell) = self.column.name, next(iter(self.cells.items()))
        cause = f"{name} is {quoted(cell)}, which may be the responses best first, or ranks."
        readings = each_as("ranking", [name]) + each_as("rank", [name])
        raise BadCell(self.column.cells.index[task], cause, code="bad_ranking", readings=readings)

    def _won_by_the_best(self, coding: Coding, scores: Column) -> set[int]:
        """The tasks in which the response that it puts first has the highest score."""
        parent = self.responses.parent
        numbers = pd.to_numeric(as_text(scores.cells), errors="coerce")
        is_top = (numbers == numbers.groupby(parent).transform("max")).to_numpy()
        winners = {task: np.argmin(places) for task, places in self.places(coding).items() if places}
        return {task for task, slot in winners.items() if is_top[np.searchsorted(parent, task) + slot]}

    def _places(self, coding: Coding) -> dict[int, list[float] | None]:
        return {task: coding.places(cell, self.keys[coding.by][task]) for task, cell in self.cells.items()}

    def _count_read(self, coding: Coding) -> int:
        return sum(map(bool, self.places(coding).values()))


def from_ranks(responses: Members, ranks: Column) -> Placed:
    """A cell may also be such as "2nd", or say that there is no rank."""
    cells = as_text(ranks.cells).str.replace(_IN_WORDS, r"\1", regex=True)
    cells = cells.mask(ranks.spellings.meanings(cells) == "skip", "")
    return Placed(_places_of(as_number(cells).to_numpy(), responses, ranks), is_pick=False)


def _places_of(ranks: np.ndarray, responses: Members, column: Column) -> np.ndarray:
    """A rank such as -1 or 99 is a code for none. So may 0 be, unless each answer has one best of that rank."""
    is_ranked = (ranks >= 0) & (ranks <= limits.RANKED_RESPONSES)
    zeros = np.bincount(responses.parent, ranks == 0)[np.bincount(responses.parent, ranks > 0) > 0]
    declared = column.spellings.declared("0")
    counts_from_zero = zeros.all() and (zeros > 1).sum() < len(zeros) / 2
    if zeros.any() and not (declared or counts_from_zero):
        cause = f'in "{column.name}", 0 may be the best rank, or stand for none.'
        readings = [{"choices": {"0": meaning}} for meaning in ("skip", "keep")]
        raise InputError(cause, code="bad_ranking", readings=readings)
    return np.where(is_ranked & ((ranks > 0) | (declared != "skip")), _TOP + ranks, UNPLACED)


def from_flags(responses: Members, flags: pd.Series, ties: pd.Series | None) -> Placed:
    """With no column for a tie, two noes are one."""
    parent = responses.parent
    if ties is None:
        tied = (np.bincount(parent, holds(flags, *NO)) == 2) & (np.bincount(parent) == 2)
    else:
        tied = holds(ties, *YES).to_numpy()
    return Placed(np.where(holds(flags, *YES) | tied[parent], _TOP, UNPLACED), is_pick=True)
