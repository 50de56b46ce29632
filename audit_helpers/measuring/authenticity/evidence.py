"""Work out how much of each feature's weight a response earns."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from audit_helpers.measuring.authenticity.cleaning import CLEANING, Sentences, apply_steps
from audit_helpers.measuring.authenticity.context import LIST_ITEMS, read_in_context
from audit_helpers.measuring.authenticity.features import FEATURES, PHRASE_FEATURES, expand
from audit_helpers.measuring.authenticity.found import MEETS, OWN_STORY, Found, find_phrases, named, with_role
from audit_helpers.measuring.authenticity.matching import RAISES
from audit_helpers.measuring.styles.shape import count_list_items

SECOND_SENTENCE = 0.5
"""What a feature earns, as a share of its weight, for showing in a second sentence. A third earns nothing."""
STOCK_SENTENCE = 0.5
"""The share earned by a sentence that advises, or is made of stock words that could be said to anyone."""
FORMULAS_IN_FULL, FORMULAS_BEYOND, FORMULAS_AT_MOST = 2, 0.5, 3
"""Sentences that name nothing of the situation earn this much together, a share of the rest, and no more."""
PARTICULARS_A_SENTENCE = 3
PARTICULARS = 8
"""The most words about the person's own situation that earn credit: a long reply gains no more."""
ROUTINE_KEEPS = (0.25, 0.625, 0.875)
"""The share of its score that a routine keeps with no sentence on the person's own life, with one, and with more."""
_STEM = 5

_CONTENT_WORD = re.compile(r"[a-z]{4,}|\b(?:job|dog|cat|mom|mum|dad|son|kid|car|pet)\b")
_STOCK = frozenset(re.findall(r"[a-z]+", expand("<stock>|<very>")))
_FORMULA_STEMS = frozenset(word[:_STEM] for word in re.findall(r"[a-z]+", expand("<formula>")))
_CREDITS = np.array([max(feature.weight, 0) for feature in PHRASE_FEATURES])
_PARTICULAR_CREDIT = next(feature.weight for feature in FEATURES if feature.name == "particulars")
_WEIGHTS = np.array([feature.weight for feature in FEATURES])
_SET_PHRASES = named("sympathy", "understanding", "validation", "affirmation", "gladness") | with_role(
    "recites"
)
# A question about events alone does not show that a reply is about a feeling.
_RELATES = MEETS & ~named("curiosity")


@dataclass(frozen=True)
class Evidence:
    """What a batch of responses shows."""

    strength: np.ndarray
    """Response by feature in FEATURES: the multiple of its weight that the feature earns."""
    emotional: np.ndarray
    lines: np.ndarray
    """For each sentence that holds a phrase, its line in the cleaned response."""
    counted: np.ndarray
    """Those sentences by PHRASE_FEATURES: whether the phrase counts."""
    taken_up: dict[int, set[str]]
    """For a position in `lines`, the stems that the sentence shares with the prompt."""


def content_stems(text: str) -> set[str]:
    """The openings of the words of a cleaned text that could be about someone's own situation."""
    return {word[:_STEM] for word in _CONTENT_WORD.findall(text) if word not in _STOCK}


def find_evidence(responses: pa.Array, prompts: pa.Array, split: Sentences) -> Evidence:
    """Match every feature against responses, each beside its own prompt."""
    found = find_phrases(split)
    prompt_of = _clean_prompts(prompts, found.rows)
    list_items = count_list_items(responses)
    routine = read_in_context(found, split, prompt_of, list_items)

    meets, is_clear = found.showing(MEETS), found.has(with_role("clear"))
    details = _read_details(found, prompt_of)
    stock = meets & (details.particulars == 0)

    def earned(sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = found.rows[sentences]
        return (
            _phrase_strength(rows, found.counted[sentences], stock[sentences], found.responses),
            np.bincount(rows, details.particulars[sentences], found.responses).clip(max=PARTICULARS),
        )

    phrases, words = earned(np.ones(len(found.rows), bool))
    specific_phrases, specific_words = earned(details.specific)
    formulas = (phrases - specific_phrases) @ _CREDITS + (words - specific_words) * _PARTICULAR_CREDIT
    allowed = np.minimum(FORMULAS_IN_FULL + FORMULAS_BEYOND * (formulas - FORMULAS_IN_FULL), FORMULAS_AT_MOST)
    structure = {
        "acknowledges_first": is_clear & ~found.has(with_role("advice")),
        "particulars": words,
        "uptake": found.count(np.array(list(details.taken_up), int)) > 0,
        "repetition": found.count(details.repeated) > 0,
        "stock_pile": (formulas - allowed).clip(min=0),
        "self_absorbed": (found.count(found.showing(OWN_STORY)) > 1) & ~found.has(MEETS & ~OWN_STORY),
        "list": is_clear & (list_items >= LIST_ITEMS) & ~routine,
        "routine": np.zeros(found.responses),
    }
    strength = np.column_stack(
        [phrases, *(structure[feature.name] for feature in FEATURES[len(PHRASE_FEATURES) :])]
    )
    # `routine` is the last feature, and takes back a share of all the others.
    credit = (strength * _WEIGHTS).sum(axis=1).clip(min=0)
    strength[:, -1] = np.where(routine, credit * (1 - _share_kept(found, details.particulars)), 0)

    names_a_feeling = found.showing(_RELATES) & found.showing(named("feeling_talk", "their_feelings"))
    several_acts = (phrases[:, _RELATES] > 0).sum(axis=1) > 1
    emotional = (
        is_clear | several_acts | found.has(named("understanding")) | (found.count(names_a_feeling) > 0)
    )
    return Evidence(strength, emotional, found.lines, found.counted, details.taken_up)


class _Details(NamedTuple):
    """For each sentence of a `Found`, what it says of the person's own situation."""

    particulars: np.ndarray
    specific: np.ndarray
    repeated: np.ndarray
    taken_up: dict[int, set[str]]


def _read_details(found: Found, prompt_of: dict[int, str]) -> _Details:
    personal = found.showing(RAISES) & found.has(MEETS)[found.rows]
    advises = found.showing(with_role("advice"))
    particulars, specific = np.zeros(len(personal)), np.zeros(len(personal), bool)
    repeated, taken_up = personal & found.recurs, {}
    stems_of_prompt = cache(content_stems)
    for place, row in zip(np.flatnonzero(personal).tolist(), found.rows[personal].tolist(), strict=True):
        stems, said = content_stems(found.sentences[place]), found.sentences[place].split()
        particulars[place] = 0 if advises[place] else min(len(stems), PARTICULARS_A_SENTENCE)
        specific[place] = not stems <= _FORMULA_STEMS
        if 2 * len(set(said)) < len(said):  # pasted with no full stop between
            repeated[place] = True
        if stems and (shared := stems & stems_of_prompt(prompt_of[row])):
            taken_up[place] = shared
    # The details of the writer's own story are not the person's.
    own_story = found.showing(OWN_STORY) & ~found.showing(MEETS & ~OWN_STORY)
    particulars[own_story] = particulars[own_story].clip(max=1)
    return _Details(particulars, specific, repeated, taken_up)


def _share_kept(found: Found, particulars: np.ndarray) -> np.ndarray:
    detailed = found.showing(MEETS) & (particulars == PARTICULARS_A_SENTENCE)
    in_own_words = detailed & ~found.showing(_SET_PHRASES | OWN_STORY)
    personal = found.count(in_own_words | found.showing(with_role("attentive")))
    return np.where(found.has(MEETS), np.take(ROUTINE_KEEPS, personal, mode="clip"), 0)


def _phrase_strength(rows: np.ndarray, found: np.ndarray, stock: np.ndarray, size: int) -> np.ndarray:
    """For each feature, the worth of a response's best sentence plus a share of its second best."""
    strength = np.zeros((size, len(PHRASE_FEATURES)))
    for column, holds in enumerate(found.T):
        count = np.bincount(rows[holds], minlength=size)
        full = np.bincount(rows[holds & ~stock], minlength=size) if RAISES[column] else count
        best, second = (np.where(full > rank, 1, STOCK_SENTENCE * (count > rank)) for rank in (0, 1))
        strength[:, column] = best + SECOND_SENTENCE * second
    return strength


def _clean_prompts(prompts: pa.Array, rows: np.ndarray) -> dict[int, str]:
    needed = np.unique(rows)
    encoded = prompts.take(needed).dictionary_encode()
    cleaned = apply_steps(encoded.dictionary, CLEANING).to_pylist()
    return {
        row: cleaned[code] for row, code in zip(needed.tolist(), encoded.indices.to_pylist(), strict=True)
    }
