"""Which of a file's columns is which, as its paths and their own names tell."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, permutations, product

import pandas as pd

from audit_helpers.errors import InputError, each_as
from audit_helpers.reading import names, paths
from audit_helpers.reading.cells import as_text, listed, texts_of
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.columns import Column, holds
from audit_helpers.reading.flat import RESERVED, Flat
from audit_helpers.reading.machines import KINDS_OF_RATER
from audit_helpers.reading.names import FORMS, SIDED, called
from audit_helpers.reading.result import Kind
from audit_helpers.settings import PLAIN_COLUMNS, Settings

Proposal = Mapping[str, Column]
"""A column for a plain name, or one for each side."""

MOST_DIMENSIONS = 30
_BY_CONTENT = ("choice", "item", "rating", "swapped", "rationale", "prelabel", "review", "response_key")
_BY_NAME = [name for name in PLAIN_COLUMNS if name not in (*_BY_CONTENT, *SIDED, *FORMS) and name[-2] != "_"]


@dataclass
class Dimension:
    """The columns of one question."""

    answers: str
    scores: tuple[str, ...] = ()
    """The rater's score for each of two responses."""
    roles: dict[str, str] = field(default_factory=dict)
    """Gold, prelabel or review, to its column."""


@dataclass
class Layout:
    """Which of one file's columns is which."""

    settings: Settings
    is_paged: bool
    """One record of the file held several items."""
    columns: dict[str, str] = field(default_factory=dict)
    """Plain name to the table's column."""
    guessed: set[str] = field(default_factory=set)
    """The plain names that neither the user, the format nor an exact name settled."""
    off: set[str] = field(default_factory=set)
    """The plain names that are not to be guessed."""
    reshaped: set[str] = field(default_factory=set)
    """The plain names whose columns are not the file's own, and so not fit for audit.toml."""
    missing: dict[str, InputError] = field(default_factory=dict)
    """What the user mapped and this tool's export lacks. Another of the log's files may have it."""
    kind: Kind = "pairs"
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    strength: str | None = None
    """The column that says how much better the choice is, where the choice itself does not."""
    names_the_loser: dict[str, bool] = field(default_factory=dict)
    """For columns of choices, once it is known."""
    winners: dict[str, str | None] = field(default_factory=dict)
    """For each column of choices, "model" or "response" if it names the winner rather than its side."""
    item_columns: list[str] = field(default_factory=list)
    """The columns that together tell an item, where neither texts nor an id do."""
    context: dict[str, str] = field(default_factory=dict)
    """The columns that come before the prompt, such as a chat's history, to who speaks in each."""
    kind_of_rater: str | None = None
    date: str | None = None
    """The column of dates, where the time column holds only the clock."""
    seconds: float | None = None
    """In a unit of duration."""
    decimal_comma: bool = False
    unused: dict[str, None] = field(default_factory=dict)
    """The columns that nothing reads, in the file's order."""
    prose: set[str] = field(default_factory=set)
    """Those of them that hold varied sentences, as prompts would."""
    long: set[str] = field(default_factory=set)
    """The user's other columns that hold long texts."""
    guesses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def responses(self) -> tuple[str, str] | None:
        a, b = self.columns.get("response_a"), self.columns.get("response_b")
        return (a, b) if a and b else None

    @property
    def is_by_screen(self) -> bool:
        """Whether the responses' columns are named for where they were shown, as response_left is."""
        return names.Name(self.columns.get("response_a", "")).says(*names.SCREEN_WORDS)

    @property
    def spellings(self) -> Spellings:
        return Spellings(self.settings.choices, self.responses)

    @property
    def answers(self) -> list[str]:
        return [dimension.answers for dimension in self.dimensions.values()]

    @property
    def sided(self) -> dict[str, str]:
        """`columns`, with a lone response as side a."""
        return {f"{name}_a" if name in SIDED else name: column for name, column in self.columns.items()}

    @property
    def taken(self) -> set[str]:
        roles = (dimension.roles.values() for dimension in self.dimensions.values())
        return {*self.columns.values(), *self.answers, *chain(*roles), *self.context}

    def unread(self, table: pd.DataFrame) -> list[str]:
        return list(table.columns.difference([*self.taken, *RESERVED], sort=False))

    def free(self, flat: Flat) -> list[Column]:
        taken = self.taken
        return [column for column in flat.columns if column.name not in taken]

    def inputs(self, flat: Flat) -> list[Column]:
        """The free columns that may describe the rater's work. A reviewer's status is about that work too."""
        rater = self.columns.get("rater", "")
        free = [column for column in self.free(flat) if column.name not in (flat.answers or ())]
        return [own for own in free if not own.is_anothers(rater) or own.stem == "status" or own.rejects]

    def pairs(self, columns: Iterable[str], any_sides: bool = False) -> dict[tuple[str, str], str]:
        """The columns that hold something for each response, to the name that each two share.

        Their sides are a and b, or spelled as the responses' are: beside response_a, Q1 is no side.
        """
        known = [column for name, column in self.columns.items() if name[:-2] in SIDED]
        spelled = {tuple(family.columns) for family in paths.families(*known)}
        sides = {*spelled, ("a", "b")} if spelled and not any_sides else set(names.SIDES)
        found = [family for family in paths.families(*columns) if tuple(family.columns) in sides]
        shared = ["_".join(names.words(family.path.replace("{n}", " "))) for family in found]
        return {(two.first, two.members[1]): name for two, name in zip(found, shared, strict=True)}

    def is_given(self, name: str) -> bool:
        """Whether the user mapped it, or for a choice, a ranking or a pick of the two responses."""
        return any(map(self.settings.columns.get, (name, *FORMS) if name == "choice" else [name]))

    def is_open(self, *plain: str) -> bool:
        return all(name not in self.columns and name not in self.off for name in plain)

    def adopt(self, proposals: Iterable[Proposal]) -> None:
        """Take each proposal whose plain names are still open, and whose columns are still free."""
        for proposal in proposals:
            if self.is_open(*proposal) and self.taken.isdisjoint(column.name for column in proposal.values()):
                for name, column in proposal.items():
                    self.guess(name, column.name)

    def guess(self, name: str, column: str) -> None:
        self.columns[name] = column
        if names.key(column) != names.key(name):
            self.guessed.add(name)

    def turn(self, column: str) -> None:
        self.names_the_loser[column] = True
        self.guesses.append(f'Read "{column}" as naming the worse response.')

    def ignore(self, name: str, why: str) -> None:
        self.notes.append(f'"{self.columns.pop(name)}" {why}, so it was not read as {name}.')
        self.off.add(name)


def asked_columns(columns: Iterable[str], settings: Settings) -> dict[str, str]:
    """The columns that the settings name as groups or styles, to how the settings spell them."""
    columns = list(columns)
    asked = [*settings.by, *chain(*settings.style_columns())]
    return {column: name for name in asked if (column := names.find(columns, name))}


def flag(name: str, column: str) -> str:
    return f"--map {shlex.quote(f'{name}={column}')}"


def find_layout(flat: Flat) -> Layout:
    """The columns that the user, the format or their own names give away."""
    layout = _as_mapped(flat)
    if "rater" not in layout.columns:
        layout.guess("rater", _rater(flat, layout))
    add_by_name(flat, layout)
    layout.adopt(_by_content(flat, layout))
    _check_order(flat.table, layout)
    asked = layout.columns.get("dimension")
    if "dimension" in layout.guessed and as_text(flat.table[asked]).nunique() > MOST_DIMENSIONS:
        layout.ignore("dimension", f"has over {MOST_DIMENSIONS} different values")
    time = layout.columns.get("time")
    has_clock = time and (names.stem(time) != "date" or as_text(flat.table[time]).str.contains(":").any())
    if "started" in layout.columns and "time" not in layout.off and not has_clock:
        layout.guess("time", layout.columns.pop("started"))
    if "time" in layout.columns and (dates := called(layout.inputs(flat), ("date", "day", "work_date"))):
        layout.date = dates[0].name
    for kind, (have, lack) in product(SIDED, permutations("ab")):
        if f"{kind}_{have}" in layout.columns and f"{kind}_{lack}" not in layout.columns:
            raise InputError(f"it has {kind}_{have} but not {kind}_{lack}. Add --map {kind}_{lack}=COLUMN.")
    return layout


def _as_mapped(flat: Flat) -> Layout:
    """The user's paths, then the format's."""
    layout = Layout(flat.settings, flat.is_paged)
    layout.off = {name for name, path in (*flat.given.items(), *flat.fixed.items()) if not path}

    def take(name: str, column: str) -> None:
        """Of two responses, a ranking or a pick is a choice. Mapping it as the worst too turns it round."""
        if name in FORMS and layout.columns.get("choice", column) == column:
            if name == "worst":
                layout.names_the_loser[column] = True
            name = "choice"
        layout.columns[name] = column

    for name, path in sorted(flat.given.items(), key=lambda entry: entry[0] == "worst"):
        if path and (column := names.find(flat.table.columns, path)):
            take(name, column)
        elif path and "planned_rater" not in flat.table:  # a plan's tasks have plain names
            layout.missing[name] = InputError(f"{flag(name, path)} names no column. {flat.listing}")
            if name not in flat.fixed:
                raise layout.missing[name]
    for name, column in flat.fixed.items():
        if layout.is_open(name) and column in flat.table and column not in layout.taken:
            take(name, column)
    if "response" in layout.columns:
        layout.off |= {f"{kind}_{side}" for kind in SIDED for side in "ab"}
    return layout


def _rater(flat: Flat, layout: Layout) -> str:
    inputs = [column for column in layout.free(flat) if column.name not in (flat.answers or ())]
    people = called(inputs, names.PEOPLE)
    people = [column for column in people if not column.is_anothers()] or people
    people = [column for column in people if not holds(column.cells, "", *names.NOBODY).all()] or people
    people = called(people, names.RATERS) or people
    if not people:
        raise InputError(
            "no column says who made each judgment, so no shift in a rater's state can be audited.",
            f"If one does, add --map rater=COLUMN. If not, log a rater id and a time with each choice. {flat.listing}",
        )
    # An id and a name for the same people are one reading.
    groupings = {as_text(column.cells).factorize()[0].tobytes() for column in people}
    found = [column.name for column in people]
    if len(groupings) > 1 and (names.key(found[0]) != "rater" or people[1].stem == "rater"):
        cause = f"several columns may name the rater: {listed(found)}."
        raise InputError(cause, code="several_raters", readings=each_as("rater", found))
    return found[0]


def add_by_name(flat: Flat, layout: Layout) -> None:
    """Take the columns whose names tell what they are. Later batches of JSON may bring more."""
    plain = [name for name in _BY_NAME if layout.is_open(name) and (name != "gold" or layout.kind == "pairs")]
    layout.adopt(_by_name(layout.inputs(flat), plain))
    kinds = [column.name for column in called(layout.inputs(flat), KINDS_OF_RATER) if column.is_filled]
    if kinds and layout.is_open("machine"):
        layout.kind_of_rater = kinds[0]


def _by_name(columns: list[Column], plain: Iterable[str]) -> Iterator[Proposal]:
    for name in plain:
        found = called(columns, names.synonyms(name))
        for twin in found[1:]:
            if twin.name == f"{found[0].name} (2)" and twin.differs_from(found[0]):
                cause = f'two columns are named "{found[0].name}".'
                raise InputError(cause, readings=each_as(name, (found[0].name, twin.name)))
        filled = [column for column in found if column.is_filled]
        yield from ({name: column} for column in (filled if name == "prompt" else filled + found))
    yield from ({"status": column} for column in columns if column.rejects)
    by_stem = {column.stem: column for column in reversed(columns)}
    for kind in SIDED:
        for a, b in names.side_names(kind):
            if a in by_stem and b in by_stem:
                yield {f"{kind}_a": by_stem[a], f"{kind}_b": by_stem[b]}
        yield from ({f"{kind}_{side}": by_stem[kind + side]} for side in "ab" if kind + side in by_stem)


def _by_content(flat: Flat, layout: Layout) -> Iterator[Proposal]:
    inputs = {column.name: column for column in layout.inputs(flat)}
    for sides in (("left", "right"), ("a", "b"), ("first", "second")):
        found = called(inputs.values(), sides)
        if [column.stem for column in found] == list(sides):
            kind = "model" if _are_models(*found) else "response"
            yield {f"{kind}_a": found[0], f"{kind}_b": found[1]}
    twos = [family for family in paths.families(*inputs) if len(family.columns) == 2]
    for kind in SIDED:  # such as response_a_model, or model_a_response
        for family in called(twos, names.stems_of(kind)):
            yield {f"{kind}_a": inputs[family.first], f"{kind}_b": inputs[family.members[1]]}
    for a, b in layout.pairs(inputs):  # two chats are the responses under any name
        if layout.is_open("response_a") and inputs[a].holds_chats and inputs[b].holds_chats:
            yield {"response_a": inputs[a], "response_b": inputs[b]}
    yield from ({"item": column} for column in called(inputs.values(), ["item"]))
    named = [own for own in flat.columns if own.says("rationale", "justification") and own.may_be_chosen]
    for column in called(flat.columns, names.synonyms("rationale")) + named:
        # Under another name, it may hold a code picked from a list.
        is_text = column.stem == "rationale" or any(" " in text for text in column.texts)
        if is_text and not column.is_anothers(layout.columns["rater"]):
            yield {"rationale": column}


def _are_models(left: Column, right: Column) -> bool:
    """Whether a few short names recur in both."""
    a, b = as_text(left.cells), as_text(right.cells)
    both = pd.concat([a, b])
    return both.nunique() <= min(300, len(both) / 3) and both.str.len().max() <= 60 and a.isin(b).any()


def _check_order(table: pd.DataFrame, layout: Layout) -> None:
    """A column named position or order may tell which side a response was on, rather than when."""
    if "order" not in layout.columns or layout.is_given("order") or layout.is_paged:
        return
    order = as_text(table[layout.columns["order"]])
    two_values = order.nunique() <= 2
    keys = {"rater", "dimension", "order"} | (set() if two_values else {"session"})
    places = texts_of(table, [column for name, column in layout.columns.items() if name in keys])
    if (two_values or "order" in layout.guessed) and (order != "").any() and places.duplicated().mean() > 0.5:
        layout.ignore("order", "repeats within a rater's work")
