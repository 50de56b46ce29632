"""Work out which of a table's columns is which, and ask where two readings are possible."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text, quoted
from audit_helpers.reading.formats.base import RESERVED, Flat
from audit_helpers.settings import PLAIN_COLUMNS, Settings

_SIDED = ("response", "model", "authenticity", "style")
_MOST_DIMENSIONS = 30
_SHUFFLE_NAMES = ("swapped", "flipped", "is_swapped", "is_flipped", "shown_first", "display_order")
_BY_NAME = [name for name in PLAIN_COLUMNS if name[:-2] not in _SIDED and name not in ("choice", "item")]


@dataclass
class Layout:
    columns: dict[str, str] = field(default_factory=dict)
    """Plain name to the table's column."""
    guessed: set[str] = field(default_factory=set)
    """The plain names that neither the user, the format nor an exact name settled."""
    choices: dict[str, str] = field(default_factory=dict)
    """Dimension to its column of choices."""
    off: set[str] = field(default_factory=set)
    date: str | None = None
    """The column of dates, where the time column holds only the clock."""
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)

    def free(self, table: pd.DataFrame) -> list[str]:
        taken = {*self.columns.values(), *self.choices.values(), *RESERVED}
        return [column for column in table.columns if column not in taken]

    def is_open(self, name: str) -> bool:
        return name not in self.columns and name not in self.off

    def guess(self, name: str, column: str) -> None:
        self.columns[name] = column
        if names.key(column) != names.key(name):
            self.guessed.add(name)

    def ignore(self, name: str, why: str) -> None:
        self.notes.append(f'"{self.columns.pop(name)}" {why}, so it was not read as {name}.')
        self.off.add(name)

    def guesses(self) -> list[str]:
        return [f'Read "{own}" as {name}.' for name, own in self.columns.items() if name in self.guessed]

    def response_columns(self) -> tuple[str, str] | None:
        return (
            (self.columns["response_a"], self.columns["response_b"]) if "response_a" in self.columns else None
        )


def flag(name: str, column: str) -> str:
    return f"--map {shlex.quote(f'{name}={column}')}"


def listed(columns: Iterable[str]) -> str:
    shown = [quoted(column)[1:-1] for column in columns if column not in RESERVED]
    return ", ".join(shown[:40]) + (", ..." if len(shown) > 40 else "")


def find_layout(flat: Flat, settings: Settings, elsewhere: Iterable[str] = ()) -> Layout:
    """All but the choice columns. A mapped name in `elsewhere` may be absent, as the state file has it."""
    table, layout = flat.table, Layout()
    for name, own in settings.columns.items():
        if not own:
            layout.off.add(name)
        elif column := names.find(table.columns, own):
            layout.columns[name] = column
        elif name not in elsewhere:
            raise InputError(f"{flag(name, own)} names no column. The columns are: {listed(table.columns)}.")
    for name, own in flat.columns.items():
        if layout.is_open(name) and own in table and own not in layout.columns.values():
            layout.columns[name] = own
        elif not own:
            layout.off.add(name)
    inputs = flat.inputs
    _find_rater(inputs, layout)
    add_by_name(inputs, layout)
    _find_bare_sides(inputs, layout)
    _find_item(inputs, layout)
    _check_order(table, layout, settings)
    _check_dimension(table, layout)
    _check_sides(inputs, layout, settings)
    _find_date(inputs, layout)
    for kind in _SIDED:
        for have, lack in ("ab", "ba"):
            if f"{kind}_{have}" in layout.columns and f"{kind}_{lack}" not in layout.columns:
                raise InputError(
                    f"it has {kind}_{have} but not {kind}_{lack}. Add {flag(f'{kind}_{lack}', 'COLUMN')}."
                )
    return layout


def add_by_name(table: pd.DataFrame, layout: Layout) -> None:
    """Take the columns whose names tell what they are. Later batches of JSON may bring more."""
    for name in _BY_NAME:
        if layout.is_open(name) and (found := names.named(layout.free(table), names.synonyms(name))):
            filled = (
                [column for column in found if (as_text(table[column]) != "").any()] if found[1:] else found
            )
            _refuse_twins(name, found, table)
            layout.guess(name, (filled or found)[0])
    stems = {names.stem(column): column for column in reversed(layout.free(table))}
    for kind in _SIDED:
        a, b = f"{kind}_a", f"{kind}_b"
        pairs = [pair for pair in names.side_names(kind) if pair[0] in stems and pair[1] in stems]
        if pairs and layout.is_open(a) and layout.is_open(b):
            layout.guess(a, stems[pairs[0][0]])
            layout.guess(b, stems[pairs[0][1]])
        for name in (a, b):
            if layout.is_open(name) and names.key(name) in stems:
                layout.guess(name, stems[names.key(name)])


def _refuse_twins(name: str, found: list[str], table: pd.DataFrame) -> None:
    twin = f"{found[0]} (2)"
    if twin in found and not as_text(table[twin]).equals(as_text(table[found[0]])):
        raise InputError(
            f'two columns are named "{found[0]}". Add {flag(name, found[0])} or {flag(name, twin)}.'
        )


def _find_rater(table: pd.DataFrame, layout: Layout) -> None:
    if "rater" in layout.columns:
        return
    free = layout.free(table)
    found = names.named(free, names.synonyms("rater")) or names.named(free, names.WEAK_RATERS)
    if not found:
        raise InputError(
            "no column says who made each judgment, so no shift in a rater's state can be audited. "
            f"If one does, add {flag('rater', 'COLUMN')}. "
            "If not, log a rater id and a time with each choice. "
            f"The columns are: {listed(table.columns)}."
        )
    ids = {column: as_text(table[column]) for column in found}
    found = [column for column in found if (ids[column] != "").any()] or found
    # An id and a name for the same people are one reading.
    groups = {pd.factorize(ids[column])[0].tobytes() for column in found}
    if len(groups) > 1 and (names.key(found[0]) != "rater" or names.stem(found[1]) == "rater"):
        raise InputError(
            f"several columns may name the rater. Add {' or '.join(flag('rater', c) for c in found)}."
        )
    layout.guess("rater", found[0])


def _find_bare_sides(table: pd.DataFrame, layout: Layout) -> None:
    """Columns named only for a side hold models if a few short names recur in both, else responses."""
    for sides in (("left", "right"), ("a", "b"), ("first", "second")):
        found = names.named(layout.free(table), sides)
        if list(map(names.stem, found)) == list(sides):
            left, right = (as_text(table[column]) for column in found)
            both = pd.concat([left, right])
            few = both.nunique() <= min(300, len(both) / 3) and both.str.len().max() <= 60
            kind = "model" if few and left.isin(right).any() else "response"
            if layout.is_open(f"{kind}_a") and layout.is_open(f"{kind}_b"):
                layout.guess(f"{kind}_a", found[0])
                layout.guess(f"{kind}_b", found[1])


def _find_item(table: pd.DataFrame, layout: Layout) -> None:
    """Texts name a pair best. Without them, take an id that keeps to one prompt and two models."""
    if not layout.is_open("item"):
        return
    likely = names.named(layout.free(table), names.synonyms("item"))
    if likely and names.key(likely[0]) == "item":
        return layout.guess("item", likely[0])
    if "response_a" in layout.columns and (as_text(table[layout.columns["response_a"]]) != "").any():
        return
    shown = {
        name: as_text(table[own])
        for name, own in layout.columns.items()
        if name in ("prompt", "model_a", "model_b") and own in table
    }
    if "model_a" in shown and "model_b" in shown:
        a, b = shown["model_a"], shown["model_b"]
        shown["model_a"], shown["model_b"] = a.where(a < b, b), b.where(a < b, a)
    for column in likely + names.named(layout.free(table), names.WEAK_ITEMS):
        ids = as_text(table[column])
        pairs = pd.DataFrame(
            {"id": ids.to_numpy(), **{name: cells.to_numpy() for name, cells in shown.items()}}
        )
        one_pair_each = not pairs.drop_duplicates()["id"].duplicated().any()
        looks = (
            pairs[["id"]].assign(rater=as_text(table[layout.columns["rater"]]).to_numpy()).drop_duplicates()
        )
        if one_pair_each and (column in likely or looks["id"].duplicated().any()):
            return layout.guess("item", column)


def _check_order(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    """A column named position or order may tell which side a response was on, rather than when."""
    if "order" not in layout.columns or "order" in settings.columns:
        return
    order = as_text(table[layout.columns["order"]])
    two_values = order.nunique() <= 2
    keys = {"rater", "dimension", "order"} | (set() if two_values else {"session"})
    places = pd.DataFrame(
        {name: as_text(table[own]).array for name, own in layout.columns.items() if name in keys}
    )
    if (two_values or "order" in layout.guessed) and (order != "").any() and places.duplicated().mean() > 0.5:
        layout.ignore("order", "repeats within a rater's work")


def _check_dimension(table: pd.DataFrame, layout: Layout) -> None:
    if (
        "dimension" in layout.guessed
        and as_text(table[layout.columns["dimension"]]).nunique() > _MOST_DIMENSIONS
    ):
        layout.ignore("dimension", f"has over {_MOST_DIMENSIONS} different values")


def _check_sides(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    if not settings.sides_unknown and (found := names.named(layout.free(table), _SHUFFLE_NAMES)):
        layout.notes.append(
            f'"{found[0]}" suggests that sides were shuffled. Response a was read as the one shown first; '
            "if it was not always, add --sides-unknown."
        )


def _find_date(table: pd.DataFrame, layout: Layout) -> None:
    if "started" in layout.columns and "time" not in layout.off:
        own = layout.columns.get("time")
        if own is None or (names.stem(own) == "date" and not as_text(table[own]).str.contains(":").any()):
            layout.guess("time", layout.columns.pop("started"))
    dates = names.named(layout.free(table), ("date", "day", "work_date"))
    if dates and "time" in layout.columns:
        layout.date = dates[0]
