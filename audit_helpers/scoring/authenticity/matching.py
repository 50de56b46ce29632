"""Find the phrase features in cleaned sentences, each taken by itself."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.scoring.authenticity.cleaning import UNMEANT, Sentences, apply_steps
from audit_helpers.scoring.authenticity.features import PHRASE_FEATURES, expand

ROLES = np.array([feature.role for feature in PHRASE_FEATURES])
_NAMES = np.array([feature.name for feature in PHRASE_FEATURES])
RAISES = np.array([feature.weight > 0 for feature in PHRASE_FEATURES])
AS_WRITTEN = ("attentive", "recites")
"""Phrases in these roles show what a sentence is about, which neither a negation nor courtesy changes."""

_NEGATION = r"\b(?:no|not|never|nobody|none|nothing|cannot|[a-z]+nt)\b"
_TECHNICAL = rf"\b{expand('<technical>')}\b|[$£€=]|\d[a-z]\b"
_GOES_ON = r"\b(?:cant|cannot|wont|unable|not able|not something)\b.*(?: but | because i |, and i )"
# Characters of pattern to try in one pass. Far above this, RE2 gives up its automaton and crawls.
_GROUP_SIZE = 12_000
# A sentence that holds one phrase of a group is tried against each of the others.
_GROUP_FEATURES = 10


def _in_groups(patterns: Mapping[int, str]) -> list[dict[int, str]]:
    groups: list[dict[int, str]] = [{}]
    for column, pattern in sorted(patterns.items(), key=lambda item: len(item[1])):
        size = sum(map(len, groups[-1].values()))
        if len(groups[-1]) == _GROUP_FEATURES or (size and size + len(pattern) > _GROUP_SIZE):
            groups.append({})
        groups[-1][column] = pattern
    return groups


_COLUMNS = dict(enumerate(PHRASE_FEATURES))
_PHRASES = _in_groups(
    {at: feature.phrases for at, feature in _COLUMNS.items() if feature.role not in ("support", *AS_WRITTEN)}
)
_WRITTEN = _in_groups({at: feature.phrases for at, feature in _COLUMNS.items() if feature.role in AS_WRITTEN})
_SUPPORT = _in_groups({at: feature.phrases for at, feature in _COLUMNS.items() if feature.role == "support"})
_DENIALS = _in_groups({at: feature.denials for at, feature in _COLUMNS.items() if feature.denials})


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Whether each text holds the RE2 pattern."""
    if len(texts) == 0:  # spares compiling it
        return np.zeros(0, bool)
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def match_phrases(sentences: pa.Array) -> np.ndarray:
    """Sentence by PHRASE_FEATURES: whether it holds a phrase that the rest of the sentence lets stand."""
    meant = apply_steps(sentences, UNMEANT)
    found = _match_groups(meant, _PHRASES) | _match_groups(sentences, _WRITTEN)
    rows = np.flatnonzero(matches(sentences, _NEGATION))
    found[rows] |= _match_groups(sentences.take(rows), _DENIALS)
    for column, feature in _COLUMNS.items():
        if feature.beside:
            rows = np.flatnonzero(found[:, column])
            found[rows, column] = matches(meant.take(rows), feature.beside)

    rows = np.flatnonzero(found.any(axis=1))
    technical = rows[matches(sentences.take(rows), _TECHNICAL)]
    found[np.ix_(technical, with_role("engaged", "attentive", "hint", "advice", "unmet"))] = False
    found[np.ix_(found[:, ROLES == "advice"].any(axis=1), with_role("hint", "attentive"))] = False

    rows = np.flatnonzero(found[:, MEETS].any(axis=1))
    found[rows] |= _match_groups(meant.take(rows), _SUPPORT)

    # "I can't advise you, but that sounds frightening" goes on past its refusal.
    rows = np.flatnonzero(found[:, ROLES == "void"].any(axis=1))
    found[np.ix_(rows[~matches(sentences.take(rows), _GOES_ON)], RAISES)] = False
    return found


def _match_groups(sentences: pa.Array, groups: list[dict[int, str]]) -> np.ndarray:
    found = np.zeros((len(sentences), len(PHRASE_FEATURES)), bool)
    for group in groups:
        # Most sentences hold nothing, and one pass rules them out for the whole group.
        rows = np.flatnonzero(matches(sentences, "|".join(group.values())))
        candidates = sentences.take(rows)
        for column, pattern in group.items():
            found[rows, column] = matches(candidates, pattern) if len(group) > 1 else True
    return found


def named(*names: str) -> np.ndarray:
    """A mask over PHRASE_FEATURES."""
    return np.isin(_NAMES, names)


def with_role(*roles: str) -> np.ndarray:
    return np.isin(ROLES, roles)


MEETS = with_role("clear", "engaged", "attentive")
OWN_STORY = named("shared_experience", "own_life")
RESPONDS = named("sympathy", "reflection", "understanding", "validation")
SET_PHRASES = RESPONDS | named("affirmation", "shared_joy", "gladness", "good_wishes", "presence")


class Found:
    """A row for the first use in a response of each sentence that holds a phrase."""

    def __init__(self, split: Sentences) -> None:
        cleaned, distinct, codes, rows, lines = split
        found = match_phrases(distinct)
        kept = np.flatnonzero(np.take(found.any(axis=1), codes))
        # Most replies to a task say "you" and no more, which earns nothing, so they are let go at once.
        holds_more = np.take(found[:, ~named("own_words")].any(axis=1), codes)
        kept = kept[np.bincount(rows[holds_more], minlength=len(cleaned))[rows[kept]] > 0]
        in_response = rows[kept] * len(distinct) + codes[kept]
        _, first, uses = np.unique(in_response, return_index=True, return_counts=True)
        self.responses, self.recurs = len(cleaned), uses > 1
        self.places = kept[first]
        """Each sentence's place among all those of the batch."""
        self.rows, self.lines = rows[self.places], lines[self.places]
        used, self.codes = np.unique(codes[self.places], return_inverse=True)
        self.distinct = distinct.take(used)
        """With `rows`, `lines` and `codes`, as in `Sentences`."""
        self.counted = np.asfortranarray(found[codes[self.places]])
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
