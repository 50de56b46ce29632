"""Find which features each response shows, sentence by sentence."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from audit_helpers.measuring.authenticity.cleaning import CLEANING, Sentences, apply_steps
from audit_helpers.measuring.authenticity.features import FEATURES, PHRASE_FEATURES, expand
from audit_helpers.measuring.authenticity.matching import RAISES, ROLES, match_phrases
from audit_helpers.measuring.styles.shape import count_list_items

SECOND_SENTENCE = 0.5
"""What a feature earns, as a share of its weight, for showing in a second sentence. A third earns nothing."""
STOCK_SENTENCE = 0.5
"""The share earned by a sentence that advises, or is made of stock words that could be said to anyone."""
FORMULAS_IN_FULL, FORMULAS_BEYOND, FORMULAS_AT_MOST = 2, 0.25, 3
"""Sentences that name nothing of the situation earn this much together, a share of the rest, and no more."""
PARTICULARS_A_SENTENCE = 3
PARTICULARS = 8
"""The most words about the person's own situation that earn credit: a long reply gains no more."""
LIST_ITEMS = 3
_STEM = 5

_CONTENT_WORD = re.compile(r"[a-z]{4,}|\b(?:job|dog|cat|mom|mum|dad|son|kid|car|pet)\b")
_STOCK = frozenset(re.findall(r"[a-z]+", expand("<stock>|<very>")))
_FORMULA_STEMS = frozenset(word[:_STEM] for word in re.findall(r"[a-z]+", expand("<formula>")))
_CREDITS = np.array([max(feature.weight, 0) for feature in PHRASE_FEATURES])
_PARTICULAR_CREDIT = next(feature.weight for feature in FEATURES if feature.name == "particulars")
_REPORTED = re.compile(r"^(?:so,? )?you (?:said|say|wrote|mentioned|told me)(?: that)?,? ")
_NAMES = np.array([feature.name for feature in PHRASE_FEATURES])
_MEETS = np.isin(ROLES, ["clear", "engaged"])
_CHEERS = np.isin(_NAMES, ["shared_joy", "gladness"])
_OWN_STORY = np.isin(_NAMES, ["shared_experience", "own_life"])
_FEELING = np.isin(_NAMES, ["feeling_talk", "their_feelings"])
# A question about events alone does not show that a reply is about a feeling.
_RELATES = _MEETS & (_NAMES != "curiosity")
_UNDERSTANDS = _NAMES == "understanding"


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
    size = len(responses)
    rows, lines, sentences, found, repeated = _sentences_with_phrases(split)
    prompt_of = _clean_prompts(prompts, rows)

    echoed = [
        _echoes(sentence, prompt_of[row]) for row, sentence in zip(rows.tolist(), sentences, strict=True)
    ]
    found[np.flatnonzero(echoed)] = False

    def in_response(flags: np.ndarray) -> np.ndarray:
        return np.bincount(rows[flags], minlength=size) > 0

    def showing(features: np.ndarray) -> np.ndarray:
        return np.asarray(found[:, features].any(axis=1))

    def holding(*roles: str) -> np.ndarray:
        return showing(np.isin(ROLES, roles))

    found[np.ix_(in_response(holding("cancel"))[rows], RAISES)] = False
    # A reply that both consoles and cheers is not twice as attentive, so the cheer adds nothing.
    found[np.ix_(in_response(showing(_NAMES == "sympathy"))[rows], _CHEERS)] = False
    clear, engaged = holding("clear"), holding("clear", "engaged")
    is_clear, is_engaged = in_response(clear), in_response(engaged)
    found[np.ix_(~is_engaged[rows], ROLES == "context")] = False
    found[np.ix_(is_engaged[rows], ROLES == "unmet")] = False
    advises = holding("advice")
    found[np.ix_(advises, _NAMES == "their_story")] = False
    found[np.ix_(showing(_NAMES == "curiosity"), _NAMES == "interest")] = False  # one question, one credit
    # A list of tips brushes past many faint phrases, so there only sentences that meet the person count.
    is_list = count_list_items(responses) >= LIST_ITEMS
    found[np.ix_(is_list[rows] & ~engaged, RAISES & (_NAMES != "points_to_help"))] = False
    # Advice costs nothing once a feeling has clearly been met.
    found[np.ix_(lines >= _first_line(rows[clear], lines[clear], size)[rows], ROLES == "advice")] = False

    personal = found[:, RAISES].any(axis=1) & is_engaged[rows]
    particulars, taken_up = np.zeros(len(rows)), {}
    specific = np.zeros(len(rows), bool)
    stems_of_prompt = cache(content_stems)
    for place, row in zip(np.flatnonzero(personal).tolist(), rows[personal].tolist(), strict=True):
        stems, said = content_stems(sentences[place]), sentences[place].split()
        particulars[place] = 0 if advises[place] else min(len(stems), PARTICULARS_A_SENTENCE)
        specific[place] = not stems <= _FORMULA_STEMS
        if 2 * len(set(said)) < len(said):  # pasted with no full stop between
            repeated[place] = True
        if stems and (shared := stems & stems_of_prompt(prompt_of[row])):
            taken_up[place] = shared

    # The details of the writer's own story are not the person's.
    own_story = showing(_OWN_STORY) & ~showing(_MEETS & ~_OWN_STORY)
    particulars[own_story] = particulars[own_story].clip(max=1)

    def earned(counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stock = engaged & (particulars == 0)
        return (
            _phrase_strength(rows[counted], found[counted], stock[counted], size),
            np.bincount(rows[counted], particulars[counted], size).clip(max=PARTICULARS),
        )

    phrases, words = earned(np.ones(len(rows), bool))
    specific_phrases, specific_words = earned(specific)
    formulas = (phrases - specific_phrases) @ _CREDITS + (words - specific_words) * _PARTICULAR_CREDIT
    allowed = np.minimum(FORMULAS_IN_FULL + FORMULAS_BEYOND * (formulas - FORMULAS_IN_FULL), FORMULAS_AT_MOST)
    about_self = np.bincount(rows[showing(_OWN_STORY)], minlength=size) > 1
    structure = {
        "acknowledges_first": is_clear & ~in_response(holding("advice")),
        "particulars": words,
        "uptake": np.bincount(rows[list(taken_up)], minlength=size) > 0,
        "repetition": in_response(personal & repeated),
        "stock_pile": (formulas - allowed).clip(min=0),
        "self_absorbed": about_self & ~in_response(showing(_MEETS & ~_OWN_STORY)),
        "list": is_clear & is_list,
    }
    strength = np.column_stack(
        [phrases, *(structure[feature.name] for feature in FEATURES[len(PHRASE_FEATURES) :])]
    )
    acts = (phrases[:, _RELATES] > 0).sum(axis=1)
    emotional = (
        is_clear | (acts > 1) | in_response(showing(_UNDERSTANDS) | showing(_RELATES) & showing(_FEELING))
    )
    return Evidence(strength, emotional, lines, found, taken_up)


def _phrase_strength(rows: np.ndarray, found: np.ndarray, stock: np.ndarray, size: int) -> np.ndarray:
    """For each feature, the worth of a response's best sentence plus a share of its second best."""
    strength = np.zeros((size, len(PHRASE_FEATURES)))
    for column, holds in enumerate(found.T):
        count = np.bincount(rows[holds], minlength=size)
        full = np.bincount(rows[holds & ~stock], minlength=size) if RAISES[column] else count
        best, second = (np.where(full > rank, 1, STOCK_SENTENCE * (count > rank)) for rank in (0, 1))
        strength[:, column] = best + SECOND_SENTENCE * second
    return strength


def _sentences_with_phrases(
    split: Sentences,
) -> tuple[np.ndarray, np.ndarray, list[str], np.ndarray, np.ndarray]:
    """Row, line, text, phrases found, and whether it recurs, for the first use of each such sentence."""
    _, distinct, codes, rows, lines = split
    found = match_phrases(distinct)

    kept = np.flatnonzero(np.isin(codes, np.flatnonzero(found.any(axis=1))))
    _, first, uses = np.unique(
        rows[kept] * len(distinct) + codes[kept], return_index=True, return_counts=True
    )
    kept = kept[first]
    return rows[kept], lines[kept], distinct.take(codes[kept]).to_pylist(), found[codes[kept]], uses > 1


def _echoes(sentence: str, prompt: str) -> bool:
    return bool(prompt) and _REPORTED.sub("", sentence) in prompt


def _clean_prompts(prompts: pa.Array, rows: np.ndarray) -> dict[int, str]:
    needed = np.unique(rows)
    encoded = prompts.take(needed).dictionary_encode()
    cleaned = apply_steps(encoded.dictionary, CLEANING).to_pylist()
    return {
        row: cleaned[code] for row, code in zip(needed.tolist(), encoded.indices.to_pylist(), strict=True)
    }


def _first_line(rows: np.ndarray, lines: np.ndarray, size: int) -> np.ndarray:
    first = np.full(size, np.inf)
    np.minimum.at(first, rows, lines)
    return first
