"""Reshape a table until each row is one rater's answer about one pair, or about one response.

Each finder looks at a file's first batch, and may give a step, which every batch then goes through.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from audit_helpers.reading import contents, names, paths, roles
from audit_helpers.reading.cells import as_list, as_text, first_cell, holds_prose, is_blank
from audit_helpers.reading.chats import sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import RESERVED, Flat
from audit_helpers.reading.paths import Family
from audit_helpers.reading.responses import find_responses
from audit_helpers.reading.views import as_rows
from audit_helpers.settings import Settings

Step = Callable[[Flat], Flat]

_ANSWERS = (*names.synonyms("choice"), *names.WEAK_CHOICES, *names.RATINGS, "ranking")
_IDS = (*names.synonyms("item"), *names.WEAK_ITEMS)
_LISTS_IN_LISTS = 4
_FEWEST_QUESTIONS = 3


def find_steps(flat: Flat, settings: Settings) -> tuple[Flat, list[Step]]:
    """The first batch reshaped, and the steps that did it."""
    finders = [
        lambda *_: _with_objects_spread,
        *[_a_list_of_raters] * _LISTS_IN_LISTS,
        *[_a_list_of_answers] * _LISTS_IN_LISTS,
        _raters_in_columns,
        _a_column_a_place,
        _items_on_a_page,
        find_responses,
        lambda *_: _without_objects,
    ]
    steps = []
    for find in finders:
        if not flat.is_all_set_aside and (step := find(flat, settings)):
            flat = step(flat)
            steps.append(step)
    return flat, steps


def _with_objects_spread(flat: Flat) -> Flat:
    """A list of reviews or suggestions beside the rater's own answer counts by its last."""
    table = flat.table
    if _raters_in(flat):
        for column in contents.lists(table):
            if roles.role_of(column) and isinstance(as_list(first_cell(table[column]))[0], dict):
                last = [(as_list(cell) or [None])[-1] for cell in table[column].tolist()]
                table = table.assign(**{column: paths.objects(last, table.index)})
    return replace(flat, table=paths.follow(paths.spread(table), flat.paths.values()))


def _without_objects(flat: Flat) -> Flat:
    """Objects whose keys are columns are of no more use, unless they are texts. response_a.model becomes model_a."""
    table, mapped = flat.table, set(flat.paths.values())
    parents = table.columns.intersection([own.rpartition(".")[0] for own in table.columns])
    if parents.empty:
        return flat
    spent = [
        own
        for own in parents
        if contents.holds_objects(table[own])
        and not (own in mapped or names.is_text(own) or sample_chats(table[own]))
    ]
    sided = {
        column: f"{family.name}_{label}"
        for family in paths.families(table.columns)
        if "{n}." in family.path and len(family.columns) == 2 and mapped.isdisjoint(family.columns.values())
        for label, column in family.columns.items()
        if f"{family.name}_{label}" not in table
    }
    return replace(flat, table=table.drop(columns=spent).rename(columns=sided))


def _raters_in(flat: Flat) -> list[str]:
    """The columns that may name who answered: the one that is mapped, if any is."""
    if path := flat.paths.get("rater"):
        return [own for own in [names.find(flat.table.columns, path)] if own]
    return names.named(flat.table.columns, names.synonyms("rater"))


def _a_list_of_raters(flat: Flat, settings: Settings) -> Step | None:
    """A list whose elements name their raters, or hold a list that does."""
    table, path = flat.table, flat.paths.get("rater", "")
    if "[]" in path:
        column = names.find(table.columns, path.partition("[]")[0])
        return partial(_unnested, column=column, by_raters=True) if column else None
    if _raters_in(flat):
        return None
    lists = [own for own in contents.lists(table) if not sample_chats(table[own])]
    inner = {own: _keys_within(table, own) for own in sorted(lists, key=lambda own: bool(roles.role_of(own)))}
    weak = () if names.named(table.columns, names.WEAK_RATERS) else names.WEAK_RATERS
    for called in [[path]] if path else [names.synonyms("rater"), weak]:
        for column, keys in inner.items():
            if names.named(keys, called):
                return partial(_unnested, column=column, by_raters=True)
    return None


def _a_list_of_answers(flat: Flat, settings: Settings) -> Step | None:
    """A list that a path leads into, or whose elements hold the answers that the row itself lacks."""
    table, mapped = flat.table, flat.paths
    heads = [path.partition("[]")[0] for path in mapped.values() if "[]" in path]
    if not heads and not (names.named(table, _ANSWERS) or mapped.get("choice") or mapped.get("rating")):
        heads = [own for own in contents.lists(table) if names.named(_keys_within(table, own), _ANSWERS)]
        if heads and (flat.answers or contents.choice_columns(table, Spellings(settings.choices))):
            return None
    for column in filter(None, (names.find(table.columns, head) for head in heads)):
        is_by_question = names.named(_keys_within(table, column), names.synonyms("dimension"))
        if is_by_question or not find_responses(flat, settings):
            return partial(_unnested, column=column, by_raters=False)
    return None


def _keys_within(table: pd.DataFrame, column: str, depth: int = _LISTS_IN_LISTS) -> list[str]:
    """The keys of a list's elements, and of those in their own lists."""
    cells = paths.of_list(table[[column]].dropna().iloc[: paths.SAMPLE], column).cells.drop(
        columns=column, errors="ignore"
    )
    deeper = [
        key for own in contents.lists(cells) if depth > 1 for key in _keys_within(cells, own, depth - 1)
    ]
    return [*cells.columns, *deeper]


def _unnested(flat: Flat, column: str, by_raters: bool) -> Flat:
    members = paths.of_list(flat.table, column)
    flat = as_rows(flat, members, are_items=False)
    flat = replace(flat, table=paths.follow(flat.table, flat.paths.values()))
    return _with_own_answers(flat, members) if by_raters else flat


def _with_own_answers(flat: Flat, members: paths.Members) -> Flat:
    """What all of a task's raters share is none of their answers, nor the time of one."""
    times = names.named(members.cells.columns, names.synonyms("time"))
    outer = flat.table.columns.difference([*members.cells.columns, *flat.given.values()], sort=False)
    shared = [own for own in outer if roles.role_of(own) is None]
    return replace(
        flat, shared=tuple(shared), columns=dict(zip(["time"], times, strict=False)) | dict(flat.columns)
    )


def _raters_in_columns(flat: Flat, settings: Settings) -> Step | None:
    """Such as annotator_1 and label_1, annotator_2 and label_2. Two responses may be numbered 1 and 2 as well."""
    found = paths.families(flat.table.columns)
    people = (*names.synonyms("rater"), *names.WEAK_RATERS)
    lead = paths.family_at(flat.paths.get("rater", ""), flat.table.columns)
    if lead is None and "rater" not in flat.paths:
        lead = next((own for own in found if names.named([own.name], people)), None)
        if lead is None or set(_raters_in(flat)) - set(lead.columns.values()):
            return None
    if lead is None:
        return None
    group = [
        own
        for own in _alongside(lead, found)
        if own is lead or not (names.is_text(own.name) and "{n}." not in own.path)
        if own is lead or not names.named([own.name], names.lone_names("model"))
    ]

    def step(flat: Flat) -> Flat:
        members = paths.of_families(flat.table, group).filled()
        objects = [name for name in members.cells if contents.holds_objects(members.cells[name])]
        members = replace(members, cells=members.cells.drop(columns=objects))
        return _with_own_answers(as_rows(flat, members, are_items=False), members)

    return step


def _alongside(lead: Family, found: list[Family]) -> list[Family]:
    """The family, and the others that have its labels."""
    taken = set(lead.columns.values())
    same = [own for own in found if set(own.columns) == set(lead.columns) or _is_display_order(own.name)]
    return [lead, *(own for own in same if taken.isdisjoint(own.columns.values()))]


def _a_column_a_place(flat: Flat, settings: Settings) -> Step | None:
    """Such as first_choice and second_choice, or rank_1 and rank_2, that each hold a response's letter or id."""
    for family in paths.families(flat.table.columns):
        is_ordinal = "second" in family.columns and names.is_placing(family.name)
        if is_ordinal or (family.is_numbered and names.stem(family.name) in ("rank", "place")):
            columns = list(family.columns.values())
            if is_ordinal or not contents.holds_numbers(flat.table[columns[0]]):
                return partial(_joined_as_a_ranking, columns=columns)
    return None


def _joined_as_a_ranking(flat: Flat, columns: list[str]) -> Flat:
    first, *others = (as_text(cells) for _, cells in flat.table.reindex(columns=columns).items())
    for cells in others:
        first = first + " > " + cells.array
    table = flat.table.drop(columns=columns, errors="ignore").assign(ranking=first.str.strip("> "))
    return replace(flat, table=table)


def _items_on_a_page(flat: Flat, settings: Settings) -> Step | None:
    """Numbered answers are about separate items if each has its own texts, or if the row shows nothing at all."""
    table, mapped = flat.table, flat.paths
    path = mapped.get("rating") or mapped.get("choice") or ""
    asked = paths.family_at(path, table.columns.difference([*mapped.values(), *RESERVED], sort=False))
    if not asked and names.named(table, (*names.synonyms("choice"), "rating")):
        return None
    found = paths.families(table.columns)
    leads = [asked] if asked else [own for own in found if _holds_answers(flat, own, settings)]
    for lead in leads:
        group = _alongside(lead, found)
        if _counts_items([own.name for own in group[1:]], len(lead.columns)):
            return partial(_as_items, group=group)
    if _shows_something(flat, found, {own for lead in leads for own in lead.columns.values()}):
        is_of_responses = asked and any(names.is_text(own.name) for own in _alongside(asked, found))
        return partial(_as_dimensions, family=asked) if asked and not is_of_responses else None
    leads = [own for own in leads if asked or len(own.columns) >= _FEWEST_QUESTIONS]
    return _a_form(flat, leads, settings) if (leads := leads or _unnumbered(flat, settings)) else None


def _a_form(flat: Flat, leads: list[Family], settings: Settings) -> Step:
    """As a survey tool exports: a row for each person, and a column for each item."""
    table, spellings = flat.table, Spellings(settings.choices)
    lead, *beside = _alongside(max(leads, key=lambda own: len(own.columns)), paths.families(table.columns))
    if lead.is_numbered and lead.name in table:  # a form numbers only the repeats of a title
        lead = replace(lead, columns={"0": lead.name, **lead.columns})
    cells = paths.of_families(table.iloc[: paths.SAMPLE], [lead]).cells[lead.name]
    may_be_sides = contents.holds_numbers(cells) and len(contents.ratings_in(cells, spellings)) < 3
    is_chosen = contents.strange_choices(cells, spellings) is not None or (
        may_be_sides and not settings.scale
    )
    # On each page that has an id, a question's number is another item.
    pages = [own for own in names.named(table, _IDS) if table[own].nunique() > 1]
    pages = [own for own in pages if table[own].duplicated().any() or not _answered_once(flat, lead)]
    columns = {"choice" if is_chosen else "rating": lead.name, "item": next(iter(pages), "item")}
    columns |= {"time": names.find(table.columns, "EndDate") or "time", "order": "order"}
    questions = (lead.name, *(own.name for own in beside if own in leads))

    def step(flat: Flat) -> Flat:
        flat = _as_items(flat, [lead, *beside], is_named=not pages)
        return replace(flat, columns=columns | dict(flat.columns), answers=questions, questions=questions)

    return step


def _holds_answers(flat: Flat, family: Family, settings: Settings) -> bool:
    columns, words = list(family.columns.values()), set(names.words(family.name))
    if (
        not family.is_numbered
        or _is_display_order(family.name)
        or names.named([family.name], names.synonyms("dimension"))
    ):
        return False
    if flat.answers is not None and columns[0] not in flat.answers:
        return False
    if names.named([family.name], (*names.synonyms("choice"), "ranking")):
        return True
    cells = pd.concat([flat.table[own].iloc[: paths.SAMPLE] for own in columns[:20]])
    is_measured = not contents.NOT_SCORES.isdisjoint(words - {"task", "question", "item", "page"})
    return not is_measured and contents.holds_answers(cells, Spellings(settings.choices))


def _is_display_order(name: str) -> bool:
    """As Qualtrics marks the place at which each question was shown."""
    return re.search(r"(?:^|_)DO(?:_|$)|(?i:[ _]do[ _]q$)", name) is not None


def _counts_items(beside: list[str], count: int) -> bool:
    """Whether numbered columns of these names, beside numbered answers, are separate items and not responses."""
    prompts = [own for own in names.named(beside, names.synonyms("prompt")) if names.stem(own) != "text"]
    if prompts or names.has_responses(beside) or paths.families(beside):
        return True
    has_ids = any("id" in names.words(own) for own in beside)
    return has_ids and not (count == 2 or any(map(names.is_text, beside)))


def _shows_something(flat: Flat, found: list[Family], answers: set[str]) -> bool:
    columns = [own for own in flat.table.columns if own not in answers]
    called = [*columns, *(own.name for own in found if answers.isdisjoint(own.columns.values()))]
    return bool(
        {"prompt", "response", "response_a", "item"} & {name for name, path in flat.paths.items() if path}
        or names.named(called, (*names.synonyms("item"), *names.lone_names("model")))
        or any(names.is_text(own) or own.lower().startswith(("input.", "input:")) for own in called)
    )


def _unnumbered(flat: Flat, settings: Settings) -> list[Family]:
    """Columns named for their items, in which each rater has about one answer."""
    table, spellings = flat.table, Spellings(settings.choices)
    free = [
        own
        for own in table
        if not names.is_known(own) and own not in RESERVED and own in (flat.answers or table)
    ]
    if len(free) < _FEWEST_QUESTIONS or any(names.is_quality(own) or holds_prose(table[own]) for own in free):
        return []
    columns = list(contents.choice_columns(table[free], spellings))
    columns = columns or [own for own in free if _may_be_rated(table[own], settings)]
    family = Family("answer*", dict(zip(columns, columns, strict=True)))
    return [family] if len(columns) >= _FEWEST_QUESTIONS and _answered_once(flat, family) else []


def _may_be_rated(cells: pd.Series, settings: Settings) -> bool:
    """A column of a form has too few answers to fill its scale."""
    ratings = contents.ratings_in(cells, Spellings(settings.choices))
    is_flag = {"true", "false"}.issuperset(ratings) or not contents.may_name_a_score(
        str(cells.name), settings
    )
    return not is_flag and contents.from_a_person(ratings)


def _answered_once(flat: Flat, family: Family) -> bool:
    for rater in (_raters_in(flat) or names.named(flat.table.columns, names.WEAK_RATERS))[:1]:
        raters = as_text(flat.table[rater])
        again = [raters[~is_blank(flat.table[own])].duplicated() for own in [*family.columns.values()][:20]]
        return len(raters) > 1 and bool(pd.concat(again).mean() < 0.1)
    return False


def _as_items(flat: Flat, group: list[Family], is_named: bool = False) -> Flat:
    """A row for each label, in the order shown. If `is_named`, a column's name is its item's."""
    members, titles = paths.of_families(flat.table, group).filled(), group[0].columns
    items = pd.Series(members.labels).map(titles)
    for column in filter(_is_display_order, list(members.cells)):
        members = members.renamed(column, "order")
    if blocks := [as_text(members.rest[own]) for own in members.rest if _is_display_order(own)]:  # "Q3|Q1|Q2"
        lists = ["|".join(row).split("|") for row in zip(*blocks, strict=True)]
        places = [{name: at for at, name in enumerate(own, 1)} for own in lists]
        members.cells["order"] = [
            places[row].get(item) for row, item in zip(members.parent, items, strict=True)
        ]
    if is_named:
        members.cells["item"] = items
    guess = f'Read each of the {len(titles)} columns from "{group[0].first}" on as an item of its own.'
    return replace(as_rows(flat, members), guesses=(*flat.guesses, guess), is_paged=True)


def _as_dimensions(flat: Flat, family: Family) -> Flat:
    columns = tuple(family.columns.values())
    given = {name: columns[0] if path == family.path else path for name, path in flat.given.items()}
    return replace(flat, given=given, questions=(*flat.questions, *columns))
