"""Find the answers about a task's several responses, and give the view of them that fits: pairs, or ratings."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from audit_helpers.errors import InputError, each_as
from audit_helpers.reading import messages, names, rankings, responses
from audit_helpers.reading.cells import as_list, as_number, as_object, listed
from audit_helpers.reading.columns import Column, columns_of
from audit_helpers.reading.flat import REASON, RESERVED, Flat, Step
from audit_helpers.reading.rankings import UNPLACED, Coding, FirstAnswers, Placed
from audit_helpers.reading.unfolding import TEXT, as_pairs, as_ratings

_ANSWERS = (*names.FORMS, "choice")
_MOST_GRADES = 11


def find_tasks(flat: Flat) -> Step | None:
    """The step to pairs or ratings, for a table whose rows are not yet either."""
    unfold = responses.in_a_list(flat) or responses.in_columns(flat) or responses.in_rows(flat)
    unfold = unfold or responses.in_a_list(flat, by_name=True)
    return _Tasks(unfold, flat.settings.columns.get("response_key")) if unfold else None


@dataclass
class _Tasks:
    """A step. What the first batch settles holds for the rest, and `flat` and `responses` are the latest's."""

    unfold: responses.Unfold
    key: str | None
    """The responses' column by which answers name them, if the user has said."""
    codings: dict[str, Coding] = field(default_factory=dict)
    are_rated: bool | None = None

    def __call__(self, flat: Flat) -> Flat:
        self.responses, by_place = responses.with_what_the_task_holds(self.unfold(flat.table))
        self.key = self.key and self.responses.column(self.key)
        given = {name: path for name, path in flat.given.items() if name != "response_key"}
        self.flat = flat = replace(flat, given=given, spans_rows=len(self.responses.rest) < len(flat.table))
        order, shown = self._order_shown(by_place)
        found = self._of_tasks() | self._of_responses()
        mapped = self._mapped()
        answers, unread = _one_for_each_subject(found, mapped)
        if shown is not None and self.key is None and self.responses.list_name:
            self._refuse_two_orders(order, shown, by_place)
        own = tuple(name for name in answers if name in mapped or names.Name(name).may_be_chosen)
        if self.are_rated is None:
            is_asked = given.get("rating") and not any(map(given.get, _ANSWERS))
            self.are_rated = bool(is_asked) or (not own and self._has_only_ratings())
        if TEXT in self.responses.cells:
            source = next(source for source in self.responses.sources[TEXT] if source != "{n}")
            guess = f'Read the responses from "{source}".'
            flat = replace(flat, fixed={TEXT: TEXT, **flat.fixed}, guesses=(*flat.guesses, guess))
        if self.are_rated:
            return replace(as_ratings(flat, self.responses), questions=self._scores())
        flat = replace(flat, shared=(*flat.shared, *unread), notes=(*flat.notes, *unread.values()))
        flat = replace(flat, questions=own, sides_recorded=flat.sides_recorded and order != TEXT)
        return as_pairs(flat, self.responses, answers, shown)

    def _has_only_ratings(self) -> bool:
        """For responses that no answer places. Of two, some column may still hold a choice."""
        paths, choice = self.flat.paths, self.flat.paths.get("choice")
        is_rated = bool(self._scores() or paths.get("rating") or paths.get("score_a"))
        doubts = [column for column in self._task_columns() if _may_say_who_won(column)]
        if is_rated and not choice and (not doubts or choice == ""):
            return True
        has_choices = self.flat.choices or self.flat.called(*names.CHOICES)
        if self.responses.sizes.max(initial=0) == 2 and (not is_rated or has_choices or choice):
            return False
        cause = "each row has several responses, but no ranking, pick or rating of them was found."
        if is_rated and doubts:
            cause = f'each response has a rating, but "{doubts[0].name}" may say which of them won.'
        remedy = "Name it with --map ranking=COLUMN, --map best=COLUMN or --map rating=PATH."
        readings = each_as("ranking", [column.name for column in doubts if not column.holds_numbers])
        readings += each_as("choice", [*(column.name for column in doubts[:1]), ""])
        raise InputError(cause, remedy, code="many_responses", readings=readings)

    def _task_columns(self) -> list[Column]:
        columns = columns_of(self.responses.rest, self.flat.settings)
        return [column for column in columns if column.name not in (*RESERVED, *self.flat.shared)]

    def _response_columns(self) -> list[Column]:
        """Indexed by their tasks' rows, for errors."""
        rows = self.responses.rest.index[self.responses.parent]
        return columns_of(self.responses.cells.set_axis(rows), self.flat.settings)

    def _mapped(self) -> dict[str, str]:
        """The columns that are mapped as the answer, to their plain names."""
        paths = self.flat.paths
        return {self.responses.column(paths[name]): name for name in paths if name in _ANSWERS}

    def _order_shown(self, by_place: list[str]) -> tuple[str, np.ndarray | None]:
        """The column that gives each response's place on the screen, and those places.

        If answers count along the screen, the responses are put in that order, as those `by_place` already are.
        """
        known = [*self.responses.cells, *self.responses.rest]
        order, shown = self._take_out_order()
        cells, parent = self.responses.cells, self.responses.parent
        if self.key and self.key not in (order, *cells):
            raise InputError(f"--map response_key={self.key} names no key. There are: {listed(known)}.")
        if shown is None or self.key != order:
            return order, shown
        seen = np.lexsort((shown, parent))
        in_order = cells.take(seen).reset_index(drop=True).assign(**dict(cells[by_place].items()))
        self.responses = replace(self.responses, cells=in_order, labels=self.responses.labels[seen])
        return order, None

    def _take_out_order(self) -> tuple[str, np.ndarray | None]:
        cells, rest = self.responses.cells, self.responses.rest
        if "chosen" in self.responses.labels[:1]:
            # An order that depends on the texts alone, so that it tells nothing of the choice.
            return TEXT, np.array([zlib.crc32(text.encode()) for text in messages.responses(cells[TEXT])])
        for column in self._response_columns():
            if (column.stem == "position" or column.is_an_order_shown) and column.holds_numbers:
                del cells[column.name]
                return column.name, as_number(column.cells).to_numpy()
        for column in columns_of(rest, self.flat.settings):
            is_likely = (column.is_an_order_shown or column.says("map", "mapping")) and not column.holds_flags
            if is_likely and not column.holds_numbers and (placed := self._placed(column, "ranking")):
                del rest[column.name]
                return column.name, placed.places
        return "", None

    def _refuse_two_orders(self, order: str, shown: np.ndarray, by_place: list[str]) -> None:
        """A letter or a number may count along the list or along the screen, unless the order is written alike."""
        unnamed = {name: coding.first is None for name, coding in self.codings.items() if coding.by is None}
        by_place += [name for name in unnamed if self.codings[name].form != "rank"]
        doubts = [name for name in by_place if unnamed.get(name, True) != unnamed.get(order)]
        is_shuffled = (np.diff(shown) < 0) & (np.diff(self.responses.parent) == 0)
        if doubts and is_shuffled.any():
            raise rankings.key_in_doubt(doubts[0], order)

    def _of_tasks(self) -> dict[str, Placed]:
        """The task's columns that name its responses. One that is mapped as the answer, or so called, has to."""
        paths = sorted(self.flat.paths.items(), key=lambda entry: entry[0] != "worst")  # a form outweighs it
        mapped = {names.find(self.responses.rest.columns, path): name for name, path in paths}
        found = {}
        for column in self._task_columns():
            name = mapped.get(column.name)
            is_asked = name in (*_ANSWERS, *names.ROLES) or column.name in (self.flat.answers or ())
            is_likely = (column.is_placing or column.is_quality) and not column.says("second")
            if column.role:  # a reviewer's marks for the work name no response
                is_likely = is_likely or column.answer_about == ""
                is_off = self.flat.paths.get(column.role) == ""
                is_likely &= not is_off and not column.says(*names.RATINGS, "grade")
            if is_asked or (is_likely and not name):
                must = name in _ANSWERS or column.stem in ("ranking", "best") or "{n}" in column.name
                found[column.name] = self._placed(column, name if name in names.FORMS else None, must)
        return {name: placed for name, placed in found.items() if placed}

    def _of_responses(self) -> dict[str, Placed]:
        """Takes out of the responses each column of ranks or flags. As choices, they are called ranking or winner."""
        rest, sources = self.responses.rest, self.responses.sources
        ties = [name for name in rest if names.Name(name).subject == {"tie"}]
        mapped, found = self._mapped(), {}
        for column in self._response_columns():
            if not (form := mapped.get(column.name) or responses.form_of(column)):
                continue
            subject = [word for word in column.words if word not in names.ANSWER_WORDS]
            if form in ("rank", "ranking") or not column.holds_flags:
                name = "_".join([*subject, "ranking"])
                found[name] = rankings.from_ranks(self.responses, column)
            else:
                subject += ["winner"] if column.role or not subject else []
                name = "choice" if column.name == "choice" else "_".join(subject)
                tie = rest.pop(ties.pop()) if ties else None
                found[name] = rankings.from_flags(self.responses, column.cells, tie)
            sources[name] = (column.name, *sources.pop(column.name, ()))
            del self.responses.cells[column.name]
        return found

    def _placed(self, column: Column, form: str | None, must: bool = False) -> Placed | None:
        if REASON in self.responses.rest:
            is_kept = self.responses.rest[REASON].fillna("") == ""
            column = replace(column, cells=column.cells.astype(object).where(is_kept, None))
        if column.name not in self.codings and column.is_filled and not column.holds_objects:
            # A pre-label or a review is written as the answers are.
            like = next(iter(self.codings.values()), None) if column.role else None
            if coding := FirstAnswers(self.responses, column, self.key, like).coding(form, must):
                self.codings[column.name] = coding
        return self.codings[column.name].read(self.responses, column) if column.name in self.codings else None

    def _scores(self) -> tuple[str, ...]:
        """Of a response, any column that fills a scale will do, unless it is a flag."""
        rated = [own for own in self._response_columns() if own.name != TEXT and not own.role and own.ratings]
        filling = [column for column in rated if column.scale not in (None, (0, 0), (0, 1))]
        filling = [column for column in filling if column.is_rated_by_a_person]
        return tuple(own.name for own in rated if own.is_a_score or own in filling)


def _may_say_who_won(column: Column) -> bool:
    inner = as_object(next(iter(as_list(column.first)), None))
    is_placing = column.is_placing or any(names.Name(str(key)).is_placing for key in inner)
    is_graded = (column.is_quality or column.stem in names.RATINGS) and len(set(column.texts)) <= _MOST_GRADES
    is_an_order = column.says("order", "ordering", "ordered", "sorted") and not column.holds_numbers
    return column.is_filled and (is_an_order or ((is_placing or is_graded) and column.may_be_chosen))


def _one_for_each_subject(
    found: dict[str, Placed], mapped: Mapping[str, str]
) -> tuple[dict[str, Placed], dict[str, str]]:
    """The user's column, else a ranking, else a pick; and a note on each other. A best and a worst are one answer."""
    worst = {name for name in found if {*names.WORST_WORDS, "least"} & {mapped.get(name), *names.words(name)}}
    # Beside such as annotator_choice, a final_choice may be a reviewer's.
    own = {name for name in found if name in mapped or names.Name(name).is_the_raters}
    first: dict[frozenset[str], str] = {}
    kept, notes = dict[str, Placed](), dict[str, str]()
    turn = {name: (name not in mapped, name in worst, name not in own, found[name].is_pick) for name in found}
    for name in sorted(found, key=turn.__getitem__):
        other = first.setdefault(frozenset() if name in own else names.Name(name).subject, name)
        if other == name:
            kept[name] = found[name]
        elif name in worst and kept[other].is_pick:
            places = np.where(kept[other].places == UNPLACED, -found[name].places, kept[other].places)
            kept[other] = replace(kept[other], places=places)
            notes[name] = f'"{other}" and "{name}" were read together, as the best and the worst.'
        elif other in own or name in worst or found[name].is_pick > kept[other].is_pick:
            notes[name] = f'"{name}" was not read, since "{other}" holds the answers.'
        else:
            kept[name] = found[name]
    return kept, notes
