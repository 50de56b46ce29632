"""The phrases found in a batch of responses, sentence by sentence."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from audit_helpers.scoring.authenticity.cleaning import Sentences
from audit_helpers.scoring.authenticity.features import PHRASE_FEATURES
from audit_helpers.scoring.authenticity.matching import ROLES, match_phrases

_NAMES = np.array([feature.name for feature in PHRASE_FEATURES])


def named(*names: str) -> np.ndarray:
    """A mask over PHRASE_FEATURES."""
    return np.isin(_NAMES, names)


def with_role(*roles: str) -> np.ndarray:
    return np.isin(ROLES, roles)


MEETS = with_role("clear", "engaged", "attentive")
OWN_STORY = named("shared_experience", "own_life")
SET_PHRASES = named(
    "sympathy",
    "reflection",
    "understanding",
    "validation",
    "affirmation",
    "shared_joy",
    "gladness",
    "good_wishes",
    "presence",
)


@dataclass(frozen=True)
class Found:
    """A row for the first use in a response of each sentence that holds a phrase."""

    responses: int
    rows: np.ndarray
    """The response that the sentence is in."""
    lines: np.ndarray
    places: np.ndarray
    """Its place among all the sentences of the batch."""
    distinct: pa.Array
    codes: np.ndarray
    """Its place in `distinct`."""
    recurs: np.ndarray
    counted: np.ndarray
    """Sentence by PHRASE_FEATURES: whether the phrase is there, and no rule has dropped it."""

    def showing(self, features: np.ndarray) -> np.ndarray:
        """For each sentence, whether it shows one of the features."""
        return np.asarray(self.counted[:, features].any(axis=1))

    def count(self, sentences: np.ndarray) -> np.ndarray:
        """For each response, how many of these sentences it has."""
        return np.bincount(self.rows[sentences], minlength=self.responses)

    def has(self, features: np.ndarray) -> np.ndarray:
        """For each response, whether it shows one of the features."""
        return self.count(self.showing(features)) > 0

    def kinds(self, features: np.ndarray) -> np.ndarray:
        """For each response, how many of the features it shows."""
        return np.sum([self.count(holds) > 0 for holds in self.counted[:, features].T], axis=0)

    def from_first(self, features: np.ndarray) -> np.ndarray:
        """For each sentence, whether it or an earlier one of its response shows one of the features."""
        first, showing = np.full(self.responses, np.inf), self.showing(features)
        np.minimum.at(first, self.rows[showing], self.lines[showing])
        return np.asarray(self.lines >= first[self.rows])

    def drop(self, features: np.ndarray, in_sentences: np.ndarray) -> None:
        self.counted[:, features] &= ~in_sentences[:, np.newaxis]

    def drop_from_responses(self, features: np.ndarray, responses: np.ndarray) -> None:
        self.drop(features, responses[self.rows])


def find_phrases(split: Sentences) -> Found:
    cleaned, distinct, codes, rows, lines = split
    found = match_phrases(distinct)
    kept = np.flatnonzero(np.take(found.any(axis=1), codes))
    # Most replies to a task say "you" and no more, which earns nothing, so they are let go at once.
    holds_more = np.take(found[:, ~named("own_words")].any(axis=1), codes)
    kept = kept[np.bincount(rows[holds_more], minlength=len(cleaned))[rows[kept]] > 0]
    _, first, uses = np.unique(
        rows[kept] * len(distinct) + codes[kept], return_index=True, return_counts=True
    )
    kept = kept[first]
    used, codes_among_used = np.unique(codes[kept], return_inverse=True)
    return Found(
        responses=len(cleaned),
        rows=rows[kept],
        lines=lines[kept],
        places=kept,
        distinct=distinct.take(used),
        codes=codes_among_used,
        recurs=uses > 1,
        counted=np.asfortranarray(found[codes[kept]]),
    )
