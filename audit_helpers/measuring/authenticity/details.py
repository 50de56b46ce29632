"""Tell the words of someone's own situation from words that could be said to anyone."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from audit_helpers.measuring.authenticity.features import PHRASE_FEATURES, expand
from audit_helpers.measuring.authenticity.found import SET_PHRASES, Found

_STEM = 5
_CONTENT_WORD = re.compile(r"[a-z]{4,}|\b(?:job|dog|cat|mom|mum|dad|son|kid|car|pet)\b")


def _words_of(pattern: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", pattern))


def _stems_of(pattern: str) -> set[str]:
    return {word[:_STEM] for word in _words_of(pattern)}


_STOCK = _words_of(expand("<stock>|<very>"))
# Whatever the set phrases are made of is no news about this person, unless it names their people or a loss.
_FORMULA_STEMS = _stems_of(
    expand("<formula>") + "".join(PHRASE_FEATURES[column].phrases for column in np.flatnonzero(SET_PHRASES))
) - _stems_of(expand("<kin>|<bereaved>"))


class Details(NamedTuple):
    """For each sentence of a `Found`, what it says of the person's own situation."""

    content: np.ndarray
    """How many of its words are not stock words."""
    fresh: np.ndarray
    """How many of those are not the stuff of set phrases either."""
    repeated: np.ndarray
    taken_up: dict[int, set[str]]
    """The stems that it shares with the prompt."""


def content_stems(text: str) -> set[str]:
    """The openings of the words of a cleaned text that could be about someone's own situation."""
    return {word[:_STEM] for word in _CONTENT_WORD.findall(text) if word not in _STOCK}


def read_details(found: Found, wanted: np.ndarray, prompt_of: dict[int, str]) -> Details:
    """The details of the wanted sentences. The others have none."""
    codes, among_wanted = np.unique(found.codes[wanted], return_inverse=True)
    sentences = found.distinct.take(codes).to_pylist()
    stems = [content_stems(sentence) for sentence in sentences]

    def of_each(values: list[int]) -> np.ndarray:
        spread = np.zeros(len(wanted), int)
        spread[wanted] = np.array(values, int)[among_wanted]
        return spread

    stems_of_prompt, taken_up = cache(content_stems), {}
    places = np.flatnonzero(wanted)
    for place, row, code in np.column_stack([places, found.rows[places], among_wanted]).tolist():
        if stems[code] and (shared := stems[code] & stems_of_prompt(prompt_of[row])):
            taken_up[place] = shared
    return Details(
        content=of_each([len(some) for some in stems]),
        fresh=of_each([len(some - _FORMULA_STEMS) for some in stems]),
        repeated=wanted & (found.recurs | (of_each([_is_pasted(sentence) for sentence in sentences]) > 0)),
        taken_up=taken_up,
    )


def _is_pasted(sentence: str) -> bool:
    """Whether it repeats itself, with no full stop between."""
    words = sentence.split()
    return 2 * len(set(words)) < len(words)
