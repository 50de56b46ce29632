"""Find a task's several responses: in a list, in a family of columns, or in a row each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from audit_helpers.reading import names, paths, rankings
from audit_helpers.reading.cells import as_list, as_object, cell_text, first_cell, from_json, texts_of
from audit_helpers.reading.columns import YES, Column, columns_of, holds
from audit_helpers.reading.flat import Flat
from audit_helpers.reading.paths import Family, Members
from audit_helpers.reading.unfolding import TEXT

Unfold = Callable[[pd.DataFrame], Members]

_TEXTS = (*names.RESPONSES, "content", "body", "message", "messages", "html", "title")


def form_of(column: Column) -> str | None:
    """Whether a column of the responses holds each one's rank, or a flag on the one that was picked."""
    if column.is_ranking:
        return "rank" if any(text[:1].isdigit() and len(text) < 5 for text in column.texts) else None
    is_pick = (column.is_placing and not column.subject) or column.role
    return "best" if is_pick and column.is_filled and column.holds_flags else None


def _holds_texts(column: Column, flat: Flat) -> bool:
    """Columns called answer_1 and so on may hold the rater's. Beside a ranking or a pick, they were judged."""
    if flat.answers:
        return column.cells.name not in flat.answers
    return any(other.is_placing for other in flat.columns) or not column.holds_answers


def in_a_list(flat: Flat, by_name: bool = False) -> Unfold | None:
    """With `by_name`, in an object that has a key for each, such as its model."""
    head, is_list, tail = flat.paths.get("response", "").partition("[]")
    if is_list and (mapped := names.find(flat.table.columns, head)):
        return partial(_of_list, column=mapped, text=tail.lstrip(".") or mapped)
    if {"response", "response_a"} & set(flat.paths) or names.has_responses(flat.table.columns):
        return None
    for column in [own for own in flat.columns if (own.holds_objects if by_name else own.holds_lists)]:
        is_named = column.stem.endswith(names.SEVERAL_RESPONSES)
        if not is_named and (by_name or column.is_text or column.holds_chats or flat.called(*_TEXTS)):
            continue
        keys = paths.of_list(flat.table[[column.name]].iloc[: paths.SAMPLE], column.name).cells
        for text in names.called(columns_of(keys, flat.settings), (*_TEXTS, *[column.stem] * is_named)):
            if _holds_texts(text, flat):
                return partial(_of_list, column=column.name, text=text.name)
    return None


def _of_list(table: pd.DataFrame, column: str, text: str) -> Members:
    members = paths.of_list(table, column)
    members.sources[text] = (f"{column}[].{text}".removesuffix(f".{column}"),)
    return members.renamed(text, TEXT)


def in_columns(flat: Flat) -> Unfold | None:
    """Two responses with a choice between them are a pair already, and are left as they are."""
    mapped, sided = flat.paths, _declared_sides(flat)
    texts, forms = _family_of_texts(flat, sided), list(map(mapped.get, names.FORMS))
    placing = [family for family in flat.families if family.path in forms or form_of(flat.first_of(family))]
    rated = [own for own in sided + flat.families if own.name == "score" or flat.first_of(own).is_a_score]
    if texts is None and (mapped.get("response") or flat.called(*_TEXTS[:4])):
        rated = []  # they are several scores of one response
    lead = texts or next(iter(placing + names.called(flat.families, names.MODELS) + rated), None)
    if lead is None or ("chosen" in lead.columns and names.has_responses(flat.table.columns)):
        return None
    scores = [column for family in rated for column in family.members]
    votes = flat.called(mapped.get("choice") or "choice", *names.VOTES)
    votes = [vote for vote in votes if vote.is_filled and not vote.is_ranking and vote.name not in scores]
    is_asked = {"response", "ranking", "rank"} & set(mapped) or mapped.get("choice") == ""
    if len(lead.columns) > 2:
        if {"response_b", "choice"} <= set(flat.given) and votes and votes[0].strange_choices == set():
            return None
    elif not is_asked and "chosen" not in lead.columns:
        has_numbers = any(flat.first_of(family).holds_numbers for family in sided + flat.families)
        is_rated = (rated or texts) and has_numbers and not flat.choices
        if votes or not (placing or is_rated or any(column.is_ranking for column in flat.columns)):
            return None
    return partial(_of_families, lead=lead, sided=sided, text=texts.name if texts else "")


def _declared_sides(flat: Flat) -> list[Family]:
    """Each two columns that the settings name as side a's and side b's are a family, whatever they are called."""
    sides = {two[0]: two for two in flat.settings.style_columns() if len(two) == 2}
    for name in (*names.SIDED, "score"):
        sides[name] = [flat.paths.get(f"{name}_{side}", "") for side in "ab"]
    found = {name: [names.find(flat.table.columns, path) for path in two] for name, two in sides.items()}
    return [Family.at(name + "{n}", {"a": a, "b": b}) for name, (a, b) in found.items() if a and b]


def _family_of_texts(flat: Flat, sided: list[Family]) -> Family | None:
    if flat.paths.get("response"):
        return flat.family_at("response")
    for pair in [family for family in sided if family.name == TEXT]:
        return next((family for family in flat.families if family.members[:2] == pair.members), pair)
    likely = [family for name in _TEXTS for family in flat.families if family.stem.removesuffix("s") == name]
    if any(column.is_placing for column in flat.columns) and not names.has_responses(flat.table.columns):
        several = [family for family in flat.families if len(family.columns) > 2 and not family.is_text]
        likely += [family for family in several if flat.first_of(family).holds_prose]
    return next((family for family in likely if _holds_texts(flat.first_of(family), flat)), None)


def _of_families(table: pd.DataFrame, lead: Family, sided: list[Family], text: str) -> Members:
    """A later batch may have more responses, or more that is known of them."""
    found = paths.families(*table.columns)
    lead = next((family for family in found if (family.path, family.first) == (lead.path, lead.first)), lead)
    group = [lead]
    if len(lead.columns) == 2:  # score_a belongs to the first response, whatever that is called
        for family in [*sided, *(family for family in found if list(family.columns) == ["a", "b"])]:
            group.append(replace(family, columns=dict(zip(lead.columns, family.members, strict=True))))
    group += [family for family in found if set(family.columns) <= set(lead.columns)]
    members = paths.of_families(table, group).renamed(text, TEXT)
    if "chosen" in lead.columns:
        won, lost = (from_json(first_cell(table[column])) for column in lead.members)
        if isinstance(won, str) and isinstance(lost, list) and isinstance(lost[0], str):  # several lost
            cells = members.cells.assign(**{TEXT: members.cells[TEXT].map(from_json)}).explode(TEXT)
            labels, parent = members.labels[cells.index], members.parent[cells.index]
            members = replace(members, cells=cells.reset_index(drop=True), labels=labels, parent=parent)
        members.cells["choice"] = members.labels == "chosen"
    return members


def in_rows(flat: Flat) -> Unfold | None:
    """A row for each response, where a rank or a flag puts one first among a rater's rows for a task."""
    asked = [column.name for name in names.FORMS for column in flat.columns_for(name, ())]
    likely = [column for column in flat.columns if column.may_be_chosen and not column.says("label", "vote")]
    answers = asked or [column.name for column in likely if form_of(column)]
    texts, raters = flat.columns_for("response", names.RESPONSES), flat.columns_for("rater", names.PEOPLE)
    if not (answers and texts and raters) or flat.paths.keys() & {"choice", "rating", "response_a"}:
        return None
    rater, text = raters[0].name, max(texts, key=lambda column: column.holds_prose).name
    ids = [column.name for column in flat.columns_for("item", names.ITEMS)]
    task = [name for name in ids if texts_of(flat.table, [rater, name]).duplicated().any()]
    task += [column.name for name in ("prompt", "dimension") for column in flat.columns_for(name)]
    work = [column.name for name in ("time", "started", "status") for column in flat.columns_for(name)]
    unfold = partial(paths.of_rows, keys=list({rater, *task} - {text}), own=text, shared=work)
    members = unfold(flat.table)
    if answers[0] not in members.cells:
        return None
    firsts = holds(members.cells[answers[0]], *YES).groupby(members.parent).sum()
    is_ranked = asked or (firsts[members.sizes > 1] == 1).mean() > 0.5
    return (lambda table: unfold(table).renamed(text, TEXT)) if is_ranked else None


def with_what_the_task_holds(responses: Members) -> tuple[Members, list[str]]:
    """Give each response its part of a task's {"r1": 4}, [{"id": "r1", "score": 4}] or [4, 5].

    Also returns the columns that went by a letter or a number, as {"A": 4} does.
    """
    cells, rest, by_place = responses.cells, responses.rest, []
    for column in map(names.Name, responses.rest.columns):
        first = from_json(first_cell(rest[column.name])) if column.name in rest else None
        if column.is_text or not isinstance(first, list | dict):
            continue
        name = column.name.removesuffix("s") if column.says(*names.PLURALS) else column.name
        by: str | None = ""
        if name in cells and name != column.name:
            continue  # the responses say so themselves
        if isinstance(first, dict) and column.says("map", "mapping"):  # {"A": "r2"} gives the order shown
            in_order = [[each[key] for key in sorted(each)] for each in map(as_object, rest[column.name])]
            rest = rest.drop(columns=paths.children(column.name, rest.columns))
            rest[column.name] = paths.objects(in_order, rest.index)
            continue
        if isinstance(first, dict) or isinstance(first[0], dict):
            by, values = _by_name(rest[column.name], responses)
        else:
            is_answer = column.is_placing or column.says("order") or column.role or column.is_an_order_shown
            is_score = not is_answer and not isinstance(first[0], str)
            is_for_each = is_score or column.stem in names.PLURALS
            values = _in_turn(rest[column.name], responses) if is_for_each else None
        if values is not None:
            added = paths.spread(pd.DataFrame({name: paths.objects(values)}))
            cells = cells.assign(**dict(added.items()))
            responses.sources.update(dict.fromkeys(added.columns, (column.name,)))
            rest = rest.drop(columns=[column.name, *paths.children(column.name, rest.columns)])
            by_place += list(added.columns) if by is None else []
    spent = [name for name in cells if name != TEXT and paths.children(name, cells.columns)]
    responses = replace(responses, cells=cells.drop(columns=spent), rest=rest.copy(deep=False))
    return responses, [name for name in by_place if name not in spent]


def _in_turn(cells: pd.Series, responses: Members) -> list[object] | None:
    values: list[object] = []
    for own, size in zip(map(as_list, cells), responses.sizes.tolist(), strict=True):
        if len(own) > size:
            return None
        values += own + [None] * (size - len(own))
    return values


def _by_name(cells: pd.Series, responses: Members) -> tuple[str | None, list[object] | None]:
    """The responses' column by which every entry names one, and the entry for each."""
    entries = list(map(_entries, cells.tolist()))
    for by in rankings.naming_columns(responses) if any(entries) else ():
        values: list[object] = []
        for own, keys in zip(entries, rankings.keys_by_task(responses, by), strict=True):
            first = 0 if "0" in own else 1
            slots = {rankings.slot_of(name, keys, first): value for name, value in own.items()}
            if None in slots:
                break
            values += map(slots.get, range(len(keys)))
        else:
            return by, values
    return None, None


def _entries(cell: object) -> dict[str, object]:
    entries = {name: value for name, value in as_object(cell).items() if value is not None}
    for each in map(as_object, as_list(cell)):
        key = next((key for key in (*rankings.IDS, "model") if key in each), None)
        if key is not None and len(each) > 1:
            entries[cell_text(each[key])] = {name: each[name] for name in each if name != key}
    return {cell_text(name).casefold(): value for name, value in entries.items()}
