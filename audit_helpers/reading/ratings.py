"""Recognise a log that rates one response at a time, and find its columns."""

from dataclasses import replace

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import is_filled, sample
from audit_helpers.reading.chats import holds_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.dimensions import (
    answer_columns,
    asked_dimensions,
    choice_columns,
    dimension_name,
    fixed_per_rater,
    holds_numbers,
    is_generic,
    name_dimensions,
)
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import SIDED, Layout, flag, listed
from audit_helpers.reading.own_columns import asked_columns, is_a_style
from audit_helpers.reading.rating_scales import customary_scale, parse_rating
from audit_helpers.reading.result import OVERALL
from audit_helpers.reading.sides import NOT_A_RATERS, is_rated_quality, score_pairs
from audit_helpers.settings import Settings

_WEAK_RATINGS = (*names.WEAK_CHOICES, "feedback", "user_feedback", "grade", "value", "liked", "reaction")
_NOT_RATINGS = {
    *NOT_A_RATERS,
    *names.words(
        "id idx index number num no n count tokens words chars length turn turns round age year month week day "
        "hour time seconds ms latency seed temperature batch version step rank page task question item session "
        "confidence difficulty priority level tier cohort wave group condition arm variant unnamed"
    ),
}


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
    column = next(iter(layout.choices.values()))
    if (
        layout.pairs(flat.table.columns)
        or "response_a" in layout.columns
        or not _ratings_in(flat.table[column])
    ):
        return
    response = _lone_response(flat.inputs, replace(layout, off=set()))
    if response and not holds_chats(flat.table[response]):
        layout.warnings.append(
            f'"{column}" was read as a choice between two responses, but only one was found, in "{response}". '
            f"If it rates that one, use {flag('rating', column)} and no --choice."
        )


def _lone_response(table: pd.DataFrame, layout: Layout) -> str | None:
    """The column of texts that is named as a row's only response, or else holds its whole conversation."""
    if not layout.is_open("response"):
        return layout.columns.get("response")
    free = layout.free(table)
    spellings = Spellings({})
    named = (
        *names.lone_names("response"),
        "assistant_response",
        "bot_response",
        "assistant",
        "assistant_message",
    )
    for column in names.named(free, [name for name in named if name not in ("conversation", "option")]):
        texts = sample(table[column], 50)
        if len(texts) and texts.map(lambda text: _is_answer(text, spellings)).mean() < 0.5:
            return column
    return next((own for own in names.named(free, names.CONVERSATIONS) if holds_chats(table[own])), None)


def _is_answer(text: str, spellings: Spellings) -> bool:
    return len(text) <= 25 and (parse_rating(text) is not None or spellings.meaning(text) is not None)


def _only_scores(flat: Flat, layout: Layout, settings: Settings) -> bool:
    return "rating" not in layout.columns and bool(score_pairs(flat, layout, settings))


def _named_choices(flat: Flat, layout: Layout, also: tuple[str, ...] = ()) -> list[str]:
    named = names.named(answer_columns(flat, layout), (*names.synonyms("choice"), *also))
    return [column for column in named if is_filled(flat.table[column])]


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
    pairs = score_pairs(flat, layout, settings)
    layout.scores = dict(pairs)
    layout.choices = {quality: a for quality, (a, _) in pairs.items()}
    for a, b in pairs.values():
        layout.other_guesses.append(f'Read "{a}" and "{b}" as a rating of each response.')
    scored = {own for pair in pairs.values() for own in pair}
    for column in answer_columns(flat, layout):
        may_be_choice = (
            is_rated_quality(column)
            or {"better", "best"} & set(names.words(column))
            or "pref" in names.key(column)
        )
        if pairs and may_be_choice and column not in scored and "choice" not in layout.off:
            layout.warnings.append(
                f'The log was read as ratings, but "{column}" may say which response won. '
                f"If it does, add {flag('choice', column)}; if not, add {flag('choice', '')}."
            )
    return bool(pairs)


def _find_lone_ratings(flat: Flat, layout: Layout, settings: Settings) -> bool:
    table = flat.table
    response = _lone_response(flat.inputs, layout)
    if "rating" not in layout.columns and _holds_choices(flat, layout, settings, response):
        return False
    free = [column for column in answer_columns(flat, layout) if column != response]
    is_single = bool(response or settings.scale or "rating" in layout.columns)
    main = layout.columns.get("rating") or _named_rating(table, free, layout, is_single)
    if not (main or is_single):
        return False
    chosen = _rating_columns(table, free, main, layout, settings)
    if not chosen:
        return False
    if response:
        layout.guess("response", response)
    elif names.stem(layout.columns.get("prompt", "")) == "text" and "prompt" in layout.guessed:
        layout.guess("response", layout.columns.pop("prompt"))
    for kind in ("model", "authenticity", "style"):
        for column in names.named(layout.free(flat.inputs), names.lone_names(kind))[:1]:
            if layout.is_open(kind) and (kind == "model" or holds_numbers(table[column])):
                layout.guess(kind, column)
    if len(chosen) > 1:
        name_dimensions(chosen, table, layout)
        # Of dimensions of one size the first is the primary one, and "fluent" suits better than "robotic".
        layout.choices = dict(
            sorted(layout.choices.items(), key=lambda entry: not is_rated_quality(entry[0]))
        )
    else:
        is_overall = is_generic(chosen[0]) or names.named(chosen, _WEAK_RATINGS)
        layout.choices = {OVERALL if is_overall else dimension_name(chosen[0]): chosen[0]}
    if "rating" not in layout.columns and (main or len(chosen) == 1):
        layout.guess("rating", chosen[0])
    return True


def _holds_choices(flat: Flat, layout: Layout, settings: Settings, response: str | None) -> bool:
    """Whether there is any sign that raters chose between two responses."""
    if "choice" in layout.off:
        return False
    table = flat.table
    choices = list(choice_columns(flat, layout, settings))
    if response:  # a column of A and B under any other name is more likely an experiment's arm
        choices = [own for own in choices if is_generic(own) or is_rated_quality(own) or flat.answers]
    elif not settings.scale and any(not holds_numbers(table[a]) for a, _ in layout.pairs(layout.free(table))):
        return True
    # Beside a lone response, a vote of up or down is a rating. One of 1 or 2 may still be a choice.
    for column in _named_choices(flat, layout):
        if not settings.scale and (not response or holds_numbers(table[column])):
            return True
    return bool(choices)


def _named_rating(table: pd.DataFrame, free: list[str], layout: Layout, is_single: bool) -> str | None:
    if "rating" in layout.off:
        return None
    found = [column for column in names.named(free, names.RATINGS) if is_filled(table[column])]
    if found and names.stem(found[0]) == "rating":
        return found[0]
    if is_single and not found:
        found = names.named(free, (*names.synonyms("choice"), *_WEAK_RATINGS))
    found = [column for column in found if _ratings_in(table[column])]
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
        unlikely = column in groups or is_a_style(column, settings) or set(names.words(column)) & _NOT_RATINGS
        if column == main or (column not in asked and (unlikely or names.stem(column) in SIDED)):
            continue
        if (found := _ratings_in(table[column])) and (column in asked or _may_be_rated(table, column, layout)):
            values[column] = found
    named = [column for column in values if column in asked or is_rated_quality(column)]
    if main and (is_generic(main) or names.named([main], _WEAK_RATINGS)):
        return [main, *named]
    if main:
        named, values = [main, *named], values | {main: _ratings_in(table[main])}
    scales = {column: _scale_of(found, settings) for column, found in values.items()}
    known = {scales[column] for column in named or scales} - {None}
    if not named and len(values) > 1 and len(known) != 1:
        raise InputError(
            f"several columns may hold the rating: {listed(values)}.",
            f"Add {flag('rating', 'COLUMN')}.",
            code="several_ratings",
        )
    # Many a flag is 0 or 1, so that scale alone makes no column a rating beside another.
    if named:
        known -= {(0, 1)}
    return named + [own for own in values if own not in named and (scales[own] in known or len(values) == 1)]


def _may_be_rated(table: pd.DataFrame, column: str, layout: Layout) -> bool:
    values = sample(table[column])
    from_a_program = values.drop_duplicates().str.contains(r"[.,]\d\d\d*[1-9]").sum() > 10
    varies = values.nunique() > 1 or is_rated_quality(column)
    return varies and not from_a_program and not fixed_per_rater(table, column, layout)


def _ratings_in(cells: pd.Series) -> list[float | str]:
    """The different ratings in a column, or none if it seems to hold something else."""
    counts = sample(cells, 5_000).value_counts()
    parsed = {text: parse_rating(text) for text in counts.index[:1_000]}
    ratings = {text: rating for text, rating in parsed.items() if rating is not None}
    if counts[list(ratings)].sum() < 0.8 * counts[list(parsed)].sum():
        return []
    return list(ratings.values())


def _scale_of(ratings: list[float | str], settings: Settings) -> tuple[float, float] | None:
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    if not numbers:
        return (0, len(set(ratings)) - 1)
    low, high = min(numbers), max(numbers)
    if (
        settings.scale
        and min(settings.scale) <= low
        and high <= max(settings.scale)
        and (low, high) != (0, 1)
    ):
        return settings.scale
    return customary_scale(low, high)
