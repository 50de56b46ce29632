"""Recognise a log that rates one response at a time, and find its columns."""

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import is_filled
from audit_helpers.reading.dimensions import (
    answer_columns,
    asked_dimensions,
    choice_columns,
    dimension_name,
    fixed_per_rater,
    holds_numbers,
    is_generic,
    name_dimensions,
    paired_numbers,
)
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import SIDED, Layout, flag, listed
from audit_helpers.reading.own_columns import asked_columns
from audit_helpers.reading.result import OVERALL
from audit_helpers.reading.scores import (
    from_a_person,
    is_rated_quality,
    may_name_a_score,
    ratings_in,
    scale_of,
    score_pairs,
)
from audit_helpers.reading.text_columns import find_rated_text, lone_response
from audit_helpers.settings import Settings

_WEAK_RATINGS = (*names.WEAK_CHOICES, "feedback", "user_feedback", "grade", "value", "liked", "reaction")
_THIRD_RESPONSES = [f"{name}_{side}" for name in names.lone_names("response") for side in "c3"]
_YES_OR_NO = (0, 1)


def find_ratings(flat: Flat, layout: Layout, settings: Settings) -> bool:
    """Whether the table holds ratings and no choices. If so, `layout` is given their columns."""
    if "choice" in layout.columns and "rating" not in settings.columns:
        found = False
    elif any(f"{kind}_a" in layout.columns for kind in SIDED) or _only_scores(flat, layout, settings):
        found = _find_a_score_for_each(flat, layout, settings)
    else:
        found = _find_lone_ratings(flat, layout, settings)
    if found:
        layout.kind = "ratings"
    for name in ("choice", "gold", "swapped") if found else ("rating", *SIDED):
        layout.columns.pop(name, None)
        layout.off.add(name)
    return found


def warn_of_a_lone_response(flat: Flat, layout: Layout) -> None:
    """For a table of choices. With --choice 1=a and so on, one response's rating would pass for a vote."""
    table, choice = flat.table, next(iter(layout.choices.values()))
    if layout.pairs(table.columns) or "response_a" in layout.columns:
        return
    rated = [
        own for own in (*names.named(layout.free(table), names.RATINGS), choice) if ratings_in(table[own])
    ]
    if rated and (response := lone_response(flat.inputs, layout)):
        layout.warnings.append(
            f'"{choice}" was read as a choice between two responses, but only one was found, in "{response}". '
            f"If the log rates that one, use {flag('rating', rated[0])} and no --choice."
        )


def _only_scores(flat: Flat, layout: Layout, settings: Settings) -> bool:
    return "rating" not in layout.columns and bool(score_pairs(flat, layout, settings))


def _named_choices(flat: Flat, layout: Layout, also: tuple[str, ...] = ()) -> list[str]:
    named = names.named(answer_columns(flat, layout), (*names.synonyms("choice"), *also))
    scores = paired_numbers(flat.table, layout, named)
    return [column for column in named if column not in scores and is_filled(flat.table[column])]


def _find_a_score_for_each(flat: Flat, layout: Layout, settings: Settings) -> bool:
    if column := layout.columns.get("rating"):
        raise InputError(
            f'"{column}" is one rating for two responses.',
            f"If it says which is better, use {flag('choice', column)} instead. "
            f"If it rates one of them, name that one with {flag('response', 'COLUMN')}.",
            code="rating_of_a_pair",
        )
    has_choices = _named_choices(flat, layout, names.WEAK_CHOICES) or choice_columns(flat, layout, settings)
    if has_choices and "choice" not in layout.off:
        return False
    if third := names.named(layout.free(flat.table), _THIRD_RESPONSES):
        raise InputError(
            f'it has a third response, in "{third[0]}", and no choice or ranking.',
            f"If a column says which of the first two is better, add {flag('choice', 'COLUMN')}. "
            "If each response has a rating, save a row for each, with the columns response and rating.",
            code="many_responses",
        )
    pairs = score_pairs(flat, layout, settings, any_name=True)
    if not pairs:
        return False
    layout.scores = pairs
    layout.choices = {quality: a for quality, (a, _) in pairs.items()}
    layout.other_guesses += [f'Read "{a}" and "{b}" as a rating of each response.' for a, b in pairs.values()]
    sided = {own for pair in layout.pairs(flat.table.columns) for own in pair}
    for column in answer_columns(flat, layout):
        if _may_be_the_choice(column) and column not in sided and "choice" not in layout.off:
            layout.warnings.append(
                f'The log was read as ratings, but "{column}" may say which response won. '
                f"If it does, add {flag('choice', column)}; if not, add {flag('choice', '')}."
            )
    return True


def _may_be_the_choice(column: str) -> bool:
    signs = ("pref", "better", "best", "win", "pick", "cho", "compar", "rank", "rating", "score", "vote")
    return is_rated_quality(column) or any(word.startswith(signs) for word in names.words(column))


def _find_lone_ratings(flat: Flat, layout: Layout, settings: Settings) -> bool:
    table = flat.table
    response = lone_response(flat.inputs, layout)
    if "rating" not in layout.columns and _holds_choices(flat, layout, settings, response):
        return False
    free = [column for column in answer_columns(flat, layout) if column != response]
    models = names.named(layout.free(flat.inputs), names.lone_names("model"))
    is_single = bool(response or settings.scale or "rating" in layout.columns)
    main = layout.columns.get("rating") or _named_rating(table, free, layout, is_single)
    if not (main or is_single or (models and any(map(is_rated_quality, free)))):
        return False
    chosen = _rating_columns(table, free, main, layout, settings)
    if not chosen and response and flat.answers is None and not _named_choices(flat, layout):
        raise InputError(
            f'no column was found that rates the response in "{response}".',
            f"Add {flag('rating', 'COLUMN')}. If each row is a choice between two responses, add "
            f"{flag('choice', 'COLUMN')} instead. The columns are: {listed(table.columns)}.",
            code="no_rating",
        )
    if not chosen:
        return False
    if len(chosen) > 1:
        name_dimensions(chosen, table, layout)
        # Of dimensions of one size the first is the primary one, and "fluent" suits better than "robotic".
        qualities_first = sorted(layout.choices, key=lambda name: not is_rated_quality(name))
        layout.choices = {name: layout.choices[name] for name in qualities_first}
    else:
        layout.choices = {OVERALL if _is_the_rating(chosen[0]) else dimension_name(chosen[0]): chosen[0]}
    if "rating" not in layout.columns and (main or len(chosen) == 1):
        layout.guess("rating", chosen[0])
    find_rated_text(flat.inputs, layout)
    for kind in ("model", "authenticity", "style"):
        for column in names.named(layout.free(flat.inputs), names.lone_names(kind))[:1]:
            if layout.is_open(kind) and (kind == "model" or holds_numbers(table[column])):
                layout.guess(kind, column)
    return True


def _is_the_rating(column: str) -> bool:
    """Whether it is called the rating or the like, and not after what it rates."""
    return is_generic(column) or bool(names.named([column], _WEAK_RATINGS))


def _holds_choices(flat: Flat, layout: Layout, settings: Settings, response: str | None) -> bool:
    """Whether there is any sign that raters chose between two responses."""
    if "choice" in layout.off:
        return False
    table, free = flat.table, layout.free(flat.table)
    choices = [own for own in choice_columns(flat, layout, settings) if own != response]
    named = _named_choices(flat, layout)
    if response:
        # A column of A and B under any other name is more likely an experiment's arm.
        choices = [own for own in choices if is_generic(own) or is_rated_quality(own) or flat.answers]
        # A vote of up or down is a rating. One of 1 or 2 may still be a choice.
        doubtful = not names.named(free, names.RATINGS) and any(holds_numbers(table[own]) for own in named)
    else:
        doubtful = bool(named) or any(not holds_numbers(table[a]) for a, _ in layout.pairs(free))
    return bool(choices) or (doubtful and not settings.scale)


def _named_rating(table: pd.DataFrame, free: list[str], layout: Layout, is_single: bool) -> str | None:
    if "rating" in layout.off:
        return None
    found = [column for column in names.named(free, names.RATINGS) if is_filled(table[column])]
    if found and names.stem(found[0]) == "rating":
        return found[0]
    if is_single and not found:
        found = names.named(free, (*names.synonyms("choice"), *_WEAK_RATINGS))
    found = [column for column in found if ratings_in(table[column])]
    if len(found) > 1:
        raise InputError(
            "several columns may hold the rating.",
            f"Add {' or '.join(flag('rating', column) for column in found)}.",
            code="several_ratings",
        )
    return found[0] if found else None


def _rating_columns(
    table: pd.DataFrame, free: list[str], main: str | None, layout: Layout, settings: Settings
) -> list[str]:
    """The main column, those named for a quality, and, unless one is called the rating, others on their scale."""
    if main and "dimension" in layout.columns:
        return [main]
    asked, groups = asked_dimensions(free, settings), asked_columns(free, settings)
    values = {}
    for column in free:
        likely = column not in groups and may_name_a_score(column, settings)
        if column != main and (likely or column in asked) and (found := ratings_in(table[column])):
            varies = is_rated_quality(column) or (
                len(found) > 1 and not fixed_per_rater(table, column, layout)
            )
            if column in asked or (varies and from_a_person(found)):
                values[column] = found
    named = [column for column in values if column in asked or is_rated_quality(column)]
    if main and _is_the_rating(main):
        return [main, *named]
    if main:
        named, values = [main, *named], values | {main: ratings_in(table[main])}
    scales = {column: scale_of(found, settings) for column, found in values.items()}
    if named:
        # Many a flag is 0 or 1, so that scale makes no column a rating.
        known = {scales[column] for column in named} - {None, _YES_OR_NO}
        return named + [column for column in values if column not in named and scales[column] in known]
    return _unnamed_ratings(scales, layout)


def _unnamed_ratings(scales: dict[str, tuple[float, float] | None], layout: Layout) -> list[str]:
    """Where no name helps: the only column that could be a rating, or those that share the only scale."""
    known = set(scales.values()) - {None}
    if len(scales) > 1 and len(known) != 1:
        raise InputError(
            f"several columns may hold the rating: {listed(scales)}.",
            f"Add {flag('rating', 'COLUMN')}.",
            code="several_ratings",
        )
    chosen = [column for column, scale in scales.items() if scale in known or len(scales) == 1]
    if known == {_YES_OR_NO}:
        layout.warnings.append(
            f'"{chosen[0]}" was read as a rating only because no other column could be one. '
            f"To confirm it or name another, add {flag('rating', 'COLUMN')}."
        )
    return chosen
