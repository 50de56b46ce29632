"""Find which features each response shows, sentence by sentence."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.measuring.authenticity.cleaning import CLEANING, NEGATION, apply_steps
from audit_helpers.measuring.authenticity.features import FEATURES, PHRASE_FEATURES, expand
from audit_helpers.measuring.styles import count_list_items

__all__ = ["Evidence", "content_stems", "find_evidence", "matches"]

SECOND_SENTENCE = 0.5
"""What a feature earns, as a share of its weight, for showing in a second sentence. A third earns nothing."""
PARTICULAR_WORDS = 2
LIST_ITEMS = 3
_STEM = 5

_WORD = re.compile(r"[a-z]{3,}")
_SHORT_CONTENT = frozenset({"job", "dog", "cat", "mom", "mum", "dad", "son", "kid", "car", "pet", "ill"})
_STOCK = frozenset(re.findall(r"[a-z]+", expand("<stock>|<very>")))
_ROLES = np.array([feature.role for feature in PHRASE_FEATURES])
_RAISES = np.array([feature.weight > 0 for feature in PHRASE_FEATURES])
_ENGAGES = np.isin(_ROLES, ["clear", "engaged"])


@dataclass(frozen=True)
class Evidence:
    """What a batch of responses shows."""

    cleaned: pa.Array
    strength: np.ndarray
    """Response by feature in FEATURES: the multiple of its weight that the feature earns."""
    emotional: np.ndarray
    lines: np.ndarray
    """For each sentence that holds a phrase, its line in the cleaned response."""
    counted: np.ndarray
    """Those sentences by PHRASE_FEATURES: whether the phrase counts."""
    taken_up: dict[int, set[str]]
    """For a position in `lines`, the stems that the sentence shares with the prompt."""


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Whether each text holds the RE2 pattern."""
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def content_stems(text: str) -> set[str]:
    """The openings of the words of a cleaned text that could be about someone's own situation."""
    words = set(_WORD.findall(text)) - _STOCK
    return {word[:_STEM] for word in words if len(word) > 3 or word in _SHORT_CONTENT}


def find_evidence(responses: pa.Array, prompts: pa.Array) -> Evidence:
    """Match every feature against responses, each beside its own prompt."""
    size = len(responses)
    cleaned = apply_steps(responses, CLEANING)
    rows, lines, sentences, found, repeated = _sentences_with_phrases(cleaned)
    prompt_of = _clean_prompts(prompts, rows)

    echoed = np.array(
        [sentence in prompt_of[row] for row, sentence in zip(rows.tolist(), sentences, strict=True)], bool
    )
    found[np.ix_(echoed | found[:, _ROLES == "void"].any(axis=1), _RAISES)] = False
    engaged = found[:, _ENGAGES].any(axis=1)
    is_engaged = np.bincount(rows[engaged], minlength=size) > 0
    found[np.ix_(~engaged, _ROLES == "support")] = False
    found[np.ix_(~is_engaged[rows], _ROLES == "context")] = False

    # Advice costs nothing once the person has been met.
    first_engaged = _first_line(rows[engaged], lines[engaged], size)
    found[np.ix_(lines >= first_engaged[rows], _ROLES == "advice")] = False
    advises_first = np.bincount(rows[found[:, _ROLES == "advice"].any(axis=1)], minlength=size) > 0

    particular, taken_up = np.zeros(size, bool), {}
    prompt_stems: dict[str, set[str]] = {}
    for place, row in zip(np.flatnonzero(engaged).tolist(), rows[engaged].tolist(), strict=True):
        stems, prompt = content_stems(sentences[place]), prompt_of[row]
        if len(stems) >= PARTICULAR_WORDS:
            particular[row] = True
        if stems and prompt:
            if prompt not in prompt_stems:
                prompt_stems[prompt] = content_stems(prompt)
            if shared := stems & prompt_stems[prompt]:
                taken_up[place] = shared

    counts = np.column_stack([np.bincount(rows[column], minlength=size) for column in found.T])
    emotional = counts[:, _ROLES == "clear"].any(axis=1)
    structure = {
        "acknowledges_first": emotional & ~advises_first,
        "particulars": particular,
        "uptake": np.bincount(rows[list(taken_up)], minlength=size) > 0,
        "repetition": np.bincount(rows[engaged & repeated], minlength=size) > 0,
        "list": emotional & (count_list_items(responses) >= LIST_ITEMS),
    }
    strength = np.column_stack(
        [
            (counts > 0) + SECOND_SENTENCE * (counts > 1),
            *(structure[feature.name] for feature in FEATURES[len(PHRASE_FEATURES) :]),
        ]
    )
    return Evidence(cleaned, strength, emotional, lines, found, taken_up)


def _sentences_with_phrases(
    cleaned: pa.Array,
) -> tuple[np.ndarray, np.ndarray, list[str], np.ndarray, np.ndarray]:
    """Row, line, text, phrases found, and whether it recurs, for the first use of each such sentence."""
    split = pc.split_pattern(cleaned, "\n")
    rows = pc.list_parent_indices(split).to_numpy()
    lines = np.arange(len(rows)) - split.offsets.to_numpy()[rows]
    encoded = pc.ascii_trim(split.flatten(), " ,").dictionary_encode()
    distinct, codes = encoded.dictionary, encoded.indices.to_numpy()
    found = _match_phrases(distinct)

    kept = np.flatnonzero(found.any(axis=1)[codes])
    _, first, uses = np.unique(
        rows[kept] * len(distinct) + codes[kept], return_index=True, return_counts=True
    )
    kept = kept[first]
    return rows[kept], lines[kept], distinct.take(codes[kept]).to_pylist(), found[codes[kept]], uses > 1


def _match_phrases(sentences: pa.Array) -> np.ndarray:
    affirmed = apply_steps(sentences, NEGATION)
    found = np.zeros((len(sentences), len(PHRASE_FEATURES)), bool)
    for column, feature in enumerate(PHRASE_FEATURES):
        found[:, column] = matches(affirmed, feature.phrases)
        if feature.denials:
            found[:, column] |= matches(sentences, feature.denials)
    return found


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
