"""The two views of a task's responses that a log is made of: a row for each, or a row for each pair.

Whatever is known of a response is a column of its table, so it goes wherever that response goes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import MISSING, BadCell, as_text, is_blank
from audit_helpers.reading.choices import UNCOMPARED
from audit_helpers.reading.columns import holds
from audit_helpers.reading.flat import ANSWER, IDENTITY, PART, REASON, UNMOVED, Flat
from audit_helpers.reading.paths import Members, places_in, side_by_side
from audit_helpers.reading.rankings import UNPLACED, Placed

TEXT = "response"
"""The column of the responses' table that holds their texts."""
_OF_A_RESPONSE = {name: name for name in names.SIDED} | {"rating": "score"}
"""The plain name of something of a lone response, to its name in a pair."""


def as_rows(flat: Flat, members: Members, are_items: bool = True) -> Flat:
    """A row for each member, with its task's columns. `are_items` unless they are raters' answers to one."""
    hidden = {name: f"task.{name}" for name in members.cells}
    rest = members.rest.rename(columns=hidden)
    table = rest.take(members.parent)
    table = pd.concat([table, members.cells.set_axis(table.index)], axis=1)
    if are_items:
        table[PART] = places_in(members.parent)
        has_texts = not {TEXT, "item"}.isdisjoint(members.cells) or names.has_responses(table.columns)
        _tell_apart(table, members.rest.columns, members.labels, has_texts)

    def unfolded(paths: Mapping[str, str]) -> dict[str, str]:
        columns = {name: members.column(path) for name, path in paths.items()}
        for name, sided in _OF_A_RESPONSE.items():
            if columns.get(f"{sided}_a") and columns[f"{sided}_a"] == columns.get(f"{sided}_b"):
                columns[name] = columns.pop(f"{sided}_a")
                del columns[f"{sided}_b"]
        return columns

    return replace(
        flat,
        fixed=unfolded(flat.fixed),
        given=unfolded(flat.given),
        table=_with_the_rest(table, rest, members.parent, "unlabelled"),
        answers=None if flat.answers is None else _carried(flat.answers, members),
        questions=_carried(flat.questions, members),
        shared=tuple(hidden.get(name, name) for name in flat.shared),
    )


def as_ratings(flat: Flat, responses: Members) -> Flat:
    """A row for each response. Those of one task are one piece of work."""
    for style in [two[0] for two in flat.settings.style_columns() if len(two) == 2]:
        responses = responses.renamed(responses.column(style), style)
    responses.rest[ANSWER] = np.arange(len(responses.rest))
    return as_rows(replace(flat, shared=(*flat.shared, *responses.rest)), responses.filled())


def as_pairs(flat: Flat, responses: Members, answers: Mapping[str, Placed], shown: np.ndarray | None) -> Flat:
    """A row for each pair, with a column of choices for each of `answers`.

    In a pair, a is the response that is listed first, or that has the lower place in `shown`. A column of the
    responses becomes NAME_a and NAME_b, unless a style's settings call the two otherwise.
    """
    a, b = _pairs(responses, answers.values())
    if shown is not None:
        a, b = np.where(shown[a] > shown[b], (b, a), (a, b))
    choices = {name: _choices(placed, a, b, responses.parent) for name, placed in answers.items()}
    rankings = [name for name in flat.questions if not answers[name].is_pick]
    if flat.questions and not rankings:
        compared = np.logical_or.reduce([choices[name] != UNCOMPARED for name in flat.questions])
        a, b, choices = a[compared], b[compared], {name: cells[compared] for name, cells in choices.items()}
    task, rest = responses.parent[a], responses.rest.drop(columns=list(answers), errors="ignore")
    columns = {name: pd.Series(cells, dtype="str") for name, cells in choices.items()}
    styles = {responses.column(two[0]): two for two in flat.settings.style_columns() if len(two) == 2}
    for name, cells in responses.cells.items():
        name_a, name_b = styles.get(name, [f"{name}_a", f"{name}_b"])
        columns |= {name_a: cells.take(a), name_b: cells.take(b)}
    columns |= {PART: pd.Series(places_in(task)), ANSWER: pd.Series(task)}
    if rankings:
        is_moved = np.logical_or.reduce([choices[name] != "a" for name in rankings])
        columns[UNMOVED] = pd.Series(np.bincount(task, is_moved, len(rest))[task] == 0)
    table = rest.drop(columns=list(columns), errors="ignore").take(task)
    table = pd.concat([table, side_by_side(columns, table.index)], axis=1)
    if table[PART].any():
        between = responses.labels[np.minimum(a, b)] + "-" + responses.labels[np.maximum(a, b)]
        _tell_apart(table, rest.columns, between, TEXT in responses.cells)
        # Of three responses, an answer that names none of them says nothing about a pair.
        flat = replace(flat, shared=(*flat.shared, *rest))

    def unfolded(paths: Mapping[str, str]) -> dict[str, str]:
        columns: dict[str, str] = {}
        for name, path in paths.items():
            column, lone = responses.column(path), name.removesuffix("_a").removesuffix("_b")
            if column in responses.cells and lone in (*_OF_A_RESPONSE, "score"):
                columns |= {f"{_OF_A_RESPONSE.get(lone, lone)}_{side}": f"{column}_{side}" for side in "ab"}
            else:
                columns[name] = column
        return columns

    if flat.answers is not None:
        scores = responses.cells.columns.intersection(_carried(flat.answers, responses))
        sided = [f"{name}_{side}" for name in scores if name not in (TEXT, "model") for side in "ab"]
        flat = replace(flat, answers=(*flat.answers, *flat.questions, *sided))
    table = _with_the_rest(table, rest, task, "fewer than two responses")
    return replace(flat, table=table, fixed=unfolded(flat.fixed), given=unfolded(flat.given))


def _pairs(responses: Members, answers: Iterable[Placed]) -> tuple[np.ndarray, np.ndarray]:
    """Every two responses of each task, by their rows. A spare column for a response that a task lacks is none."""
    cells, parent = responses.cells, responses.parent
    present = ~is_blank(cells[TEXT]) if TEXT in cells else np.ones(len(parent), dtype=bool)
    if TEXT in cells and not responses.list_name:
        present &= ~holds(cells[TEXT], *MISSING).to_numpy()
    present |= responses.sizes[parent] == 2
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
