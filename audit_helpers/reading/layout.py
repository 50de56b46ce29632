"""Work out which of a table's columns is which, and ask where two readings are possible."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, names, paths
from audit_helpers.reading.cells import as_text, is_filled, quoted, sample, texts_of
from audit_helpers.reading.chats import sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import RESERVED, Flat
from audit_helpers.reading.result import Kind
from audit_helpers.settings import PLAIN_COLUMNS, Settings

SIDED = ("response", "model", "authenticity", "style")
MOST_DIMENSIONS = 30
FORMS = ("ranking", "rank", "best", "worst")
"""The plain names of an answer about several responses."""
_BY_CONTENT = {"choice", "item", "rating", "swapped", "rationale", "prelabel", "review", *SIDED, *FORMS}
_BY_CONTENT |= {"response_key"}
_BY_NAME = [name for name in PLAIN_COLUMNS if name not in _BY_CONTENT and not name.endswith(("_a", "_b"))]


@dataclass
class Layout:
    """Which of one file's columns is which."""

    settings: Settings
    columns: dict[str, str] = field(default_factory=dict)
    """Plain name to the table's column."""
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
    seconds: float | None = None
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

    @property
    def spellings(self) -> Spellings:
        return Spellings(self.settings.choices, self.response_columns())

    def is_given(self, name: str) -> bool:
        """Whether the user mapped it, or for a choice, a ranking or a pick of the two responses."""
        return any(map(self.settings.columns.get, (name, *FORMS) if name == "choice" else [name]))

    def free(self, table: pd.DataFrame, called: Iterable[str] | None = None) -> list[str]:
        """The columns that are not yet taken, or those of them that go by these names."""
        taken = {*self.columns.values(), *self.choices.values(), *self.roles.values(), *self.context}
        free = [column for column in table.columns if column not in taken and column not in RESERVED]
        return free if called is None else names.named(free, called)

    def sided(self) -> dict[str, str]:
        """`columns`, with a lone response as side a."""
        return {f"{name}_a" if name in SIDED else name: own for name, own in self.columns.items()}

    def pairs(self, columns: Iterable[str], any_sides: bool = False) -> dict[tuple[str, str], str]:
        """The columns that hold something for each response, to the name that each two share.

        Their sides are a and b, or spelled as the responses' are: beside response_a, Q1 is no side.
        """
        known = [own for name, own in self.columns.items() if name[:-2] in SIDED]
        spelled = {tuple(family.columns) for family in paths.families(*known)}
        sides = {*spelled, ("a", "b")} if spelled and not any_sides else set(names.SIDES)
        return {
            (a, b): "_".join(names.words(family.path.replace("{n}", " ")))
            for family in paths.families(*columns)
            if tuple(family.columns) in sides
            for a, b in [family.columns.values()]
        }

    def is_open(self, *plain: str) -> bool:
        return all(name not in self.columns and name not in self.off for name in plain)

    def guess(self, name: str, column: str) -> None:
        self.columns[name] = column
        if names.key(column) != names.key(name):
            self.guessed.add(name)

    def ignore(self, name: str, why: str) -> None:
        self.notes.append(f'"{self.columns.pop(name)}" {why}, so it was not read as {name}.')
        self.off.add(name)

    def response_columns(self) -> tuple[str, str] | None:
        a, b = self.columns.get("response_a"), self.columns.get("response_b")
        return (a, b) if a and b else None


def style_columns(settings: Settings) -> list[list[str]]:
    """The column, or the two, of each style that is defined by columns."""
    tables = [style for style in settings.styles.values() if isinstance(style, Mapping)]
    given = [style["columns"] for style in tables if style.get("columns")]
    return [[columns] if isinstance(columns, str) else list(map(str, columns)) for columns in given]


def asked_columns(columns: Iterable[str], settings: Settings) -> dict[str, str]:
    """The columns that the settings name as groups or styles, to how the settings spell them."""
    columns = list(columns)
    asked = [*settings.by, *(name for style in style_columns(settings) for name in style)]
    return {column: name for name in asked if (column := names.find(columns, name))}


def flag(name: str, column: str) -> str:
    return f"--map {shlex.quote(f'{name}={column}')}"


def each_as(name: str, columns: Iterable[str]) -> list[dict[str, object]]:
    """A reading to try for each of the columns."""
    return [{"columns": {name: column}} for column in columns]


def find_layout(flat: Flat, settings: Settings) -> Layout:
    """The columns that the user, the format or their own names give away."""
    table, layout = flat.table, Layout(settings, is_paged=flat.is_paged)
    layout.off = {name for name, own in (*flat.given.items(), *flat.columns.items()) if not own}
    for name, own in sorted(flat.given.items(), key=lambda entry: entry[0] == "worst"):
        if own and (column := names.find(table.columns, own)):
            _take(name, column, layout)
        elif own and "planned_rater" not in table:  # a plan's tasks have plain names, whatever the log's were
            cause = f"{flag(name, own)} names no column. The columns are: {listed(table.columns)}."
            layout.missing[name] = InputError(cause)
            if name not in flat.columns:
                raise layout.missing[name]
    for name, own in flat.columns.items():
        if layout.is_open(name) and own in table and own not in layout.columns.values():
            _take(name, own, layout)
    if "response" in layout.columns:
        layout.off |= {f"{kind}_{side}" for kind in SIDED for side in "ab"}
    if "rater" not in layout.columns:
        layout.guess("rater", _find_rater(flat.inputs, layout))
    inputs = own_inputs(flat, layout)
    add_by_name(inputs, layout)
    _find_bare_sides(inputs, layout)
    for a, b in layout.pairs(layout.free(flat.inputs)):  # two chats are the responses under any name
        if layout.is_open("response_a", "response_b") and sample_chats(table[a]) and sample_chats(table[b]):
            layout.guess("response_a", a)
            layout.guess("response_b", b)
    if layout.is_open("item") and (found := layout.free(inputs, ["item"])):
        layout.guess("item", found[0])
    _check_order(table, layout)
    asked = layout.columns.get("dimension")
    if "dimension" in layout.guessed and as_text(table[asked]).nunique() > MOST_DIMENSIONS:
        layout.ignore("dimension", f"has over {MOST_DIMENSIONS} different values")
    if "started" in layout.columns and "time" not in layout.off:
        time = layout.columns.get("time")
        if time is None or (names.stem(time) == "date" and not as_text(table[time]).str.contains(":").any()):
            layout.guess("time", layout.columns.pop("started"))
    if "time" in layout.columns:
        layout.date = next(iter(layout.free(inputs, ("date", "day", "work_date"))), None)
    raters_own = table.drop(columns=contents.inside_a_role(table.columns, layout.columns["rater"]))
    for column in layout.free(raters_own, names.synonyms("rationale")):
        # Under another name, it may hold a code picked from a list.
        is_text = names.stem(column) == "rationale" or any(" " in text for text in sample(table[column]))
        if is_text and layout.is_open("rationale"):
            layout.guess("rationale", column)
    for kind, (have, lack) in product(SIDED, [("a", "b"), ("b", "a")]):
        if f"{kind}_{have}" in layout.columns and f"{kind}_{lack}" not in layout.columns:
            raise InputError(f"it has {kind}_{have} but not {kind}_{lack}. Add --map {kind}_{lack}=COLUMN.")
    return layout


def _take(name: str, column: str, layout: Layout) -> None:
    """Of two responses, a ranking or a pick is a choice. Mapping it as the worst too turns it round."""
    if name in FORMS and layout.columns.get("choice", column) == column:
        layout.reversed |= {column} if name == "worst" else set()
        name = "choice"
    layout.columns[name] = column


def own_inputs(flat: Flat, layout: Layout) -> pd.DataFrame:
    """The columns that may describe the rater's work. A reviewer's status is about that work too."""
    others = contents.inside_a_role(flat.inputs.columns, layout.columns["rater"])
    statuses = [own for own in others if names.stem(own) == "status" or contents.rejects(flat.inputs[own])]
    return flat.inputs.drop(columns=[own for own in others if own not in statuses])


def add_by_name(table: pd.DataFrame, layout: Layout) -> None:
    """Take the columns whose names tell what they are. Later batches of JSON may bring more."""
    for name in filter(layout.is_open, _BY_NAME):
        if found := layout.free(table, names.synonyms(name)):
            twin = f"{found[0]} (2)"
            if twin in found and not as_text(table[twin]).equals(as_text(table[found[0]])):
                cause = f'two columns are named "{found[0]}".'
                raise InputError(cause, readings=each_as(name, (found[0], twin)))
            filled = [column for column in found if is_filled(table[column])]
            if filled or name != "prompt":
                layout.guess(name, (filled or found)[0])
    for column in layout.free(table):
        if layout.is_open("status") and contents.rejects(table[column]):
            layout.guess("status", column)
    kinds = [own for own in layout.free(table, contents.KINDS_OF_RATER) if is_filled(table[own])]
    if kinds and layout.is_open("machine"):
        layout.kind_of_rater = kinds[0]
    stems = {names.stem(column): column for column in reversed(layout.free(table))}
    for kind in SIDED:
        a, b = f"{kind}_a", f"{kind}_b"
        pairs = [pair for pair in names.side_names(kind) if pair[0] in stems and pair[1] in stems]
        spelled = pairs[0] if pairs and layout.is_open(a, b) else (names.key(a), names.key(b))
        for name, stem in zip((a, b), spelled, strict=True):
            if layout.is_open(name) and stem in stems:
                layout.guess(name, stems[stem])


def _find_rater(table: pd.DataFrame, layout: Layout) -> str:
    people = layout.free(table, names.PEOPLE)
    people = [own for own in people if not contents.inside_a_role([own], "")] or people
    filled = [own for own in people if not as_text(table[own]).str.lower().isin(["", *names.NOBODY]).all()]
    found = names.named(filled, names.RATERS) or filled or names.named(people, names.RATERS) or people
    if not found:
        raise InputError(
            "no column says who made each judgment, so no shift in a rater's state can be audited.",
            "If one does, add --map rater=COLUMN. If not, log a rater id and a time with each choice. "
            f"The columns are: {listed(table.columns)}.",
        )
    # An id and a name for the same people are one reading.
    groups = {pd.factorize(as_text(table[column]))[0].tobytes() for column in found}
    if len(groups) > 1 and (names.key(found[0]) != "rater" or names.stem(found[1]) == "rater"):
        cause = f"several columns may name the rater: {listed(found)}."
        raise InputError(cause, code="several_raters", readings=each_as("rater", found))
    return found[0]


def _find_bare_sides(table: pd.DataFrame, layout: Layout) -> None:
    """Columns named only for a side hold models if a few short names recur in both, else responses."""
    for sides in (("left", "right"), ("a", "b"), ("first", "second")):
        found = layout.free(table, sides)
        if list(map(names.stem, found)) == list(sides):
            left, right = (as_text(table[column]) for column in found)
            both = pd.concat([left, right])
            few = both.nunique() <= min(300, len(both) / 3) and both.str.len().max() <= 60
            kind = "model" if few and left.isin(right).any() else "response"
            if layout.is_open(f"{kind}_a", f"{kind}_b"):
                layout.guess(f"{kind}_a", found[0])
                layout.guess(f"{kind}_b", found[1])


def _check_order(table: pd.DataFrame, layout: Layout) -> None:
    """A column named position or order may tell which side a response was on, rather than when."""
    if "order" not in layout.columns or layout.is_given("order") or layout.is_paged:
        return
    order = as_text(table[layout.columns["order"]])
    two_values = order.nunique() <= 2
    keys = {"rater", "dimension", "order"} | (set() if two_values else {"session"})
    places = texts_of(table, [own for name, own in layout.columns.items() if name in keys])
    if (two_values or "order" in layout.guessed) and (order != "").any() and places.duplicated().mean() > 0.5:
        layout.ignore("order", "repeats within a rater's work")


def listed(columns: Iterable[str]) -> str:
    shown = [quoted(column)[1:-1] for column in columns if column not in RESERVED]
    return ", ".join(shown[:40]) + (", ..." if len(shown) > 40 else "")
