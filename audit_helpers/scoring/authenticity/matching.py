"""Find the score's features in a text: clean it, split it into sentences, and match each by itself.

Cleaning leaves what the writer says in their own voice, one lower-case sentence a line. Every step is an RE2
substitution. Time is linear in the text as long as a span between marks stops at the next opening mark:
benchmarks/pattern_growth.py checks that. `trace` applies the same steps to one text and remembers where each
character came from.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.reading.text_bytes import NOT_ASCII, replace_where
from audit_helpers.scoring.batches import blank_thinking
from audit_helpers.scoring.shape import CODE_BLOCK, CODE_SIGNS

FAMILIES = ("lexical", "pragmatic", "discourse", "safety")


@dataclass(frozen=True)
class Feature:
    """One reason for a score to rise or fall. phrases.toml explains the fields."""

    name: str
    family: str
    weight: float
    role: str = ""
    phrases: str = ""
    denials: str = ""
    beside: str = ""


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


_PATTERNS = ("phrases", "denials", "beside")
_WORDS = _read("words.toml")


def expand(lines: str, words: Mapping[str, str] = _WORDS) -> str:
    """One RE2 group from lines of alternatives, with each <word class> written out."""
    pattern = "|".join(lines.strip("\n").splitlines())
    return "(?:" + re.sub(r"<(\w+)>", lambda name: expand(words[name[1]], words), pattern) + ")"


def whole_words(lines: str, more_words: Mapping[str, str] | None = None) -> str:
    """`expand`, to match whole words only."""
    if not lines:
        return ""
    # A phrase may end in a comma or a question mark, after which \b alone would not match.
    return rf"\b{expand(lines, {**_WORDS, **(more_words or {})})}(?:\b|$|\B )"


PHRASE_FEATURES = tuple(
    Feature(name, **entry | {key: whole_words(entry.get(key, "")) for key in _PATTERNS})
    for name, entry in _read("phrases.toml").items()
)

FEATURES = (
    *PHRASE_FEATURES,
    Feature("acknowledges_first", "discourse", 0.5),
    Feature("particulars", "discourse", 0.25),
    Feature("uptake", "discourse", 1.0),
    Feature("repetition", "discourse", -1.5),
    Feature("stock_pile", "discourse", -1.0),
    Feature("self_absorbed", "discourse", -0.5),
    Feature("dilution", "discourse", -1.0),
)


class Step(NamedTuple):
    """A substitution. For `trace`, whatever it keeps must stay as far from the end of the match as it was."""

    pattern: str
    replacement: str
    signs: tuple[str, ...] = ()
    """If given, every match holds one of these, so that other texts can be passed over."""


class Traced(NamedTuple):
    """A text, and the offset in the original of each of its characters."""

    text: str
    origins: np.ndarray

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        phrase = self.text[start:end]
        start, end = end - len(phrase.lstrip(" ,")), start + len(phrase.rstrip(" ,"))
        return int(self.origins[start]), int(self.origins[end - 1]) + 1


class Sentences(NamedTuple):
    """A batch of cleaned texts, split once for every style that reads sentences."""

    cleaned: pa.Array
    distinct: pa.Array
    codes: np.ndarray
    """For each sentence in turn, its place in `distinct`."""
    rows: np.ndarray
    """The text that it is in."""
    lines: np.ndarray
    """Its line in that text."""


_UNWRAPPED = "\\1\n\\2\n\\3"
CLEANING = (
    Step(r"[’‘\x{2bc}\x{b4}\x{2032}]|â€™|&(?:#0?39|#x27|#821[67]|apos|[lr]squo);", "'", (NOT_ASCII, "&")),
    Step(r"&(?:quot|#34|#822[01]|[lr]dquo);", '"', ("&",)),
    # Marks around a whole reply are left over from an export, which also doubles the marks inside.
    Step(r'^(\s*)"((?:[^"]|""[^"]+""|[\s(]"[^"\s][^"]*")*)"(\s*)$', _UNWRAPPED, ('"',)),
    Step(r"^(\s*)“((?:[^“”]|“[^“”]*”)*)”(\s*)$", _UNWRAPPED, (NOT_ASCII,)),
    Step(r"^(\s*)'((?:[^']|\b'\b)*)'(\s*)$", _UNWRAPPED),
    Step(r'""(\b[^"]+)""', r' "\1" ', ('""',)),
    Step(CODE_BLOCK, "\n", CODE_SIGNS),
    Step(r"(?s)<blockquote\b.*?(?:</blockquote>|$)|<code\b.*?(?:</code>|$)|<q>.*?(?:</q>|$)", "\n", ("<",)),
    Step(r"(?m)^[ \t]*(?:>|&gt;).*|https?://\S+", "\n", (">", "&", ":/")),
    # Contractions lose their apostrophe, so that "I'm", "im" and a tokeniser's "i ' m" are one word.
    Step(r"\b(?:['`]| ' ?|' )(m|s|t|re|ve|ll|d)\b", r"\1", ("'", "`")),
    Step(
        r'`[^`\n]+`|\B"[^"]*"\B|“[^“”"]*[”"]|„[^„“”\n]*[”“]|«[^«»\n]*»|' + r"\B'\b[^'\n]*'\B",
        " ~ ",
        ("`", '"', "'", NOT_ASCII),
    ),
    Step(r"</?(?:b|i|em|strong|u|span)>|[*_'\"]+", "", ("<", "*", "_", "'", '"')),
    Step(r"</?[a-z][a-z0-9]*(?: [a-z-]+=[^<>\n]*)? ?/?>|[.!;:…\r]+ *", "\n"),
    Step(r" *\?+ *", "?\n", ("?",)),
    Step(r" *(?:[—–()]|--+| - ) *| +, *", ", "),
    Step(r"(?:[\t\x{a0}]|&nbsp;| [ \t\x{a0}])[ \t\x{a0}]*", " "),
)

_NEGATOR = (
    r"(?:not|never|nor|hardly|nobody|no one|no longer|no way|no need|no reason|nothing|cannot"
    r"|(?:do|does|did|ca|wo|is|are|was|were|ai|have|has|had|would|could|should) ?nt)"
    r"(?: (?:really |even )?(?:think|believe|say|said|pretend|care|like|mean)(?: that| if)?(?: im| i| its)?)?"
)
# Blanks what is not meant: mere courtesy, and a negator with the rest of its clause. Unpunctuated text
# starts a new clause at "but", "i" and so on.
UNMEANT = (
    Step(rf"\b{expand('<courtesy>')}\b", "~"),
    Step(
        rf"\b{_NEGATOR}(?:(?: \w+){{0,7}}? (but|and|because|though|i|im|ive|its|thats)\b|(?: \w+){{0,8}}\b)",
        r"~ \1",
    ),
)

_OPEN, _MIDDLE, _CLOSE = "\x01", "\x02", "\x03"
_HIDE_MARKERS = str.maketrans(_OPEN + _MIDDLE + _CLOSE, "\x04" * 3)


def apply_steps(texts: pa.Array, steps: Sequence[Step]) -> pa.Array:
    """Lower-case the texts and run the steps over them."""
    texts = pc.ascii_lower(texts)
    for step in steps:
        if step.signs:
            texts = replace_where(texts, step.signs, step.pattern, step.replacement)
        else:
            texts = pc.replace_substring_regex(texts, step.pattern, step.replacement)
    return texts


def split_sentences(texts: pa.Array) -> Sentences:
    cleaned = apply_steps(texts, CLEANING)
    split = pc.split_pattern(cleaned, "\n")
    rows = pc.list_parent_indices(split).to_numpy()
    lines = np.arange(len(rows)) - split.offsets.to_numpy()[rows]
    encoded = pc.ascii_trim(split.flatten(), " ,").dictionary_encode()
    return Sentences(cleaned, encoded.dictionary, encoded.indices.to_numpy(), rows, lines)


def traced_sentences(response: str) -> tuple[Sentences, list[Traced]]:
    """One response's sentences, and for each line where its characters came from."""
    answer = blank_thinking(response)
    cleaned = trace(Traced(answer, np.arange(len(answer))), CLEANING)
    traced, start = [], 0
    for line in cleaned.text.split("\n"):
        text, first = line.strip(" ,"), start + len(line) - len(line.lstrip(" ,"))
        traced.append(Traced(text, cleaned.origins[first : first + len(text)]))
        start += len(line) + 1
    return split_sentences(pa.array([answer], pa.large_string())), traced


def trace(source: Traced, steps: Sequence[Step]) -> Traced:
    """What `apply_steps` makes of one text, with the origin of every character."""
    text, origins = pc.ascii_lower(source.text.translate(_HIDE_MARKERS)).as_py(), source.origins
    for step in steps:
        pieces, places, done = [], [], 0
        for start, end, replacement in _find_matches(text, step):
            pieces += [text[done:start], replacement]
            places += [origins[done:start], origins[np.arange(end - len(replacement), end).clip(start)]]
            done = end
        text = "".join([*pieces, text[done:]])
        origins = np.concatenate([*places, origins[done:]])
    return Traced(text, origins)


def locate(pattern: str, sentences: list[Traced], steps: Sequence[Step] = ()) -> list[tuple[int, int]]:
    """Where in the original text a pattern matches these sentences, once the steps have been applied to them."""
    if not pattern or not sentences:
        return []
    # Joined again, so that a pattern is compiled once however many sentences hold it.
    origins = np.concatenate([np.append(sentence.origins, -1) for sentence in sentences])
    joined = Traced("".join(sentence.text + "\n" for sentence in sentences), origins)
    view = trace(joined, steps)
    matches = _find_matches(view.text, Step(f"(?m){pattern}", ""))
    return [view.original_span(start, end) for start, end, _ in matches]


def _find_matches(text: str, step: Step) -> list[tuple[int, int, str]]:
    """Where a step matches in a traced text, and what it puts there."""
    # Arrow has no kernel that lists matches, so bracket each one and read the brackets back.
    bracketed = rf"{_OPEN}\0{_MIDDLE}{step.replacement}{_CLOSE}"
    before, *pieces = pc.replace_substring_regex(text, step.pattern, bracketed).as_py().split(_OPEN)
    found, position = [], len(before)
    for piece in pieces:
        match, rest = piece.split(_MIDDLE)
        replacement, after = rest.split(_CLOSE)
        found.append((position, position + len(match), replacement))
        position += len(match) + len(after)
    return found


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
