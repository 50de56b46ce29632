"""What a column holds, by its name and a sample of its cells."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, as_text, first_cell, from_json, is_filled, sample, share
from audit_helpers.reading.chats import sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.ratings import UNANSWERED, Scale, customary_scale, rating_of
from audit_helpers.settings import STYLES, Settings

YES, NO = ("true", "yes", "y", "1", "x"), ("false", "no", "n", "0")
APPROVALS = names.words("approved approve accepted accept agree agreed confirmed upheld ok passed")
_NUMBER = re.compile(r"[-+]?(\d{0,20}[.,])?\d+([eE][-+]?\d+)?")
_HIGHEST_SCORE = 100
_CODES = (*UNANSWERED, -9, 97, 98, 99, 999)
"""Numbers that often stand for no answer."""


@dataclass(frozen=True, eq=False)
class Column(names.Name):
    """Two are equal if their names are."""

    cells: pd.Series
    settings: Settings
    responses: tuple[str, str] | None = None
    """The two responses' columns, by which a choice may name its side."""

    def differs_from(self, other: "Column") -> bool:
        return not as_text(self.cells).equals(as_text(other.cells))

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.settings.choices, self.responses)

    @cached_property
    def texts(self) -> list[str]:
        return sample(self.cells)

    @cached_property
    def first(self) -> object:
        """Its first list or object, where it holds those."""
        return from_json(first_cell(self.cells)) if self.cells.dtype.kind == "O" else None

    @property
    def is_filled(self) -> bool:
        return is_filled(self.cells)

    @property
    def holds_lists(self) -> bool:
        return isinstance(self.first, list) and bool(self.first)

    @property
    def holds_objects(self) -> bool:
        return isinstance(self.first, dict)

    @property
    def holds_chats(self) -> bool:
        return bool(sample_chats(self.cells))

    @property
    def holds_flags(self) -> bool:
        return {text.lower() for text in self.texts} <= {*YES, *NO}

    @property
    def holds_numbers(self) -> bool:
        return share([text for text in self.texts if text.lower() not in MISSING], _NUMBER.fullmatch) > 0.8

    @property
    def holds_prose(self) -> bool:
        """Varied sentences, and not labels or ids."""
        texts = sample(self.cells, 50)
        return len(set(texts)) > 1 and sum(text.count(" ") for text in texts) >= 3 * len(texts)

    @property
    def holds_answers(self) -> bool:
        """Choices or ratings. A column called response may hold the rater's."""

        def is_answer(text: str) -> bool:
            return bool(self.spellings.meaning(text)) or rating_of(text, self.spellings) is not None

        return share(sample(self.cells, 50), lambda text: len(text) <= 25 and is_answer(text)) >= 0.5

    @property
    def holds_choices(self) -> bool:
        return self.strange_choices is not None

    @cached_property
    def strange_choices(self) -> set[str] | None:
        """The answers with no meaning, in a column of choices. None for any other column."""
        try:
            answers = [(text, self.spellings.meaning(text)) for text in sample(self.cells, 2_000)]
        except InputError:
            return None
        meanings = Counter(meaning for _, meaning in answers if meaning not in ("blank", "skip", "apart"))
        strange = {text.casefold() for text, meaning in answers if meaning is None}
        if not meanings or (strange and meanings.keys() <= {None, "tie"}):
            return None
        most_strange = 0.1 if len(strange) > 3 else 0.8
        return strange if meanings[None] <= most_strange * meanings.total() else None

    @cached_property
    def ratings(self) -> list[float | str]:
        """The different ratings, without codes for no answer. Empty if it holds something else."""
        texts = [text for text in sample(self.cells, 5_000) if text.lower() not in MISSING]
        distinct = list(dict.fromkeys(texts))
        if share(distinct[:50], lambda text: len(text) > 80) > 0.5:
            return []
        ratings = {text: rating_of(text, self.spellings) for text in distinct}
        if share(texts, lambda text: ratings[text] is None and self.spellings.meaning(text) != "skip") > 0.2:
            return []
        found = [rating for rating in ratings.values() if rating is not None]
        rest = [rating for rating in found if rating not in _CODES]
        return rest if all(isinstance(rating, str) or abs(rating) <= 10 for rating in rest) else found

    @property
    def numbers(self) -> list[float]:
        return [rating for rating in self.ratings if isinstance(rating, float)]

    @property
    def scale(self) -> Scale | None:
        """The scale that its ratings fill, if any."""
        if not self.numbers:
            return (0, len(set(self.ratings)) - 1)
        low, high = min(self.numbers), max(self.numbers)
        if self.settings.scale:
            bottom, top = self.settings.scale
            if bottom <= low and high <= top and high - low > (top - bottom) / 2:
                return self.settings.scale
        return customary_scale(low, high)

    @property
    def is_rated_by_a_person(self) -> bool:
        """People give small, round scores. Many different fractions come from a program."""
        if is_a_style(self.name, self.settings) or not self.may_be_rated:
            return False
        fractions = sum(number != round(number, 2) for number in self.numbers)
        return fractions <= 10 and sum(abs(number) > _HIGHEST_SCORE for number in self.numbers) <= 1

    @property
    def is_a_score(self) -> bool:
        """Named for a rating, and holding a person's."""
        is_named = self.says(*names.RATINGS) or self.is_quality
        return is_named and bool(self.ratings) and (self.name == "score" or self.is_rated_by_a_person)

    @property
    def rejects(self) -> bool:
        """A reviewer's verdict that turns down some of the work."""
        return self.is_verdict and bool(holds(self.cells, "rejected", "reject").any())


def columns_of(table: pd.DataFrame, settings: Settings) -> list[Column]:
    return [Column(str(name), cells, settings) for name, cells in table.items()]


def is_a_style(name: str, settings: Settings) -> bool:
    return names.stem(name) in map(names.key, (*STYLES, "style", *settings.styles, settings.style))


def holds(cells: pd.Series, *words: str) -> pd.Series:
    """Which cells are one of the words, in any case."""
    return as_text(cells).str.lower().isin(words)
