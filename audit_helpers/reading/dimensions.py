"""Find the columns that hold choices, and the primary dimension."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text, is_filled, sample, share
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import Layout, flag, listed
from audit_helpers.reading.result import OVERALL
from audit_helpers.settings import Settings

# Columns of a and b that are not the rater's answer.
_NOT_ANSWERS = names.words(
    "gold golden expected correct true side position shown displayed order first swapped flipped gpt llm "
    "model judge auto predicted prediction majority consensus variant condition arm batch group version "
    "confidence"
)


def find_choices(flat: Flat, layout: Layout, settings: Settings) -> None:
    """Fill in `layout.choices`: one column, or one for each dimension."""
    table = flat.table
    spellings = Spellings(settings.choices, layout.response_columns())
    free = answer_columns(flat, layout)
    asked = asked_dimensions(free, settings)
    unknown = choice_columns(flat, layout, settings)
    likely = list(unknown)

    main = layout.columns.get("choice") or _named_choice(table, free, likely, layout)
    if "dimension" in layout.columns and (main or len(likely) == 1):
        chosen = [main or likely[0]]
    elif main:
        strange = _unknown_answers(table[main], spellings) or set()
        others = [c for c in likely if c != main and unknown[c] <= strange]
        # Beside a named quality, a column called choice is the overall one; else it is a rival reading.
        others = [c for c in others if not is_generic(c) or names.is_quality(main)]
        if is_generic(main) and flat.answers is None:
            others = [c for c in others if c in asked or names.is_quality(c)]
        chosen = [main, *others]
    else:
        chosen = likely or _only_answer(flat, free, asked)
    # An export's own questions are read whatever their answers, so that none is dropped uncounted.
    chosen += [own for own in flat.questions if own in free and own not in chosen]
    if unread := [column for column in likely if column not in chosen]:
        layout.notes.append(
            f"Other columns look like choices but were not read: {listed(unread)}. "
            f"To audit one, add {flag('choice', unread[0])}."
        )
    if len(chosen) == 1:
        layout.choices = {OVERALL if is_generic(chosen[0]) else dimension_name(chosen[0]): chosen[0]}
        if "choice" not in layout.columns:
            layout.guess("choice", chosen[0])
        return
    name_dimensions(chosen, table, layout)


def answer_columns(flat: Flat, layout: Layout) -> list[str]:
    """The free columns that raters may have filled in."""
    return [column for column in layout.free(flat.table) if flat.answers is None or column in flat.answers]


def asked_dimensions(columns: list[str], settings: Settings) -> list[str]:
    """The columns that the settings name as dimensions."""
    declared = [name for name in (settings.dimension, *settings.dimensions) if name]
    return [own for own in columns if any(match_dimension(name, [dimension_name(own)]) for name in declared)]


def choice_columns(flat: Flat, layout: Layout, settings: Settings) -> dict[str, set[str]]:
    """The free columns that seem to hold a rater's choices, each with its answers that have no meaning."""
    table, free = flat.table, answer_columns(flat, layout)
    spellings = Spellings(settings.choices, layout.response_columns())
    asked = asked_dimensions(free, settings)
    scores = paired_numbers(table, layout, free)
    groups = {names.find(free, name) for name in settings.by}
    found = {}
    for column in free:
        unlikely = (
            column in scores or column in groups or not set(names.words(column)).isdisjoint(_NOT_ANSWERS)
        )
        if (column in asked or not unlikely) and (
            unknown := _unknown_answers(table[column], spellings)
        ) is not None:
            found[column] = unknown
    varying = {
        own: found[own]
        for own in found
        if own in asked or names.is_quality(own) or not fixed_per_rater(table, own, layout)
    }
    return varying or found


def paired_numbers(table: pd.DataFrame, layout: Layout, columns: list[str]) -> set[str]:
    """A number for each response is a score, even where --choice gives that number a meaning."""
    return {own for pair in layout.pairs(columns) for own in pair if holds_numbers(table[own])}


def holds_numbers(cells: pd.Series) -> bool:
    return share(sample(cells), re.compile(r"[-+]?(\d{0,20}[.,])?\d+").fullmatch) > 0.8


def name_dimensions(chosen: list[str], table: pd.DataFrame, layout: Layout) -> None:
    """Make a dimension of each of several columns of answers."""
    layout.columns.pop("dimension", None)
    for column in sorted(chosen, key=list(table.columns).index):
        name = dimension_name(column)
        if is_generic(column) and not any(dimension_name(other).lower() == OVERALL for other in chosen):
            name = OVERALL
        layout.choices[column if name in layout.choices else name] = column


def dimension_name(column: str) -> str:
    prefix = next((p for p in ("answer.", "output:") if column.lower().startswith(p)), "")
    return column[len(prefix) :].removesuffix("_pref") or column


def is_generic(column: str) -> bool:
    return bool(names.named([column], (*names.synonyms("choice"), *names.WEAK_CHOICES, *names.RATINGS)))


def _unknown_answers(cells: pd.Series, spellings: Spellings) -> set[str] | None:
    """The answers with no meaning, in a column of choices; None for any other column."""
    counts = Counter(sample(cells, 2_000))
    try:
        meanings = {answer: spellings.meaning(answer) for answer in counts}
    except InputError:
        return None
    given = [answer for answer in counts if meanings[answer] not in ("blank", "skip")]
    strange = [answer for answer in given if meanings[answer] is None]
    sided = any(meanings[answer] not in (None, "tie") for answer in given) or (given and not strange)
    if not sided:
        return None
    share_strange = sum(counts[answer] for answer in strange) / sum(counts[answer] for answer in given)
    if share_strange > (0.1 if len(strange) > 3 else 0.8):
        return None
    return {answer.casefold() for answer in strange}


def fixed_per_rater(table: pd.DataFrame, column: str, layout: Layout) -> bool:
    """As a rater's cohort A or B would be."""
    cells, raters = as_text(table[column]), as_text(table[layout.columns["rater"]])
    most = cells.groupby(raters.to_numpy()).nunique().max()
    return most == 1 and cells.nunique() > 1 and len(table) >= 4 * raters.nunique()


def _named_choice(table: pd.DataFrame, free: list[str], likely: list[str], layout: Layout) -> str | None:
    found = names.named(free, names.synonyms("choice"))
    found = [column for column in found if is_filled(table[column])] or found
    if found and names.key(found[0]) == "choice":
        found = [column for column in found if names.stem(column) == "choice"]
    else:
        found += names.named(likely, names.WEAK_CHOICES)
        found = [column for column in found if column in likely] or found
    if not found and not likely:
        found = names.named(free, names.WEAK_CHOICES)
    if any(not as_text(table[other]).equals(as_text(table[found[0]])) for other in found[1:]):
        raise InputError(
            f"several columns may hold the choice. Add {' or '.join(flag('choice', c) for c in found)}."
        )
    if found:
        layout.guess("choice", found[0])
    return found[0] if found else None


def _only_answer(flat: Flat, free: list[str], asked: list[str]) -> list[str]:
    if asked or (flat.answers and len(free) == 1):
        return asked or free
    raise InputError(
        f"no column was found that says which response was preferred. Add {flag('choice', 'COLUMN')}, "
        f"and --choice ANSWER=a and so on for its answers. "
        f"If each row rates a single response, add {flag('rating', 'COLUMN')} instead; "
        f"if it rates each of two, {flag('score_a', 'COLUMN')} {flag('score_b', 'COLUMN')}. "
        f"The columns are: {listed(free or flat.table.columns)}."
    )


def lone_columns(layouts: Iterable[Layout], settings: Settings) -> set[str]:
    """The dimensions that are some file's only one, and that nothing else names: these are called overall."""
    lone, named = set(), {settings.dimension or OVERALL, *settings.dimensions}
    for layout in layouts:
        if layout.questions:
            continue
        if len(layout.choices) > 1:
            named |= set(layout.choices)
        elif "dimension" not in layout.columns:
            lone |= set(layout.choices)
    return {name for name in lone if not any(match_dimension(other, [name]) for other in named)}


def match_dimension(name: str, dimensions: Iterable[str]) -> str | None:
    dimensions = list(dimensions)
    return names.find(dimensions, name) or names.find(dimensions, name.removesuffix("_pref"))


def primary_dimension(sizes: Mapping[str, int], mapped: str | None, settings: Settings) -> str:
    """--dimension, else the mapped choice column, else the one named overall, else the largest."""
    if settings.dimension is not None:
        if found := match_dimension(settings.dimension, sizes):
            return found
        raise InputError(
            f'there is no dimension "{settings.dimension}". Give --dimension one of: {listed(sizes)}.'
        )
    if mapped is not None and mapped in sizes:
        return mapped
    return max(sizes, key=lambda name: (name.lower() == OVERALL, OVERALL in names.words(name), sizes[name]))
