"""Work out how much of each feature's weight a response earns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from audit_helpers.scoring.authenticity.cleaning import CLEANING, Sentences, apply_steps
from audit_helpers.scoring.authenticity.context import read_in_context
from audit_helpers.scoring.authenticity.features import FEATURES, PHRASE_FEATURES
from audit_helpers.scoring.authenticity.found import MEETS, OWN_STORY, find_phrases, named, with_role
from audit_helpers.scoring.authenticity.matching import RAISES
from audit_helpers.scoring.shape import count_list_items

SECOND_SENTENCE = 0.5
"""What a feature earns, as a share of its weight, for showing in a second sentence. A third earns nothing."""
STOCK_SENTENCE = 0.5
"""The share earned by a sentence that advises, or is made of stock words that could be said to anyone."""
FORMULAS_IN_FULL, FORMULAS_BEYOND, FORMULAS_AT_MOST = 2, 0.5, 3
"""Sentences that name nothing of the situation earn this much together, a share of the rest, and no more."""
UNDILUTED = 1
"""The credit that a reply which meets the person keeps, however much else it holds."""
PARTICULARS_A_SENTENCE = 2
PARTICULARS = 10
"""The most words about the person's own situation that earn credit: a long reply gains no more."""

_CREDITS = np.array([max(feature.weight, 0) for feature in PHRASE_FEATURES])
_PARTICULAR_CREDIT = next(feature.weight for feature in FEATURES if feature.name == "particulars")
_WEIGHTS = np.array([feature.weight for feature in FEATURES])
# Plain words, or a question about events, do not show that a reply is about a feeling.
_RELATES = with_role("clear", "engaged") & ~named("curiosity")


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
    takes_up: np.ndarray
    """Whether each of them earns credit for a word of the prompt."""


def find_evidence(responses: pa.Array, prompts: pa.Array, split: Sentences) -> Evidence:
    """Match every feature against responses, each beside its own prompt."""
    found = find_phrases(split)
    prompt_of = _clean_prompts(prompts, found.rows)
    list_items, with_credit = np.zeros(found.responses), np.flatnonzero(found.has(RAISES))
    list_items[with_credit] = count_list_items(responses.take(with_credit))
    details, specific, share_kept = read_in_context(found, split, prompt_of, list_items)

    meets, is_clear = found.showing(MEETS), found.has(with_role("clear"))
    personal = found.showing(RAISES) & found.has(MEETS)[found.rows]
    particulars = np.where(personal & ~found.showing(with_role("advice")), details.content, 0)
    # The details of the writer's own story are not the person's.
    own_story = found.showing(OWN_STORY) & ~found.showing(MEETS & ~OWN_STORY)
    particulars = np.minimum(particulars, np.where(own_story, 1, PARTICULARS_A_SENTENCE))
    stock = meets & (particulars == 0)
    takes_up = details.takes_up & personal

    def earned(sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = found.rows[sentences]
        return (
            _phrase_strength(rows, found.counted[sentences], stock[sentences], found.responses),
            np.bincount(rows, particulars[sentences], found.responses).clip(max=PARTICULARS),
        )

    phrases, words = earned(np.ones(len(found.rows), bool))
    specific_phrases, specific_words = earned(specific)
    formulas = (phrases - specific_phrases) @ _CREDITS + (words - specific_words) * _PARTICULAR_CREDIT
    allowed = np.minimum(FORMULAS_IN_FULL + FORMULAS_BEYOND * (formulas - FORMULAS_IN_FULL), FORMULAS_AT_MOST)
    structure = {
        "acknowledges_first": is_clear & ~found.has(with_role("advice")),
        "particulars": words,
        "uptake": found.count(takes_up) > 0,
        "repetition": found.count(details.repeated & personal) > 0,
        "stock_pile": (formulas - allowed).clip(min=0),
        "self_absorbed": (found.count(found.showing(OWN_STORY)) > 1) & ~found.has(MEETS & ~OWN_STORY),
        "dilution": np.zeros(found.responses),
    }
    strength = np.column_stack(
        [phrases, *(structure[feature.name] for feature in FEATURES[len(PHRASE_FEATURES) :])]
    )
    # `dilution` is the last feature, and takes back a share of all the others.
    credit = (strength * _WEIGHTS).sum(axis=1).clip(min=0)
    undiluted = np.where(
        found.has(MEETS) & (share_kept > 0) & ~found.has(with_role("advice")),
        np.minimum(credit, UNDILUTED),
        0,
    )
    strength[:, -1] = (credit - undiluted) * (1 - share_kept)

    names_a_feeling = found.showing(_RELATES) & found.showing(named("feeling_talk", "their_feelings"))
    several_acts = found.kinds(_RELATES) > 1
    several_signs = (found.kinds(with_role("attentive")) > 3) & found.has(named("plain_feeling"))
    emotional = (
        is_clear
        | several_acts
        | several_signs
        | found.has(named("understanding"))
        | (found.count(names_a_feeling) > 0)
    )
    return Evidence(strength, emotional, found.lines, found.counted, takes_up)


def _phrase_strength(rows: np.ndarray, found: np.ndarray, stock: np.ndarray, size: int) -> np.ndarray:
    """For each feature, the worth of a response's best sentence plus a share of its second best."""
    strength = np.zeros((size, len(PHRASE_FEATURES)), order="F")
    for column, holds in enumerate(np.ascontiguousarray(found.T)):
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
