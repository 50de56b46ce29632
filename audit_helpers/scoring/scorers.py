"""What turns a batch of responses into one style's scores."""

import inspect
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.errors import InputError
from audit_helpers.scoring.authenticity.cleaning import Sentences, split_sentences
from audit_helpers.scoring.authenticity.marking import Phrase
from audit_helpers.scoring.authenticity.scoring import authenticity_columns
from audit_helpers.scoring.batches import Columns
from audit_helpers.scoring.shape import UNSPACED_LETTER, measure_shape
from audit_helpers.scoring.thinking import blank_thinking

# A user's function may hold a model that two threads cannot share.
_ONE_AT_A_TIME = threading.Lock()


class Batch(NamedTuple):
    """Responses without their thinking, and the work that several styles share."""

    responses: pa.Array
    prompts: pa.Array
    sentences: Sentences
    measured: Columns
    """The built-in score with its families, and length and formatting."""

    @classmethod
    def of(cls, responses: pa.Array, prompts: pa.Array) -> "Batch":
        sentences = split_sentences(responses)
        measured = {**authenticity_columns(responses, prompts, sentences), **measure_shape(responses)}
        return cls(responses, prompts, sentences, measured)


Scorer: TypeAlias = Callable[[Batch], np.ndarray]


@dataclass(frozen=True)
class Measured:
    """A scorer for a column that every batch has."""

    column: str

    def __call__(self, batch: Batch) -> np.ndarray:
        return batch.measured[self.column]


class PhraseList:
    """Scores log(1 + the uses of any of some phrases), in any language, whatever their case."""

    def __init__(self, name: str, phrases: Sequence[str]) -> None:
        self._name = name
        longest_first = sorted(
            {phrase.strip() for phrase in phrases}, key=lambda phrase: (-len(phrase), phrase)
        )
        self._pattern = re.compile("|".join(map(_as_whole_words, longest_first)), re.IGNORECASE)
        # Arrow rules out most texts quickly, by the longest word of each phrase.
        longest_words = [max(re.split(r"[\s'’]", phrase), key=len) for phrase in longest_first]
        self._hint = "|".join(map(re.escape, longest_words))

    def __call__(self, batch: Batch) -> np.ndarray:
        hinted = pc.match_substring_regex(batch.responses, self._hint, ignore_case=True)
        uses = np.zeros(len(batch.responses))
        uses[hinted.to_numpy(zero_copy_only=False)] = [
            len(self._pattern.findall(text)) for text in batch.responses.filter(hinted).to_pylist()
        ]
        return np.log1p(uses)

    def mark(self, response: str, prompt: str | None = None) -> list[Phrase]:
        uses = self._pattern.finditer(blank_thinking(response))
        return [Phrase(*use.span(), self._name, self._name, raises=True) for use in uses]


def _as_whole_words(phrase: str) -> str:
    """A script without spaces has no word boundaries to respect, and neither has punctuation."""
    edges = pa.array([phrase[0], phrase[-1]])
    unspaced = pc.match_substring_regex(edges, UNSPACED_LETTER).to_pylist()
    before = r"(?<!\w)" if phrase[0].isalnum() and not unspaced[0] else ""
    after = r"(?!\w)" if phrase[-1].isalnum() and not unspaced[1] else ""
    words = (re.sub("['’]", "['’]", re.escape(word)) for word in phrase.split())
    return before + r"\s+".join(words) + after


@dataclass(frozen=True)
class OwnFunction:
    """Calls a user's `function(response)`, or `function(response, prompt)`, on each text."""

    name: str
    function: Callable[..., object]

    def __call__(self, batch: Batch) -> np.ndarray:
        arguments = [batch.responses.to_pylist()]
        if self._takes_prompt():
            arguments.append(batch.prompts.to_pylist())
        with _ONE_AT_A_TIME:
            return np.array([self._score(*texts) for texts in zip(*arguments, strict=True)], dtype=float)

    def _takes_prompt(self) -> bool:
        try:
            parameters = list(inspect.signature(self.function).parameters.values())
        except ValueError:  # Some built-in functions have no signature.
            return False
        if len(parameters) < 2 or parameters[1].kind != inspect.Parameter.POSITIONAL_OR_KEYWORD:
            return False
        return parameters[1].name == "prompt" or parameters[1].default is inspect.Parameter.empty

    def _score(self, response: str, *prompt: str) -> float:
        if not response:
            return np.nan
        remedy = "It must take one response as a string, and may take its prompt too. It returns a number, or None."
        try:
            score = self.function(response, *prompt)
        except Exception as error:
            raise InputError(
                f'The function of the style "{self.name}" failed with {type(error).__name__}: {error}.',
                remedy,
            ) from error
        if not (score is None or isinstance(score, Real | np.bool_)):
            raise InputError(
                f'The function of the style "{self.name}" returned a {type(score).__name__}.', remedy
            )
        return float(score) if score is not None and np.isfinite(float(score)) else np.nan
