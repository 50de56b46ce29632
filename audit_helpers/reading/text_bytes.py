"""Find the few texts that a pattern could match. Comparing bytes is ten times faster than any regex."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

NOT_ASCII = "é"
"""As a sign, any character outside ASCII stands for all of them."""
# Bytes at a time, to stay in the processor's cache.
_BLOCK = 256_000
# In UTF-8, a character outside ASCII begins with a higher one.
_LAST_INNER_BYTE = 0xBF


def to_arrow(texts: pd.Series | pd.Index) -> pa.Array:
    """One unchunked Arrow array of the strings."""
    array = pa.array(texts, pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array


def as_bytes(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The texts' UTF-8 end to end, and the offset at which each ends."""
    if not pa.types.is_large_binary(texts.type):
        texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return np.zeros(0, np.uint8), np.zeros(len(texts), np.int64)
    edges = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(data, np.uint8)[edges[0] : edges[-1]], edges[1:] - edges[0]


def rows_holding(texts: pa.Array, signs: tuple[str, ...]) -> np.ndarray:
    """Every text that holds one of these signs, of one character or two, and perhaps a few more."""
    data, ends = as_bytes(texts)
    may_follow: dict[int | None, np.ndarray] = {}
    for sign in signs:
        allowed = may_follow.setdefault(ord(sign[0]) if sign.isascii() else None, np.zeros(256, bool))
        allowed[ord(sign[1]) if len(sign) > 1 else slice(None)] = True
    holds = np.zeros(len(texts), bool)
    for start in range(0, len(data), _BLOCK):
        block = data[start : start + _BLOCK]
        for first, allowed in may_follow.items():
            places = start + np.flatnonzero(block > _LAST_INNER_BYTE if first is None else block == first)
            if len(places):
                places = places[allowed[data.take(places + 1, mode="clip")]]
                holds[np.searchsorted(ends, places, side="right")] = True
    return np.flatnonzero(holds)


def change_where(texts: pa.Array, signs: tuple[str, ...], change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`change(texts)`, for a change that leaves alone any text with none of the signs."""
    rows = rows_holding(texts, signs)
    if len(rows) > 0.8 * len(texts):
        return change(texts)
    if not len(rows):
        return texts
    source = np.arange(len(texts))
    source[rows] = len(texts) + np.arange(len(rows))
    return pa.concat_arrays([texts, change(texts.take(rows))]).take(source)


def replace_where(texts: pa.Array, signs: tuple[str, ...], pattern: str, replacement: str) -> pa.Array:
    """An RE2 substitution, for a pattern whose every match holds one of the signs."""
    return change_where(texts, signs, lambda some: pc.replace_substring_regex(some, pattern, replacement))


def count_where(texts: pa.Array, signs: tuple[str, ...], pattern: str) -> np.ndarray:
    """The matches in each text, for a pattern whose every match holds one of the signs."""
    rows, counts = rows_holding(texts, signs), np.zeros(len(texts), np.int64)
    if len(rows):
        counts[rows] = pc.count_substring_regex(texts.take(rows), pattern).to_numpy()
    return counts
