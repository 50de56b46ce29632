"""Find a task's several responses and the answers about them, and give the view of them that fits."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, messages, names, paths, rankings, roles
from audit_helpers.reading.cells import as_number, cell_text, first_cell, from_json, is_filled
from audit_helpers.reading.chats import sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import REASON, RESERVED, Flat
from audit_helpers.reading.own_columns import style_columns
from audit_helpers.reading.paths import Family, Members
from audit_helpers.reading.rankings import UNPLACED, Coding, Placed
from audit_helpers.reading.views import TEXT, as_pairs, as_rows
from audit_helpers.settings import Settings

_TEXTS = (*names.lone_names("response"), "content", "body", "message", "messages", "html", "title")
_FORMS = ("ranking", "rank", "best", "worst", "choice")
"""The plain names of an answer about several responses."""
_SHOWN = (
    "position",
    "display_position",
    "shown_position",
    "display_index",
    "shown_at",
    *names.DISPLAY_ORDERS,
)
_SAMPLE = 500


def find_responses(flat: Flat, settings: Settings) -> Callable[[Flat], Flat] | None:
    """The step to pairs or ratings, for a table whose rows are not yet either."""
    found = _in_a_list(flat) or _in_columns(flat)
    return None if found is None else Tasks(*found, settings)


def _in_a_list(flat: Flat) -> tuple[Callable[[pd.DataFrame], Members], str | None] | None:
    table, (head, is_list, tail) = flat.table, flat.paths.get("response", "").partition("[]")
    if is_list and (column := names.find(table.columns, head)):
        return partial(paths.of_list, column=column), tail.lstrip(".") or column
    if {"response", "response_a"} & set(flat.paths) or names.has_responses(table.columns):
        return None
    for column in contents.lists(table):
        is_named = names.stem(column).endswith(names.SEVERAL_RESPONSES)
        if is_named or not (
            names.is_text(column) or sample_chats(table[column]) or names.named(table, _TEXTS)
        ):
            cells = paths.of_list(table[[column]].iloc[:_SAMPLE], column).cells
            texts = [*names.named(cells.columns, _TEXTS), *([column] if is_named and column in cells else [])]
            if text := next((own for own in texts if _holds_texts(cells[own], table)), None):
                return partial(paths.of_list, column=column), text
    return None


def _in_columns(flat: Flat) -> tuple[Callable[[pd.DataFrame], Members], str | None] | None:
    """Two responses with a choice between them are a pair already, and are left as they are."""
    table, mapped = flat.table, flat.paths
    found = paths.families(table.columns)
    texts = paths.family_at(mapped.get("response", ""), table.columns)
    if "response" in mapped and texts is None:
        return None
    named = [own for own in found if mapped.get("response_a") == next(iter(own.columns.values()))]
    named += [
        own for name in _TEXTS for own in found if names.stem(own.name).removesuffix("s") == names.key(name)
    ]
    texts = texts or next((own for own in named if _holds_texts(_first(table, own), table)), None)
    choices = (mapped.get("choice") or "choice", *names.synonyms("choice"), *names.WEAK_CHOICES)
    has_choice = any(not _is_a_ranking(own) for own in names.named(table.columns, choices))
    placing = [
        own
        for own in found
        if own.path in (mapped.get("rank"), mapped.get("best"))
        or (not has_choice and "score_a" not in mapped and _form_of_attribute(own.name, _first(table, own)))
    ]
    if texts is not None and "chosen" in texts.columns and names.has_responses(table.columns):
        return None
    if (
        texts is not None
        and len(texts.columns) == 2
        and "chosen" not in texts.columns
        and "response" not in mapped
    ):
        is_ranked = {"ranking", "rank"} & set(mapped) or (
            not has_choice and any(map(_is_a_ranking, table.columns))
        )
        if not is_ranked:
            return (partial(paths.of_families, group=placing[:1]), None) if placing else None
    models = [
        own for own in found if names.named([own.name], names.lone_names("model")) and len(own.columns) > 2
    ]
    lead = texts or next(iter(placing + models), None)
    if lead is None or (len(lead.columns) > 2 and _is_about_the_first_two(flat)):
        return None

    def unfold(table: pd.DataFrame) -> Members:
        """A later batch may have more responses, or more that is known of them."""
        found = paths.families(table.columns)
        first = next((own for own in found if own.path == lead.path), lead)
        return paths.of_families(
            table, [first, *(own for own in found if set(own.columns) <= set(first.columns))]
        )

    return unfold, texts.name if texts else None


def _holds_texts(cells: pd.Series, table: pd.DataFrame) -> bool:
    """Columns called answer_1 and so on may hold the rater's. Beside a ranking or a pick, they are what was judged."""
    is_placed = any(set(names.words(own)) & (names.RANKING_WORDS | names.PICK_WORDS) for own in table.columns)
    return is_placed or not contents.holds_answers(cells, Spellings({}))


def _first(table: pd.DataFrame, family: Family) -> pd.Series:
    return table[next(iter(family.columns.values()))]


def _is_about_the_first_two(flat: Flat) -> bool:
    """Whether the user has named two responses, and a choice that never names another."""
    column = names.find(flat.table.columns, flat.given.get("choice", ""))
    is_pair = column and "response_b" in flat.given and not _is_a_ranking(column)
    return bool(is_pair) and contents.strange_choices(flat.table[column], Spellings({})) == set()


def _is_a_ranking(name: str) -> bool:
    return not names.RANKING_WORDS.isdisjoint(names.words(name))


def _form_of_attribute(name: str, cells: pd.Series) -> str | None:
    """Whether a column of the responses holds each one's rank, or a flag on the one that was picked."""
    words = set(names.words(name))
    if _is_a_ranking(name) and contents.holds_numbers(cells):
        return "rank"
    is_pick = words & names.PICK_WORDS and not _subject(name) - names.WORST_WORDS
    return (
        "best"
        if (is_pick or roles.role_of(name)) and is_filled(cells) and rankings.are_flags(cells)
        else None
    )


def _subject(name: str) -> frozenset[str]:
    """What an answer is about, or whose it is: the same for tone_ranking and best_tone."""
    return frozenset(names.words(name)) - names.ANSWER_WORDS


@dataclass
class Tasks:
    """A step from rows that each hold several responses. What the first batch settles holds for the rest."""

    unfold: Callable[[pd.DataFrame], Members]
    text: str | None
    settings: Settings
    _codings: dict[str, Coding] = field(default_factory=dict)
    _are_rated: bool | None = None

    def __call__(self, flat: Flat) -> Flat:
        responses = self._responses(flat)
        mapped = {name: responses.column(path) for name, path in flat.paths.items()}
        shown = self._order_shown(responses)
        answers, notes = self._answers(flat, responses, mapped)
        own = [name for name in answers if contents.may_be_a_raters(name) or name in map(mapped.get, _FORMS)]
        if self._are_rated is None:
            self._are_rated = self._is_rated(flat, responses, own, mapped)
        lead = {TEXT: TEXT} if TEXT in responses.cells else {}
        guesses = tuple(
            f'Read "{source[0]}" as the responses.' for source in map(responses.sources.get, lead) if source
        )
        flat = replace(flat, columns=lead | dict(flat.columns), guesses=flat.guesses + guesses)
        if self._are_rated:
            return as_rows(flat, responses.filled())
        spent = [name for name in responses.cells if name in answers]
        responses = replace(responses, cells=responses.cells.drop(columns=spent))
        responses = replace(responses, rest=responses.rest.drop(columns=list(notes), errors="ignore"))
        answers = {_name_of_choices(name, name in spent): placed for name, placed in answers.items()}
        renamed = {name: _name_of_choices(name, name in spent) for name in own}

        def with_one_choice(paths: Mapping[str, str]) -> dict[str, str]:
            choice = [renamed[mapped[name]] for name in _FORMS if name in paths and mapped[name] in renamed]
            kept = {name: path for name, path in paths.items() if not (choice and name in _FORMS)}
            return kept | {
                "worst" if set(paths) & set(_FORMS) == {"worst"} else "choice": own for own in choice[:1]
            }

        flat = replace(
            flat,
            columns=with_one_choice(flat.columns),
            given=with_one_choice(flat.given),
            questions=tuple(renamed.values()),
            notes=(*flat.notes, *notes.values()),
            sides_recorded=flat.sides_recorded and "chosen" not in responses.labels[:1],
        )
        return as_pairs(flat, responses, answers, shown)

    def _responses(self, flat: Flat) -> Members:
        members = self.unfold(flat.table)
        cells, sources = members.cells, dict(members.sources)
        if self.text is not None and self.text in cells:
            cells = cells.drop(columns={TEXT} - {self.text}, errors="ignore").rename(
                columns={self.text: TEXT}
            )
            path = f"{members.list_name}[].{self.text}".removesuffix(f".{members.list_name}")
            sources[TEXT] = (path, self.text) if members.list_name else sources.pop(self.text)
        if "chosen" in members.labels[:1]:
            cells = cells.assign(choice=members.labels == "chosen")
        spread = [own for own in cells if own not in (TEXT, self.text) and paths.children(own, cells.columns)]
        texts = paths.children(self.text or TEXT, cells.columns)
        cells = cells.drop(
            columns=[*spread, *(own for own in texts if names.stem(own) in ("role", "content"))]
        )
        members = _with_keyed_columns(replace(members, cells=cells, sources=sources))
        # A style's two columns keep their names, which the settings use.
        styled = {members.column(own[0]): own for own in style_columns(self.settings) if len(own) == 2}
        return replace(
            members, kept_names={name: own for name, own in styled.items() if name in members.cells}
        )

    def _order_shown(self, responses: Members) -> np.ndarray | None:
        if "chosen" in responses.labels[:1]:
            # An order that depends on the texts alone, so that it tells nothing of the choice.
            return np.array([zlib.crc32(text.encode()) for text in messages.responses(responses.cells[TEXT])])
        for column in names.named(responses.cells.columns, _SHOWN):
            if contents.holds_numbers(responses.cells[column]):
                return as_number(responses.cells[column]).to_numpy()
        for column in names.named(responses.rest.columns, names.DISPLAY_ORDERS):
            if (placed := self._placed(responses, column, "ranking", is_named=False)) is not None:
                del responses.rest[column]
                return placed.places
        return None

    def _answers(
        self, flat: Flat, responses: Members, mapped: Mapping[str, str]
    ) -> tuple[dict[str, Placed], dict[str, str]]:
        """Each column that places the responses, and a note on each that another makes needless."""
        forms = {mapped[name]: name for name in reversed(_FORMS) if mapped.get(name)}
        asked = {*forms, *flat.questions, *(mapped.get(role) for role in roles.ROLES)}
        found: dict[str, Placed] = {}
        for column in responses.rest.columns.difference([*RESERVED, *flat.shared], sort=False):
            words = set(names.words(column))
            role = roles.role_of(column)
            may_answer = words & (names.RANKING_WORDS | names.PICK_WORDS) or role or names.is_quality(column)
            is_taken = column in mapped.values() or words & {"second", "third", "runner"}
            if column in asked or (not is_taken and (may_answer or column in (flat.answers or ()))):
                is_named = column in forms or names.stem(column) in ("ranking", "best")
                placed = self._placed(responses, column, forms.get(column), is_named)
                found |= {} if placed is None else {column: placed}
        ties = [own for own in responses.rest if set(names.words(own)) - names.ANSWER_WORDS == {"tie"}][:1]
        for column, cells in responses.cells.items():
            form = forms.get(column) or _form_of_attribute(column, cells)
            if form in ("rank", "ranking") or (form == "choice" and not rankings.are_flags(cells)):
                found[column] = rankings.from_ranks(cells.set_axis(responses.rest.index[responses.parent]))
            elif form:
                tied = responses.rest.pop(ties.pop()) if ties else None
                found[column] = rankings.from_flags(cells, responses.parent, tied, len(responses.rest))
        return _one_for_each_subject(found, forms)

    def _placed(self, responses: Members, column: str, form: str | None, is_named: bool) -> Placed | None:
        """None if the column's cells do not name responses. One that `is_named` as the answer has to."""
        cells, spellings = responses.rest[column], Spellings(self.settings.choices)
        if REASON in responses.rest:
            cells = cells.astype(object).where(responses.rest[REASON].fillna("") == "", None)
        if column not in self._codings:
            if not is_filled(cells) or paths.children(column, responses.rest.columns):
                return None
            coding = self._coding(responses, cells, form, is_named)
            if coding is None:
                return None
            self._codings[column] = coding
        coding = self._codings[column]
        keys = rankings.keys_by_task(responses.cells, responses.parent, len(cells), coding.by)
        return rankings.from_answers(cells, keys, coding, spellings)

    def _coding(
        self, responses: Members, cells: pd.Series, form: str | None, is_named: bool
    ) -> Coding | None:
        name, tasks = str(cells.name), min(len(cells), _SAMPLE)
        some = responses.cells.iloc[: np.searchsorted(responses.parent, tasks)]
        naming = [*names.named(some.columns, (*rankings.IDS, *names.lone_names("model"), "name", TEXT)), None]
        keys = {by: rankings.keys_by_task(some, responses.parent[: len(some)], tasks, by) for by in naming}
        first = (
            int(responses.labels[0]) if not responses.list_name and responses.labels[0].isdigit() else None
        )
        first = {"a2": 1, "b2": 0}.get(Spellings(self.settings.choices).declared("1") or "", first)
        said = form if form in ("ranking", "rank") else "best" if form in ("best", "worst") else None
        said = said or rankings.form_of(name)
        # A pre-label or a review is written as the answers are.
        like = next(iter(self._codings.values()), None) if roles.role_of(name) else None
        first = like.first if like and like.first is not None else first
        if like and like.form == "rank" and said is None:
            said = "rank"
        coding, share = rankings.find_coding(cells, said, keys, first)
        if coding.form == "rank" and share < 0.5:
            coding, share = rankings.find_coding(cells, "ranking", keys, first)
        if coding.by is None and contents.holds_numbers(cells):
            # Of two responses, 1 may mean either. And a number for a quality is its rating.
            is_index = form or not {"best", "index", "idx", "chosen", "selected"}.isdisjoint(
                names.words(name)
            )
            if not (is_index or (max(map(len, keys[None])) > 2 and said == "best")):
                return None
            return coding
        if said is None and like is None and coding == Coding("ranking", None, 1):
            rankings.refuse_order_or_ranks(cells, keys[None])
        return coding if is_named or share >= 0.8 else None

    def _is_rated(self, flat: Flat, responses: Members, own: list[str], mapped: Mapping[str, str]) -> bool:
        if own and not (mapped.get("rating") and not any(map(flat.given.get, _FORMS))):
            return False
        are_two = np.bincount(responses.parent).max(initial=0) == 2
        spellings = Spellings(self.settings.choices)
        choices = mapped.get("choice") or contents.choice_columns(responses.rest, spellings)
        if (
            are_two
            and not mapped.get("rating")
            and (choices or names.named(responses.rest, names.synonyms("choice")))
        ):
            return False
        if mapped.get("rating") or any(
            contents.is_a_score(cells, self.settings) for _, cells in responses.cells.items()
        ):
            unread = [
                own
                for own in responses.rest
                if set(names.words(own)) & (names.RANKING_WORDS | names.PICK_WORDS)
            ]
            if (
                mapped.get("rating")
                or "choice" in mapped
                or not any(is_filled(responses.rest[own]) for own in unread)
            ):
                return True
        elif are_two:
            return False
        tried = [own for own in responses.rest if own not in RESERVED and not names.is_text(own)]
        raise InputError(
            "each row has several responses, but no ranking, pick or rating of them was found.",
            "Name it with --map ranking=COLUMN, --map best=COLUMN or --map rating=PATH.",
            code="many_responses",
            readings=[
                *(
                    {"columns": {"ranking": own}}
                    for own in tried
                    if self._placed(responses, own, "ranking", False)
                ),
                *(
                    {"columns": {"rating": own}}
                    for own in responses.cells
                    if contents.holds_numbers(responses.cells[own])
                ),
            ],
        )


def _name_of_choices(column: str, is_of_responses: bool) -> str:
    """A column of ranks or flags has other cells once it holds choices, so it gets another name."""
    if not is_of_responses or column == "choice":
        return column
    subject = [word for word in names.words(column) if word not in names.ANSWER_WORDS]
    if _is_a_ranking(column):
        return "_".join([*subject, "ranking"])
    return "_".join(subject) or "winner"


def _one_for_each_subject(
    found: dict[str, Placed], forms: Mapping[str, str]
) -> tuple[dict[str, Placed], dict[str, str]]:
    """The user's column, else a ranking, else a pick. A best and a worst together are one answer."""

    def is_worst(name: str) -> bool:
        return forms.get(name) == "worst" or not names.WORST_WORDS.isdisjoint(names.words(name))

    first: dict[frozenset[str], str] = {}
    kept, notes = {}, {}
    for name in sorted(found, key=lambda own: (is_worst(own), own not in forms, found[own].is_pick)):
        other = first.setdefault(frozenset() if name in forms else _subject(name) - names.WORST_WORDS, name)
        if other != name and is_worst(name) and kept[other].is_pick:
            places = np.where(kept[other].places == UNPLACED, -found[name].places, kept[other].places)
            kept[other] = replace(kept[other], places=places)
            notes[name] = f'"{other}" and "{name}" were read together, as the best and the worst.'
        elif other != name and (found[name].is_pick > kept[other].is_pick or is_worst(name)):
            notes[name] = f'"{name}" was not read, as "{other}" says more.'
        else:
            kept[name] = found[name]
    return kept, notes


def _with_keyed_columns(responses: Members) -> Members:
    """Move to the responses what the task holds for each of them: {"r1": 4}, [{"id": "r1", "score": 4}] or [4, 5]."""
    cells, rest, sources = responses.cells, responses.rest, dict(responses.sources)
    sizes = np.bincount(responses.parent, minlength=len(rest))
    for column in rest.columns:
        first = (
            from_json(first_cell(rest[column])) if column in rest and rest[column].dtype.kind == "O" else None
        )
        if not isinstance(first, list | dict) or names.is_text(column):
            continue
        name = column.removesuffix("s") if names.stem(column) in names.PLURALS else column
        if isinstance(first, list) and not isinstance(first[0], dict):
            is_answer = set(names.words(column)) & (names.RANKING_WORDS | names.PICK_WORDS | {"order"})
            values = (
                None
                if is_answer or (isinstance(first[0], str) and name == column)
                else _in_turn(rest[column], sizes)
            )
        else:
            values = _by_name(rest[column], responses)
        if values is not None:
            added = paths.spread(pd.DataFrame({name: paths.objects(values)}))
            added = added.drop(columns=[name] if len(added.columns) > 1 else [])
            cells = cells.assign(**dict(added.items()))
            sources |= dict.fromkeys(added.columns, (column,))
            rest = rest.drop(columns=[column, *paths.children(column, rest.columns)])
    return replace(responses, cells=cells, rest=rest.copy(deep=False), sources=sources)


def _in_turn(cells: pd.Series, sizes: np.ndarray) -> list[Any] | None:
    lists = [own if isinstance(own := from_json(cell), list) and own else None for cell in cells.tolist()]
    if any(own is not None and not 1 < len(own) <= size for own, size in zip(lists, sizes, strict=True)):
        return None
    return [
        each for own, size in zip(lists, sizes, strict=True) for each in [*(own or ()), *[None] * size][:size]
    ]


def _by_name(cells: pd.Series, responses: Members) -> list[Any] | None:
    entries = list(map(_entries, cells.tolist()))
    for by in [*names.named(responses.cells.columns, (*rankings.IDS, *names.lone_names("model"))), None]:
        values: list[Any] = []
        for own, keys in zip(
            entries, rankings.keys_by_task(responses.cells, responses.parent, len(cells), by), strict=True
        ):
            slots = {
                rankings.slot_of(name, keys, 0 if "0" in own else 1): value for name, value in own.items()
            }
            if None in slots:
                break
            values += map(slots.get, range(len(keys)))
        else:
            return values if any(entries) else None
    return None


def _entries(cell: Any) -> dict[str, Any]:
    cell = from_json(cell)
    if isinstance(cell, dict):
        return {cell_text(name).casefold(): value for name, value in cell.items() if value is not None}
    entries = {}
    for each in cell if isinstance(cell, list) else ():
        key = next((key for key in (*rankings.IDS, "model") if isinstance(each, dict) and key in each), None)
        if key is not None and len(each) > 1:
            entries[cell_text(each[key]).casefold()] = {name: each[name] for name in each if name != key}
    return entries
