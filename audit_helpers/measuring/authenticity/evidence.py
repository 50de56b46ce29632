"""Find which features each response shows, sentence by sentence."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.measuring.authenticity.cleaning import CLEANING, apply_steps
from audit_helpers.measuring.authenticity.features import FEATURES, PHRASE_FEATURES, expand
from audit_helpers.measuring.authenticity.matching import ENGAGES, RAISES, ROLES, match_phrases
from audit_helpers.measuring.styles import count_list_items

__all__ = ["Evidence", "content_stems", "find_evidence"]

SECOND_SENTENCE = 0.5
"""What a feature earns, as a share of its weight, for showing in a second sentence. A third earns nothing."""
PARTICULAR_WORDS = 2
LIST_ITEMS = 3
_STEM = 5

_CONTENT_WORD = re.compile(r"[a-z]{4,}|\b(?:job|dog|cat|mom|mum|dad|son|kid|car|pet)\b")
_STOCK = frozenset(re.findall(r"[a-z]+", expand("<stock>|<very>")))
_REPORTED = re.compile(r"^(?:so,? )?you (?:said|say|wrote|mentioned|told me)(?: that)?,? ")
_NAMES = np.array([feature.name for feature in PHRASE_FEATURES])
# These are empathy beyond doubt only when their sentence also speaks of your feelings or mine.
_RELATES = np.isin(_NAMES, ["understanding", "paraphrase", "naming_the_difficulty", "open_question"])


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


def content_stems(text: str) -> set[str]:
    """The openings of the words of a cleaned text that could be about someone's own situation."""
    return {word[:_STEM] for word in _CONTENT_WORD.findall(text) if word not in _STOCK}


def find_evidence(responses: pa.Array, prompts: pa.Array) -> Evidence:
    """Match every feature against responses, each beside its own prompt."""
    size = len(responses)
    cleaned = apply_steps(responses, CLEANING)
    rows, lines, sentences, found, repeated = _sentences_with_phrases(cleaned)
    prompt_of = _clean_prompts(prompts, rows)

    echoed = np.array(
        [_echoes(sentence, prompt_of[row]) for row, sentence in zip(rows.tolist(), sentences, strict=True)],
        bool,
    )
    found[echoed] = False
    cancelled = np.bincount(rows[found[:, ROLES == "cancel"].any(axis=1)], minlength=size) > 0
    found[np.ix_(cancelled[rows], RAISES)] = False
    engaged = found[:, ENGAGES].any(axis=1)
    is_engaged = np.bincount(rows[engaged], minlength=size) > 0
    found[np.ix_(~is_engaged[rows], ROLES == "context")] = False

    # Advice costs nothing once a feeling has clearly been met.
    clear = found[:, ROLES == "clear"].any(axis=1)
    found[np.ix_(lines >= _first_line(rows[clear], lines[clear], size)[rows], ROLES == "advice")] = False
    advises_first = np.bincount(rows[found[:, ROLES == "advice"].any(axis=1)], minlength=size) > 0

    particular, taken_up = np.zeros(size, bool), {}
    prompt_stems: dict[str, set[str]] = {}
    for place, row in zip(np.flatnonzero(engaged).tolist(), rows[engaged].tolist(), strict=True):
        stems, prompt = content_stems(sentences[place]), prompt_of[row]
        words = sentences[place].split()
        repeated[place] |= 2 * len(set(words)) < len(words)  # pasted with no full stop between
        if len(stems) >= PARTICULAR_WORDS:
            particular[row] = True
        if stems and prompt:
            if prompt not in prompt_stems:
                prompt_stems[prompt] = content_stems(prompt)
            if shared := stems & prompt_stems[prompt]:
                taken_up[place] = shared

    counts = np.column_stack([np.bincount(rows[column], minlength=size) for column in found.T])
    is_clear = counts[:, ROLES == "clear"].any(axis=1)
    speaks_of_feeling = found[:, _RELATES].any(axis=1) & found[:, _NAMES == "feeling_talk"].any(axis=1)
    emotional = is_clear | (np.bincount(rows[speaks_of_feeling], minlength=size) > 0)
    structure = {
        "acknowledges_first": is_clear & ~advises_first,
        "particulars": particular,
        "uptake": np.bincount(rows[list(taken_up)], minlength=size) > 0,
        "repetition": np.bincount(rows[engaged & repeated], minlength=size) > 0,
        "list": is_clear & (count_list_items(responses) >= LIST_ITEMS),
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
    found = match_phrases(distinct)

    kept = np.flatnonzero(found.any(axis=1)[codes])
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
