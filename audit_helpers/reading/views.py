"""A task's responses and its answers as two tables, and the two views of them that a log is made of.

`as_pairs` has a row for each two responses that an answer compares, and `as_rows` a row for each response.
Whatever is known of a response is a column of its table, so it goes wherever that response goes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import BadCell, as_text, is_blank
from audit_helpers.reading.choices import UNCOMPARED
from audit_helpers.reading.formats.base import FOLLOWS, IDENTITY, PART, REASON, UNMOVED, Flat
from audit_helpers.reading.paths import Members
from audit_helpers.reading.rankings import UNPLACED, Placed

TEXT = "response"
"""The column of the responses' table that holds their texts."""
_OF_A_RESPONSE = {"response": "response", "model": "model", "authenticity": "authenticity", "style": "style"}
_OF_A_RESPONSE["rating"] = "score"


def as_rows(flat: Flat, members: Members, are_items: bool = True) -> Flat:
    """A row for each member, with its task's columns. `are_items` unless they are raters' answers to one."""
    rest = members.rest.rename(columns={name: f"task.{name}" for name in members.cells})
    table = rest.take(members.parent)
    table = pd.concat([table, members.cells.set_axis(table.index)], axis=1)
    if are_items:
        table[PART] = np.arange(len(table)) - np.searchsorted(members.parent, members.parent)
        has_texts = not {TEXT, "item"}.isdisjoint(members.cells) or names.has_responses(table.columns)
        _tell_apart(table, members.rest.columns, members.labels, has_texts)

    def unfolded(paths: Mapping[str, str]) -> dict[str, str]:
        named = {name: members.column(path) for name, path in paths.items()}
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
    columns |= {PART: place, FOLLOWS: place > 0}
    if rankings := [choices[name] != "a" for name in own if not answers[name].is_pick]:
        columns[UNMOVED] = np.bincount(task, np.logical_or.reduce(rankings), len(rest))[task] == 0
    table = rest.drop(columns=list(columns), errors="ignore").take(task)
    table = pd.concat([table, _frame(columns, table.index)], axis=1)
    if place.any():
        between = responses.labels[np.minimum(a, b)] + "-" + responses.labels[np.maximum(a, b)]
        _tell_apart(table, rest.columns, between, TEXT in responses.cells)

    def unfolded(paths: Mapping[str, str]) -> dict[str, str]:
        named: dict[str, str] = {}
        for name, path in paths.items():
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


def _frame(columns: Mapping[str, object], index: pd.Index) -> pd.DataFrame:
    """Without pandas' search of each column of objects for a better type."""
    series = {name: pd.Series(cells, index, getattr(cells, "dtype", None)) for name, cells in columns.items()}
    return pd.DataFrame(series, index=index)


def _tell_apart(table: pd.DataFrame, columns: Iterable[str], labels: np.ndarray, has_texts: bool) -> None:
    """Without texts, only a task's id and the labels say which of its items a row is."""
    ids = [] if has_texts else names.named(columns, (*names.synonyms("item"), *names.WEAK_ITEMS))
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
