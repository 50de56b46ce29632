"""Reshape a table until each row is one rater's answer about one pair, or about one response.

Each finder looks at a file's first batch, and may give a step, which every batch then goes through.
"""

import re
from dataclasses import replace
from functools import partial

import pandas as pd

from audit_helpers.errors import InputError, each_as
from audit_helpers.reading import names, paths
from audit_helpers.reading.cells import as_list, as_object, as_text, is_blank, texts_of
from audit_helpers.reading.columns import Column, columns_of
from audit_helpers.reading.flat import RESERVED, Flat, Step
from audit_helpers.reading.paths import Family, Members
from audit_helpers.reading.tasks import find_tasks
from audit_helpers.reading.unfolding import as_rows

_ANSWERS = (*names.VOTES, *names.RATINGS, "ranking")
_LISTS_IN_LISTS = 4
_FEWEST_QUESTIONS = 3
_is_display_order = re.compile(r"(?:^|_)DO(?:_|$)|(?i:[ _]do[ _]q$)").search
"""As Qualtrics marks the place at which each question was shown."""


def find_steps(flat: Flat) -> tuple[Flat, list[Step]]:
    """The first batch reshaped, and the steps that did it."""
    finders = [
        lambda _: _with_objects_spread,
        *[_a_list_of_raters] * _LISTS_IN_LISTS,
        *[_a_list_of_answers] * _LISTS_IN_LISTS,
        _raters_in_columns,
        _a_column_a_place,
        _items_on_a_page,
        find_tasks,
        lambda _: _without_objects,
    ]
    steps = []
    for find in finders:
        if not flat.is_all_set_aside and (step := find(flat)):
            flat = step(flat)
            steps.append(step)
    return flat, steps


def _with_objects_spread(flat: Flat) -> Flat:
    """A list of reviews or suggestions beside the rater's own answer counts by its last."""
    table = flat.table
    for column in flat.columns if flat.columns_for("rater") else ():
        if column.role and column.holds_lists and isinstance(as_list(column.first)[0], dict):
            last = [(as_list(cell) or [None])[-1] for cell in column.cells.tolist()]
            table = table.assign(**{column.name: paths.objects(last, table.index)})
    return replace(flat, table=paths.follow(paths.spread(table), flat.paths.values()))


def _without_objects(flat: Flat) -> Flat:
    """Objects whose keys are columns are of no more use, unless they are texts. response_a.text becomes text_a."""
    mapped, parents = set(flat.paths.values()), {name.rpartition(".")[0] for name in flat.table.columns}
    objects = [column for column in flat.columns if column.name in parents - mapped and column.holds_objects]
    texts = [own for own in objects if own.is_text or (own.holds_chats and own.stem not in names.PEOPLE)]
    table = flat.table.drop(columns=[column.name for column in objects if column not in texts])
    for family in flat.families if objects else ():
        if "{n}." in family.path and len(family.columns) == 2 and mapped.isdisjoint(family.members):
            sided = {column: f"{family.name}_{label}" for label, column in family.columns.items()}
            table = table.rename(columns={old: new for old, new in sided.items() if new not in table})
    return replace(flat, table=table)


def _a_list_of_raters(flat: Flat) -> Step | None:
    """A list whose elements name their raters, or hold a list that does."""
    path = flat.paths.get("rater", "")
    if "[]" in path:
        mapped = names.find(flat.table.columns, path.partition("[]")[0])
        return partial(_unnested, column=mapped, by_raters=True) if mapped else None
    if flat.columns_for("rater"):
        return None
    lists = [column for column in flat.columns if column.holds_lists and not column.holds_chats]
    keys = {column.name: _keys_within(column) for column in sorted(lists, key=lambda own: bool(own.role))}
    weak = () if flat.called(*names.WEAK_RATERS) else names.WEAK_RATERS
    for called in [[path]] if path else [names.RATERS, weak]:
        for column in keys:
            if names.named(keys[column], called):
                return partial(_unnested, column=column, by_raters=True)
    for answers in flat.called(*names.SEVERAL_ANSWERS) if weak and not path else ():
        inner = list(map(names.Name, as_object(answers.first)))
        if inner and not any(key.is_quality or names.is_known(key.name) for key in inner):
            cause = f'no column says who made each judgment, unless the keys of "{answers.name}" do.'
            raise InputError(cause, code="no_rater", readings=each_as("rater", [f"{answers.name}[].key"]))
    return None


def _a_list_of_answers(flat: Flat) -> Step | None:
    """A list that a path leads into, or whose elements hold the answers that the row itself lacks."""
    heads = [names.find(flat.table, path.partition("[]")[0]) for path in flat.paths.values() if "[]" in path]
    lists = [column for column in flat.columns if column.name in heads]
    if not (heads or flat.called(*_ANSWERS) or flat.paths.get("choice") or flat.paths.get("rating")):
        lists = [column for column in flat.columns if names.named(_keys_within(column), _ANSWERS)]
        if lists and (flat.answers or flat.choices):
            return None
    for column in lists:
        if names.named(_keys_within(column), names.synonyms("dimension")) or not find_tasks(flat):
            return partial(_unnested, column=column.name, by_raters=False)
    return None


def _keys_within(column: Column, depth: int = _LISTS_IN_LISTS) -> list[str]:
    """The keys of a list's elements, and of those in their own lists."""
    if not depth or not column.holds_lists:
        return []
    cells = paths.of_list(column.cells.dropna().iloc[: paths.SAMPLE].to_frame(), column.name).cells
    inner = columns_of(cells.drop(columns=column.name, errors="ignore"), column.settings)
    return [key for each in inner for key in (each.name, *_keys_within(each, depth - 1))]


def _unnested(flat: Flat, column: str, by_raters: bool) -> Flat:
    members = paths.of_list(flat.table, column)
    flat = _by_rater(flat, members) if by_raters else as_rows(flat, members, are_items=False)
    return replace(flat, table=paths.follow(flat.table, flat.paths.values()))


def _by_rater(flat: Flat, members: Members) -> Flat:
    """A row for each of a task's raters. What they all share is none of their answers, nor the time of one."""
    flat = as_rows(flat, members, are_items=False)
    for time in names.named(members.cells.columns, names.synonyms("time"))[:1]:
        flat = replace(flat, fixed={"time": time, **flat.fixed})
    own = {*members.cells.columns, *flat.given.values()}
    shared = tuple(column.name for column in flat.columns if column.name not in own and not column.role)
    return replace(flat, shared=shared)


def _raters_in_columns(flat: Flat) -> Step | None:
    """Such as annotator_1 and label_1, annotator_2 and label_2. Two responses may be numbered 1 and 2 as well."""
    if "rater" in flat.paths:
        lead = flat.family_at("rater")
    else:
        people = [family for family in flat.families if family.stem in names.PEOPLE]
        raters = {column.name for column in flat.columns_for("rater")}
        lead = people[0] if people and raters <= set(people[0].members) else None
    if lead is None:
        return None
    beside = [family for family in _beside(lead, flat) if family.stem not in names.MODELS]
    group = [lead, *(family for family in beside if "{n}." in family.path or not family.is_text)]

    def step(flat: Flat) -> Flat:
        members = paths.of_families(flat.table, group).filled()
        objects = [column.name for column in columns_of(members.cells, flat.settings) if column.holds_objects]
        return _by_rater(flat, replace(members, cells=members.cells.drop(columns=objects)))

    return step


def _beside(lead: Family, flat: Flat) -> list[Family]:
    """The other families that have its labels."""
    others = [family for family in flat.families if set(lead.members).isdisjoint(family.members)]
    return [own for own in others if own.columns.keys() == lead.columns.keys() or _is_display_order(own.name)]


def _a_column_a_place(flat: Flat) -> Step | None:
    """Such as first_choice and second_choice, or rank_1 and rank_2, that each hold a response's letter or id.

    A number in rank_1 may as well be the rank of response 1, so numbers become a list, whose coding is told later.
    """
    lead, name = flat.family_at("ranking"), "ranking"
    for family in [] if lead or flat.paths.get("rank") else flat.families:
        is_numbered = family.is_numbered and family.stem in ("rank", "place", "ranking")
        is_numbered &= not names.Name(family.path).role and family.path.endswith("{n}")
        if is_numbered and flat.first_of(family).holds_numbers:
            lead, name = family, family.path
        elif is_numbered or (family.is_placing and {"second", "2nd"} & set(family.columns)):
            lead, name = family, "ranking"
    if lead is None:
        return None
    # A flattened list, such as gold.0 and gold.1, is written as the answers are.
    joined = {family.name: family for family in flat.families if family.path.endswith(".{n}") and family.role}
    joined[name] = lead

    def step(flat: Flat) -> Flat:
        table = flat.table
        for name, family in joined.items():
            places = texts_of(table.reindex(columns=family.members), family.members)
            if "{n}" in name:
                places = places.replace("", "-")
            answers = places.pop(family.first).str.cat(places, sep=", " if "{n}" in name else " > ")
            table = table.drop(columns=family.members, errors="ignore")
            table[name] = answers.str.rstrip(">,- ").array
        given = {name: "ranking" if path == lead.path else path for name, path in flat.given.items()}
        return replace(flat, table=table, given=given)

    return step


def _items_on_a_page(flat: Flat) -> Step | None:
    """Numbered answers are about separate items if each has its own texts, or if the row shows nothing at all."""
    unmapped = flat.table.columns.difference([*flat.paths.values(), *RESERVED], sort=False)
    asked = paths.family_at(flat.paths.get("rating") or flat.paths.get("choice") or "", unmapped)
    if not asked and flat.called(*names.CHOICES, "rating"):
        return None
    leads = [asked] if asked else [family for family in flat.families if _holds_answers(family, flat)]
    for lead in leads:
        if _has_own_items(lead, flat):
            return partial(_as_items, group=[lead, *_beside(lead, flat)])
    if not _shows_something(flat, answers={column for lead in leads for column in lead.members}):
        leads = [lead for lead in leads if asked or len(lead.columns) >= _FEWEST_QUESTIONS]
        leads = leads or _unnumbered(flat)
        return _a_form(flat, leads) if leads else None
    if not asked or any(family.is_text for family in (asked, *_beside(asked, flat))):
        return None
    given = {name: asked.first if path == asked.path else path for name, path in flat.given.items()}
    return lambda flat: replace(flat, given=given, questions=(*flat.questions, *asked.members))


def _holds_answers(family: Family, flat: Flat) -> bool:
    is_other = _is_display_order(family.name) or family.stem in names.synonyms("dimension")
    if is_other or not family.is_numbered or (flat.answers is not None and family.first not in flat.answers):
        return False
    cells = pd.concat([flat.table[column].iloc[: paths.SAMPLE] for column in family.members[:20]])
    answers = Column(re.sub("(?i)task|question|item|page", "", family.name), cells, flat.settings)
    return family.stem in names.CHOICES or (answers.may_be_rated and answers.holds_answers)


def _has_own_items(answers: Family, flat: Flat) -> bool:
    beside = _beside(answers, flat)
    shared_names = [family.name for family in beside]
    has_prompts = any(family.stem != "text" for family in names.called(beside, names.synonyms("prompt")))
    if has_prompts or names.has_responses(shared_names) or paths.families(*shared_names):
        return True
    # Two numbered ids, or ids beside texts, are those of responses.
    has_ids = any(family.says("id") for family in beside)
    return has_ids and len(answers.columns) != 2 and not any(family.is_text for family in beside)


def _shows_something(flat: Flat, answers: set[str]) -> bool:
    others: list[names.Name] = [column for column in flat.columns if column.name not in answers]
    others += [family for family in flat.families if answers.isdisjoint(family.members)]
    return bool(
        any(map(flat.paths.get, ("prompt", "response", "response_a", "item")))
        or names.called(others, (*names.synonyms("item"), *names.MODELS))
        or any(other.is_text or other.name.lower().startswith(("input.", "input:")) for other in others)
    )


def _unnumbered(flat: Flat) -> list[Family]:
    """Columns named for their items, in which each rater has about one answer."""
    free = [column for column in flat.columns if column.name in (flat.answers or flat.table)]
    free = [column for column in free if not names.is_known(column.name)]
    if len(free) < _FEWEST_QUESTIONS or any(column.is_quality or column.holds_prose for column in free):
        return []
    # A column of a form has too few answers to fill its scale.
    rated = [column for column in free if not {"true", "false"}.issuperset(column.ratings)]
    answers = [column for column in free if column in flat.choices]
    answers = answers or [column for column in rated if column.is_rated_by_a_person]
    family = Family.at("answer*", {column.name: column.name for column in answers})
    return [family] if len(answers) >= _FEWEST_QUESTIONS and _answered_once(family, flat) else []


def _answered_once(family: Family, flat: Flat) -> bool:
    for rater in flat.columns_for("rater", names.PEOPLE)[:1]:
        raters = as_text(rater.cells)
        again = [raters[~is_blank(flat.table[column])].duplicated() for column in family.members[:20]]
        return len(raters) > 1 and bool(pd.concat(again).mean() < 0.1)
    return False


def _a_form(flat: Flat, leads: list[Family]) -> Step:
    """As a survey tool exports: a row for each person, and a column for each item."""
    lead = max(leads, key=lambda family: len(family.columns))
    beside = _beside(lead, flat)
    if lead.is_numbered and lead.name in flat.table:  # a form numbers only the repeats of a title
        lead = replace(lead, columns={"0": lead.name, **lead.columns})
    if lead.name == "item":
        lead = replace(lead, name="answer")
    (answers,) = columns_of(paths.of_families(flat.table.iloc[: paths.SAMPLE], [lead]).cells, flat.settings)
    may_be_sides = not flat.settings.scale and answers.holds_numbers and len(answers.ratings) < 3
    # On each page that has an id, a question's number is another item.
    ids = [column for column in flat.called(*names.ITEMS) if column.cells.nunique() > 1]
    pages = [own.name for own in ids if own.cells.duplicated().any() or not _answered_once(lead, flat)]
    fixed = {
        "choice" if answers.holds_choices or may_be_sides else "rating": lead.name,
        "item": pages[0] if pages else "item",
        "time": names.find(flat.table.columns, "EndDate") or "time",
        "order": "order",
    }
    questions = (lead.name, *(family.name for family in beside if family in leads))

    def step(flat: Flat) -> Flat:
        flat = _as_items(flat, [lead, *beside], is_named=not pages)
        return replace(flat, fixed={**fixed, **flat.fixed}, answers=questions, questions=questions)

    return step


def _as_items(flat: Flat, group: list[Family], is_named: bool = False) -> Flat:
    """A row for each label, in the order shown. If `is_named`, a column's name is its item's."""
    members, titles = paths.of_families(flat.table, group).filled(), group[0].columns
    items = pd.Series(members.labels).map(titles)
    for column in filter(_is_display_order, list(members.cells)):
        members = members.renamed(column, "order")
    if blocks := list(filter(_is_display_order, members.rest)):  # each such as "Q3|Q1|Q2"
        orders = texts_of(members.rest, blocks).agg("|".join, axis=1).str.split("|")
        places = [{name: place for place, name in enumerate(order, 1)} for order in orders]
        members.cells["order"] = [places[row].get(items[at]) for at, row in enumerate(members.parent)]
    if is_named:
        members.cells["item"] = items
    guess = f'Read each of the {len(titles)} columns from "{group[0].first}" on as an item of its own.'
    return replace(as_rows(flat, members), guesses=(*flat.guesses, guess), is_paged=True)
