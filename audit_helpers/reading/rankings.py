"""What an answer says of a task's responses, and the two views of them that a log is made of.

A ranking, a pick, ranks or flags give each response a place. Lower is better, and equal places are a tie. Every
response that an answer puts forward is below UNPLACED, and one that it names as the worst is above.
`as_pairs` has a row for each two responses that an answer compares, and `as_rows` a row for each response.
Whatever is known of a response is a column of its table, so it goes wherever that response goes.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, limits, names
from audit_helpers.reading.cells import BadCell, as_number, as_text, cell_text, from_json, is_blank, quoted
from audit_helpers.reading.choices import UNCOMPARED, Spellings
from audit_helpers.reading.formats.base import ANSWER, IDENTITY, PART, REASON, UNMOVED, Flat
from audit_helpers.reading.layout import SIDED, each_as
from audit_helpers.reading.paths import ORDINALS, SAMPLE, Members, side_by_side

UNPLACED = 0.0
_TOP = -1e6
IDS = ("id", "response_id", "completion_id", "candidate_id", "option_id", "value", "key", "label")
_NAMES = (*IDS, *names.MODELS, "name", "response")
_JUDGING = {*names.RATINGS, *contents.ROLES}
_TRUE, _FALSE = ("true", "yes", "1"), ("false", "no", "0")
_LETTERS = {name: at for series in (ascii_lowercase, ORDINALS) for at, name in enumerate(series)}
_NOUN = re.compile(r"^(?:model|response|answer|option|text|completion|output|summary|reply|candidate)[ _#-]*")
_NUMBER = re.compile(r"\d{1,3}").fullmatch
_INDEX_WORDS = {"best", "index", "idx", "chosen", "selected"}
TEXT = "response"
"""The column of the responses' table that holds their texts."""
_OF_A_RESPONSE = {name: name for name in SIDED} | {"rating": "score"}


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
    if first is not None and _NUMBER(bare):
        slot = int(bare) - first
    else:
        slot = {"left": 0, "right": 1}.get(bare, -1) if len(keys) == 2 and len(bare) > 1 else -1
        slot = _LETTERS.get(bare, slot)
    return slot if 0 <= slot < len(keys) else None


def _places(cell: Any, keys: Sequence[str], coding: Coding) -> list[float] | None:
    tiers = [[whole]] if (whole := _name(cell)) and whole in keys else tiers_in(cell)
    listed = list(chain(*tiers))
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
    others = [own for own in responses.cells if own not in known and not _JUDGING & {*names.words(own)}]
    return [*known, *(own for own in others if not (names.is_placing(own) or names.is_quality(own))), None]


def key_in_doubt(column: str, key: str) -> InputError:
    cause = f'"{column}" may name the responses by "{key}", or by their place in the list.'
    return InputError(cause, code="key_in_doubt", readings=each_as("response_key", [key, ""]))


def find_coding(
    responses: Members,
    cells: pd.Series,
    form: str | None,
    like: Coding | None,
    spellings: Spellings,
    must: bool,
    key: str | None,
) -> Coding | None:
    """The coding that reads most of a column's first answers. None if it reads few, unless it `must` do.

    `form` is the plain name that the user mapped it to, and `like` the coding of the answers beside it.
    """
    filled = np.flatnonzero(~is_blank(cells))[:SAMPLE].tolist()
    keys = {by: keys_by_task(responses, by, filled[-1] + 1) for by in naming_columns(responses, key)}
    answers = {at: cells.iloc[at] for at in filled if not _says_nothing(cells.iloc[at], spellings)}
    column, words = str(cells.name), set(names.words(str(cells.name)))
    listed = [(list(chain(*tiers_in(cell))), len(keys[None][at])) for at, cell in answers.items()]
    numbers = [(list(map(int, some)), size) for some, size in listed if some and all(map(_NUMBER, some))]
    # Answers count from 0 or from 1 as the user or the responses' columns say, else as the numbers show.
    if declared := spellings.declared("1"):
        first = {"a2": 1, "b2": 0}.get(declared)
    elif like is not None and like.first is not None:
        first = like.first
    elif not responses.list_name and responses.labels[0].isdigit():
        first = int(responses.labels[0])
    elif any(_NOUN.sub("", name) == "0" for some, _ in listed for name in some):
        first = 0
    else:
        first = 1 if any(size in some or len(some) > 1 for some, size in numbers) else None
    # A column called ranking may be in either form.
    is_pick = names.is_placing(column) and not names.is_ranking(column) and "order" not in words
    are_ranks = words & {"rank", "ranks"} or (like and like.form == "rank" and not is_pick)
    if form == "worst":
        form = None if names.is_ranking(column) else "best"
    said = form or ("rank" if are_ranks else "best" if is_pick else None)
    has_ties = any(len(set(some)) < len(some) for some, _ in numbers)
    forms = ["rank"] * (said == "rank" or (has_ties and not said)) + ["best" if said == "best" else "ranking"]
    codings = [Coding(own, by, first) for own in forms for by in keys]
    places = {own: [_places(answers[at], keys[own.by][at], own) for at in answers] for own in codings}
    read = [len(answers) - places[own].count(None) for own in codings]
    coding, most = codings[int(np.argmax(read))], max(map(len, keys[None]))
    is_named = coding.by is not None and names.stem(coding.by) in map(names.key, _NAMES)
    if not is_named and numbers and all(len(some) == 1 for some, _ in listed):
        # Of two responses, 1 may mean either. And a number for a quality is its rating.
        is_index = form or words & _INDEX_WORDS
        if not (is_index or (most > 2 and (said == "best" or must or like))):
            return None
        must = True
    by_place = replace(coding, by=None)
    is_read = must or max(read) >= 0.8 * max(len(answers), 1)
    may_be_places = read[codings.index(by_place)] == max(read) and places[by_place] != places[coding]
    if is_read and may_be_places and not is_named and key is None:
        raise key_in_doubt(column, str(coding.by))
    is_unclear = len(numbers) == len(listed) > 0 and all(len(some) == size for some, size in numbers)
    if is_unclear and most > 2 and not (said or like or is_named) and by_place == Coding("ranking", None, 1):
        at = next(iter(answers))
        if ">" not in cell_text(answers[at]):
            cause = f"{column} is {quoted(answers[at])}, which may be the responses best first, or ranks."
            readings = each_as("ranking", [column]) + each_as("rank", [column])
            raise BadCell(cells.index[at], cause, code="bad_ranking", readings=readings)
    return coding if is_read else None


def _says_nothing(cell: Any, spellings: Spellings) -> bool:
    text = cell_text(cell).strip()
    return spellings.meaning(text) in ("tie", "skip", "blank") or text.lower() in contents.APPROVALS


def from_answers(responses: Members, cells: pd.Series, coding: Coding, spellings: Spellings) -> Placed:
    """Of two responses, an answer may also be any choice, such as "A is slightly better"."""
    known: dict[tuple[str, tuple[str, ...]], tuple[list[float], str]] = {}
    places, said = list[float](), list[str]()
    for row, cell, own in zip(cells.index, cells.tolist(), keys_by_task(responses, coding.by), strict=True):
        if (seen := (repr(cell), own)) not in known:
            text = cell_text(cell).strip()
            found = None if len(own) == 2 and spellings.declared(text) else _places(cell, own, coding)
            if not found and len(own) > 2 and not _says_nothing(text, spellings):
                cause = f"{cells.name} is {quoted(cell)}, which does not name its responses, each once."
                remedy = "Name them by id or letter, best first, like C > A = B."
                readings = [{"choices": {"1": side}} for side in "ab" if text.isdecimal()]
                raise BadCell(row, cause, remedy, code="bad_ranking", readings=readings)
            known[seen] = (found, "") if found else ([UNPLACED] * len(own), text)
        places += known[seen][0]
        said.append(known[seen][1])
    is_pick = all(len(set(own) - {UNPLACED}) < 2 for own, _ in known.values())
    return Placed(np.array(places, dtype=float), is_pick, np.array(said, dtype=object))


def are_flags(cells: pd.Series) -> bool:
    return bool(as_text(cells).str.lower().isin([*_TRUE, *_FALSE, ""]).all())


def from_ranks(ranks: pd.Series) -> Placed:
    numbers = as_number(ranks).to_numpy()
    return Placed(np.where(numbers >= 0, _TOP + numbers, UNPLACED), is_pick=False)


def from_flags(responses: Members, flags: pd.Series, ties: pd.Series | None) -> Placed:
    """With no column for a tie, two noes are one."""
    texts, parent = as_text(flags).str.lower(), responses.parent
    tied = (np.bincount(parent, texts.isin(_FALSE)) == 2) & (np.bincount(parent) == 2)
    if ties is not None:
        tied = as_text(ties).str.lower().isin(_TRUE).to_numpy()
    return Placed(np.where(texts.isin(_TRUE) | tied[parent], _TOP, UNPLACED), is_pick=True)


def as_rows(flat: Flat, members: Members, are_items: bool = True) -> Flat:
    """A row for each member, with its task's columns. `are_items` unless they are raters' answers to one."""
    rest = members.rest.rename(columns={name: f"task.{name}" for name in members.cells})
    table = rest.take(members.parent)
    table = pd.concat([table, members.cells.set_axis(table.index)], axis=1)
    if are_items:
        table[PART] = np.arange(len(table)) - np.searchsorted(members.parent, members.parent)
        has_texts = not {TEXT, "item"}.isdisjoint(members.cells) or names.has_responses(table.columns)
        _tell_apart(table, members.rest.columns, members.labels, has_texts)

    def unfolded(mapped: Mapping[str, str]) -> dict[str, str]:
        named = {name: members.column(path) for name, path in mapped.items()}
        for name, kind in _OF_A_RESPONSE.items():
            if named.get(f"{kind}_a") and named[f"{kind}_a"] == named.get(f"{kind}_b"):
                named[name] = named.pop(f"{kind}_a")
                del named[f"{kind}_b"]
        return named

    return replace(
        flat,
        table=_with_the_rest(table, rest, members.parent, "unlabelled"),
        columns=unfolded(flat.columns),
        given=unfolded(flat.given),
        answers=None if flat.answers is None else _carried(flat.answers, members),
        questions=_carried(flat.questions, members),
        shared=tuple(f"task.{name}" if name in members.cells else name for name in flat.shared),
    )


def as_pairs(
    flat: Flat,
    responses: Members,
    answers: Mapping[str, Placed],
    shown: np.ndarray | None,
    called: Mapping[str, list[str]],
) -> Flat:
    """A row for each pair, with a column of choices for each of `answers`.

    In a pair, a is the response that is listed first, or that has the lower place in `shown`. A column of the
    responses becomes NAME_a and NAME_b, unless it is `called` otherwise.
    """
    a, b = _pairs(responses, answers.values())
    if shown is not None:
        a, b = np.where(shown[a] > shown[b], (b, a), (a, b))
    choices = {name: _choices(placed, a, b, responses.parent) for name, placed in answers.items()}
    own = [name for name in answers if name in flat.questions]
    if own and all(answers[name].is_pick for name in own):
        compared = np.logical_or.reduce([choices[name] != UNCOMPARED for name in own])
        a, b, choices = a[compared], b[compared], {name: cells[compared] for name, cells in choices.items()}
    task, rest = responses.parent[a], responses.rest.drop(columns=list(answers), errors="ignore")
    place = np.arange(len(task)) - np.searchsorted(task, task)
    columns = {name: pd.array(cells, dtype="str") for name, cells in choices.items()}
    for name, cells in responses.cells.items():
        sides = called.get(name, [f"{name}_a", f"{name}_b"])
        columns |= dict(zip(sides, (cells.array.take(a), cells.array.take(b)), strict=False))
    columns |= {PART: place, ANSWER: task}
    if rankings := [choices[name] != "a" for name in own if not answers[name].is_pick]:
        columns[UNMOVED] = np.bincount(task, np.logical_or.reduce(rankings), len(rest))[task] == 0
    table = rest.drop(columns=list(columns), errors="ignore").take(task)
    table = pd.concat([table, side_by_side(columns, table.index)], axis=1)
    if place.any():
        between = responses.labels[np.minimum(a, b)] + "-" + responses.labels[np.maximum(a, b)]
        _tell_apart(table, rest.columns, between, TEXT in responses.cells)

    def unfolded(mapped: Mapping[str, str]) -> dict[str, str]:
        named: dict[str, str] = {}
        for name, path in mapped.items():
            column, kind = responses.column(path), name.removesuffix("_a").removesuffix("_b")
            if column in responses.cells and kind in (*_OF_A_RESPONSE, "score"):
                named |= {f"{_OF_A_RESPONSE.get(kind, kind)}_{side}": f"{column}_{side}" for side in "ab"}
            else:
                named[name] = column
        return named

    scores = [name for name in _carried(flat.answers or (), responses) if name in responses.cells]
    sided = [f"{name}_{side}" for name in scores if name not in (TEXT, "model") for side in "ab"]
    return replace(
        flat,
        table=_with_the_rest(table, rest, task, "fewer than two responses"),
        columns=unfolded(flat.columns),
        given=unfolded(flat.given),
        answers=None if flat.answers is None else (*flat.answers, *own, *sided),
        # Of three responses, an answer that names none of them says nothing about a pair.
        shared=(*flat.shared, *(rest.columns if place.any() else ())),
    )


def _pairs(responses: Members, answers: Iterable[Placed]) -> tuple[np.ndarray, np.ndarray]:
    """Every two responses of each task, by their rows. A spare column for a response that a task lacks is none."""
    cells, parent = responses.cells, responses.parent
    present = ~is_blank(cells[TEXT]) if TEXT in cells else np.ones(len(parent), dtype=bool)
    present |= np.bincount(parent)[parent] == 2
    for placed in answers:
        present |= placed.places != UNPLACED
    rows = np.flatnonzero(present)
    tasks, starts, sizes = np.unique(parent[rows], return_index=True, return_counts=True)
    if sizes.max(initial=0) > limits.RANKED_RESPONSES:
        cause = f"it ranks over {limits.RANKED_RESPONSES} responses, which is the limit."
        raise BadCell(responses.rest.index[tasks[sizes.argmax()]], cause, code="over_limit")
    limits.check_judgments(int((sizes * (sizes - 1) // 2).sum()))
    a, b = [np.zeros(0, int)], [np.zeros(0, int)]
    for size in np.unique(sizes):
        for found, offsets in zip((a, b), np.triu_indices(size, 1), strict=True):
            found.append((starts[sizes == size, None] + offsets).ravel())
    first, second = rows[np.concatenate(a)], rows[np.concatenate(b)]
    order = np.lexsort((second, first))
    return first[order], second[order]


def _choices(placed: Placed, a: np.ndarray, b: np.ndarray, parent: np.ndarray) -> np.ndarray:
    first, second, task = placed.places[a], placed.places[b], parent[a]
    counts = np.bincount(parent, placed.places != UNPLACED)
    # Of several picks, nothing says that the rater compared them, unless all were picked.
    apart = (first == UNPLACED) | (placed.is_pick & (counts < np.bincount(parent))[task])
    meanings = np.array(["a", "b", UNCOMPARED, "tie"], dtype=object)
    choices = meanings[np.select([first < second, first > second, apart], [0, 1, 2], 3)]
    return np.where(counts[task] > 0, choices, "" if placed.said is None else placed.said[task])


def _tell_apart(table: pd.DataFrame, columns: Iterable[str], labels: np.ndarray, has_texts: bool) -> None:
    """Without texts, only a task's id and the labels say which of its items a row is."""
    ids = [] if has_texts else names.named(columns, names.ITEMS)
    for column in table.columns.intersection([IDENTITY, *ids]):
        own = as_text(table[column])
        table[column] = (own + "/" + pd.array(labels, dtype="str")).where(own != "", "")


def _with_the_rest(table: pd.DataFrame, rest: pd.DataFrame, parent: np.ndarray, reason: str) -> pd.DataFrame:
    """A task that gave no row is still counted."""
    missed = rest[np.bincount(parent, minlength=len(rest)) == 0]
    if missed.empty:
        return table
    reasons = as_text(missed[REASON]).replace("", reason) if REASON in missed else reason
    return pd.concat([table, missed.assign(**{REASON: reasons})]).sort_index(kind="stable")


def _carried(columns: Iterable[str], members: Members) -> tuple[str, ...]:
    """The columns' names once the members have rows."""
    columns = set(columns)
    inner = [name for name, sources in members.sources.items() if columns.intersection(sources)]
    return (*(name for name in members.rest.columns if name in columns), *inner)
