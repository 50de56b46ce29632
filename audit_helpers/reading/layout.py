"""Work out which of a table's columns is which, and ask where two readings are possible."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names, paths, roles
from audit_helpers.reading.cells import as_text, is_filled, quoted, sample
from audit_helpers.reading.formats.base import RESERVED, Flat
from audit_helpers.reading.result import Kind
from audit_helpers.settings import PLAIN_COLUMNS

SIDED = ("response", "model", "authenticity", "style")
MOST_DIMENSIONS = 30
_LONGEST_REACTION = 300
FORMS = ("ranking", "rank", "best", "worst")
"""The plain names of an answer about several responses."""
_FOUND_BY_CONTENT = (
    *("choice", "item", "rating", "score_a", "score_b", "swapped", "rationale", "prelabel", "review"),
    *SIDED,
    *FORMS,
)
_BY_NAME = [name for name in PLAIN_COLUMNS if name[:-2] not in SIDED and name not in _FOUND_BY_CONTENT]


@dataclass
class Layout:
    """Which of one file's columns is which."""

    columns: dict[str, str] = field(default_factory=dict)
    """Plain name to the table's column."""
    given: set[str] = field(default_factory=set)
    """The plain names that the user mapped."""
    turned_off: set[str] = field(default_factory=set)
    """Those that the user left out."""
    guessed: set[str] = field(default_factory=set)
    """The plain names that neither the user, the format nor an exact name settled."""
    kind: Kind = "pairs"
    choices: dict[str, str] = field(default_factory=dict)
    """Dimension to its column of answers: choices, or ratings."""
    scores: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Dimension to the columns with the rater's score for each of two responses."""
    strength: str | None = None
    """The column that says how much better the choice is, where the choice itself does not."""
    roles: dict[tuple[str, str], str] = field(default_factory=dict)
    """A dimension and gold, prelabel or review, to its column."""
    reversed: set[str] = field(default_factory=set)
    """The columns of choices that name the worse response."""
    is_paged: bool = False
    """One record of the file held several items."""
    reshaped: set[str] = field(default_factory=set)
    """The plain names whose columns are not the file's own, and so not fit for audit.toml."""
    missing: dict[str, InputError] = field(default_factory=dict)
    """What the user mapped and this tool's export lacks. Another of the log's files may have it."""
    seconds: float = 1.0
    """In a unit of duration."""
    winners: dict[str, str | None] = field(default_factory=dict)
    """For each column of choices, "model" or "response" if it names the winner rather than its side."""
    item_columns: list[str] = field(default_factory=list)
    """The columns that together tell an item, where neither texts nor an id do."""
    context: dict[str, str] = field(default_factory=dict)
    """The columns that come before the prompt, such as a chat's history, to who speaks in each."""
    kind_of_rater: str | None = None
    off: set[str] = field(default_factory=set)
    date: str | None = None
    """The column of dates, where the time column holds only the clock."""
    decimal_comma: bool = False
    long: set[str] = field(default_factory=set)
    """The user's other columns that hold long texts."""
    prose: set[str] = field(default_factory=set)
    """Those that hold varied sentences, as prompts would."""
    unused: dict[str, None] = field(default_factory=dict)
    """The columns that nothing reads, in the file's order."""
    other_guesses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def free(self, table: pd.DataFrame) -> list[str]:
        taken = {
            *self.columns.values(),
            *self.choices.values(),
            *self.roles.values(),
            *self.context,
            *RESERVED,
        }
        return [column for column in table.columns if column not in taken]

    def sided(self) -> dict[str, str]:
        """`columns`, with a lone response as side a."""
        return {f"{name}_a" if name in SIDED else name: own for name, own in self.columns.items()}

    def pairs(self, columns: Iterable[str], any_sides: bool = False) -> dict[tuple[str, str], str]:
        """The columns that hold something for each response, to the name that each two share.

        Their sides are a and b, or spelled as the responses' are: beside response_a, Q1 is no side.
        """
        known = [own for name, own in self.columns.items() if name[:-2] in SIDED]
        spelled = {tuple(family.columns) for family in paths.families(known)}
        sides = {*spelled, ("a", "b")} if spelled and not any_sides else set(names.SIDES)
        return {
            (a, b): "_".join(names.words(family.path.replace("{n}", " ")))
            for family in paths.families(columns)
            if tuple(family.columns) in sides
            for a, b in [family.columns.values()]
        }

    def unused_columns(self) -> list[str]:
        """A column that was empty at first may have found a use in a later batch."""
        return [
            column for column in self.unused if column not in (*self.columns.values(), *self.roles.values())
        ]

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
        renamed = [f'Read "{own}" as {name}.' for name, own in self.columns.items() if name in self.guessed]
        return renamed + self.other_guesses

    def response_columns(self) -> tuple[str, str] | None:
        return (
            (self.columns["response_a"], self.columns["response_b"]) if "response_a" in self.columns else None
        )


def flag(name: str, column: str) -> str:
    return f"--map {shlex.quote(f'{name}={column}')}"


def each_as(name: str, columns: Iterable[str]) -> list[dict[str, object]]:
    """A reading to try for each of the columns."""
    return [{"columns": {name: column}} for column in columns]


def listed(columns: Iterable[str]) -> str:
    shown = [quoted(column)[1:-1] for column in columns if column not in RESERVED]
    return ", ".join(shown[:40]) + (", ..." if len(shown) > 40 else "")


def find_layout(flat: Flat) -> Layout:
    """The columns that the user, the format or their own names give away."""
    table, layout = flat.table, Layout(is_paged=flat.is_paged)
    for name, own in sorted(flat.given.items(), key=lambda entry: entry[0] == "worst"):
        if not own:
            layout.off.add(name)
            layout.turned_off.add(name)
        elif column := names.find(table.columns, own):
            layout.given.add(name)
            _take(name, column, layout)
        else:
            error = InputError(
                f"{flag(name, own)} names no column. The columns are: {listed(table.columns)}."
            )
            if "planned_rater" in table:  # a plan's own tasks have plain names, whatever the log's were
                continue
            if name not in flat.columns:
                raise error
            layout.missing[name] = error
    for name, own in flat.columns.items():
        if layout.is_open(name) and own in table and own not in layout.columns.values():
            _take(name, own, layout)
        elif not own:
            layout.off.add(name)
    if "response" in layout.columns:
        layout.off |= {f"{kind}_{side}" for kind in SIDED for side in "ab"}
    _find_rater(flat.inputs, layout)
    inputs = own_inputs(flat, layout)
    add_by_name(inputs, layout)
    _find_bare_sides(inputs, layout)
    if layout.is_open("item") and (found := names.named(layout.free(inputs), ["item"])):
        layout.guess("item", found[0])
    _check_order(table, layout)
    _check_dimension(table, layout)
    _find_date(inputs, layout)
    _find_rationale(table.drop(columns=roles.inside_a_role(table.columns, layout.columns["rater"])), layout)
    _find_unit(table, layout)
    for kind in SIDED:
        for have, lack in ("ab", "ba"):
            if f"{kind}_{have}" in layout.columns and f"{kind}_{lack}" not in layout.columns:
                raise InputError(
                    f"it has {kind}_{have} but not {kind}_{lack}. Add {flag(f'{kind}_{lack}', 'COLUMN')}."
                )
    return layout


def _take(name: str, column: str, layout: Layout) -> None:
    """Of two responses, a ranking or a pick is a choice."""
    if name in FORMS and "choice" not in layout.columns:
        layout.given |= {"choice"} if name in layout.given else set()
        layout.reversed |= {column} if name == "worst" else set()
        name = "choice"
    layout.columns[name] = column


def own_inputs(flat: Flat, layout: Layout) -> pd.DataFrame:
    """The columns that may describe the rater's work. A reviewer's status is about that work too."""
    others = roles.inside_a_role(flat.inputs.columns, layout.columns["rater"])
    return flat.inputs.drop(columns=[own for own in others if names.stem(own) != "status"])


def add_by_name(table: pd.DataFrame, layout: Layout) -> None:
    """Take the columns whose names tell what they are. Later batches of JSON may bring more."""
    for name in _BY_NAME:
        if layout.is_open(name) and (found := names.named(layout.free(table), names.synonyms(name))):
            _refuse_twins(name, found, table)
            if filled := [column for column in found if is_filled(table[column])]:
                layout.guess(name, filled[0])
            elif name != "prompt":
                layout.guess(name, found[0])
            if name == "duration":
                _find_unit(table, layout)
    kinds = [own for own in names.named(layout.free(table), roles.KINDS_OF_RATER) if is_filled(table[own])]
    if kinds and layout.is_open("machine"):
        layout.kind_of_rater = kinds[0]
    stems = {names.stem(column): column for column in reversed(layout.free(table))}
    for kind in SIDED:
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
        raise InputError(f'two columns are named "{found[0]}".', readings=each_as(name, (found[0], twin)))


def _find_rater(table: pd.DataFrame, layout: Layout) -> None:
    if "rater" in layout.columns:
        return
    free = layout.free(table)
    outside = [own for own in free if own not in roles.inside_a_role([own], "")]
    free = outside if names.named(outside, (*names.synonyms("rater"), *names.WEAK_RATERS)) else free
    likely, possible = names.named(free, names.synonyms("rater")), names.named(free, names.WEAK_RATERS)
    found = _naming_people(table, likely) or _naming_people(table, possible) or likely or possible
    if not found:
        raise InputError(
            "no column says who made each judgment, so no shift in a rater's state can be audited. "
            f"If one does, add {flag('rater', 'COLUMN')}. "
            "If not, log a rater id and a time with each choice. "
            f"The columns are: {listed(table.columns)}."
        )
    ids = {column: as_text(table[column]) for column in found}
    # An id and a name for the same people are one reading.
    groups = {pd.factorize(ids[column])[0].tobytes() for column in found}
    if len(groups) > 1 and (names.key(found[0]) != "rater" or names.stem(found[1]) == "rater"):
        cause = f"several columns may name the rater: {listed(found)}."
        raise InputError(cause, code="several_raters", readings=each_as("rater", found))
    layout.guess("rater", found[0])


def _naming_people(table: pd.DataFrame, columns: list[str]) -> list[str]:
    return [own for own in columns if not as_text(table[own]).str.lower().isin(["", *names.NOBODY]).all()]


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


def _check_order(table: pd.DataFrame, layout: Layout) -> None:
    """A column named position or order may tell which side a response was on, rather than when."""
    if "order" not in layout.columns or "order" in layout.given or layout.is_paged:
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
        and as_text(table[layout.columns["dimension"]]).nunique() > MOST_DIMENSIONS
    ):
        layout.ignore("dimension", f"has over {MOST_DIMENSIONS} different values")


def _find_date(table: pd.DataFrame, layout: Layout) -> None:
    if "started" in layout.columns and "time" not in layout.off:
        own = layout.columns.get("time")
        if own is None or (names.stem(own) == "date" and not as_text(table[own]).str.contains(":").any()):
            layout.guess("time", layout.columns.pop("started"))
    dates = names.named(layout.free(table), ("date", "day", "work_date"))
    if dates and "time" in layout.columns:
        layout.date = dates[0]


def _find_rationale(table: pd.DataFrame, layout: Layout) -> None:
    for column in names.named(layout.free(table), names.synonyms("rationale")):
        # Under another name, it may hold a code picked from a list.
        is_text = names.stem(column) == "rationale" or any(" " in text for text in sample(table[column]))
        if is_text and layout.is_open("rationale"):
            layout.guess("rationale", column)


def _find_unit(table: pd.DataFrame, layout: Layout) -> None:
    """Experiments give a response time in seconds or in milliseconds, and nobody takes five minutes to react."""
    if column := layout.columns.get("duration"):
        layout.seconds = names.seconds_in_unit(column)
        if names.key(column) in ("rt", "reactiontime") or (
            names.key(column) == "responsetime" and "time" not in layout.columns
        ):
            usual = pd.to_numeric(pd.Series(sample(table[column])), errors="coerce").median()
            if usual > _LONGEST_REACTION:
                layout.seconds = 0.001
                layout.other_guesses.append(f'Read "{column}" as milliseconds.')
