"""What a column holds, by a sample of its cells and by its name: choices, ratings, lists or something else."""

import re
from collections import Counter

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names, roles
from audit_helpers.reading.cells import MISSING, first_cell, from_json, sample, share
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.rating_scales import UNANSWERED, Scale, customary_scale, rating_of
from audit_helpers.settings import STYLES, Settings

_NOT_CHOICES = {
    *names.words("true side position shown displayed order first swapped flipped confidence"),
    *names.words("gpt llm model judge auto predicted prediction reward majority consensus"),
    *names.words("variant condition arm batch group version"),
}
"""Words in the name of a column of a and b that is not the rater's answer."""
NOT_SCORES = {
    *names.words("gold golden expected gpt llm judge auto predicted prediction reward rm classifier"),
    *names.words("mean avg average elo toxicity logprob prob probability"),
    *names.words("id idx index number num no n count tokens words chars length turn turns round"),
    *names.words("age year month week day hour time seconds ms latency seed temperature batch version"),
    *names.words("step rank page task question item session confidence difficulty priority tier cohort"),
    *names.words("wave group condition arm variant unnamed attempt position"),
}
"""Words in the name of a number that a program gave, or that is no score at all."""
_HIGHEST_SCORE = 100
_CODES = (*UNANSWERED, -9, 97, 98, 99, 999)
"""Numbers that often stand for no answer."""


def lists(table: pd.DataFrame) -> list[str]:
    objects = [column for column, kind in table.dtypes.items() if kind.kind == "O"]
    return [
        str(own) for own in objects if isinstance(found := from_json(first_cell(table[own])), list) and found
    ]


def holds_objects(cells: pd.Series) -> bool:
    return isinstance(from_json(first_cell(cells)), dict)


def holds_numbers(cells: pd.Series) -> bool:
    texts = [text for text in sample(cells) if text.lower() not in MISSING]
    return share(texts, re.compile(r"[-+]?(\d{0,20}[.,])?\d+([eE][-+]?\d+)?").fullmatch) > 0.8


def holds_answers(cells: pd.Series, spellings: Spellings) -> bool:
    """A column called response may hold the rater's."""

    def is_an_answer(text: str) -> bool:
        return len(text) <= 25 and (rating_of(text, spellings), spellings.meaning(text)) != (None, None)

    return share(sample(cells, 50), is_an_answer) >= 0.5


def strange_choices(cells: pd.Series, spellings: Spellings) -> set[str] | None:
    """The answers with no meaning, in a column of choices; None for any other column."""
    counts = Counter(sample(cells, 2_000))
    try:
        meanings = {answer: spellings.meaning(answer) for answer in counts}
    except InputError:
        return None
    given = [answer for answer in counts if meanings[answer] not in ("blank", "skip", "apart")]
    strange = [answer for answer in given if meanings[answer] is None]
    if not given or (strange and all(meanings[answer] in (None, "tie") for answer in given)):
        return None
    share_strange = sum(counts[answer] for answer in strange) / sum(counts[answer] for answer in given)
    if share_strange > (0.1 if len(strange) > 3 else 0.8):
        return None
    return {answer.casefold() for answer in strange}


def may_be_a_raters(name: str) -> bool:
    """Whether a column of choices may be the rater's own, by its name."""
    first, *rest = names.words(name) or [""]
    words = {first, *rest} - ({"model", "order"} if names.is_placing(name) and first != "model" else set())
    return words.isdisjoint(_NOT_CHOICES) and roles.role_of(name) is None


def choice_columns(table: pd.DataFrame, spellings: Spellings) -> list[str]:
    return [
        own
        for own in table.columns
        if may_be_a_raters(own) and strange_choices(table[own], spellings) is not None
    ]


def ratings_in(cells: pd.Series, spellings: Spellings) -> list[float | str]:
    """The different ratings in a column, without codes for no answer. None if it holds something else."""
    counts = Counter(sample(cells, 5_000))
    texts = [text for text in counts if text.lower() not in MISSING]
    if share(texts[:50], lambda text: len(text) > 80) > 0.5:
        return []
    ratings = {text: rating_of(text, spellings) for text in texts}
    strange = [text for text in texts if ratings[text] is None and spellings.meaning(text) != "skip"]
    if sum(map(counts.__getitem__, strange)) > 0.2 * sum(map(counts.__getitem__, texts)):
        return []
    found = [rating for rating in ratings.values() if rating is not None]
    rest = [rating for rating in found if rating not in _CODES]
    return rest if all(isinstance(rating, str) or abs(rating) <= 10 for rating in rest) else found


def from_a_person(ratings: list[float | str]) -> bool:
    """People give small, round scores. Many different fractions come from a program."""
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    fractions = sum(number != round(number, 2) for number in numbers)
    return fractions <= 10 and sum(abs(number) > _HIGHEST_SCORE for number in numbers) <= 1


def scale_of(ratings: list[float | str], settings: Settings) -> Scale | None:
    """The scale that a column's ratings fill, if any."""
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    if not numbers:
        return (0, len(set(ratings)) - 1)
    low, high = min(numbers), max(numbers)
    if settings.scale:
        bottom, top = settings.scale
        if bottom <= low and high <= top and high - low > (top - bottom) / 2:
            return settings.scale
    return customary_scale(low, high)


def is_a_style(name: str, settings: Settings) -> bool:
    return names.stem(name) in set(map(names.key, (*STYLES, "style", *settings.styles, settings.style)))


def may_name_a_score(name: str, settings: Settings) -> bool:
    """A quality's name outweighs a word such as task, as in task_completeness, but not one such as gpt."""
    words = set(names.words(name))
    if names.is_quality(name):
        words -= {"task", "question", "item", "turn", "session"}
    return words.isdisjoint(NOT_SCORES) and not is_a_style(name, settings)


def is_a_score(cells: pd.Series, settings: Settings, any_name: bool = False) -> bool:
    """Whether a person gave these ratings. With `any_name`, any column that fills a scale will do."""
    name = str(cells.name)
    is_named = not set(names.words(name)).isdisjoint(names.RATINGS) or names.is_quality(name)
    if not may_name_a_score(name, settings) or not (is_named or any_name):
        return False
    ratings = ratings_in(cells, Spellings(settings.choices))
    if not ratings or not (is_named or scale_of(ratings, settings) not in (None, (0, 0), (0, 1))):
        return False
    return name == "score" or from_a_person(ratings)
