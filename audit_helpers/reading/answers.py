"""Find the columns that hold the raters' answers, and say why any other that holds answers is not read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, names, paths
from audit_helpers.reading.cells import MISSING, as_text, is_filled, sample
from audit_helpers.reading.choices import Spellings, strength_of
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import SIDED, Layout, asked_columns, each_as, listed
from audit_helpers.reading.result import OVERALL
from audit_helpers.reading.shown import lone_response
from audit_helpers.settings import Settings

_WEAK_RATINGS = names.WEAK_CHOICES + names.keys("feedback user_feedback grade value liked reaction")
_GENERIC = (*names.CHOICES, *_WEAK_RATINGS, *names.RATINGS)
_FILLERS = {*names.RESPONSES, *names.RATINGS, *names.words("scores ratings annotations model human is")}
_EITHER_WAY = {"less", "least", "harmful", "toxic", "unsafe"}
"""Words in the name of a column that may point to the better response or to the worse."""
_YES_OR_NO = (0, 1)
_MOST_GRADES = 7


class Columns:
    """The columns that raters may have filled in, what each holds, and what the settings say of them."""

    def __init__(self, flat: Flat, layout: Layout) -> None:
        self.flat, self.table, self.layout = flat, flat.table, layout
        self.settings, self.spellings = layout.settings, layout.spellings
        others = {*flat.shared, *contents.inside_a_role(flat.table.columns, layout.columns["rater"])}
        own = set(flat.answers or flat.table) - others | set(flat.questions)
        self.free = [column for column in layout.free(flat.table) if column in own]
        self.names = _questions_of(flat.table.columns)
        declared = [own for own in self.free if is_asked(self.names[own], self.settings)]
        self.asked = [own for own in self.free if own in (*flat.questions, *declared)]
        self.groups = asked_columns(self.free, self.settings)
        # A number for each response is a score, even where --choice gives that number a meaning.
        paired = [own for own in chain(*layout.pairs(self.free)) if contents.holds_numbers(self.table[own])]
        self.open = [own for own in self.free if own in self.asked or own not in {*self.groups, *paired}]
        self.choices = [own for own in self.open if self.strange(own) is not None]

    def strange(self, column: str) -> set[str] | None:
        return contents.strange_choices(self.table[column], self.spellings)

    def ratings(self, column: str) -> list[float | str]:
        return contents.ratings_in(self.table[column], self.spellings)

    def called(self, wanted: Iterable[str]) -> list[str]:
        """The filled columns that go by one of these names, and are not a part of some question's."""
        found = [own for own in names.named(self.open, wanted) if self.names[own] == names.steps(own)[-1]]
        return [own for own in found if is_filled(self.table[own])]

    def is_generic(self, column: str) -> bool:
        """Whether it is called the choice, the rating or the like, and not after what it is about."""
        return names.stem(self.names[column]) in _GENERIC

    def is_a_raters(self, column: str) -> bool:
        """Whether the column may hold the rater's own answers. One that is fixed for each rater is a cohort."""
        is_quality = names.is_quality(column)
        if self.layout.kind == "pairs":
            is_likely = contents.may_be_a_raters(column)
        else:
            ratings = self.ratings(column)
            is_likely = contents.may_name_a_score(column, self.settings) and contents.from_a_person(ratings)
            is_likely &= is_quality or (len(ratings) > 1 and not names.is_ranking(column))
            is_likely &= not (contents.role_of(column) and "rating" in self.layout.columns)
        if is_quality or not is_likely:
            return is_likely
        cells, raters = as_text(self.table[column]), as_text(self.table[self.layout.columns["rater"]])
        most = cells.groupby(raters.to_numpy()).nunique().max()
        return not (most == 1 and cells.nunique() > 1 and len(self.table) >= 4 * raters.nunique())


def _questions_of(columns: Iterable[str]) -> dict[str, str]:
    """What each column's question is called: tone for Answer.tone, scores.tone or tone.rating."""
    steps = {own: names.steps(own) for own in columns}
    leaves = Counter(path[-1] for own, path in steps.items() if path[1:] and not contents.role_of(own))
    found = {}
    for column, (*outer, last) in steps.items():
        is_leaf = outer and names.stem(last) in _GENERIC and (names.is_quality(outer[-1]) or leaves[last] > 1)
        found[column] = (outer[-1] if is_leaf else last).removesuffix("_pref") or column
    return found


def find_answers(flat: Flat, layout: Layout) -> None:
    """Fill in `layout.kind`, the column of answers for each dimension, and what stands beside each."""
    columns = Columns(flat, layout)
    is_paired = any(f"{kind}_a" in layout.columns for kind in SIDED)
    response = None if is_paired else lone_response(flat.inputs, layout)
    if response and (ranks := flat.given.get("rank") or flat.given.get("ranking")):
        raise _ranks_in_rows(ranks)
    columns.open = [own for own in columns.open if own != response]
    rated = [] if is_paired else [own for own in columns.open if columns.ratings(own)]
    if _is_rated(columns, is_paired, response, rated):
        layout.kind, answer, holding = "ratings", "rating", rated
    else:
        answer, holding = "choice", columns.choices
    for name in ("choice", "gold", "swapped") if answer == "rating" else ("rating", *SIDED):
        layout.columns.pop(name, None)
        layout.off.add(name)
    if answer not in layout.columns and (named := _named(columns, answer, holding)):
        layout.guess(answer, named)
    chosen = _with_dimensions(columns, layout.columns.get(answer), holding) or columns.asked
    if not chosen and not (flat.answers and len(chosen := columns.free) == 1):
        raise _no_answers(columns, response)
    if len(chosen) > 1:
        layout.columns.pop("dimension", None)
    elif answer not in layout.columns:
        layout.guess(answer, chosen[0])
    has_overall = any(columns.names[column].lower() == OVERALL for column in chosen)
    # Of ratings of one size the first is the primary one, and "fluent" suits better than "robotic".
    place = {own: (answer == "rating" and not names.is_quality(own), at) for at, own in enumerate(flat.table)}
    for column in sorted(chosen, key=place.__getitem__):
        name = OVERALL if columns.is_generic(column) and not has_overall else columns.names[column]
        layout.choices[column if name in layout.choices else name] = column
    if answer == "choice":
        _find_scores(columns)
    _settle_direction(columns, answer)


def _is_rated(columns: Columns, is_paired: bool, response: str | None, rated: list[str]) -> bool:
    """Whether each row rates one response, with no sign that raters chose between two."""
    layout, scale = columns.layout, columns.settings.scale
    if "choice" in layout.columns and not layout.is_given("rating"):
        return False
    if is_paired and (column := layout.columns.get("rating")):
        cause = f'"{column}" is one rating for two responses.'
        remedy = "If it rates one of them, name that one with --map response=COLUMN."
        readings = [{"columns": {"rating": "", "choice": column}}]
        raise InputError(cause, remedy, code="rating_of_a_pair", readings=readings)
    if is_paired or "rating" in layout.columns:
        return not is_paired
    choices = [own for own in columns.choices if own != response and contents.may_be_a_raters(own)]
    named, is_named = columns.called(names.CHOICES), columns.called(names.RATINGS)
    if response:
        # A column of A and B under any other name is more likely an experiment's arm.
        if not columns.flat.answers:
            choices = [own for own in choices if columns.is_generic(own) or names.is_quality(own)]
        # A vote of up or down is a rating. One of 1 or 2 may still be a choice.
        may_choose = not is_named and any(contents.holds_numbers(columns.table[own]) for own in named)
    else:
        may_choose = bool(named) or any(a in columns.open for a, _ in layout.pairs(columns.free))
    if "choice" not in layout.off and (choices or (may_choose and not scale)):
        return False
    has_model = names.named(columns.flat.inputs, names.MODELS) and any(map(names.is_quality, rated))
    return bool(is_named or (rated and (response or scale or has_model)))


def _named(columns: Columns, answer: str, holding: list[str]) -> str | None:
    """The column that is called the choice or the rating, or the like. Two that differ are asked about."""
    found: list[str] = []
    if answer not in columns.layout.off:
        found = columns.called([answer])
        for tier in [names.VOTES] if answer == "choice" else [names.RATINGS, names.VOTES + _WEAK_RATINGS]:
            found = found or [own for own in columns.called(tier) if own in holding]
    if answer == "choice":  # whatever it holds, so that its answers are asked about
        found = found or columns.called(names.CHOICES) or names.named(columns.open, [answer])
        found = found or ([] if holding else names.named(columns.open, names.VOTES))
    if any(not as_text(columns.table[own]).equals(as_text(columns.table[found[0]])) for own in found[1:]):
        cause = f"several columns may hold the {answer}: {listed(found)}."
        raise InputError(cause, code=f"several_{answer}s", readings=each_as(answer, found))
    return found[0] if found else None


def _with_dimensions(columns: Columns, main: str | None, holding: list[str]) -> list[str]:
    """The main column, and each other that holds such answers and has no reason against it."""
    layout, reasons = columns.layout, defaultdict(list)
    is_rated, others = layout.kind == "ratings", [own for own in holding if own != main]
    likely = [own for own in others if own in columns.asked or columns.is_a_raters(own)]
    if is_rated:
        alike = _on_one_scale(columns, main, likely)
    else:  # choices with no unknown answer that the main column lacks
        allowed = (columns.strange(main) or set()) if main else None
        alike = [own for own in likely if allowed is None or allowed.issuperset(columns.strange(own) or ())]
    for column in others:
        is_judged = names.is_quality(column) or names.is_ranking(column)
        is_another_answer = main and columns.is_generic(column) and not names.is_quality(main)
        if is_rated and not (is_judged or contents.may_name_a_score(column, layout.settings)):
            continue
        if column in columns.asked:
            reason = ""
        elif column not in likely:
            reason = f"they do not look like the rater's own {'ratings' if is_rated else 'choices'}"
        elif is_another_answer or (main and "dimension" in layout.columns):
            reason = f'"{main}" holds the answers'
        elif main and columns.is_generic(main) and not (names.is_quality(column) or columns.flat.answers):
            reason = "they are not named for a quality, or in --dimension"
        else:
            reason = "" if column in alike else "they are written otherwise, and not in --dimension"
        reasons[reason].append(column)
    # An export's own questions are read whatever their answers, so that none is dropped uncounted.
    questions = [own for own in columns.flat.questions if own in columns.free]
    chosen = list(dict.fromkeys([*([main] if main else []), *reasons.pop("", []), *questions]))
    for reason, unread in reasons.items():
        if unread := [own for own in unread if not contents.answer_of(own)]:
            layout.other_guesses.append(f"Did not read {listed(unread)} as answers, since {reason}.")
    return chosen


def _on_one_scale(columns: Columns, main: str | None, likely: list[str]) -> list[str]:
    """The columns of ratings that are named for a quality, and those on their scale or in their family."""
    candidates = [main, *likely] if main else likely
    scales = {own: contents.scale_of(columns.ratings(own), columns.settings) for own in candidates}
    named = [own for own in candidates if own == main or own in columns.asked or names.is_quality(own)]
    families = [list(family.columns.values()) for family in paths.families(*candidates)]
    known = {scales[own] for own in named or candidates} - {None}
    if named:
        known.discard(_YES_OR_NO)  # many a flag is 0 or 1
    elif known != {_YES_OR_NO} and (len(known) == 1 or len(likely) < 2 or likely in families):
        named = [own for own in likely if scales[own] in known or not known]
    else:
        cause = f"no column is named as the rating, which may be in: {listed(likely)}."
        raise InputError(cause, code="several_ratings", readings=each_as("rating", likely[:8]))
    related = [own for family in families if not set(family).isdisjoint(named) for own in family]
    return [own for own in likely if own in (*named, *related) or scales[own] in known]


def _ranks_in_rows(column: str) -> InputError:
    remedy = "Save a row for each task, with response_a, response_b and so on beside rank_a and rank_b."
    return InputError(f'"{column}" ranks responses that have a row each.', remedy, code="no_rating")


def _no_answers(columns: Columns, response: str | None) -> InputError:
    if response and (ranks := next(filter(names.is_ranking, columns.open), None)):
        return _ranks_in_rows(ranks)
    answer = "rating" if response else "choice"
    does = f'rates the response in "{response}"' if response else "says which response was preferred"
    scores = [two for two in columns.layout.pairs(columns.free, any_sides=True) if columns.ratings(two[0])]
    few = [own for own in columns.open if 1 < len(set(sample(columns.table[own]))) <= _MOST_GRADES][:5]
    readings: list[dict[str, object]] = [{"columns": {"score_a": a, "score_b": b}} for a, b in scores]
    return InputError(
        f"no column was found that {does}.",
        "Add --map choice=COLUMN for a choice between two responses, --map rating=COLUMN for a rating of one, "
        "or --map score_a=COLUMN --map score_b=COLUMN for a rating of each. "
        f"The columns are: {listed(columns.free or columns.table.columns)}.",
        code=f"no_{answer}",
        readings=readings + each_as(answer, [own for own in few if own not in chain(*scores)]),
    )


def _find_scores(columns: Columns) -> None:
    """Give each dimension of choices the rater's scores of its own name, and the overall one the likeliest."""
    layout, is_mapped = columns.layout, "score_a" in columns.layout.columns
    if is_mapped != ("score_b" in layout.columns):
        raise InputError("only one of score_a and score_b is mapped.", "Map both.", code="one_side")
    pairs = {OVERALL: (layout.columns["score_a"], layout.columns["score_b"])} if is_mapped else {}
    for pair, shared in layout.pairs(columns.free if layout.is_open("score_a", "score_b") else []).items():
        cells = columns.table[pair[0]].rename(shared)
        is_others = contents.role_of(shared) or pair[0] in columns.groups
        if not is_others and contents.holds_numbers(cells) and contents.is_a_score(cells, layout.settings):
            quality = "_".join(word for word in names.words(shared) if word not in _FILLERS)
            pairs.setdefault(quality or OVERALL, pair)
    for dimension, column in layout.choices.items():
        own = [quality for quality in pairs if names.key(quality) in names.key(dimension)]
        if not own and (len(layout.choices) == 1 or OVERALL in names.words(dimension)):
            own = [quality for quality in pairs if OVERALL in quality or quality == "quality"]
            if columns.is_generic(column) or not names.is_quality(column):
                own = own or sorted(pairs, key=lambda quality: "help" not in quality)
        if own:
            a, b = layout.scores[dimension] = pairs[own[0]]
            if a != "score_a" and not is_mapped:
                layout.other_guesses.append(f'Read "{a}" and "{b}" as the rater\'s scores for {dimension}.')
    # Some forms ask which response is better, and then by how much.
    for column in layout.free(columns.table, ("strength", "preference_strength", "how_much_better")):
        answers = set(map(str.lower, sample(columns.table[column]))) - {"0", "tie", "none", *MISSING}
        if not layout.strength and len(layout.choices) == 1 < len(answers) and all(map(strength_of, answers)):
            layout.strength = column
            layout.other_guesses.append(f'Read "{column}" as how much better the choice is.')


def _settle_direction(columns: Columns, answer: str) -> None:
    """A column such as loser names the worse response. Where the user gives its answers meanings, those are final."""
    layout, spellings = columns.layout, columns.spellings
    for column in layout.choices.values():
        words, texts = set(names.words(column)), sorted(set(sample(columns.table[column])))
        is_worse = bool(words & names.WORST_WORDS) and not words & {"best", "better", "winner", "up"}
        is_worse |= "worsttobest" in names.key(column)
        declared = [text for text in texts if spellings.declared(text) not in (None, "tie", "skip")]
        is_settled = layout.is_given(answer) or len(layout.choices) > 1 or column in layout.reversed
        in_doubt = words & _EITHER_WAY or (is_worse and not any(map(Spellings({}).meaning, declared)))
        if answer == "choice" and is_worse and not declared:
            layout.reversed.add(column)
        elif answer == "choice" and in_doubt and not is_settled:
            cause = f'"{column}" may name the better response, or the worse.'
            readings = each_as("worst", [column]) + each_as("choice", [column])
            raise InputError(cause, code="direction", readings=readings)
        elif answer == "rating" and is_worse and len(texts) <= 2 and not is_settled and not declared:
            cause = f'"{column}" may be high for a bad response, so a rise in it would be a fall in quality.'
            turned = {own: str(int(own.lower() in ("false", "no", "0"))) for own in texts}
            readings = [{"choices": turned}, *each_as(answer, [column])]
            raise InputError(cause, code="direction", readings=readings)
    layout.other_guesses += [f'Read "{own}" as naming the worse response.' for own in sorted(layout.reversed)]


def find_roles(table: pd.DataFrame, layout: Layout) -> None:
    """Give each dimension its gold, pre-label and review. Later batches may bring more of them."""
    # One right answer cannot hold for every dimension.
    overall = [name for name in layout.choices if OVERALL in names.words(name)]
    mapped = [name for name, own in layout.choices.items() if own == layout.columns.get("choice")]
    main = [*overall, *mapped, *layout.choices][:1]
    for role in contents.ROLES:
        if column := layout.columns.get(role):
            own = [name for name in layout.choices if names.key(name) == names.stem(column)]
            layout.roles.setdefault(((own or main)[0], role), column)
    raters_role = (contents.role_of(layout.columns["rater"]) or [None])[0]
    for column in layout.free(table):
        role, subject = contents.answer_of(column) or ("", "")
        about = [name for name in layout.choices if subject in names.key(name)] if subject else main
        if not about or not role or role in (*layout.off, raters_role) or (about[0], role) in layout.roles:
            continue
        if _is_written_as(table[column], table[layout.choices[about[0]]], layout):
            layout.roles[about[0], role] = column
            if column != role:
                layout.other_guesses.append(f'Read "{column}" as the {role} for {about[0]}.')


def _is_written_as(cells: pd.Series, answers: pd.Series, layout: Layout) -> bool:
    """A column called review may as well hold a reviewer's remarks, or marks for the rater's work."""
    texts, spellings = pd.Series(sample(cells), dtype="str"), layout.spellings
    texts = texts[~texts.str.lower().isin([*contents.APPROVALS, *MISSING])]
    if layout.kind == "pairs":
        fit = list(spellings.meanings(texts).notna() | texts.isin(sample(answers)))
    elif numbers := [own for own in contents.ratings_in(answers, spellings) if isinstance(own, float)]:
        low, high = min(numbers) - 2, max(numbers) + 2
        fit = [isinstance(one, float) and low <= one <= high for one in contents.ratings_in(texts, spellings)]
    else:
        fit = [isinstance(one, str) for one in contents.ratings_in(texts, spellings)]
    return bool(fit) and all(fit)


def is_asked(name: str, settings: Settings) -> bool:
    """Whether the settings name this dimension."""
    return any(match_dimension(own, [name]) for own in (settings.dimension, *settings.dimensions) if own)


def match_dimension(name: str, dimensions: Iterable[str]) -> str | None:
    dimensions = list(dimensions)
    spellings = (name, name.removesuffix("_pref"), names.steps(name)[-1])
    return next(filter(None, (names.find(dimensions, own) for own in spellings)), None)
