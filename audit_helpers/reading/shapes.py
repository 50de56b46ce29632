"""Reshape a table until each row is one rater's answer about one pair, or about one response.

Each finder looks at a file's first batch, and may give a step, which every batch then goes through.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, names, paths
from audit_helpers.reading.cells import as_list, as_number, as_text, first_cell, is_blank, texts_of
from audit_helpers.reading.chats import sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.contents import holds_answers, holds_numbers, holds_prose, ratings_in
from audit_helpers.reading.formats.base import RESERVED, Flat
from audit_helpers.reading.layout import each_as
from audit_helpers.reading.paths import Family, Members
from audit_helpers.reading.rankings import as_rows
from audit_helpers.reading.responses import find_responses
from audit_helpers.settings import Settings

Step = Callable[[Flat], Flat]

_ANSWERS = (*names.VOTES, *names.RATINGS, "ranking")
_LISTS_IN_LISTS = 4
_FEWEST_QUESTIONS = 3
_FEWEST_TO_SETTLE = 5
"""Scores settle a reading if over this many rows fit it alone, for each that fits only the other."""
_is_display_order = re.compile(r"(?:^|_)DO(?:_|$)|(?i:[ _]do[ _]q$)").search
"""As Qualtrics marks the place at which each question was shown."""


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
    for column in filter(contents.role_of, contents.lists(table)) if _raters_in(flat) else ():
        if isinstance(as_list(first_cell(table[column]))[0], dict):
            last = [(as_list(cell) or [None])[-1] for cell in table[column].tolist()]
            table = table.assign(**{column: paths.objects(last, table.index)})
    return replace(flat, table=paths.follow(paths.spread(table), flat.paths.values()))


def _without_objects(flat: Flat) -> Flat:
    """Objects whose keys are columns are of no more use, unless they are texts. response_a.model becomes model_a."""
    table, mapped = flat.table, set(flat.paths.values())
    parents = table.columns.intersection([own.rpartition(".")[0] for own in table.columns])
    if parents.empty:
        return flat
    spent = [own for own in parents if own not in mapped and not names.is_text(own)]
    spent = [own for own in spent if contents.holds_objects(table[own]) and not sample_chats(table[own])]
    sided = {
        column: f"{family.name}_{label}"
        for family in paths.families(*table.columns)
        if "{n}." in family.path and len(family.columns) == 2 and mapped.isdisjoint(family.columns.values())
        for label, column in family.columns.items()
        if f"{family.name}_{label}" not in table
    }
    return replace(flat, table=table.drop(columns=spent).rename(columns=sided))


def _raters_in(flat: Flat) -> list[str]:
    """The columns that may name who answered: the one that is mapped, if any is."""
    if path := flat.paths.get("rater"):
        return [own for own in [names.find(flat.table.columns, path)] if own]
    return names.named(flat.table.columns, names.RATERS)


def _a_list_of_raters(flat: Flat, settings: Settings) -> Step | None:
    """A list whose elements name their raters, or hold a list that does."""
    table, path = flat.table, flat.paths.get("rater", "")
    if "[]" in path:
        column = names.find(table.columns, path.partition("[]")[0])
        return partial(_unnested, column=column, by_raters=True) if column else None
    if _raters_in(flat):
        return None
    lists = [own for own in contents.lists(table) if not sample_chats(table[own])]
    lists.sort(key=lambda own: bool(contents.role_of(own)))
    inner = {own: _keys_within(table, own) for own in lists}
    weak = () if names.named(table.columns, names.WEAK_RATERS) else names.WEAK_RATERS
    for called in [[path]] if path else [names.RATERS, weak]:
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
    cells = paths.of_list(table[[column]].dropna().iloc[: paths.SAMPLE], column).cells
    cells = cells.drop(columns=column, errors="ignore")
    deeper = [_keys_within(cells, own, depth - 1) for own in contents.lists(cells) if depth > 1]
    return list(chain(cells.columns, *deeper))


def _unnested(flat: Flat, column: str, by_raters: bool) -> Flat:
    members = paths.of_list(flat.table, column)
    flat = _by_rater(flat, members) if by_raters else as_rows(flat, members, are_items=False)
    return replace(flat, table=paths.follow(flat.table, flat.paths.values()))


def _by_rater(flat: Flat, members: Members) -> Flat:
    """A row for each of a task's raters. What they all share is none of their answers, nor the time of one."""
    flat = as_rows(flat, members, are_items=False)
    time = dict(zip(["time"], names.named(members.cells.columns, names.synonyms("time")), strict=False))
    outer = flat.table.columns.difference([*members.cells.columns, *flat.given.values()], sort=False)
    shared = tuple(own for own in outer if contents.role_of(own) is None)
    return replace(flat, shared=shared, columns=time | dict(flat.columns))


def _raters_in_columns(flat: Flat, settings: Settings) -> Step | None:
    """Such as annotator_1 and label_1, annotator_2 and label_2. Two responses may be numbered 1 and 2 as well."""
    found = paths.families(*flat.table.columns)
    lead = next((own for own in found if names.stem(own.name) in names.PEOPLE), None)
    if "rater" in flat.paths:
        lead = paths.family_at(flat.paths["rater"], flat.table.columns)
    if lead is None or ("rater" not in flat.paths and set(_raters_in(flat)) - set(lead.columns.values())):
        return None
    beside = [own for own in _alongside(lead, found)[1:] if names.stem(own.name) not in names.MODELS]
    group = [lead, *(own for own in beside if "{n}." in own.path or not names.is_text(own.name))]

    def step(flat: Flat) -> Flat:
        members = paths.of_families(flat.table, group).filled()
        objects = [name for name in members.cells if contents.holds_objects(members.cells[name])]
        return _by_rater(flat, replace(members, cells=members.cells.drop(columns=objects)))

    return step


def _alongside(lead: Family, found: list[Family]) -> list[Family]:
    """The family, and the others that have its labels."""
    taken = set(lead.columns.values())
    same = [own for own in found if set(own.columns) == set(lead.columns) or _is_display_order(own.name)]
    return [lead, *(own for own in same if taken.isdisjoint(own.columns.values()))]


def _a_column_a_place(flat: Flat, settings: Settings) -> Step | None:
    """Such as first_choice and second_choice, or rank_1 and rank_2, that each hold a response's letter or id."""
    found = paths.families(*flat.table.columns)
    lead = paths.family_at(flat.paths.get("ranking", ""), flat.table.columns)
    for family in [] if lead or flat.paths.get("rank") else found:
        is_ordinal = "second" in family.columns and names.is_placing(family.name)
        is_place = family.is_numbered and names.stem(family.name) in ("rank", "place", "ranking")
        is_place &= not contents.role_of(family.path)
        if is_ordinal or (is_place and _holds_places(flat.table, family, found)):
            lead = family
            break
    if lead is None:
        return None
    # A flattened list, such as gold.0 and gold.1, is written as the answers are.
    roles = {own.name: own for own in found if own.path.endswith(".{n}") and contents.role_of(own.path)}
    return partial(_joined_as_rankings, families=roles | {"ranking": lead})


def _holds_places(table: pd.DataFrame, family: Family, found: list[Family]) -> bool:
    """Whether rank_1 names the winner. A number there may as well be the rank of response 1."""
    if not holds_numbers(table[family.first]):
        return True
    ranks = np.column_stack([as_number(table[own]) for own in family.columns.values()])
    order, blank = np.argsort(ranks), np.isnan(ranks)
    if (np.diff(np.sort(ranks)) == 0).any() or (blank[:, :-1] & ~blank[:, 1:]).any():
        return False  # places have no ties and no gaps
    texts = [own for own in found if names.stem(own.name) in names.RESPONSES]
    if texts and all(set(own.columns) != set(family.columns) for own in texts):
        return True
    slots = ranks - np.nanmin(ranks)
    if ((slots == order) | blank).all():
        return False  # both readings are one
    for scores in [own for own in _alongside(family, found) if names.stem(own.name) in names.RATINGS]:
        marks = np.column_stack([as_number(table[own]).fillna(-np.inf) for own in scores.columns.values()])
        is_top = marks == marks.max(axis=1, keepdims=True)
        winners = (slots[:, :1], order[:, :1])
        as_places, as_ranks = ((is_top & (np.arange(len(is_top.T)) == own)).any(axis=1) for own in winners)
        for holds_places, fits, other in ((True, as_places, as_ranks), (False, as_ranks, as_places)):
            if (fits & ~other).sum() > _FEWEST_TO_SETTLE * (1 + (other & ~fits).sum()):
                return holds_places
    cause = f'"{family.first}" may hold the number of the best response, or the rank of the first.'
    readings = each_as("ranking", [family.path]) + each_as("rank", [family.path])
    raise InputError(cause, code="bad_ranking", readings=readings)


def _joined_as_rankings(flat: Flat, families: dict[str, Family]) -> Flat:
    table = flat.table
    for name, family in families.items():
        columns = list(family.columns.values())
        places = texts_of(table.reindex(columns=columns), columns)
        ranking = places.pop(columns[0]).str.cat(places, sep=" > ").str.strip("> ").array
        table = table.drop(columns=columns, errors="ignore").assign(**{name: ranking})
    given = {name: "ranking" if own == families["ranking"].path else own for name, own in flat.given.items()}
    return replace(flat, table=table, given=given)


def _items_on_a_page(flat: Flat, settings: Settings) -> Step | None:
    """Numbered answers are about separate items if each has its own texts, or if the row shows nothing at all."""
    table, mapped = flat.table, flat.paths
    path = mapped.get("rating") or mapped.get("choice") or ""
    asked = paths.family_at(path, table.columns.difference([*mapped.values(), *RESERVED], sort=False))
    if not asked and names.named(table, (*names.CHOICES, "rating")):
        return None
    found = paths.families(*table.columns)
    leads = [asked] if asked else [own for own in found if _holds_answers(flat, own, settings)]
    for lead in leads:
        group = _alongside(lead, found)
        beside = [own.name for own in group[1:]]
        prompts = [own for own in names.named(beside, names.synonyms("prompt")) if names.stem(own) != "text"]
        # Two numbered ids, or ids beside texts, are those of responses.
        has_ids = any("id" in names.words(own) for own in beside) and not any(map(names.is_text, beside))
        has_texts = prompts or names.has_responses(beside) or paths.families(*beside)
        if has_texts or (has_ids and len(lead.columns) != 2):
            return partial(_as_items, group=group)
    if _shows_something(flat, found, {own for lead in leads for own in lead.columns.values()}):
        if not asked or any(names.is_text(own.name) for own in _alongside(asked, found)):
            return None
        given = {name: asked.first if path == asked.path else path for name, path in flat.given.items()}
        return lambda flat: replace(flat, given=given, questions=(*flat.questions, *asked.columns.values()))
    leads = [own for own in leads if asked or len(own.columns) >= _FEWEST_QUESTIONS]
    return _a_form(flat, leads, settings) if (leads := leads or _unnumbered(flat, settings)) else None


def _a_form(flat: Flat, leads: list[Family], settings: Settings) -> Step:
    """As a survey tool exports: a row for each person, and a column for each item."""
    table, spellings = flat.table, Spellings(settings.choices)
    lead, *beside = _alongside(max(leads, key=lambda own: len(own.columns)), paths.families(*table.columns))
    if lead.is_numbered and lead.name in table:  # a form numbers only the repeats of a title
        lead = replace(lead, columns={"0": lead.name, **lead.columns})
    cells = paths.of_families(table.iloc[: paths.SAMPLE], [lead]).cells[lead.name]
    may_be_sides = not settings.scale and holds_numbers(cells) and len(ratings_in(cells, spellings)) < 3
    is_chosen = contents.strange_choices(cells, spellings) is not None or may_be_sides
    # On each page that has an id, a question's number is another item.
    pages = [own for own in names.named(table, names.ITEMS) if table[own].nunique() > 1]
    pages = [own for own in pages if table[own].duplicated().any() or not _answered_once(flat, lead)]
    columns = {"choice" if is_chosen else "rating": lead.name, "item": next(iter(pages), "item")}
    columns |= {"time": names.find(table.columns, "EndDate") or "time", "order": "order"}
    questions = (lead.name, *(own.name for own in beside if own in leads))

    def step(flat: Flat) -> Flat:
        flat = _as_items(flat, [lead, *beside], is_named=not pages)
        return replace(flat, columns=columns | dict(flat.columns), answers=questions, questions=questions)

    return step


def _holds_answers(flat: Flat, family: Family, settings: Settings) -> bool:
    stem = names.stem(family.name)
    is_other = _is_display_order(family.name) or stem in names.synonyms("dimension")
    if is_other or not family.is_numbered or (flat.answers is not None and family.first not in flat.answers):
        return False
    cells = pd.concat([flat.table[own].iloc[: paths.SAMPLE] for own in [*family.columns.values()][:20]])
    words = set(names.words(family.name)) - {"task", "question", "item", "page"}
    may_answer = words.isdisjoint(contents.NOT_SCORES)
    return stem in names.CHOICES or (may_answer and holds_answers(cells, Spellings(settings.choices)))


def _shows_something(flat: Flat, found: list[Family], answers: set[str]) -> bool:
    columns = [own for own in flat.table.columns if own not in answers]
    called = [*columns, *(own.name for own in found if answers.isdisjoint(own.columns.values()))]
    return bool(
        {"prompt", "response", "response_a", "item"} & {name for name, path in flat.paths.items() if path}
        or names.named(called, (*names.synonyms("item"), *names.MODELS))
        or any(names.is_text(own) or own.lower().startswith(("input.", "input:")) for own in called)
    )


def _unnumbered(flat: Flat, settings: Settings) -> list[Family]:
    """Columns named for their items, in which each rater has about one answer."""
    table, spellings = flat.table, Spellings(settings.choices)
    free = table.columns.intersection(flat.answers or table.columns)
    free = [own for own in free if not names.is_known(own) and own not in RESERVED]
    if len(free) < _FEWEST_QUESTIONS or any(names.is_quality(own) or holds_prose(table[own]) for own in free):
        return []
    if not (columns := contents.choice_columns(table[free], spellings)):
        for own in free:  # a column of a form has too few answers to fill its scale
            ratings = ratings_in(table[own], spellings)
            is_flag = {"true", "false"}.issuperset(ratings)
            if not is_flag and contents.may_name_a_score(own, settings) and contents.from_a_person(ratings):
                columns.append(own)
    family = Family("answer*", dict(zip(columns, columns, strict=True)))
    return [family] if len(columns) >= _FEWEST_QUESTIONS and _answered_once(flat, family) else []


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
        members.cells["order"] = [places[row].get(items[at]) for at, row in enumerate(members.parent)]
    if is_named:
        members.cells["item"] = items
    guess = f'Read each of the {len(titles)} columns from "{group[0].first}" on as an item of its own.'
    return replace(as_rows(flat, members), guesses=(*flat.guesses, guess), is_paged=True)
