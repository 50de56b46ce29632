"""Find a task's several responses and the answers about them, and give the view of them that fits."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, messages, names, paths, rankings
from audit_helpers.reading.cells import (
    as_list,
    as_number,
    as_object,
    cell_text,
    first_cell,
    from_json,
    is_filled,
    sample,
)
from audit_helpers.reading.chats import sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.contents import holds_numbers, holds_prose, is_a_score, may_be_a_raters
from audit_helpers.reading.formats.base import ANSWER, REASON, RESERVED, Flat
from audit_helpers.reading.layout import FORMS, SIDED, each_as, flag, listed, style_columns
from audit_helpers.reading.paths import Family, Members
from audit_helpers.reading.rankings import TEXT, UNPLACED, Coding, Placed, as_pairs, as_rows
from audit_helpers.settings import Settings

Unfold = Callable[[pd.DataFrame], Members]

_TEXTS = (*names.RESPONSES, "content", "body", "message", "messages", "html", "title")
_SHOWN = ("position", "display_position", "shown_position", "display_index", *names.DISPLAY_ORDERS)
_ANSWERS = (*FORMS, "choice")
_MOST_GRADES = 11


def find_responses(flat: Flat, settings: Settings) -> Callable[[Flat], Flat] | None:
    """The step to pairs or ratings, for a table whose rows are not yet either."""
    unfold = _in_a_list(flat) or _in_columns(flat, settings)
    return Tasks(unfold, settings) if unfold else None


def _in_a_list(flat: Flat) -> Unfold | None:
    def of_list(table: pd.DataFrame, column: str, text: str) -> Members:
        members = paths.of_list(table, column)
        members.sources[text] = (f"{column}[].{text}".removesuffix(f".{column}"),)
        return members.renamed(text, TEXT)

    table = flat.table
    head, is_list, tail = flat.paths.get("response", "").partition("[]")
    if is_list and (column := names.find(table.columns, head)):
        return partial(of_list, column=column, text=tail.lstrip(".") or column)
    if {"response", "response_a"} & set(flat.paths) or names.has_responses(table.columns):
        return None
    for column in contents.lists(table):
        is_named = names.stem(column).endswith(names.SEVERAL_RESPONSES)
        is_other = names.is_text(column) or sample_chats(table[column]) or names.named(table, _TEXTS)
        cells = paths.of_list(table[[column]].iloc[: paths.SAMPLE], column).cells
        texts = names.named(cells, (*_TEXTS, names.stem(column)) if is_named else () if is_other else _TEXTS)
        if text := next((own for own in texts if _holds_texts(cells[own], flat)), None):
            return partial(of_list, column=column, text=text)
    return None


def _in_columns(flat: Flat, settings: Settings) -> Unfold | None:
    """Two responses with a choice between them are a pair already, and are left as they are."""
    table, mapped = flat.table, flat.paths
    found = paths.families(*table.columns)
    # Each two columns that the settings name as side a's and side b's are a family, whatever they are called.
    sides = {own[0]: own for own in style_columns(settings) if len(own) == 2}
    sides |= {kind: [mapped.get(f"{kind}_{side}", "") for side in "ab"] for kind in (*SIDED, "score")}
    sides = {name: [names.find(table.columns, own) or "" for own in two] for name, two in sides.items()}
    sided = [Family(f"{name}{{n}}", {"a": a, "b": b}) for name, (a, b) in sides.items() if a and b]
    texts = _family_of_texts(flat, found, sided)
    models = [own for own in found if names.stem(own.name) in names.MODELS]
    asked = list(map(mapped.get, FORMS))
    placing = [own for own in found if _form_of(own.name, table[own.first]) or own.path in asked]
    scores = {own.path: table[own.first].rename(own.name) for own in (*sided, *found)}
    rated = [own for own in (*sided, *found) if own.name == "score" or is_a_score(scores[own.path], settings)]
    if texts is None and (mapped.get("response") or names.named(table, _TEXTS[:4])):
        rated = []  # they are several scores of one response
    lead = texts or next(iter(placing + models + rated), None)
    if lead is None or ("chosen" in lead.columns and names.has_responses(table.columns)):
        return None
    choices = names.named(table, (mapped.get("choice") or "choice", *names.VOTES))
    choices = [own for own in choices if not names.is_ranking(own) and is_filled(table[own])]
    choices = [own for own in choices if not any(own in family.columns.values() for family in rated)]
    if len(lead.columns) > 2:
        is_mapped_pair = {"response_b", "choice"} <= set(flat.given) and choices
        if is_mapped_pair and contents.strange_choices(table[choices[0]], Spellings({})) == set():
            return None
    elif "chosen" not in lead.columns and not {"response", "ranking", "rank"} & set(mapped):
        may_be_rated = (rated or texts) and not contents.choice_columns(table, Spellings(settings.choices))
        is_rated = may_be_rated and any(map(holds_numbers, scores.values()))
        is_placed = placing or is_rated or any(map(names.is_ranking, table))
        if mapped.get("choice") != "" and (choices or not is_placed):
            return None
    return partial(_of_families, lead=lead, sided=sided, text=texts.name if texts else "")


def _family_of_texts(flat: Flat, found: list[Family], sided: list[Family]) -> Family | None:
    if path := flat.paths.get("response"):
        return paths.family_at(path, flat.table.columns)
    for pair in [own for own in sided if own.name == TEXT]:
        return next((own for own in found if [*own.columns.values()][:2] == [*pair.columns.values()]), pair)
    named = [own for name in _TEXTS for own in found if names.stem(own.name).removesuffix("s") == name]
    if any(map(names.is_placing, flat.table.columns)) and not names.has_responses(flat.table.columns):
        several = [own for own in found if len(own.columns) > 2 and not names.is_text(own.name)]
        named += [own for own in several if holds_prose(flat.table[own.first]) and not own.is_numbered]
    return next((own for own in named if _holds_texts(flat.table[own.first], flat)), None)


def _holds_texts(cells: pd.Series, flat: Flat) -> bool:
    """Columns called answer_1 and so on may hold the rater's. Beside a ranking or a pick, they were judged."""
    if flat.answers:
        return cells.name not in flat.answers
    return any(map(names.is_placing, flat.table.columns)) or not contents.holds_answers(cells, Spellings({}))


def _of_families(table: pd.DataFrame, lead: Family, sided: list[Family], text: str) -> Members:
    """A later batch may have more responses, or more that is known of them."""
    found = paths.families(*table.columns)
    lead = next((own for own in found if own.path == lead.path and own.first == lead.first), lead)
    group = [own for own in found if set(own.columns) <= set(lead.columns)]
    if len(lead.columns) == 2:
        lettered = [*sided, *(own for own in found if list(own.columns) == ["a", "b"])]
        relabelled = [dict(zip(lead.columns, own.columns.values(), strict=True)) for own in lettered]
        group = [*(Family(own.path, new) for own, new in zip(lettered, relabelled, strict=True)), *group]
    members = paths.of_families(table, [lead, *group]).renamed(text, TEXT)
    if "chosen" in lead.columns:
        won, lost = (from_json(first_cell(table[own])) for own in lead.columns.values())
        if isinstance(won, str) and isinstance(lost, list) and isinstance(lost[0], str):  # several lost
            cells = members.cells.assign(**{TEXT: members.cells[TEXT].map(from_json)}).explode(TEXT)
            labels, parent = members.labels[cells.index], members.parent[cells.index]
            members = replace(members, cells=cells.reset_index(drop=True), labels=labels, parent=parent)
        members.cells["choice"] = members.labels == "chosen"
    return members


def _form_of(name: str, cells: pd.Series) -> str | None:
    """Whether a column of the responses holds each one's rank, or a flag on the one that was picked."""
    if names.is_ranking(name):
        return "rank" if holds_numbers(cells) else None
    is_pick = (names.is_placing(name) and not names.subject(name)) or contents.role_of(name)
    return "best" if is_pick and is_filled(cells) and rankings.are_flags(cells) else None


@dataclass
class Tasks:
    """A step from rows that each hold several responses. What the first batch settles holds for the rest."""

    unfold: Unfold
    settings: Settings
    _codings: dict[str, Coding] = field(default_factory=dict)
    _are_rated: bool | None = None

    def __call__(self, flat: Flat) -> Flat:
        responses = _with_keyed_columns(self.unfold(flat.table))
        key, known = self._key(responses), [*responses.cells, *responses.rest]
        order, shown = self._order_shown(responses)
        if key and key not in (order, *responses.cells):
            raise InputError(f"{flag('response_key', key)} names no key. There are: {listed(known)}.")
        if shown is not None and key == order:
            seen = np.lexsort((shown, responses.parent))
            cells = responses.cells.take(seen).reset_index(drop=True)
            responses, shown = replace(responses, cells=cells, labels=responses.labels[seen]), None
        flat = replace(flat, given={name: own for name, own in flat.given.items() if name != "response_key"})
        mapped = {responses.column(path): name for name, path in flat.paths.items() if name in _ANSWERS}
        answers = self._answers_of_tasks(flat, responses) | _answers_in(responses, mapped)
        if shown is not None and key is None and responses.list_name:
            self._refuse_two_orders(responses, order, shown)
        mapped = {responses.column(path): name for name, path in flat.paths.items() if name in _ANSWERS}
        answers, notes = _one_for_each_subject(answers, mapped)
        own = tuple(name for name in answers if may_be_a_raters(name) or name in mapped)
        if self._are_rated is None:
            is_asked = flat.given.get("rating") and not any(map(flat.given.get, _ANSWERS))
            self._are_rated = bool(is_asked) or (not own and self._is_rated(flat, responses))
        if TEXT in responses.cells:
            source = next(own for own in responses.sources[TEXT] if own != "{n}")
            guess = f'Read the responses from "{source}".'
            flat = replace(flat, columns={TEXT: TEXT, **flat.columns}, guesses=(*flat.guesses, guess))
        styles = {responses.column(two[0]): two for two in style_columns(self.settings) if len(two) == 2}
        if self._are_rated:
            for name in responses.cells.columns.intersection(list(styles)):
                responses = responses.renamed(name, styles[name][0])
            responses.rest[ANSWER] = np.arange(len(responses.rest))
            rows = as_rows(replace(flat, shared=(*flat.shared, *responses.rest)), responses.filled())
            return replace(rows, questions=self._scores(responses))
        sides_recorded = flat.sides_recorded and "chosen" not in responses.labels[:1]
        flat = replace(flat, shared=(*flat.shared, *notes), notes=(*flat.notes, *notes.values()))
        flat = replace(flat, questions=own, sides_recorded=sides_recorded)
        return as_pairs(flat, responses, answers, shown, styles)

    def _key(self, responses: Members) -> str | None:
        path = self.settings.columns.get("response_key")
        return path and responses.column(path)

    def _refuse_two_orders(self, responses: Members, order: str, shown: np.ndarray) -> None:
        """A letter may count along the list or along the screen, unless the order shown is in letters too."""
        by_place = [name for name, own in self._codings.items() if own.by is None and own.form != "rank"]
        is_shuffled = ((np.diff(shown) < 0) & (np.diff(responses.parent) == 0)).any()
        if by_place and order not in by_place and is_shuffled:
            raise rankings.key_in_doubt(by_place[0], order)

    def _order_shown(self, responses: Members) -> tuple[str, np.ndarray | None]:
        """The column that gives each response's place on the screen, and those places."""
        if "chosen" in responses.labels[:1]:
            # An order that depends on the texts alone, so that it tells nothing of the choice.
            texts = messages.responses(responses.cells[TEXT])
            return TEXT, np.array([zlib.crc32(text.encode()) for text in texts])
        for column in names.named(responses.cells, _SHOWN):
            if holds_numbers(responses.cells[column]):
                return column, as_number(responses.cells.pop(column)).to_numpy()
        for column in names.named(responses.rest, names.DISPLAY_ORDERS):
            if placed := self._placed(responses, column, "ranking"):
                del responses.rest[column]
                return column, placed.places
        return "", None

    def _answers_of_tasks(self, flat: Flat, responses: Members) -> dict[str, Placed]:
        """The task's columns that name its responses. One that is mapped as the answer, or so called, has to."""
        given = sorted(flat.paths.items(), key=lambda entry: entry[0] != "worst")  # a form outweighs it
        mapped = {names.find(responses.rest.columns, path): name for name, path in given}
        found = {}
        for column in responses.rest.columns.difference([*RESERVED, *flat.shared], sort=False):
            name = mapped.get(column)
            is_asked = name in (*_ANSWERS, *contents.ROLES) or column in (flat.answers or ())
            may_answer = names.is_placing(column) or names.is_quality(column) or contents.role_of(column)
            if is_asked or (may_answer and not name and "second" not in names.words(column)):
                must = name in _ANSWERS or names.stem(column) in ("ranking", "best")
                found[column] = self._placed(responses, column, name if name in FORMS else None, must)
        return {column: placed for column, placed in found.items() if placed}

    def _placed(self, responses: Members, column: str, form: str | None, must: bool = False) -> Placed | None:
        cells, spellings = responses.rest[column], Spellings(self.settings.choices)
        if REASON in responses.rest:
            cells = cells.astype(object).where(responses.rest[REASON].fillna("") == "", None)
        if column not in self._codings and is_filled(cells) and not contents.holds_objects(cells):
            # A pre-label or a review is written as the answers are.
            like = next(iter(self._codings.values()), None) if contents.role_of(column) else None
            if coding := rankings.find_coding(
                responses, cells, form, like, spellings, must, self._key(responses)
            ):
                self._codings[column] = coding
        coding = self._codings.get(column)
        return rankings.from_answers(responses, cells, coding, spellings) if coding else None

    def _scores(self, responses: Members) -> tuple[str, ...]:
        own = [name for name in responses.cells if name != TEXT and not contents.role_of(name)]
        return tuple(name for name in own if is_a_score(responses.cells[name], self.settings, any_name=True))

    def _is_rated(self, flat: Flat, responses: Members) -> bool:
        """For responses that no answer places. Of two, some column may still hold a choice."""
        rest = responses.rest.drop(columns=[*RESERVED, *flat.shared], errors="ignore")
        choice = flat.paths.get("choice")
        is_rated = bool(self._scores(responses) or flat.paths.get("rating") or flat.paths.get("score_a"))
        placing, doubts = [], []
        for own, cells in rest.items():
            may_name = not (names.is_text(own) or holds_numbers(cells)) and len(set(sample(cells))) > 1
            may_name &= may_be_a_raters(own.replace("order", ""))
            if may_name and self._placed(responses, own, "ranking"):
                placing.append(own)
            inner = as_object((as_list(first_cell(cells)) or [None])[0])
            is_graded = names.is_quality(own) or names.stem(own) in names.RATINGS
            is_graded &= len(set(sample(cells))) <= _MOST_GRADES
            is_placing = any(map(names.is_placing, [own, *map(str, inner)]))
            if may_be_a_raters(own) and is_filled(cells) and (is_placing or is_graded):
                doubts.append(own)
        doubts = placing + doubts
        if is_rated and not choice and (not doubts or choice == ""):
            return True
        choices = contents.choice_columns(rest, Spellings(self.settings.choices))
        choices += names.named(rest, names.CHOICES)
        if np.bincount(responses.parent).max(initial=0) == 2 and (not is_rated or choices or choice):
            return False
        cause = "each row has several responses, but no ranking, pick or rating of them was found."
        if is_rated and doubts:
            cause = f'each response has a rating, but "{doubts[0]}" may say which of them won.'
        remedy = "Name it with --map ranking=COLUMN, --map best=COLUMN or --map rating=PATH."
        readings = each_as("ranking", placing) + each_as("choice", [*doubts[:1], ""])
        raise InputError(cause, remedy, code="many_responses", readings=readings)


def _answers_in(responses: Members, mapped: Mapping[str, str]) -> dict[str, Placed]:
    """Take out of the responses each column of ranks or flags. As choices, they are called ranking or winner."""
    ties = [own for own in responses.rest if names.subject(own) == {"tie"}]
    found = {}
    for column in list(responses.cells.columns):
        cells = responses.cells[column].set_axis(responses.rest.index[responses.parent])
        if not (form := mapped.get(column) or _form_of(column, cells)):
            continue
        words = [word for word in names.words(column) if word not in names.ANSWER_WORDS]
        if form in ("rank", "ranking") or not rankings.are_flags(cells):
            name, placed = "_".join([*words, "ranking"]), rankings.from_ranks(cells)
        else:
            name = "choice" if column == "choice" else "_".join(words) or "winner"
            placed = rankings.from_flags(responses, cells, responses.rest.pop(ties.pop()) if ties else None)
        found[name] = placed
        responses.sources[name] = (column, *responses.sources.pop(column, ()))
        del responses.cells[column]
    return found


def _one_for_each_subject(
    found: dict[str, Placed], mapped: Mapping[str, str]
) -> tuple[dict[str, Placed], dict[str, str]]:
    """The user's column, else a ranking, else a pick; and a note on each other. A best and a worst are one answer."""
    worst = {name for name in found if names.WORST_WORDS & {mapped.get(name), *names.words(name)}}
    first: dict[frozenset[str], str] = {}
    kept, notes = dict[str, Placed](), dict[str, str]()
    for name in sorted(found, key=lambda own: (own not in mapped, own in worst, found[own].is_pick)):
        other = first.setdefault(frozenset() if name in mapped else names.subject(name), name)
        if other == name:
            kept[name] = found[name]
        elif name in worst and kept[other].is_pick:
            places = np.where(kept[other].places == UNPLACED, -found[name].places, kept[other].places)
            kept[other] = replace(kept[other], places=places)
            notes[name] = f'"{other}" and "{name}" were read together, as the best and the worst.'
        elif other in mapped or name in worst or found[name].is_pick > kept[other].is_pick:
            notes[name] = f'"{name}" was not read, since "{other}" holds the answers.'
        else:
            kept[name] = found[name]
    return kept, notes


def _with_keyed_columns(responses: Members) -> Members:
    """Give the responses what the task holds for each: {"r1": 4}, [{"id": "r1", "score": 4}] or [4, 5]."""
    cells, rest = responses.cells, responses.rest
    for column in rest.columns:
        first = from_json(first_cell(rest[column])) if column in rest else None
        if not isinstance(first, list | dict) or names.is_text(column):
            continue
        name = column.removesuffix("s") if names.stem(column) in names.PLURALS else column
        if isinstance(first, dict) or isinstance(first[0], dict):
            values = _by_name(rest[column], responses)
        else:
            is_answer = names.is_placing(column) or "order" in names.words(column) or contents.role_of(column)
            is_score = not is_answer and not isinstance(first[0], str)
            lists = list(map(as_list, rest[column]))
            sizes = np.bincount(responses.parent, minlength=len(rest))
            values = None
            if (name != column or is_score) and (sizes >= list(map(len, lists))).all():
                padded = (own + [None] * (size - len(own)) for own, size in zip(lists, sizes, strict=True))
                values = list(chain.from_iterable(padded))
        if values is not None:
            added = paths.spread(pd.DataFrame({name: paths.objects(values)}))
            cells = cells.assign(**dict(added.items()))
            responses.sources.update(dict.fromkeys(added.columns, (column,)))
            rest = rest.drop(columns=[column, *paths.children(column, rest.columns)])
    spread = [own for own in cells if own != TEXT and paths.children(own, cells.columns)]
    return replace(responses, cells=cells.drop(columns=spread), rest=rest.copy(deep=False))


def _by_name(cells: pd.Series, responses: Members) -> list[Any] | None:
    entries = list(map(_entries, cells.tolist()))
    for by in rankings.naming_columns(responses) if any(entries) else ():
        values: list[Any] = []
        for own, keys in zip(entries, rankings.keys_by_task(responses, by), strict=True):
            slots = {rankings.slot_of(name, keys, int("0" not in own)): value for name, value in own.items()}
            if None in slots:
                break
            values += map(slots.get, range(len(keys)))
        else:
            return values
    return None


def _entries(cell: object) -> dict[str, object]:
    entries = {name: value for name, value in as_object(cell).items() if value is not None}
    for each in map(as_object, as_list(cell)):
        key = next((key for key in (*rankings.IDS, "model") if key in each), None)
        if key is not None and len(each) > 1:
            entries[cell_text(each[key])] = {name: each[name] for name in each if name != key}
    return {cell_text(name).casefold(): value for name, value in entries.items()}
