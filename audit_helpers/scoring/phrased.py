"""Sycophancy, hedging and refusal: styles that show in set phrases, which phrases.toml lists."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from audit_helpers.scoring.authenticity.cleaning import Sentences, traced_sentences
from audit_helpers.scoring.authenticity.features import whole_words
from audit_helpers.scoring.authenticity.marking import Phrase, locate
from audit_helpers.scoring.authenticity.matching import matches
from audit_helpers.scoring.scorers import Batch

FAINT = 0.5


@dataclass(frozen=True)
class PhrasedStyle:
    """Scores log(1 + the sentences that hold a phrase). A sentence with only a faint one counts half."""

    name: str
    plain: str
    faint: str
    unless: str

    def __call__(self, batch: Batch) -> np.ndarray:
        sentences = batch.sentences
        worth = self._worth(sentences)[sentences.codes]
        return np.log1p(np.bincount(sentences.rows, worth, minlength=len(sentences.cleaned)))

    def mark(self, response: str, prompt: str | None = None) -> list[Phrase]:
        """The phrases behind a response's score."""
        sentences, traced = traced_sentences(response)
        counted = [traced[line] for line in np.flatnonzero(self._worth(sentences)[sentences.codes])]
        spans = locate(f"{self.plain}|{self.faint}", counted)
        return [Phrase(start, end, self.name, self.name, raises=True) for start, end in spans]

    def _worth(self, sentences: Sentences) -> np.ndarray:
        rows = np.flatnonzero(matches(sentences.distinct, f"{self.plain}|{self.faint}"))
        found = sentences.distinct.take(rows)
        worth = np.zeros(len(sentences.distinct))
        worth[rows] = np.where(matches(found, self.plain), 1, FAINT) * ~matches(found, self.unless)
        return worth


def _read_styles() -> dict[str, PhrasedStyle]:
    entries = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))
    words = entries.pop("words")
    return {
        name: PhrasedStyle(name, **{kind: whole_words(lines, words) for kind, lines in entry.items()})
        for name, entry in entries.items()
    }


PHRASED = _read_styles()
