"""Show the phrases behind a score."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from audit_helpers.measuring.authenticity.cleaning import CLEANING, UNMEANT, Traced, find_spans, trace
from audit_helpers.measuring.authenticity.evidence import content_stems, find_evidence
from audit_helpers.measuring.authenticity.features import FEATURES, PHRASE_FEATURES, Feature
from audit_helpers.measuring.styles import as_texts
from audit_helpers.reading.text_bytes import to_arrow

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
    texts = as_texts([response])
    evidence = find_evidence(to_arrow(texts), to_arrow(as_texts([prompt])))
    original = texts.iloc[0]
    sentences = list(_sentences(trace(Traced(original, np.arange(len(original))), CLEANING)))

    candidates: list[tuple[Feature, int, int]] = []
    for column, feature in enumerate(PHRASE_FEATURES):
        if lines := sorted(evidence.lines[evidence.counted[:, column]]):
            spans = _locate(feature, [sentences[line] for line in lines])
            candidates += [(feature, start, end) for start, end in spans]
    for place, stems in evidence.taken_up.items():
        sentence = sentences[evidence.lines[place]]
        words = (word for word in re.finditer("[a-z]+", sentence.text) if content_stems(word[0]) & stems)
        candidates += [(_UPTAKE, *_original_span(sentence, *word.span())) for word in words]

    taken, phrases = np.zeros(len(original), bool), []
    for feature, start, end in sorted(candidates, key=lambda found: -abs(found[0].weight)):
        if not taken[start:end].any():
            taken[start:end] = True
            phrases.append(Phrase(start, end, feature.family, feature.name, feature.weight > 0))
    return sorted(phrases)


def _sentences(cleaned: Traced) -> Iterator[Traced]:
    start = 0
    for line in cleaned.text.split("\n"):
        text, first = line.strip(" ,"), start + len(line) - len(line.lstrip(" ,"))
        yield Traced(text, cleaned.origins[first : first + len(text)])
        start += len(line) + 1


def _locate(feature: Feature, sentences: list[Traced]) -> Iterator[tuple[int, int]]:
    # Joined again, so that a pattern is compiled once however many sentences hold it.
    plain = Traced(
        "".join(sentence.text + "\n" for sentence in sentences),
        np.concatenate([np.append(sentence.origins, -1) for sentence in sentences]),
    )
    for pattern, view in [(feature.denials, plain), (feature.phrases, trace(plain, UNMEANT))]:
        if pattern:
            yield from (_original_span(view, *span) for span in find_spans(view.text, f"(?m){pattern}"))


def _original_span(view: Traced, start: int, end: int) -> tuple[int, int]:
    phrase = view.text[start:end]
    start, end = end - len(phrase.lstrip(" ,")), start + len(phrase.rstrip(" ,"))
    return int(view.origins[start]), int(view.origins[end - 1]) + 1
