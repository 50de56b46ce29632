"""TF-IDF of runs of 1 to 5 characters, which needs no knowledge of the language.

This is scikit-learn's HashingVectorizer and TfidfTransformer. They make each n-gram a Python string, which is
too slow for a whole log, so here the n-grams are hashed as arrays.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

LONGEST = 5
_BITS = 20
BUCKETS = 2**_BITS
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CHARACTERS_AT_ONCE = 100_000


def count_ngrams(texts: pa.Array) -> sparse.csr_array:
    """Text by bucket: how often each n-gram occurs, whatever its case and spacing."""
    plain = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    strings = [" ".join(text.replace("’", "'").split()) for text in plain.to_pylist()]
    characters = np.frombuffer("".join(strings).encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(strings), dtype=np.uint64), [len(text) for text in strings])
    hashes, keys = np.zeros(len(characters) + 1, np.uint64), []
    for last in range(LONGEST):
        hashes = (hashes[:-1] + characters[last:] + np.uint64(1)) * _MULTIPLIER
        first_rows = rows[: len(hashes)]
        key = first_rows << _BITS | hashes >> (64 - _BITS)
        keys.append(key[first_rows == rows[last:]])
    distinct, counts = np.unique(np.concatenate(keys).view(np.int64), return_counts=True)
    row_starts = np.searchsorted(distinct, np.arange(len(strings) + 1) << _BITS)
    return sparse.csr_array((counts, distinct & (BUCKETS - 1), row_starts), shape=(len(strings), BUCKETS))


def inverse_frequencies(counts: sparse.csr_array) -> np.ndarray:
    """idf = 1 + log((1 + texts) / (1 + texts that hold the n-gram))"""
    holding = np.bincount(counts.indices, minlength=BUCKETS)
    return (1 + np.log((1 + counts.shape[0]) / (1 + holding))).astype(np.float32)


def tf_idf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """(1 + log count) × idf, with each text scaled to length 1."""
    from sklearn.preprocessing import normalize

    values = (1 + np.log(counts.data)) * idf[counts.indices]
    weighted = sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
    return normalize(weighted, copy=False)


def in_pieces(texts: pa.Array) -> Iterator[pa.Array]:
    """The texts in order, a few at a time, since their n-grams take a hundred times their space."""
    piece = np.cumsum(pc.binary_length(texts).to_numpy()) // _CHARACTERS_AT_ONCE
    starts = np.unique(piece, return_index=True)[1]
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=False):
        yield texts[start:end]
