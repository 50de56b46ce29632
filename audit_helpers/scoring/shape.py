"""Length and formatting: the styles that a taste for authenticity is most easily confused with."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.reading.text_bytes import (
    NOT_ASCII,
    as_bytes,
    change_where,
    count_where,
    replace_where,
    rows_holding,
)
from audit_helpers.scoring.batches import Scores, Texts, measure_in_batches

CODE_BLOCK = r"(?s)```.*?(?:```|$)|~~~[a-z]*\n.*?(?:~~~|$)|(?i:<pre\b.*?(?:</pre>|$))"
CODE_SIGNS = ("``", "~~", "<")
_TAG = r"</?[a-zA-Z][a-zA-Z0-9]*(?: [a-zA-Z-]+=[^<>\n]*)? ?/?>"
_LIST_ITEM = r"\n[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+\S|(?i:<li[ >])"
_OTHER_MARKUP = "|".join(
    [
        r"\n {0,3}#{1,6}[ \t]+",
        r"\*\*[^*\s](?:[^*\n]*[^*\s])?\*\*",
        r"\n[ \t]*\|?[ \t]*:?-+:?[ \t]*\|[ \t]*:?-+",  # the rule under a table's header
        r"(?i:<(?:h[1-6]|b|strong|table)[ >])",
    ]
)
# Scripts written without spaces, with a round number of characters to a word.
_UNSPACED = {r"\p{Han}\p{Hiragana}\p{Katakana}ー": 2, r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}": 4}
UNSPACED_LETTER = f"[{''.join(_UNSPACED)}]"
_OTHER_SPACES = r"\x{85}\x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
_OTHER_LETTERS = r"(?:[^\x00-\x7f\P{L}]|[^\x00-\x7f\P{N}])+"
_SPACE, _LETTER, _NEXT_TEXT = 0, 1, 2
_KINDS = bytes(_LETTER if chr(code).isalnum() else _SPACE for code in range(255)) + bytes([_NEXT_TEXT])
_PUNCTUATION = bytes(
    code for code in range(255) if code > 127 or not (chr(code).isalnum() or chr(code).isspace())
)


def measure_styles(responses: Texts) -> pd.DataFrame:
    """Measure the length and formatting of each response.

    Returns one row a response. Missing responses count as empty, and a model's thinking is left out.

    - `words`: runs of characters between spaces, leaving out HTML tags and bare punctuation. In scripts
      without spaces a word is two characters (Chinese, Japanese) or four (Thai and its neighbours).
    - `length`: log(1 + words).
    - `formatting`: log(1 + the count of Markdown or HTML headings, list items, bold spans, code blocks
      and tables). Nothing inside a code block is counted.
    """
    return measure_in_batches(lambda texts, _: measure_shape(texts), responses)


def measure_shape(texts: pa.Array) -> Scores:
    words, lines = _count_words(texts).astype(np.int64), _lines_outside_code(texts)
    markup = count_where(texts, CODE_SIGNS, CODE_BLOCK) + _list_items(lines)
    markup += count_where(lines, ("#", "**", "|", "<"), _OTHER_MARKUP)
    return {"words": words, "length": np.log1p(words), "formatting": np.log1p(markup)}


def count_list_items(texts: pa.Array) -> np.ndarray:
    """How many list items each text has outside code blocks. So is a paragraph under a bold label."""
    lines = _lines_outside_code(texts)
    return _list_items(lines) + count_where(lines, ("\n*",), r"\n\*\*[^*\n]+\*\*:? \S")


def _list_items(lines: pa.Array) -> np.ndarray:
    return count_where(lines, ("<", NOT_ASCII, *(f"\n{mark}" for mark in " \t-*+0123456789")), _LIST_ITEM)


def _lines_outside_code(texts: pa.Array) -> pa.Array:
    # Every line gets a newline before it: Arrow's counter would match ^ again after each match.
    return pc.binary_replace_slice(replace_where(texts, CODE_SIGNS, CODE_BLOCK, " "), 0, 0, "\n")


def _count_words(texts: pa.Array) -> np.ndarray:
    texts = replace_where(texts, ("<",), _TAG, " ")
    words, rows = np.zeros(len(texts)), rows_holding(texts, (NOT_ASCII,))
    foreign = texts.take(rows)
    for script, characters in _UNSPACED.items():
        words[rows] += np.ceil(count_characters(foreign, f"[{script}]") / characters)
    # With punctuation deleted, a word begins at each letter that follows no letter. No UTF-8 holds byte 255.
    plain = change_where(texts, (NOT_ASCII,), _in_ascii).cast(pa.large_binary())
    joined = as_bytes(pc.binary_replace_slice(plain, 0, 0, b"\xff"))[0].tobytes()
    kinds = np.frombuffer(joined.translate(_KINDS, _PUNCTUATION) + bytes([_SPACE]), np.uint8)
    begins = (kinds[1:] == _LETTER) & (kinds[:-1] != _LETTER)
    return words + np.add.reduceat(begins, np.flatnonzero(kinds == _NEXT_TEXT), dtype=np.int32)


def count_characters(texts: pa.Array, kind: str) -> np.ndarray:
    rest = pc.replace_substring_regex(texts, f"{kind}+", "")
    return pc.subtract(pc.utf8_length(texts), pc.utf8_length(rest)).to_numpy()


def _in_ascii(texts: pa.Array) -> pa.Array:
    """Other alphabets' letters become one of ours, and unspaced scripts, which are counted apart, a space."""
    spaced = pc.replace_substring_regex(texts, f"[{''.join(_UNSPACED)}{_OTHER_SPACES}]+", " ")
    return pc.replace_substring_regex(spaced, _OTHER_LETTERS, "a")
