"""Paths: keys at any depth (`chat.messages`), each element of a list (`responses[].text`), and families of
columns (`Q*`, `output{n}_a`).

A path is only ever compared with names, never run. JMESPath, JSONPath and glom would not do: they know no
families, and `responses[*].score` leaves out a missing score, so that its response would get the next one's.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, takewhile
from string import ascii_lowercase
from typing import Self

import numpy as np
import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import as_list, as_object, first_cell, from_json, is_blank, texts_of

SAMPLE = 500
"""The rows that are looked at to tell a shape."""
ORDINALS = ("first", "second", "third", "fourth", "fifth")
_PLACES = (ORDINALS, ("1st", "2nd", "3rd", "4th", "5th"))
_SERIES = (tuple(ascii_lowercase), ("left", "right"), ("chosen", "rejected"), *_PLACES)
_WORD = re.compile(
    r"(?i:response|output|answer|text|model)(?=[a-h](?![a-z]))|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:st|[nr]d|th)?"
)
_MEMBERS = (*names.RESPONSES, *names.words("q question item task page turn pair round trial"))
_STEP = re.compile(r"\.|\[(?=\d{1,4}\])|(?<=\d)\]\.?")
_SPREAD_DEPTH, _SPREAD_KEYS = 4, 100
"""Objects are spread this deep and wide unasked. A path reaches further."""


@dataclass(frozen=True)
class Family(names.Name):
    """Columns whose names differ only in a label, such as score_a, score_b and score_c."""

    path: str
    columns: Mapping[str, str]
    """Label to column, in the labels' order."""

    @classmethod
    def at(cls, path: str, columns: Mapping[str, str]) -> Self:
        """Named for what they share: score for score_{n}, and for response_{n}_score or review_{n}.score too."""
        before, _, after = path.partition("{n}")
        is_of_a_member = names.key(before) in _MEMBERS and after[:1] in ("_", " ")
        is_known = names.is_known(after) and names.key(after) != "id"
        is_plain = is_known and names.key(before) in (*names.RATERS, "model")
        name = after if is_of_a_member or is_plain else path
        name = re.sub(r"(?<=[^\W_])\{n\}(?=[^\W_])", "_", name.rpartition("{n}.")[2])
        name = re.sub(r"[_ -]?\(?(\{n\}|\*)\)?", "", name)
        return cls(re.sub(r"\.[_ -]+", ".", name).strip("._ -") or "response", path, columns)

    @property
    def members(self) -> list[str]:
        return list(self.columns.values())

    @property
    def first(self) -> str:
        return self.members[0]

    @property
    def is_numbered(self) -> bool:
        return next(iter(self.columns)).isdigit()


@dataclass(frozen=True)
class Members:
    """A row for each element of a list, or each label of some families, in the order of the table's rows."""

    cells: pd.DataFrame
    labels: np.ndarray
    parent: np.ndarray
    """The position of each member's row in `rest`."""
    rest: pd.DataFrame
    """The table, without the columns that the members came from."""
    sources: dict[str, tuple[str, ...]]
    """For each column of `cells`, the table's columns and the paths that it came from."""
    list_name: str = ""

    @property
    def sizes(self) -> np.ndarray:
        """How many members each row of `rest` has."""
        return np.bincount(self.parent, minlength=len(self.rest))

    def column(self, path: str) -> str:
        """What is left of a path, or of a column's name, once the members have rows."""
        head, is_list, tail = path.partition("[]")
        if is_list and names.find([self.list_name], head):
            path = tail.lstrip(".") or self.list_name
        return next((name for name, sources in reversed(self.sources.items()) if path in sources), path)

    def renamed(self, old: str, new: str) -> Self:
        if old == new or old not in self.cells:
            return self
        cells = self.cells.drop(columns=[new, *children(old, self.cells.columns)], errors="ignore")
        sources = {name: own for name, own in self.sources.items() if name not in (old, new)}
        sources[new] = (*self.sources[old], old)
        return replace(self, cells=cells.rename(columns={old: new}), sources=sources)

    def filled(self) -> Self:
        """Without the members that hold nothing, as when a form's last page is short."""
        kept = ~np.logical_and.reduce([is_blank(cells) for _, cells in self.cells.items()])
        cells = self.cells[kept].reset_index(drop=True)
        return replace(self, cells=cells, labels=self.labels[kept], parent=self.parent[kept])


@lru_cache(maxsize=64)
def families(*columns: str) -> list[Family]:
    """Every family among the columns. One with two labels in its name, such as output1_a, is in two."""
    alike: dict[tuple[str, str], tuple[str, dict[str, str]]] = {}
    for column in columns:
        for word in reversed(list(_WORD.finditer(column[:200]))):
            before, after = column[: word.start()], column[word.end() :]
            ends = names.key(before), names.key(after)
            _, members = alike.setdefault(ends, (f"{before}{{n}}{after}", {}))
            members.setdefault(str(int(word[0])) if word[0].isdigit() else word[0].lower(), column)
    found = []
    for path, members in alike.values():
        numbers = sorted(filter(str.isdigit, members), key=int)
        for labels in (numbers, *(list(takewhile(members.__contains__, series)) for series in _SERIES)):
            if len(labels) > 1:
                found.append(Family.at(path, {label: members[label] for label in labels}))
    return found


def family_at(path: str, columns: Iterable[str]) -> Family | None:
    """The columns that a path with * or {n} names. * leaves out those with a plain column's name."""
    columns = list(columns)
    if not re.search(r"\*|\{n\}", path.lower()) or path in columns:
        return None
    before, after = re.split(r"\*|\{n\}", path.lower(), maxsplit=1)
    members = {}
    for column in columns:
        found = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", column.lower(), re.DOTALL)
        if found and not (path == "*" and names.is_known(column)):
            members[found[1].lstrip("0") or "0"] = column
    if "*" not in path:
        alike = [own for own in families(*members.values()) if names.key(own.path) == names.key(path)]
        members = dict(alike[0].columns) if alike else {}
    return Family.at(path, members) if members else None


def of_families(table: pd.DataFrame, group: list[Family]) -> Members:
    """The first family gives the labels. A column that several of them hold goes to the first."""
    labels, size = list(group[0].columns), len(table)
    row_by_row = np.arange(size * len(labels)).reshape(len(labels), size).T.ravel()
    absent = pd.Series(np.full(size, None))
    cells, sources, taken = {}, {}, set[str]()
    for family in group:
        if taken.isdisjoint(family.members):
            name = family.path.replace("{n}", "") if family.name in cells else family.name
            columns = [table.get(family.columns.get(label), absent) for label in labels]
            cells[name] = pd.concat(columns, ignore_index=True).take(row_by_row).reset_index(drop=True)
            sources[name] = (family.path, *family.members)
            taken.update(family.members)
    rest = table.drop(columns=list(taken), errors="ignore")
    each = np.tile(np.array(labels, dtype=object), size)
    return Members(pd.DataFrame(cells), each, np.repeat(np.arange(size), len(labels)), rest, sources)


def of_list(table: pd.DataFrame, column: str) -> Members:
    """Labels count from 1. An object in place of a list gives an element for each `key`."""
    lists = [_elements(cell, column) for cell in table.reindex(columns=[column])[column].tolist()]
    elements = list(chain.from_iterable(lists))
    keys = _keys_of(elements)
    limits.check_keys(list(map(str, keys)), elements)
    cells = pd.DataFrame({str(key): objects([each.get(key) for each in elements]) for key in keys})
    cells = spread(cells.reindex(pd.RangeIndex(len(elements))))
    parent = np.repeat(np.arange(len(table)), list(map(len, lists)))
    rest = table.drop(columns=[column, *children(column, table.columns)], errors="ignore")
    return Members(cells, _counted(parent), parent, rest, dict.fromkeys(cells.columns, (column,)), column)


def _keys_of(found: list[dict[str, object]]) -> list[str]:
    """The order of JSON's keys means nothing, yet the first of several qualities is the primary dimension."""
    return sorted(set().union(*found), key=lambda key: ("help" not in str(key).lower(), str(key)))


def _elements(cell: object, column: str) -> list[dict[str, object]]:
    """An element that is no object goes under the list's own name."""
    cell = from_json(cell)
    if isinstance(cell, dict):
        keys = [key for key in cell if cell[key] is not None]
        return [{"key": key} | _elements([cell[key]], column)[0] for key in keys]
    return [each if type(each) is dict else {column: each} for each in as_list(cell)]


def of_rows(table: pd.DataFrame, keys: list[str], own: str, shared: Collection[str]) -> Members:
    """The rows that agree in `keys`, up to where one repeats another's `own`, as at a second look.

    The columns in which they differ are theirs, unless `shared`.
    """
    texts = texts_of(table, [*keys, own])
    look = texts.groupby([*keys, own]).cumcount()
    tasks = texts.groupby([*keys, look], sort=False).ngroup().to_numpy()
    table, parent = table.take(np.argsort(tasks, kind="stable")), np.sort(tasks)
    first = np.searchsorted(parent, parent)
    texts = texts_of(table, table.columns.difference(list(shared), sort=False))
    differing = [str(name) for name, cells in texts.items() if (cells.array != cells.array.take(first)).any()]
    rest = table.drop(columns=differing).take(np.unique(first))
    sources: dict[str, tuple[str, ...]] = {name: (name,) for name in differing}
    return Members(table[differing].reset_index(drop=True), _counted(parent), parent, rest, sources)


def places_in(parent: np.ndarray) -> np.ndarray:
    """Each member's place among those of its parent, from 0."""
    return np.arange(len(parent)) - np.searchsorted(parent, parent)


def _counted(parent: np.ndarray) -> np.ndarray:
    places = places_in(parent)
    return np.arange(1, places.max(initial=0) + 2).astype(str).astype(object)[places]


def spread(table: pd.DataFrame, depth: int = _SPREAD_DEPTH) -> pd.DataFrame:
    """The table with a column parent.key for each key of a column of objects, also if saved as JSON."""
    added = {}
    for column, cells in table.items():
        first = first_cell(cells) if cells.dtype.kind == "O" else None
        # A model may well answer in JSON, and the simulator's mark is kept whole.
        is_text = names.Name(str(column)).is_text or column == "simulated"
        if isinstance(first if is_text else from_json(first), dict):
            found = list(map(as_object, cells.tolist()))
            keys = _keys_of(found)
            for key in keys if len(keys) <= _SPREAD_KEYS else ():
                if f"{column}.{key}" not in table:
                    added[f"{column}.{key}"] = objects([each.get(key) for each in found], table.index)
    if not added or depth == 0 or len(added) > limits.SPARSE_KEYS:
        return table
    return pd.concat([table, spread(pd.DataFrame(added), depth - 1)], axis=1)


def follow(table: pd.DataFrame, paths: Iterable[str]) -> pd.DataFrame:
    """The table with a column for each path of keys and indexes, such as choices[0].text, that leads to something."""
    for path in paths:
        head = path.partition("[]")[0]
        steps = [step for step in _STEP.split(head) if step]
        if len(steps) + path.count("[]") > limits.NESTING:
            raise limits.exceeded(f"a path is nested over {limits.NESTING} levels deep")
        if head not in table and len(steps) > 1 and (column := names.find(table.columns, steps[0])):
            cells = table[column].tolist()
            for step in steps[1:]:
                cells = [_inside(from_json(cell), step) for cell in cells]
            if any(cell is not None for cell in cells):
                table = table.assign(**{head: objects(cells, table.index)})
    return table


def objects(cells: Sequence[object], index: pd.Index | None = None) -> pd.Series:
    """pandas would make a matrix of lists, and floats of long ids."""
    return pd.Series(np.fromiter(cells, object, len(cells)), index=index, dtype=object)


def children(column: str, columns: Iterable[str]) -> list[str]:
    """The columns that `spread` made of this one."""
    return [other for other in columns if other.startswith(f"{column}.")]


def _inside(cell: object, step: str) -> object:
    if isinstance(cell, list) and step.isdecimal() and len(step) < 5:
        return cell[int(step)] if int(step) < len(cell) else None
    return cell.get(step) if isinstance(cell, dict) else None


def side_by_side(columns: Mapping[str, pd.Series], index: pd.Index) -> pd.DataFrame:
    """The columns by position, and without pandas' search of each column of objects for a better type."""
    in_place = {name: pd.Series(cells.array, index, cells.dtype) for name, cells in columns.items()}
    return pd.DataFrame(in_place, index)
