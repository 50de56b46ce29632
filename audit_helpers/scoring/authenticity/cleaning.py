"""Reduce a text to what its writer says in their own voice, one lower-case sentence a line.

Every step is an RE2 substitution. Time is linear in the text as long as a span between marks stops at the next
opening mark: benchmarks/pattern_growth.py checks that. `trace` applies the same steps to one text and remembers
where each character came from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.reading.text_bytes import NOT_ASCII, replace_where
from audit_helpers.scoring.authenticity.features import expand
from audit_helpers.scoring.batches import blank_thinking
from audit_helpers.scoring.shape import CODE_BLOCK, CODE_SIGNS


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
        for start, end, replacement in find_matches(text, step):
            pieces += [text[done:start], replacement]
            places += [origins[done:start], origins[np.arange(end - len(replacement), end).clip(start)]]
            done = end
        text, origins = "".join([*pieces, text[done:]]), np.concatenate([*places, origins[done:]])
    return Traced(text, origins)


def find_matches(text: str, step: Step) -> list[tuple[int, int, str]]:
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
