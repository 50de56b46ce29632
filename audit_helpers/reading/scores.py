"""Find the columns in which a rater scored a response, among the other numbers in a log."""

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, sample, share
from audit_helpers.reading.dimensions import answer_columns, holds_numbers, is_generic
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import SIDED, Layout
from audit_helpers.reading.own_columns import asked_columns, is_a_style
from audit_helpers.reading.rating_scales import customary_scale, parse_rating
from audit_helpers.reading.result import OVERALL
from audit_helpers.settings import Settings

_NOT_SCORES = {
    *names.words(
        "gold golden expected gpt llm judge auto predicted prediction reward rm classifier mean avg"
    ),
    *names.words("average elo toxicity logprob prob probability"),
    *names.words(
        "id idx index number num no n count tokens words chars length turn turns round age year month"
    ),
    *names.words("week day hour time seconds ms latency seed temperature batch version step rank page task"),
    *names.words("question item session confidence difficulty priority tier cohort wave group condition arm"),
    *names.words("variant unnamed attempt"),
}
"""Words in the name of a number that a program gave, or that is no score at all."""
_FILLERS = {*names.lone_names("response"), *names.RATINGS, *names.words("scores ratings model human is")}
_QUALITIES = names.words("acceptable satisf useful interest engag natural verbos grade likert thumb")
_HIGHEST_SCORE = 100


def is_rated_quality(name: str) -> bool:
    return names.is_quality(name) or any(word in names.key(name) for word in _QUALITIES)


def may_name_a_score(name: str, settings: Settings) -> bool:
    """A quality's name outweighs a word such as task, as in task_completeness, but not one such as gpt."""
    words = set(names.words(name))
    if is_rated_quality(name):
        words -= {"task", "question", "item", "turn", "session"}
    return words.isdisjoint(_NOT_SCORES) and names.stem(name) not in SIDED and not is_a_style(name, settings)


def ratings_in(cells: pd.Series) -> list[float | str]:
    """The different ratings in a column, or none if it seems to hold something else."""
    texts = [text for text in sample(cells, 5_000) if text.lower() not in MISSING]
    if share(texts, lambda text: parse_rating(text) is not None) < 0.8:
        return []
    return [rating for text in dict.fromkeys(texts) if (rating := parse_rating(text)) is not None]


def from_a_person(ratings: list[float | str]) -> bool:
    """People give small, round scores. Many different fractions come from a program."""
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    fractions = sum(number != round(number, 2) for number in numbers)
    return fractions <= 10 and sum(abs(number) > _HIGHEST_SCORE for number in numbers) <= 1


def scale_of(ratings: list[float | str], settings: Settings) -> tuple[float, float] | None:
    """The scale that a column's ratings fill, if any."""
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    if not numbers:
        return (0, len(set(ratings)) - 1)
    low, high = min(numbers), max(numbers)
    if settings.scale:
        bottom, top = sorted(settings.scale)
        if bottom <= low and high <= top and high - low > (top - bottom) / 2:
            return settings.scale
    return customary_scale(low, high)


def score_pairs(
    flat: Flat, layout: Layout, settings: Settings, any_name: bool = False
) -> dict[str, tuple[str, str]]:
    """The columns in which raters seem to score each response, by the quality that they score.

    With `any_name`, two columns that fill a scale will do, whatever they are called.
    """
    if ("score_a" in layout.columns) != ("score_b" in layout.columns):
        raise InputError("only one of score_a and score_b is mapped.", "Map both.", code="one_side")
    if "score_a" in layout.columns:
        return {OVERALL: (layout.columns["score_a"], layout.columns["score_b"])}
    if not layout.is_open("score_a") or not layout.is_open("score_b"):
        return {}
    free = answer_columns(flat, layout)
    found: dict[str, tuple[str, str]] = {}
    asked = asked_columns(free, settings)
    for pair, shared in layout.pairs(free).items():
        words = names.words(shared)
        quality = "_".join(word for word in words if word not in _FILLERS)
        if set(pair) & set(asked) or not may_name_a_score(quality, settings):
            continue
        named = not set(words).isdisjoint(names.RATINGS) or is_rated_quality(quality)
        a, b = (ratings_in(flat.table[own]) if named or any_name else [] for own in pair)
        if a and b and (shared == "score" or from_a_person(a + b)) and (named or scale_of(a + b, settings)):
            found.setdefault(quality or OVERALL, pair)
    return found


def find_scores(flat: Flat, layout: Layout, settings: Settings) -> None:
    """Give each dimension of choices the scores of its own name, and the overall one the likeliest."""
    pairs = score_pairs(flat, layout, settings)
    pairs = {quality: pair for quality, pair in pairs.items() if holds_numbers(flat.table[pair[0]])}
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
