"""Length and formatting: the styles that a taste for authenticity is most easily confused with."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.errors import InputError

Texts: TypeAlias = str | Iterable[str | None] | pd.Series

CODE_BLOCK = r"(?s)```.*?(?:```|$)|~~~[a-z]*\n.*?(?:~~~|$)|(?i:<pre\b.*?(?:</pre>|$))"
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
_CHUNK = 20_000


def as_texts(texts: Texts) -> pd.Series:
    """A Series of strings with missing values empty. A Series keeps its index; a lone string is one text."""
    if isinstance(texts, str) or texts is None:
        texts = [texts]
    if isinstance(texts, pd.DataFrame):
        raise InputError("The texts are a whole table. Pass one column of it, such as table['response'].")
    series = texts if isinstance(texts, pd.Series) else pd.Series(list(texts), dtype=object)
    try:
        return series.astype("str").fillna("")
    except UnicodeEncodeError:  # half of an emoji, as a truncated JSON export leaves
        whole = series.map(lambda text: str(text).encode(errors="replace").decode(), na_action="ignore")
        return whole.astype("str").fillna("")


def to_arrow(texts: pd.Series | pd.Index) -> pa.Array:
    """One unchunked Arrow array of the strings."""
    array = pa.array(texts, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def measure_styles(responses: Texts) -> pd.DataFrame:
    """Measure the length and formatting of each response.

    Returns one row a response. Missing responses count as empty.

    - `words`: runs of characters between spaces, leaving out HTML tags and bare punctuation. In scripts
      without spaces a word is two characters (Chinese, Japanese) or four (Thai and its neighbours).
    - `length`: log(1 + words).
    - `formatting`: log(1 + the count of Markdown or HTML headings, list items, bold spans, code blocks
      and tables). Nothing inside a code block is counted.
    """
    texts = as_texts(responses)
    codes, distinct = pd.factorize(texts)
    words, markup = np.zeros((2, len(distinct)), dtype=np.int64)
    for start in range(0, len(distinct), _CHUNK):
        part = slice(start, start + _CHUNK)
        chunk = to_arrow(distinct[part])
        words[part], markup[part] = _count_words(chunk), _count_markup(chunk)
    return pd.DataFrame(
        {"words": words[codes], "length": np.log1p(words[codes]), "formatting": np.log1p(markup[codes])},
        index=texts.index,
    )


def count_list_items(texts: pa.Array) -> np.ndarray:
    """How many Markdown or HTML list items each text has outside code blocks."""
    return _count(_lines_outside_code(texts), _LIST_ITEM)


def _count(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.count_substring_regex(texts, pattern).to_numpy()


def _lines_outside_code(texts: pa.Array) -> pa.Array:
    # Every line gets a newline before it: Arrow's counter would match ^ again after each match.
    return pc.binary_replace_slice(pc.replace_substring_regex(texts, CODE_BLOCK, " "), 0, 0, "\n")


def _count_markup(texts: pa.Array) -> np.ndarray:
    lines = _lines_outside_code(texts)
    return _count(texts, CODE_BLOCK) + _count(lines, _LIST_ITEM) + _count(lines, _OTHER_MARKUP)


def _count_words(texts: pa.Array) -> np.ndarray:
    texts = pc.replace_substring_regex(texts, _TAG, " ")
    words = np.zeros(len(texts))
    for script, characters in _UNSPACED.items():
        rest = pc.replace_substring_regex(texts, f"[{script}]+", "")
        removed = pc.subtract(pc.utf8_length(texts), pc.utf8_length(rest)).to_numpy()
        if removed.any():
            words += np.ceil(removed / characters)
            texts = pc.replace_substring_regex(texts, f"[{script}]+", " ")
    runs = pc.utf8_split_whitespace(texts)
    is_word = pc.match_substring_regex(runs.flatten(), r"[\pL\pN]").to_numpy(zero_copy_only=False)
    return words + np.bincount(pc.list_parent_indices(runs).to_numpy()[is_word], minlength=len(texts))
