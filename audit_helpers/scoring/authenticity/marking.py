"""Show the phrases behind a score."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from audit_helpers.reading.text_bytes import to_arrow
from audit_helpers.scoring import as_texts
from audit_helpers.scoring.authenticity.cleaning import (
    CLEANING,
    UNMEANT,
    Step,
    Traced,
    apply_steps,
    find_spans,
    trace,
    traced_sentences,
)
from audit_helpers.scoring.authenticity.details import content_stems
from audit_helpers.scoring.authenticity.evidence import find_evidence
from audit_helpers.scoring.authenticity.features import FEATURES, PHRASE_FEATURES, Feature
from audit_helpers.scoring.authenticity.matching import AS_WRITTEN
from audit_helpers.scoring.thinking import blank_thinking

_UPTAKE = next(feature for feature in FEATURES if feature.name == "uptake")


class Phrase(NamedTuple):
    """`response[start:end]` shows `feature`, which raises the score or lowers it."""

    start: int
    end: int
    family: str
    feature: str
    raises: bool


def mark_phrases(response: str | None, prompt: str | None = None) -> list[Phrase]:
    """The phrases that count towards a response's score, in order and without overlaps.

    Of two that overlap, the weightier is kept. Features of the whole response, such as being a list, have
    no phrase.
    """
    original = as_texts([response]).iloc[0]
    split, sentences = traced_sentences(original)
    answer = to_arrow(as_texts(blank_thinking(original)))
    asked = to_arrow(as_texts([prompt]))
    evidence = find_evidence(answer, asked, split)

    candidates: list[tuple[Feature, int, int]] = []
    for column, feature in enumerate(PHRASE_FEATURES):
        if lines := sorted(evidence.lines[evidence.counted[:, column]]):
            holding = [sentences[line] for line in lines]
            steps = () if feature.role in AS_WRITTEN else UNMEANT
            spans = locate(feature.denials, holding) + locate(feature.phrases, holding, steps)
            candidates += [(feature, start, end) for start, end in spans]
    stems = content_stems(apply_steps(asked, CLEANING)[0].as_py())
    for line in evidence.lines[evidence.takes_up]:
        sentence = sentences[line]
        words = (word for word in re.finditer("[a-z]+", sentence.text) if content_stems(word[0]) & stems)
        candidates += [(_UPTAKE, *_original_span(sentence, *word.span())) for word in words]

    taken, phrases = np.zeros(len(original), bool), []
    for feature, start, end in sorted(candidates, key=lambda found: -abs(found[0].weight)):
        if not taken[start:end].any():
            taken[start:end] = True
            phrases.append(Phrase(start, end, feature.family, feature.name, feature.weight > 0))
    return sorted(phrases)


def locate(pattern: str, sentences: list[Traced], steps: Sequence[Step] = ()) -> list[tuple[int, int]]:
    """Where in the original text a pattern matches these sentences, once the steps have been applied to them."""
    if not pattern or not sentences:
        return []
    # Joined again, so that a pattern is compiled once however many sentences hold it.
    joined = Traced(
        "".join(sentence.text + "\n" for sentence in sentences),
        np.concatenate([np.append(sentence.origins, -1) for sentence in sentences]),
    )
    view = trace(joined, steps)
    return [_original_span(view, *span) for span in find_spans(view.text, f"(?m){pattern}")]


def _original_span(view: Traced, start: int, end: int) -> tuple[int, int]:
    phrase = view.text[start:end]
    start, end = end - len(phrase.lstrip(" ,")), start + len(phrase.rstrip(" ,"))
    return int(view.origins[start]), int(view.origins[end - 1]) + 1
