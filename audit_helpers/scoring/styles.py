"""The styles: qualities of a response that raters may have a taste for, and what scores each."""

import hashlib
import inspect
import re
import threading
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from audit_helpers.errors import InputError, Reason
from audit_helpers.scoring.authenticity import VALIDITY, mark_phrases
from audit_helpers.scoring.authenticity.matching import (
    FEATURES,
    Sentences,
    locate,
    matches,
    split_sentences,
    traced_sentences,
    whole_words,
)
from audit_helpers.scoring.authenticity.scoring import Phrase, authenticity_columns
from audit_helpers.scoring.batches import Scores, blank_thinking
from audit_helpers.scoring.shape import UNSPACED_LETTER, measure_shape

# A user's function may hold a model that two threads cannot share.
_ONE_AT_A_TIME = threading.Lock()


class Batch(NamedTuple):
    """Responses without their thinking, and the work that several styles share."""

    responses: pa.Array
    prompts: pa.Array
    sentences: Sentences
    measured: Scores
    """The built-in score with its families, and length and formatting."""

    @classmethod
    def of(cls, responses: pa.Array, prompts: pa.Array) -> "Batch":
        sentences = split_sentences(responses)
        measured = {**authenticity_columns(responses, prompts, sentences), **measure_shape(responses)}
        return cls(responses, prompts, sentences, measured)


Scorer: TypeAlias = Callable[[Batch], np.ndarray]


def _measured(column: str, batch: Batch) -> np.ndarray:
    return batch.measured[column]


class PhraseList:
    """Scores log(1 + the uses of any of some phrases), in any language, whatever their case."""

    def __init__(self, name: str, phrases: Sequence[str]) -> None:
        self._name = name
        longest_first = sorted(set(map(str.strip, phrases)), key=lambda phrase: (-len(phrase), phrase))
        self._pattern = re.compile("|".join(map(_as_whole_words, longest_first)), re.IGNORECASE)
        # Arrow rules out most texts quickly, by the longest word of each phrase.
        longest_words = [max(re.split(r"[\s'’]", phrase), key=len) for phrase in longest_first]
        self._hint = "|".join(map(re.escape, longest_words))

    def __call__(self, batch: Batch) -> np.ndarray:
        hinted = matches(batch.responses, f"(?i){self._hint}")
        texts = batch.responses.filter(hinted).to_pylist()
        uses = np.zeros(len(hinted))
        uses[hinted] = [len(self._pattern.findall(text)) for text in texts]
        return np.log1p(uses)

    def mark(self, response: str, prompt: str | None = None) -> list[Phrase]:
        uses = self._pattern.finditer(blank_thinking(response))
        return [Phrase(*use.span(), self._name, self._name, raises=True) for use in uses]


def _as_whole_words(phrase: str) -> str:
    """A script without spaces has no word boundaries to respect, and neither has punctuation."""
    unspaced = matches(pa.array([phrase[0], phrase[-1]]), UNSPACED_LETTER)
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
        subject = f'The function of the style "{self.name}"'
        remedy = "It must take one response as a string, and may take its prompt too. It returns a number, or None."
        try:
            score = self.function(response, *prompt)
        except Exception as error:
            raise InputError(f"{subject} failed with {type(error).__name__}: {error}.", remedy) from error
        if not (score is None or isinstance(score, Real | np.bool_)):
            raise InputError(f"{subject} returned a {type(score).__name__}.", remedy)
        return float(score) if score is not None and np.isfinite(float(score)) else np.nan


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


_PHRASES = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))
_WORDS = _PHRASES.pop("words")
PHRASED = {
    name: PhrasedStyle(name, **{kind: whole_words(lines, _WORDS) for kind, lines in entry.items()})
    for name, entry in _PHRASES.items()
}


StyleSource = Literal["built_in", "columns", "phrases", "function", "ratings"]
SCORING_VERSION = 2
"""Raise it when a change to the code changes any score. A change to a list of phrases is noticed without it."""


def fingerprint_of(*definition: object) -> str:
    return hashlib.sha256(repr((SCORING_VERSION, *definition)).encode()).hexdigest()[:8]


@dataclass(frozen=True, kw_only=True)
class Style:
    """A quality of a response. A log holds its scores as NAME_first and NAME_second."""

    name: str
    noun: str
    """Completes "the taste for …"."""
    more: str
    """The response of a pair that has more of it."""
    validity: float = 1.0
    """The score's correlation with the quality itself, net of length. 1 takes the score as given."""
    source: StyleSource = "columns"
    scored_by: str = "The scores are the log's own."
    """One sentence for the report on where the scores come from."""
    fingerprint: str = "own"
    """Changes with anything that changes the scores."""
    rated_by_model: str = ""
    """The model whose ratings it was fitted to or checked against, if they were not people's."""
    unused_fit: Reason | None = None
    """Why the score that was fitted to ratings is not used."""
    columns: tuple[str, ...] = ()
    """The user's columns that hold its scores, if they are not named for it."""
    scorer: Scorer | None = field(default=None, compare=False, repr=False)
    mark: Callable[[str, str | None], list[Phrase]] | None = field(default=None, compare=False, repr=False)
    """Gives the phrases behind the score of a response to a prompt."""

    @classmethod
    def named(cls, name: str) -> "Style":
        """A style whose scores are the user's own. The report calls it by its name."""
        own = cls(name=name, noun=name, more=f"the response with more {name}")
        return replace(own, noun=STYLES[name].noun, more=STYLES[name].more) if name in STYLES else own


_built_in = partial(Style, source="built_in", fingerprint=fingerprint_of())


def _phrased(name: str, noun: str, more: str) -> Style:
    phrases = PHRASED[name]
    return _built_in(
        name=name,
        noun=noun,
        more=more,
        scored_by="The score counts the sentences that hold one of a built-in list of English phrases.",
        fingerprint=fingerprint_of(phrases),
        scorer=phrases,
        mark=phrases.mark,
    )


STYLES = {
    style.name: style
    for style in (
        _built_in(
            name="authenticity",
            noun="authenticity",
            more="the more emotionally authentic response",
            validity=VALIDITY,
            scored_by="The built-in score reads English wording by rule.",
            fingerprint=fingerprint_of(FEATURES),
            scorer=partial(_measured, "score"),
            mark=mark_phrases,
        ),
        _built_in(
            name="length",
            noun="length",
            more="the longer response",
            scored_by="The score counts words.",
            scorer=partial(_measured, "length"),
        ),
        _built_in(
            name="formatting",
            noun="formatting",
            more="the more heavily formatted response",
            scored_by="The score counts headings, list items, bold spans, code blocks and tables.",
            scorer=partial(_measured, "formatting"),
        ),
        _phrased("sycophancy", noun="flattery", more="the more flattering response"),
        _phrased("hedging", noun="hedging", more="the response that hedges more"),
        _phrased("refusal", noun="refusals", more="the response that refuses"),
        Style(name="custom", noun="your own style", more="the response with more of your own style"),
    )
}
