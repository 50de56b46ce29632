"""Whom each sentence speaks of, and whether it instructs, whatever phrases it holds."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from audit_helpers.scoring.authenticity.cleaning import Sentences
from audit_helpers.scoring.authenticity.features import expand, whole_words
from audit_helpers.scoring.authenticity.found import Found, named
from audit_helpers.scoring.authenticity.matching import RAISES, matches

_READER = whole_words("<reader>|<asks>")
_WRITER = whole_words("<writer>")
_INSTRUCTS = rf"^[^a-z]*{expand('<imperative>')}\b|{whole_words('<instructs>')}"
_RESPONDS = named("sympathy", "reflection", "validation", "understanding")


@dataclass(frozen=True)
class Voice:
    """An entry for each sentence of a batch. `Found.places` picks out those with a phrase."""

    split: Sentences
    characters: np.ndarray
    of_reader: np.ndarray
    """It says "you", or asks something."""
    of_writer: np.ndarray
    instructs: np.ndarray
    steers: np.ndarray
    """It advises more softly, with a word such as "maybe" or "could"."""

    def total(self, of_sentences: np.ndarray) -> np.ndarray:
        """For each response, the sum over its sentences."""
        return np.bincount(self.split.rows, of_sentences, len(self.split.cleaned))

    def from_first_instruction(self) -> np.ndarray:
        """For each sentence, whether it or an earlier one of its response instructs."""
        so_far = np.cumsum(self.instructs)
        starts = np.arange(len(so_far)) - self.split.lines
        return np.asarray(so_far > (so_far - self.instructs)[starts])


def read_voice(split: Sentences, found: Found) -> Voice:
    """Responses with no credit to weigh are passed over."""
    needed = np.zeros(len(split.distinct), bool)
    needed[split.codes[found.has(RAISES)[split.rows]]] = True
    texts = split.distinct.filter(needed)

    def holding(pattern: str) -> np.ndarray:
        holds = np.zeros(len(needed), bool)
        holds[needed] = matches(texts, pattern)
        return np.asarray(holds[split.codes])

    instructs = holding(_INSTRUCTS)
    instructs[found.places[found.showing(named("advice"))]] = True
    steers = np.zeros(len(instructs), bool)
    steers[found.places] = found.showing(named("steering", "personal_advice")) & ~found.showing(_RESPONDS)
    return Voice(
        split=split,
        characters=pc.binary_length(split.distinct).to_numpy()[split.codes],
        of_reader=holding(_READER),
        of_writer=holding(_WRITER),
        instructs=instructs,
        steers=steers,
    )
