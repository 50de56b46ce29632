"""Find the columns that hold the raters' answers, and say why any other that holds answers is not read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, names, paths, roles
from audit_helpers.reading.cells import MISSING, as_text, is_filled, sample
from audit_helpers.reading.choices import Spellings, strength_of
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import SIDED, Layout, each_as, flag, listed
from audit_helpers.reading.own_columns import asked_columns
from audit_helpers.reading.result import OVERALL
from audit_helpers.reading.shown import find_paired_chats, find_rated_text, lone_response
from audit_helpers.settings import Settings

_WEAK_RATINGS = (*names.WEAK_CHOICES, "feedback", "user_feedback", "grade", "value", "liked", "reaction")
_GENERIC = (*names.synonyms("choice"), *_WEAK_RATINGS, *names.RATINGS)
_FILLERS = {
    *names.lone_names("response"),
    *names.RATINGS,
    *names.words("scores ratings annotations model human is"),
}
_EITHER_WAY = {"less", "least", "harmful", "toxic", "unsafe"}
"""Words in the name of a column that may point to the better response or to the worse."""
_YES_OR_NO = (0, 1)
_MOST_GRADES = 7


class Columns:
    """The columns that raters may have filled in, what each holds, and what the settings say of them."""

    def __init__(self, flat: Flat, layout: Layout, settings: Settings) -> None:
        self.flat, self.table, self.layout, self.settings = flat, flat.table, layout, settings
        self.spellings = Spellings(settings.choices, layout.response_columns())
        others = {*flat.shared, *roles.inside_a_role(flat.table.columns, layout.columns["rater"])}
        own = set(flat.answers or flat.table) - others | set(flat.questions)
        self.free = [column for column in layout.free(flat.table) if column in own]
        self.names = _questions_of(flat.table.columns)
        declared = [name for name in (settings.dimension, *settings.dimensions) if name]
        self.asked = [
            column
            for column in self.free
            if column in flat.questions
            or any(match_dimension(name, [self.names[column]]) for name in declared)
        ]
        self.groups = asked_columns(self.free, settings)
        # A number for each response is a score, even where --choice gives that number a meaning.
        paired = {
            column
            for pair in layout.pairs(self.free)
            for column in pair
            if contents.holds_numbers(self.table[column])
        }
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
        return bool(names.named([self.names[column]], _GENERIC))

    def is_fixed_per_rater(self, column: str) -> bool:
        """As a rater's cohort A or B would be."""
        cells, raters = as_text(self.table[column]), as_text(self.table[self.layout.columns["rater"]])
        most = cells.groupby(raters.to_numpy()).nunique().max()
        return most == 1 and cells.nunique() > 1 and len(self.table) >= 4 * raters.nunique()


def _questions_of(columns: Iterable[str]) -> dict[str, str]:
    """What each column's question is called: tone for Answer.tone, scores.tone or tone.rating."""
    leaves = Counter(
        names.steps(own)[-1] for own in columns if names.steps(own)[1:] and not roles.role_of(own)
    )
    found = {}
    for column in columns:
        *outer, last = names.steps(column)
        is_leaf = (
            outer and names.named([last], _GENERIC) and (names.is_quality(outer[-1]) or leaves[last] > 1)
        )
        found[column] = (outer[-1] if is_leaf else last).removesuffix("_pref") or column
    return found


def find_answers(flat: Flat, layout: Layout, settings: Settings) -> None:
    """Fill in `layout.kind`, the column of answers for each dimension, and what stands beside each."""
    find_paired_chats(flat.inputs, layout)
    columns = Columns(flat, layout, settings)
    is_paired = any(f"{kind}_a" in layout.columns for kind in SIDED)
    response = None if is_paired else lone_response(flat.inputs, layout, columns.spellings)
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
    if answer == "rating":
        find_rated_text(flat.inputs, layout, columns.spellings)
    else:
        _find_scores(columns)
        _find_strength(columns)
    _settle_direction(columns)


def _is_rated(columns: Columns, is_paired: bool, response: str | None, rated: list[str]) -> bool:
    """Whether each row rates one response, with no sign that raters chose between two."""
    layout, scale = columns.layout, columns.settings.scale
    if "choice" in layout.columns and "rating" not in layout.given:
        return False
    if is_paired and (column := layout.columns.get("rating")):
        raise InputError(
            f'"{column}" is one rating for two responses.',
            f"If it rates one of them, name that one with {flag('response', 'COLUMN')}.",
            code="rating_of_a_pair",
            readings=[{"columns": {"rating": "", "choice": column}}],
        )
    if is_paired or "rating" in layout.columns:
        return not is_paired
    choices = [own for own in columns.choices if own != response and contents.may_be_a_raters(own)]
    named, is_named = columns.called(names.synonyms("choice")), columns.called(names.RATINGS)
    if response:
        # A column of A and B under any other name is more likely an experiment's arm.
        choices = [
            own for own in choices if columns.is_generic(own) or names.is_quality(own) or columns.flat.answers
        ]
        # A vote of up or down is a rating. One of 1 or 2 may still be a choice.
        may_choose = not is_named and any(contents.holds_numbers(columns.table[own]) for own in named)
    else:
        may_choose = bool(named) or any(a in columns.open for a, _ in layout.pairs(columns.free))
    if "choice" not in layout.off and (choices or (may_choose and not scale)):
        return False
    has_model = names.named(columns.flat.inputs, names.lone_names("model")) and any(
        map(names.is_quality, rated)
    )
    return bool(is_named or (rated and (response or scale or has_model)))


def _named(columns: Columns, answer: str, holding: list[str]) -> str | None:
    """The column that is called the choice or the rating, or the like. Two that differ are asked about."""
    choices = (*names.synonyms("choice"), *names.WEAK_CHOICES)
    tiers = [choices] if answer == "choice" else [names.RATINGS, (*choices, *_WEAK_RATINGS)]
    found = columns.called([answer]) if answer not in columns.layout.off else []
    for tier in tiers if answer not in columns.layout.off else ():
        found = found or [own for own in columns.called(tier) if own in holding]
    if answer == "choice":  # whatever it holds, so that its answers are asked about
        found = found or columns.called(names.synonyms(answer)) or names.named(columns.open, [answer])
        found = found or ([] if holding else names.named(columns.open, choices))
    if any(not as_text(columns.table[own]).equals(as_text(columns.table[found[0]])) for own in found[1:]):
        cause = f"several columns may hold the {answer}: {listed(found)}."
        raise InputError(cause, code=f"several_{answer}s", readings=each_as(answer, found))
    return found[0] if found else None


def _with_dimensions(columns: Columns, main: str | None, holding: list[str]) -> list[str]:
    """The main column, and each other that holds such answers and has no reason against it."""
    layout, settings = columns.layout, columns.settings
    is_rated, others = layout.kind == "ratings", [own for own in holding if own != main]
    if is_rated:
        others = [
            own
            for own in others
            if names.is_quality(own) or names.is_ranking(own) or contents.may_name_a_score(own, settings)
        ]
    likely = [own for own in others if own in columns.asked or _is_a_raters(columns, own)]
    alike = _on_one_scale(columns, main, likely) if is_rated else _spelled_alike(columns, main, likely)
    reasons = defaultdict(list)
    for column in others:
        if column in columns.asked:
            reason = ""
        elif column not in likely:
            reason = f"they do not look like the rater's own {'ratings' if is_rated else 'choices'}"
        elif main and (
            "dimension" in layout.columns or (columns.is_generic(column) and not names.is_quality(main))
        ):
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
        if unread := [own for own in unread if not roles.answer_of(own)]:
            layout.other_guesses.append(f"Did not read {listed(unread)} as answers, since {reason}.")
    return chosen


def _is_a_raters(columns: Columns, column: str) -> bool:
    if columns.layout.kind == "pairs":
        is_likely = contents.may_be_a_raters(column)
    else:
        ratings = columns.ratings(column)
        is_likely = contents.may_name_a_score(column, columns.settings) and contents.from_a_person(ratings)
        is_likely &= names.is_quality(column) or (len(ratings) > 1 and not names.is_ranking(column))
        is_likely &= not (roles.role_of(column) and "rating" in columns.layout.columns)
    return is_likely and (names.is_quality(column) or not columns.is_fixed_per_rater(column))


def _spelled_alike(columns: Columns, main: str | None, likely: list[str]) -> list[str]:
    """The columns of choices with no unknown answer that the main one lacks."""
    allowed = columns.strange(main) if main else None
    return [own for own in likely if not main or (columns.strange(own) or set()) <= (allowed or set())]


def _on_one_scale(columns: Columns, main: str | None, likely: list[str]) -> list[str]:
    """The columns of ratings that are named for a quality, and those on their scale or in their family."""
    candidates = [main, *likely] if main else likely
    scales = {own: contents.scale_of(columns.ratings(own), columns.settings) for own in candidates}
    named = [own for own in candidates if own == main or own in columns.asked or names.is_quality(own)]
    families = [list(family.columns.values()) for family in paths.families(candidates)]
    known = {scales[own] for own in named or candidates} - {None}
    if named:
        known.discard(_YES_OR_NO)  # many a flag is 0 or 1
    elif len(known) == 1 or len(likely) < 2 or likely in families:
        named = [own for own in likely if scales[own] in known or not known]
        if known == {_YES_OR_NO}:
            columns.layout.warnings.append(
                f'"{named[0]}" was read as a rating only because no other column could be one. '
                f"To confirm it or name another, add {flag('rating', 'COLUMN')}."
            )
    else:
        cause = f"several columns may hold the rating: {listed(likely)}."
        raise InputError(cause, code="several_ratings", readings=each_as("rating", likely[:8]))
    related = [own for family in families if not set(family).isdisjoint(named) for own in family]
    return [own for own in likely if own in (*named, *related) or scales[own] in known]


def _no_answers(columns: Columns, response: str | None) -> InputError:
    if response and (ranks := next(filter(names.is_ranking, columns.open), None)):
        remedy = "Save a row for each task, with response_a, response_b and so on beside rank_a and rank_b."
        return InputError(f'"{ranks}" ranks responses that have a row each.', remedy, code="no_rating")
    few = [own for own in columns.open if 1 < len(set(sample(columns.table[own]))) <= _MOST_GRADES][:5]
    scores = [two for two in columns.layout.pairs(columns.free, any_sides=True) if columns.ratings(two[0])]
    return InputError(
        f'no column was found that rates the response in "{response}".'
        if response
        else "no column was found that says which response was preferred.",
        f"Add {flag('choice', 'COLUMN')} for a choice between two responses, {flag('rating', 'COLUMN')} for a "
        f"rating of one, or {flag('score_a', 'COLUMN')} {flag('score_b', 'COLUMN')} for a rating of each. "
        f"The columns are: {listed(columns.free or columns.table.columns)}.",
        code="no_rating" if response else "no_choice",
        readings=[
            *({"columns": {"score_a": a, "score_b": b}} for a, b in scores),
            *each_as(
                "rating" if response else "choice",
                [own for own in few if not any(own in two for two in scores)],
            ),
        ],
    )


def _score_pairs(columns: Columns) -> dict[str, tuple[str, str]]:
    """The columns in which raters seem to score each response, by the quality that they score."""
    layout, settings = columns.layout, columns.settings
    if ("score_a" in layout.columns) != ("score_b" in layout.columns):
        raise InputError("only one of score_a and score_b is mapped.", "Map both.", code="one_side")
    if "score_a" in layout.columns:
        return {OVERALL: (layout.columns["score_a"], layout.columns["score_b"])}
    found: dict[str, tuple[str, str]] = {}
    is_open = layout.is_open("score_a") and layout.is_open("score_b")
    for pair, shared in layout.pairs(columns.free if is_open else []).items():
        cells = columns.table[pair[0]].rename(shared)
        is_others = roles.role_of(shared) or pair[0] in columns.groups
        if not is_others and contents.holds_numbers(cells) and contents.is_a_score(cells, settings):
            found.setdefault(
                "_".join(word for word in names.words(shared) if word not in _FILLERS) or OVERALL, pair
            )
    return found


def _find_scores(columns: Columns) -> None:
    """Give each dimension of choices the scores of its own name, and the overall one the likeliest."""
    layout, pairs = columns.layout, _score_pairs(columns)
    for dimension, column in layout.choices.items():
        own = [quality for quality in pairs if names.key(quality) in names.key(dimension)]
        if not own and (len(layout.choices) == 1 or OVERALL in names.words(dimension)):
            own = [quality for quality in pairs if OVERALL in quality or quality == "quality"]
            if columns.is_generic(column) or not names.is_quality(column):
                own = own or sorted(pairs, key=lambda quality: "help" not in quality)
        if own:
            a, b = layout.scores[dimension] = pairs[own[0]]
            if (a, b) != ("score_a", "score_b") and "score_a" not in layout.columns:
                layout.other_guesses.append(
                    f'Read "{a}" and "{b}" as the rater\'s own scores for {dimension}.'
                )


def _find_strength(columns: Columns) -> None:
    """Some forms ask which response is better, and then by how much."""
    layout, table = columns.layout, columns.table
    for column in names.named(layout.free(table), ("strength", "preference_strength", "how_much_better")):
        answers = set(map(str.lower, sample(table[column]))) - {"0", "tie", "none", *MISSING}
        if len(layout.choices) == 1 and len(answers) > 1 and all(map(strength_of, answers)):
            layout.strength = column
            layout.other_guesses.append(f'Read "{column}" as how much better the choice is.')
            return


def _settle_direction(columns: Columns) -> None:
    """A column such as loser names the worse response. Where the user gives its answers meanings, those are final."""
    layout, spellings = columns.layout, columns.spellings
    answer = "rating" if layout.kind == "ratings" else "choice"
    for column in layout.choices.values():
        words, texts = set(names.words(column)), set(sample(columns.table[column]))
        is_worse = bool(words & names.WORST_WORDS) and not words & {"best", "better", "winner", "up"}
        is_worse |= "worsttobest" in names.key(column)
        declared = [text for text in texts if spellings.declared(text) not in (None, "tie", "skip")]
        is_settled = answer in layout.given or len(layout.choices) > 1 or column in layout.reversed
        if layout.kind == "ratings":
            if is_worse and len(texts) <= 2 and not is_settled and not declared:
                raise InputError(
                    f'"{column}" may be high for a bad response, so a rise in it would be a fall in quality.',
                    code="direction",
                    readings=[
                        {
                            "choices": {
                                own: str(int(own.lower() in ("false", "no", "0"))) for own in sorted(texts)
                            }
                        },
                        *each_as("rating", [column]),
                    ],
                )
        elif is_worse and not declared:
            layout.reversed.add(column)
        elif not is_settled and (
            words & _EITHER_WAY or (is_worse and not any(map(Spellings({}).meaning, declared)))
        ):
            raise InputError(
                f'"{column}" may name the better response, or the worse.',
                code="direction",
                readings=[*each_as("worst", [column]), *each_as("choice", [column])],
            )
    layout.other_guesses += [f'Read "{own}" as naming the worse response.' for own in sorted(layout.reversed)]


def find_roles(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    """Give each dimension its gold, pre-label and review. Later batches may bring more of them."""
    spellings = Spellings(settings.choices, layout.response_columns())
    main = _main_dimension(layout)
    for role in roles.ROLES:
        if column := layout.columns.get(role):
            own = [name for name in layout.choices if names.key(name) == names.stem(column)]
            layout.roles.setdefault(((own or [main])[0], role), column)
    raters_role = (roles.role_of(layout.columns["rater"]) or [None])[0]
    for column in layout.free(table):
        role, subject = roles.answer_of(column) or ("", "")
        about = [name for name in layout.choices if subject and subject in names.key(name)] or [main] * (
            not subject
        )
        if not about or not role or role in (*layout.off, raters_role) or (about[0], role) in layout.roles:
            continue
        if _is_written_as(table[column], table[layout.choices[about[0]]], layout, spellings):
            layout.roles[about[0], role] = column
            if column != role:
                layout.other_guesses.append(f'Read "{column}" as the {role} for {about[0]}.')


def _main_dimension(layout: Layout) -> str:
    """One right answer cannot hold for every dimension."""
    overall = [name for name in layout.choices if OVERALL in names.words(name)]
    mapped = [name for name, own in layout.choices.items() if own == layout.columns.get("choice")]
    return next(iter([*overall, *mapped, *layout.choices]))


def _is_written_as(cells: pd.Series, answers: pd.Series, layout: Layout, spellings: Spellings) -> bool:
    """A column called review may as well hold a reviewer's remarks, or marks for the rater's work."""
    texts = pd.Series(sample(cells), dtype="str")
    texts = texts[~texts.str.lower().isin([*roles.APPROVALS, *MISSING])]
    if texts.empty:
        return False
    if layout.kind == "pairs":
        return bool((spellings.meanings(texts).notna() | texts.isin(sample(answers))).all())
    theirs, own = (contents.ratings_in(each, spellings) for each in (texts, answers))
    numbers = [rating for rating in own if isinstance(rating, float)]
    if not numbers:
        return bool(theirs) and all(isinstance(rating, str) for rating in theirs)
    return bool(theirs) and all(
        isinstance(one, float) and min(numbers) - 2 <= one <= max(numbers) + 2 for one in theirs
    )


def lone_columns(layouts: Iterable[Layout], settings: Settings) -> set[str]:
    """The dimensions that are some file's only one, and that nothing else names: these are called overall."""
    lone, named = set(), {settings.dimension or OVERALL, *settings.dimensions}
    for layout in layouts:
        if len(layout.choices) > 1:
            named |= set(layout.choices)
        elif "dimension" not in layout.columns:
            lone |= set(layout.choices)
    return {name for name in lone if not any(match_dimension(other, [name]) for other in named)}


def match_dimension(name: str, dimensions: Iterable[str]) -> str | None:
    dimensions = list(dimensions)
    spellings = (name, name.removesuffix("_pref"), names.steps(name)[-1])
    return next(filter(None, (names.find(dimensions, own) for own in spellings)), None)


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
