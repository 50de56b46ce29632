"""Length and formatting: the styles that a taste for authenticity is most easily confused with."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.scoring.batches import Scores, Texts, measure_in_batches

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
UNSPACED_LETTER = f"[{''.join(_UNSPACED)}]"
_SPACES = r"\s\v\x1c-\x1f\x{85}\pZ"
_WORD = rf"[\pL\pN][^{_SPACES}]*"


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
    words = _count_words(pc.replace_substring_regex(texts, _TAG, " "))
    lines = _lines_outside_code(texts)
    in_lines = count_matches(lines, _LIST_ITEM) + count_matches(lines, _OTHER_MARKUP)
    markup = count_matches(texts, CODE_BLOCK) + in_lines
    return {"words": words, "length": np.log1p(words), "formatting": np.log1p(markup)}


def count_list_items(texts: pa.Array) -> np.ndarray:
    """How many list items each text has outside code blocks. So is a paragraph under a bold label."""
    lines = _lines_outside_code(texts)
    return count_matches(lines, _LIST_ITEM) + count_matches(lines, r"\n\*\*[^*\n]+\*\*:? \S")


def count_matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.count_substring_regex(texts, pattern).to_numpy().astype(np.int64)


def _lines_outside_code(texts: pa.Array) -> pa.Array:
    # Every line gets a newline before it: Arrow's counter would match ^ again after each match.
    return pc.binary_replace_slice(pc.replace_substring_regex(texts, CODE_BLOCK, " "), 0, 0, "\n")


def _count_words(texts: pa.Array) -> np.ndarray:
    words = count_matches(pc.replace_substring_regex(texts, f"{UNSPACED_LETTER}+", " "), _WORD)
    for script, characters in _UNSPACED.items():
        words += np.ceil(count_characters(texts, f"[{script}]") / characters).astype(int)
    return words


def count_characters(texts: pa.Array, kind: str) -> np.ndarray:
    rest = pc.replace_substring_regex(texts, f"{kind}+", "")
    return pc.subtract(pc.utf8_length(texts), pc.utf8_length(rest)).to_numpy()
