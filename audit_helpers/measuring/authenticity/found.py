"""The phrases found in a batch of responses, sentence by sentence."""

from dataclasses import dataclass

import numpy as np

from audit_helpers.measuring.authenticity.cleaning import Sentences
from audit_helpers.measuring.authenticity.features import PHRASE_FEATURES
from audit_helpers.measuring.authenticity.matching import ROLES, match_phrases

_NAMES = np.array([feature.name for feature in PHRASE_FEATURES])


def named(*names: str) -> np.ndarray:
    """A mask over PHRASE_FEATURES."""
    return np.isin(_NAMES, names)


def with_role(*roles: str) -> np.ndarray:
    return np.isin(ROLES, roles)


MEETS = with_role("clear", "engaged", "attentive")
OWN_STORY = named("shared_experience", "own_life")


@dataclass(frozen=True)
class Found:
    """A row for the first use in a response of each sentence that holds a phrase."""

    responses: int
    rows: np.ndarray
    """The response that the sentence is in."""
    lines: np.ndarray
    sentences: list[str]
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

    def from_first(self, features: np.ndarray) -> np.ndarray:
        """For each sentence, whether it or an earlier one of its response shows one of the features."""
        first, showing = np.full(self.responses, np.inf), self.showing(features)
        np.minimum.at(first, self.rows[showing], self.lines[showing])
        return np.asarray(self.lines >= first[self.rows])

    def drop(self, features: np.ndarray, in_sentences: np.ndarray) -> None:
        self.counted[np.ix_(in_sentences, features)] = False

    def drop_from_responses(self, features: np.ndarray, responses: np.ndarray) -> None:
        self.drop(features, responses[self.rows])


def find_phrases(split: Sentences) -> Found:
    cleaned, distinct, codes, rows, lines = split
    found = match_phrases(distinct)
    kept = np.flatnonzero(np.take(found.any(axis=1), codes))
    _, first, uses = np.unique(
        rows[kept] * len(distinct) + codes[kept], return_index=True, return_counts=True
    )
    kept = kept[first]
    return Found(
        responses=len(cleaned),
        rows=rows[kept],
        lines=lines[kept],
        sentences=distinct.take(codes[kept]).to_pylist(),
        recurs=uses > 1,
        counted=found[codes[kept]],
    )
