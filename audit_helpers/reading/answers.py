"""Find the columns that hold the raters' answers, and say why any other that holds answers is not read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain

import pandas as pd

from audit_helpers.errors import InputError, Overrides, each_as
from audit_helpers.reading import names, paths
from audit_helpers.reading.cells import MISSING, as_text, listed, sample
from audit_helpers.reading.choices import Spellings, strength_of
from audit_helpers.reading.columns import APPROVALS, NO, Column
from audit_helpers.reading.flat import Flat
from audit_helpers.reading.layout import Dimension, Layout, asked_columns
from audit_helpers.reading.result import OVERALL
from audit_helpers.reading.shown import lone_response
from audit_helpers.settings import Settings

_WEAK_RATINGS = names.WEAK_CHOICES + names.keys("feedback user_feedback grade value liked reaction")
_GENERIC = (*names.CHOICES, *_WEAK_RATINGS, *names.RATINGS)
_FILLERS = {*names.RESPONSES, *names.RATINGS, *names.words("scores ratings annotations model human is")}
_YES_OR_NO = (0, 1)
_MOST_GRADES = 7


def find_answers(flat: Flat, layout: Layout) -> None:
    """Fill in `layout.kind`, and the columns of each dimension."""
    candidates = _Candidates(flat, layout)
    answer = candidates.answer
    layout.kind = "ratings" if answer == "rating" else "pairs"
    for name in ("choice", "swapped") if answer == "rating" else ("rating", *names.SIDED):
        layout.columns.pop(name, None)
        layout.off.add(name)
    if answer == "rating" and not layout.is_given("gold"):  # it may be a model answer, so its cells must show
        layout.columns.pop("gold", None)
        layout.guessed.discard("gold")
    if layout.is_open(answer) and (named := candidates.named_as_the_answer()):
        layout.guess(answer, named.name)
    chosen = candidates.dimensions()
    layout.dimensions = {name: Dimension(column.name) for name, column in chosen.items()}
    if len(chosen) > 1:
        layout.columns.pop("dimension", None)
    elif answer not in layout.columns:
        layout.guess(answer, layout.answers[0])
    for column in chosen.values():
        _settle_direction(column, layout)
    if answer == "choice":
        _add_scores(candidates, chosen)
        _add_strength(flat, layout)


class _Candidates:
    """The columns that raters may have filled in, and what the settings say of them."""

    def __init__(self, flat: Flat, layout: Layout) -> None:
        self.flat, self.layout = flat, layout
        self.columns = {column.name: replace(column, responses=layout.responses) for column in flat.columns}
        self.titles = _titles(flat.table.columns)
        self.is_paired = any(f"{kind}_a" in layout.columns for kind in names.SIDED)
        self.response = None if self.is_paired else lone_response(flat, layout)
        own = {column.name for column in flat.columns if not column.is_anothers(layout.columns["rater"])}
        own = own.intersection(flat.answers or own).difference(flat.shared).union(flat.questions)
        self.free = [column.name for column in layout.free(flat) if column.name in own]
        declared = [name for name in self.free if is_asked(self.titles[name], layout.settings)]
        self.asked = {*declared, *flat.questions}
        self.pairs = layout.pairs(self.free)
        self.groups = asked_columns(self.free, layout.settings)
        # A number for each response is a score, even where --choice gives that number a meaning.
        scores = [name for name in chain(*self.pairs) if self.columns[name].holds_numbers]
        ids = [name for name in chain(*self.pairs) if self.columns[name].says("id")]
        closed = {*self.groups, *scores, *ids} - self.asked | {self.response}
        self.open = [self.columns[name] for name in self.free if name not in closed]
        self.answer = "rating" if self._are_ratings() else "choice"
        rated = [column for column in self.open if self.answer == "rating" and column.ratings]
        chosen = [column for column in self.open if self.answer == "choice" and column.holds_choices]
        self.holding = rated + chosen

    def _called(self, wanted: Iterable[str]) -> list[Column]:
        """The filled columns that go by one of these names, and are not a part of some question's."""
        found = [column for column in names.called(self.open, wanted) if column.is_filled]
        return [column for column in found if self.titles[column.name] == names.steps(column.name)[-1]]

    def is_generic(self, column: Column) -> bool:
        """Whether it is called the choice, the rating or the like, and not after what it is about."""
        return names.stem(self.titles[column.name]) in _GENERIC

    def _are_ratings(self) -> bool:
        """Whether each row rates one response, with no sign that raters chose between two."""
        layout, scale = self.layout, self.layout.settings.scale
        if "choice" in layout.columns and not layout.is_given("rating"):
            return False
        if self.is_paired and (rating := layout.columns.get("rating")):
            cause = f'"{rating}" is one rating for two responses.'
            remedy = "If it rates one of them, name that one with --map response=COLUMN."
            readings = [{"columns": {"rating": "", "choice": rating}}]
            raise InputError(cause, remedy, code="rating_of_a_pair", readings=readings)
        if self.is_paired or "rating" in layout.columns:
            return not self.is_paired
        choices = [column for column in self.open if column.may_be_chosen and column.holds_choices]
        votes, named = self._called(names.CHOICES), self._called(names.RATINGS)
        may_choose = bool(votes) or any(self.columns[a] in self.open for a, _ in self.pairs)
        if self.response:
            # A column of A and B under any other name is more likely an experiment's arm.
            choices = [own for own in choices if self.is_generic(own) or own.is_quality or self.flat.answers]
            # A vote of up or down is a rating. One of 1 or 2 may still be a choice.
            may_choose = not named and any(column.holds_numbers for column in votes)
        if "choice" not in layout.off and (choices or (may_choose and not scale)):
            return False
        rated = [column for column in self.open if column.ratings]
        is_judged = self.flat.called(*names.MODELS) and any(column.is_quality for column in rated)
        return bool(named or (rated and (self.response or scale or is_judged)))

    def named_as_the_answer(self) -> Column | None:
        """The column that is called the choice or the rating, or the like. Two that differ are asked about."""
        answer = self.answer
        found = self._called([answer])
        for wanted in [names.VOTES] if answer == "choice" else [names.RATINGS, names.VOTES + _WEAK_RATINGS]:
            found = found or [column for column in self._called(wanted) if column in self.holding]
        if answer == "choice":  # whatever it holds, so that its answers are asked about
            found = found or self._called(names.CHOICES)
            found = found or names.called(self.open, [answer] if self.holding else names.VOTES)
        # Beside such as rater_choice, the label may be everyone's, or a model's.
        if own := [column for column in self.holding if column.is_named_as_own and column not in found]:
            rest = found or [column for column in self.holding if not column.subject]
            found = own if own[0].is_the_raters else own + rest
        if any(other.differs_from(found[0]) for other in found[1:]):
            rivals = [column.name for column in found]
            cause = f"several columns may hold the {answer}: {listed(rivals)}."
            raise InputError(cause, code=f"several_{answer}s", readings=each_as(answer, rivals))
        return found[0] if found else None

    def dimensions(self) -> dict[str, Column]:
        """The main column, and each other that holds such answers and has no reason against it."""
        main = self.columns.get(self.layout.columns.get(self.answer, ""))
        others = [column for column in self.holding if column != main and column.name not in self.asked]
        likely = list(filter(self._looks_like_a_raters, others))
        # An export's own questions are read whatever their answers, so that none is dropped uncounted.
        chosen = [column for column in self.open if column.name in self.asked] + ([main] if main else [])
        alike, by_reason = self._alike(likely, chosen), defaultdict(list)
        for column in others:
            may_be_rated = column.is_quality or column.is_ranking or column.is_rated_by_a_person
            if not (reason := self._why_not(column, main, likely, alike)):
                chosen.append(column)
            elif column.answer_about is None and (self.answer == "choice" or may_be_rated):
                by_reason[reason].append(column.name)
        for reason, unread in by_reason.items():
            self.layout.guesses.append(f"Did not read {listed(unread)} as answers, since {reason}.")
        if not chosen and not (self.flat.answers and len(chosen := self.open) == 1):
            raise self._no_answers()
        chosen = [column for column in self.columns.values() if column in chosen]
        # Of ratings of one size the first is the primary one, and "fluent" suits better than "robotic".
        chosen.sort(key=lambda column: self.answer == "rating" and not column.is_quality)
        has_overall = any(self.titles[column.name].lower() == OVERALL for column in chosen)
        titled = {}
        for column in chosen:
            title = OVERALL if self.is_generic(column) and not has_overall else self.titles[column.name]
            titled[column.name if title in titled else title] = column
        return titled

    def _why_not(self, column: Column, main: Column | None, likely: list[Column], alike: list[Column]) -> str:
        if column not in likely:
            return f"they do not look like the rater's own {self.answer}s"
        has_no_subject = not (column.subject or column.is_quality)
        is_a_rival = self.is_generic(column) or column.is_named_as_own or has_no_subject
        if main and ("dimension" in self.layout.columns or (is_a_rival and not main.is_quality)):
            return f'"{main.name}" holds the answers'
        if main and self.is_generic(main) and not (column.is_quality or self.flat.answers):
            return "they are not named for a quality, or in --dimension"
        return "" if column in alike else "they are written otherwise, and not in --dimension"

    def _looks_like_a_raters(self, column: Column) -> bool:
        """A column that is fixed for each rater is a cohort."""
        is_likely = column.may_be_chosen
        if self.answer == "rating":
            is_likely = column.is_rated_by_a_person and (column.is_quality or len(column.ratings) > 1)
            is_likely &= not column.is_ranking and not (column.role and "rating" in self.layout.columns)
        if column.is_quality or not is_likely:
            return is_likely
        cells, raters = as_text(column.cells), as_text(self.flat.table[self.layout.columns["rater"]])
        is_fixed = cells.groupby(raters.to_numpy()).nunique().max() == 1
        return not (is_fixed and cells.nunique() > 1 and len(cells) >= 4 * raters.nunique())

    def _alike(self, likely: list[Column], chosen: list[Column]) -> list[Column]:
        """Choices with no unknown answer of their own; or ratings of a quality, and those on such a one's scale."""
        if self.answer == "choice":
            unknown = set[str]().union(*(column.strange_choices or () for column in chosen))
            return [own for own in likely if not chosen or unknown.issuperset(own.strange_choices or ())]
        named = chosen + [column for column in likely if column.is_quality]
        scales = {column.scale for column in named or likely} - {None}
        families = [family.members for family in paths.families(*(column.name for column in chosen + likely))]
        rivals = [column.name for column in likely]
        is_unclear = scales == {_YES_OR_NO} or (len(scales) != 1 and len(likely) > 1)
        if is_unclear and not named and rivals not in families:
            cause = f"no column is named as the rating, which may be in: {listed(rivals)}."
            raise InputError(cause, code="several_ratings", readings=each_as("rating", rivals[:8]))
        scales.discard(_YES_OR_NO)  # many a flag is 0 or 1
        alike = {column.name for column in named + likely if column in named or column.scale in scales}
        alike = alike.union(*(family for family in families if alike.intersection(family)))
        return [column for column in likely if column.name in alike or not alike]

    def _no_answers(self) -> InputError:
        answer, does = "choice", "says which response was preferred"
        if self.response:
            answer, does = "rating", f'rates the response in "{self.response}"'
        scores = [(a, b) for a, b in self.layout.pairs(self.free, any_sides=True) if self.columns[a].ratings]
        readings: list[Overrides] = [{"columns": {"score_a": a, "score_b": b}} for a, b in scores]
        for column in [column for column in self.open if 1 < len(set(column.texts)) <= _MOST_GRADES][:5]:
            if column.name not in chain(*scores):
                readings += each_as("rank" if column.is_ranking else answer, [column.name])
        remedy = (
            "Add --map choice=COLUMN for a choice between two responses, --map rating=COLUMN for a rating of one, "
            "or --map score_a=COLUMN --map score_b=COLUMN for a rating of each. "
            f"The columns are: {listed(self.free or self.columns)}."
        )
        return InputError(f"no column was found that {does}.", remedy, code=f"no_{answer}", readings=readings)


def _titles(columns: Iterable[str]) -> dict[str, str]:
    """What each column's question is called: tone for Answer.tone, scores.tone or tone.rating."""
    steps = {column: names.steps(column) for column in columns}
    leaves = Counter(path[-1] for column, path in steps.items() if path[1:] and not names.Name(column).role)
    titles = {}
    for column, (*outer, last) in steps.items():
        is_named_outside = outer and (names.Name(outer[-1]).is_quality or leaves[last] > 1)
        title = outer[-1] if is_named_outside and names.stem(last) in _GENERIC else last
        titles[column] = title.removesuffix("_pref") or column
    return titles


def _settle_direction(column: Column, layout: Layout) -> None:
    """A column such as loser names the worse response. Where the user gives its answers meanings, those are final."""
    name, texts = column.name, sorted(set(column.texts))
    is_worse = column.says(*names.WORST_WORDS) and not column.says("best", "better", "winner", "up")
    is_worse |= "worsttobest" in names.key(name)
    is_beside_most = name.lower().replace("least", "most") in map(str.lower, layout.answers)
    is_worse |= column.says("least") and is_beside_most
    declared = [text for text in texts if column.spellings.declared(text) not in (None, "tie", "skip")]
    may_ask = len(layout.dimensions) == 1 and not (layout.is_given("choice") or layout.is_given("rating"))
    may_be_either = column.says("less", "least", "harmful", "toxic", "unsafe", "ascending")
    may_be_either |= is_worse and not any(map(Spellings({}).meaning, declared))
    if layout.kind == "ratings":
        if may_ask and is_worse and len(texts) <= 2 and not declared:
            cause = f'"{name}" may be high for a bad response, so a rise in it would be a fall in quality.'
            turned = {"choices": {text: "1" if text.lower() in NO else "0" for text in texts}}
            raise InputError(cause, code="direction", readings=[turned, *each_as("rating", [name])])
    elif name in layout.names_the_loser or (is_worse and not declared):
        layout.turn(name)
    elif may_ask and may_be_either:
        cause = f'"{name}" may name the better response, or the worse.'
        readings = each_as("worst", [name]) + each_as("choice", [name])
        raise InputError(cause, code="direction", readings=readings)


def _add_scores(candidates: _Candidates, chosen: dict[str, Column]) -> None:
    """Give each dimension of choices the rater's scores of its own name, and the overall one the likeliest."""
    layout = candidates.layout
    mapped = tuple(filter(None, map(layout.columns.get, ("score_a", "score_b"))))
    if len(mapped) == 1:
        raise InputError("only one of score_a and score_b is mapped.", "Map both.", code="one_side")
    scores = {OVERALL: mapped} if mapped else {}
    pairs = sorted(candidates.pairs.items(), key=lambda entry: "model" in entry[1])  # a model's come last
    for pair, shared in pairs if layout.is_open("score_a", "score_b") else ():
        score = replace(candidates.columns[pair[0]], name=shared)
        if not score.role and pair[0] not in candidates.groups and score.numbers and score.is_a_score:
            scores.setdefault("_".join(word for word in score.words if word not in _FILLERS) or OVERALL, pair)
    for name, column in chosen.items():
        fitting = [quality for quality in scores if names.key(quality) in names.key(name)]
        if len(chosen) == 1 or OVERALL in names.words(name):
            fitting += [quality for quality in scores if OVERALL in quality or quality == "quality"]
            if candidates.is_generic(column) or not column.is_quality:
                fitting += sorted(scores, key=lambda quality: "help" not in quality)
        if fitting:
            a, b = layout.dimensions[name].scores = scores[fitting[0]]
            if a != "score_a" and not mapped:
                layout.guesses.append(f'Read "{a}" and "{b}" as the rater\'s scores for {name}.')


def _add_strength(flat: Flat, layout: Layout) -> None:
    """Some forms ask which response is better, and then by how much."""
    for column in names.called(layout.free(flat), ("strength", "preference_strength", "how_much_better")):
        answers = set(map(str.lower, column.texts)) - {"tie", "none", *MISSING}
        if len(layout.dimensions) == 1 and len(answers) > 1 and None not in map(strength_of, answers):
            layout.strength = column.name
            layout.guesses.append(f'Read "{column.name}" as how much better the choice is.')
            return


def add_roles(flat: Flat, layout: Layout) -> None:
    """Give each dimension its gold, pre-label and review. Later batches may bring more of them."""
    dimensions = layout.dimensions
    # One right answer cannot hold for every dimension.
    overall = [name for name in dimensions if OVERALL in names.words(name)]
    mapped = [name for name in dimensions if dimensions[name].answers == layout.columns.get("choice")]
    main = [*overall, *mapped, *dimensions][0]
    filled = {column.name for column in flat.columns if column.name in layout.taken and column.is_filled}
    for role in [role for role in names.ROLES if layout.columns.get(role) in filled]:
        about = [name for name in dimensions if names.key(name) == names.stem(layout.columns[role])]
        dimensions[about[0] if about else main].roles.setdefault(role, layout.columns[role])
    closed = (*layout.off, names.Name(layout.columns["rater"]).role)
    for column in layout.free(flat):
        subject = column.answer_about
        about = [name for name in dimensions if subject in names.key(name)] if subject else [main]
        is_taken = not about or column.role in (*closed, *dimensions[about[0]].roles)
        if subject is None or is_taken or column.name in flat.shared:
            continue
        if _is_written_as(column, flat.table.get(dimensions[about[0]].answers, pd.Series()), layout):
            dimensions[about[0]].roles[column.role] = column.name
            if column.name != column.role:
                layout.guesses.append(f'Read "{column.name}" as the {column.role} for {about[0]}.')


def _is_written_as(column: Column, answers: pd.Series, layout: Layout) -> bool:
    """A column called review may as well hold a reviewer's remarks, or marks for the rater's work."""
    texts = [text for text in column.texts if text.lower() not in (*APPROVALS, *MISSING)]
    if column.says(*(("index", "order") if layout.kind == "ratings" else ("rating", "score", "grade"))):
        return False
    if layout.kind == "pairs":
        return bool(texts) and all(map(layout.spellings.meaning, set(texts) - set(sample(answers))))
    theirs, own = replace(column, cells=pd.Series(texts)), replace(column, cells=answers)
    if not own.numbers or not theirs.numbers:
        return bool(theirs.ratings) and own.numbers == theirs.numbers
    return min(own.numbers) - 2 <= min(theirs.numbers) and max(theirs.numbers) <= max(own.numbers) + 2


def is_asked(name: str, settings: Settings) -> bool:
    """Whether the settings name this dimension."""
    asked = filter(None, (settings.dimension, *settings.dimensions))
    return any(match_dimension(dimension, [name]) for dimension in asked)


def match_dimension(name: str, dimensions: Collection[str]) -> str | None:
    spellings = (name, name.removesuffix("_pref"), names.steps(name)[-1])
    return next(filter(None, (names.find(dimensions, spelling) for spelling in spellings)), None)
