"""Find the columns that hold the raters' answers, and say why any other that holds answers is not read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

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


class Columns:
    """The columns that raters may have filled in, and what the settings say of them."""

    def __init__(self, flat: Flat, layout: Layout, settings: Settings) -> None:
        self.flat, self.table, self.layout, self.settings = flat, flat.table, layout, settings
        self.spellings = Spellings(settings.choices, layout.response_columns())
        others = {*flat.shared, *roles.inside_a_role(flat.table.columns, layout.columns["rater"])}
        self.free = [
            column
            for column in layout.free(flat.table)
            if column in flat.questions or (column not in others and column in (flat.answers or flat.table))
        ]
        declared = [name for name in (settings.dimension, *settings.dimensions) if name]
        self.asked = [
            column
            for column in self.free
            if column in flat.questions
            or any(match_dimension(name, [self.name(column)]) for name in declared)
        ]
        self.groups = asked_columns(self.free, settings)

    def name(self, column: str) -> str:
        """What a column's question is called: tone for Answer.tone, scores.tone or tone.rating."""
        parts = names.steps(column)
        twins = [
            own for own in self.table.columns if names.steps(own)[1:][-1:] == parts[-1:] and own != column
        ]
        is_leaf = len(parts) > 1 and is_generic(parts[-1])
        if is_leaf and (names.is_quality(parts[-2]) or not all(map(roles.role_of, twins))):
            parts = parts[:-1]
        return parts[-1].removesuffix("_pref") or column

    def called(self, wanted: Iterable[str]) -> list[str]:
        """The filled columns that go by one of these names, and are not the score of one response."""
        found = [own for own in names.named(self.free, wanted) if self.name(own) == names.steps(own)[-1]]
        return [own for own in found if own not in self.scores() and is_filled(self.table[own])]

    def scores(self) -> set[str]:
        """A number for each response is a score, even where --choice gives that number a meaning."""
        paired = [own for pair in self.layout.pairs(self.free) for own in pair]
        return {own for own in paired if contents.holds_numbers(self.table[own])}

    def choices(self) -> dict[str, set[str]]:
        """The columns that hold choices, whoever made them, each with its answers that have no meaning."""
        skipped = {*self.scores(), *self.groups}.difference(self.asked)
        found = {own: contents.strange_choices(self.table[own], self.spellings) for own in self.free}
        return {own: strange for own, strange in found.items() if strange is not None and own not in skipped}

    def raters_choices(self) -> list[str]:
        return [own for own in self.choices() if own in self.asked or contents.may_be_a_raters(own)]

    def ratings(self, column: str) -> list[float | str]:
        return contents.ratings_in(self.table[column], self.spellings)

    def is_fixed_per_rater(self, column: str) -> bool:
        """As a rater's cohort A or B would be."""
        cells, raters = as_text(self.table[column]), as_text(self.table[self.layout.columns["rater"]])
        most = cells.groupby(raters.to_numpy()).nunique().max()
        return most == 1 and cells.nunique() > 1 and len(self.table) >= 4 * raters.nunique()

    def kept(self, holding: Iterable[str], why_not: Callable[[str], str | None]) -> list[str]:
        """Those of the columns that hold answers against which there is no reason. The rest are accounted for."""
        reasons = defaultdict(list)
        for column in holding:
            reasons[None if column in self.asked else why_not(column)].append(column)
        for reason, unread in reasons.items():
            if reason:
                self.layout.other_guesses.append(
                    f"Did not read as the rater's answers, {reason}: {listed(unread)}."
                )
        return reasons[None]


def find_answers(flat: Flat, layout: Layout, settings: Settings) -> None:
    """Fill in `layout.kind`, the column of answers for each dimension, and what stands beside each."""
    find_paired_chats(flat.inputs, layout)
    columns = Columns(flat, layout, settings)
    chosen = _rating_columns(columns)
    if chosen:
        layout.kind = "ratings"
    answer = "rating" if chosen else "choice"
    for name in ("choice", "gold", "swapped") if chosen else ("rating", *SIDED):
        layout.columns.pop(name, None)
        layout.off.add(name)
    chosen = chosen or _choice_columns(columns)
    if len(chosen) > 1:
        layout.columns.pop("dimension", None)
    elif answer not in layout.columns:
        layout.guess(answer, chosen[0])
    layout.choices = _by_dimension(columns, chosen)
    if layout.kind == "ratings":
        find_rated_text(flat.inputs, layout, columns.spellings)
    else:
        _find_scores(columns)
        _find_strength(columns)
    _settle_direction(columns)


def _by_dimension(columns: Columns, chosen: list[str]) -> dict[str, str]:
    """In the file's order. Of ratings of one size the first is primary, and "fluent" suits better than "robotic"."""
    has_overall = any(columns.name(column).lower() == OVERALL for column in chosen)
    dimensions: dict[str, str] = {}
    for column in sorted(chosen, key=list(columns.table.columns).index):
        name = OVERALL if is_generic(columns.name(column)) and not has_overall else columns.name(column)
        dimensions[column if name in dimensions else name] = column
    if columns.layout.kind == "pairs":
        return dimensions
    return dict(sorted(dimensions.items(), key=lambda entry: not names.is_quality(entry[0])))


def is_generic(column: str) -> bool:
    """Whether it is called the choice, the rating or the like, and not after what it is about."""
    return bool(names.named([column], _GENERIC))


def _choice_columns(columns: Columns) -> list[str]:
    layout, strange = columns.layout, columns.choices()
    likely = columns.raters_choices()
    varying = [
        own for own in likely if names.is_quality(own) or not columns.is_fixed_per_rater(own)
    ] or likely
    main = layout.columns.get("choice") or _named_choice(columns, varying)
    allowed = (contents.strange_choices(columns.table[main], columns.spellings) or set()) if main else set()

    def why_not(column: str) -> str | None:
        if column not in likely:
            return "by their names"
        if column not in varying:
            return "since each rater always has the same"
        if main is None:
            return None
        if "dimension" in layout.columns or (is_generic(columns.name(column)) and not names.is_quality(main)):
            return f'since "{main}" holds them'
        if not strange[column] <= allowed:
            return "since some have no known meaning"
        if is_generic(columns.name(main)) and columns.flat.answers is None and not names.is_quality(column):
            return "since they are not named for a quality, or in --dimension"
        return None

    others = columns.kept([own for own in strange if own != main and not roles.role_of(own)], why_not)
    # An export's own questions are read whatever their answers, so that none is dropped uncounted.
    questions = [own for own in columns.flat.questions if own in columns.free]
    chosen = list(dict.fromkeys([*([main] if main else []), *others, *questions])) or columns.asked
    if chosen or (columns.flat.answers and len(columns.free) == 1):
        return chosen or columns.free
    few = [own for own in columns.free if 1 < len(set(sample(columns.table[own]))) <= 7]
    scores = [pair for pair in layout.pairs(columns.free, any_sides=True) if columns.ratings(pair[0])]
    raise InputError(
        "no column was found that says which response was preferred.",
        f"Add {flag('choice', 'COLUMN')}, and --choice ANSWER=a and so on for its answers. "
        f"If each row rates a single response, add {flag('rating', 'COLUMN')} instead; "
        f"if it rates each of two, {flag('score_a', 'COLUMN')} {flag('score_b', 'COLUMN')}. "
        f"The columns are: {listed(columns.free or columns.table.columns)}.",
        code="no_choice",
        readings=[
            *({"columns": {"score_a": a, "score_b": b}} for a, b in scores),
            *each_as("choice", [own for own in few if not any(own in pair for pair in scores)][:5]),
        ],
    )


def _named_choice(columns: Columns, likely: list[str]) -> str | None:
    table, found = columns.table, names.named(columns.free, names.synonyms("choice"))
    found = columns.called(names.synonyms("choice")) or [own for own in found if not is_filled(table[own])]
    if found and names.key(found[0]) == "choice":
        found = [column for column in found if names.stem(column) == "choice"]
    else:
        found += [own for own in columns.called(names.WEAK_CHOICES) if own in likely]
        found = [column for column in found if column in likely] or found
    if not found and not likely:
        found = names.named(columns.free, names.WEAK_CHOICES)
    if any(not as_text(table[other]).equals(as_text(table[found[0]])) for other in found[1:]):
        cause = f"several columns may hold the choice: {listed(found)}."
        raise InputError(cause, code="several_choices", readings=each_as("choice", found))
    if found:
        columns.layout.guess("choice", found[0])
    return found[0] if found else None


def _rating_columns(columns: Columns) -> list[str]:
    """The columns that rate one response. There are none if there is a sign that raters chose between two."""
    layout, settings = columns.layout, columns.settings
    main = layout.columns.get("rating")
    if "choice" in layout.columns and "rating" not in layout.given:
        return []
    if any(f"{kind}_a" in layout.columns for kind in SIDED):
        if main:
            raise InputError(
                f'"{main}" is one rating for two responses.',
                f"If it rates one of them, name that one with {flag('response', 'COLUMN')}.",
                code="rating_of_a_pair",
                readings=[{"columns": {"rating": "", "choice": main}}],
            )
        return []
    response = lone_response(columns.flat.inputs, layout, columns.spellings)
    if not main and "choice" not in layout.off and _has_choices(columns, response):
        return []
    is_single = bool(response or settings.scale or main)
    main = main or _named_rating(columns, response, is_single)
    models = names.named(layout.free(columns.flat.inputs), names.lone_names("model"))
    if not (main or is_single or (models and any(map(names.is_quality, columns.free)))):
        return []
    if main and "rating" not in layout.columns:
        layout.guess("rating", main)
    chosen = _with_other_ratings(columns, main, response)
    if (
        not chosen
        and response
        and columns.flat.answers is None
        and not columns.called(names.synonyms("choice"))
    ):
        raise InputError(
            f'no column was found that rates the response in "{response}".',
            f"Add {flag('rating', 'COLUMN')}. If each row is a choice between two responses, add "
            f"{flag('choice', 'COLUMN')} instead. The columns are: {listed(columns.table.columns)}.",
            code="no_rating",
            readings=each_as("rating", [own for own in columns.free if columns.ratings(own)][:5]),
        )
    return chosen


def _has_choices(columns: Columns, response: str | None) -> bool:
    table, free = columns.table, columns.layout.free(columns.table)
    choices = [own for own in columns.raters_choices() if own != response]
    named = columns.called(names.synonyms("choice"))
    if response:
        # A column of A and B under any other name is more likely an experiment's arm.
        choices = [own for own in choices if is_generic(own) or names.is_quality(own) or columns.flat.answers]
        # A vote of up or down is a rating. One of 1 or 2 may still be a choice.
        doubtful = not names.named(free, names.RATINGS) and any(
            contents.holds_numbers(table[own]) for own in named
        )
    else:
        doubtful = bool(named) or any(
            not contents.holds_numbers(table[a]) for a, _ in columns.layout.pairs(free)
        )
    return bool(choices) or (doubtful and not columns.settings.scale)


def _named_rating(columns: Columns, response: str | None, is_single: bool) -> str | None:
    if "rating" in columns.layout.off:
        return None
    found = columns.called(names.RATINGS)
    if found and names.stem(found[0]) == "rating":
        return found[0]
    if is_single and not found:
        found = columns.called((*names.synonyms("choice"), *_WEAK_RATINGS))
    found = [column for column in found if column != response and columns.ratings(column)]
    if len(found) > 1:
        cause = f"several columns may hold the rating: {listed(found)}."
        raise InputError(cause, code="several_ratings", readings=each_as("rating", found))
    return found[0] if found else None


def _with_other_ratings(columns: Columns, main: str | None, response: str | None) -> list[str]:
    """The main column, those named for a quality, and, unless one is called the rating, others on their scale."""
    settings = columns.settings
    values = {
        own: found
        for own in columns.free
        if own not in (main, response)
        and (own in columns.asked or (own not in columns.groups and contents.may_name_a_score(own, settings)))
        and (found := columns.ratings(own))
        and (own in columns.asked or names.is_quality(own) or len(found) > 1)
    }
    likely = [
        own
        for own, found in values.items()
        if own in columns.asked
        or (contents.from_a_person(found) and (names.is_quality(own) or not columns.is_fixed_per_rater(own)))
    ]
    likely = [own for own in likely if own in columns.asked or not roles.role_of(own)] or (
        [] if main else likely
    )
    scales = {own: contents.scale_of(values[own], settings) for own in likely}
    named = [own for own in likely if own in columns.asked or names.is_quality(own)]
    if main:
        named, scales[main] = [main, *named], contents.scale_of(columns.ratings(main), settings)
    named = named or _unnamed_ratings(columns, scales)
    # Many a flag is 0 or 1, so that scale makes no column a rating. The columns of one question go together.
    known = {scales[own] for own in named} - {None, _YES_OR_NO}
    named += [own for family in _families_of(named, likely) for own in family]

    def why_not(column: str) -> str | None:
        if column not in likely:
            return "since they look like a program's numbers, or a fact about the rater"
        if main and "dimension" in columns.layout.columns:
            return f'since "{main}" holds them'
        if column in named:
            return None
        if main and is_generic(columns.name(main)):
            return "since they are not named for a quality, or in --dimension"
        return None if scales[column] in known else "since they are on another scale, and not in --dimension"

    return [
        *([main] if main else []),
        *columns.kept([own for own in values if own in likely or not roles.role_of(own)], why_not),
    ]


def _families_of(members: list[str], columns: list[str]) -> list[list[str]]:
    found = [list(family.columns.values()) for family in paths.families(dict.fromkeys([*members, *columns]))]
    return [family for family in found if not set(family).isdisjoint(members)]


def _unnamed_ratings(columns: Columns, scales: Mapping[str, tuple[float, float] | None]) -> list[str]:
    """Where no name helps: the only column or family that could be ratings, or those that share the only scale."""
    known = set(scales.values()) - {None}
    if len(scales) > 1 and len(known) != 1 and list(scales) not in _families_of(list(scales), []):
        cause = f"several columns may hold the rating: {listed(scales)}."
        remedy = f"Add {flag('rating', 'COLUMN')}."
        raise InputError(cause, remedy, code="several_ratings", readings=each_as("rating", list(scales)[:5]))
    chosen = [column for column, scale in scales.items() if scale in known or not known]
    if known == {_YES_OR_NO}:
        columns.layout.warnings.append(
            f'"{chosen[0]}" was read as a rating only because no other column could be one. '
            f"To confirm it or name another, add {flag('rating', 'COLUMN')}."
        )
    return chosen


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
            if is_generic(column) or not names.is_quality(column):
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
        declared = [text for text in texts if spellings.declared(text) not in (None, "tie", "skip")]
        is_settled = answer in layout.given or len(layout.choices) > 1 or column in layout.reversed
        if layout.kind == "ratings":
            if is_worse and not is_settled and not declared:
                raise InputError(
                    f'"{column}" may be high for a bad response, so a rise in it would be a fall in quality.',
                    code="direction",
                    readings=[_turned_round(texts, columns), *each_as("rating", [column])],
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


def _turned_round(texts: set[str], columns: Columns) -> dict[str, object]:
    flags = {"true": 0, "yes": 0, "1": 0, "false": 1, "no": 1, "0": 1}
    return {"choices": {text: str(flags[text.lower()]) for text in sorted(texts) if text.lower() in flags}}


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
