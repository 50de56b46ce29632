"""Tell the words of someone's own situation from words that could be said to anyone."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from audit_helpers.reading.text_bytes import as_bytes
from audit_helpers.scoring.authenticity.features import PHRASE_FEATURES, expand
from audit_helpers.scoring.authenticity.found import SET_PHRASES, Found

_STEM = 5
_SHORT_CONTENT = frozenset(["job", "dog", "cat", "mom", "mum", "dad", "son", "kid", "car", "pet"])
_LETTERS_ONLY = bytes(code if ord("a") <= code <= ord("z") else ord(" ") for code in range(256))


def _words_of(pattern: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", pattern))


def _stems_of(pattern: str) -> set[str]:
    return {word[:_STEM] for word in _words_of(pattern)}


_STOCK = _words_of(expand("<stock>|<very>"))
# Whatever the set phrases are made of is no news about this person, unless it names their people or a loss.
_FORMULA_STEMS = _stems_of(
    expand("<formula>") + "".join(PHRASE_FEATURES[column].phrases for column in np.flatnonzero(SET_PHRASES))
) - _stems_of(expand("<kin>|<bereaved>"))


class Details(NamedTuple):
    """For each sentence of a `Found`, what it says of the person's own situation."""

    content: np.ndarray
    """How many of its words are not stock words."""
    fresh: np.ndarray
    """How many of those are not the stuff of set phrases either."""
    repeated: np.ndarray
    takes_up: np.ndarray
    """Whether it shares a word that is not a stock word with the prompt."""


def content_stems(text: str) -> set[str]:
    """The openings of the words of a cleaned text that could be about someone's own situation."""
    return {word[:_STEM] for word in _words_of(text) if _is_content(word)}


def _is_content(word: str) -> bool:
    return (len(word) > 3 or word in _SHORT_CONTENT) and word not in _STOCK


def read_details(found: Found, wanted: np.ndarray, prompt_of: dict[int, str]) -> Details:
    """The details of the wanted sentences. The others have none."""
    sentences = found.distinct.take(found.codes[wanted]).cast(pa.large_string())
    rows, among_rows = np.unique(found.rows[wanted], return_inverse=True)
    prompts = pa.array([prompt_of[row] for row in rows.tolist()], pa.large_string())
    # Each distinct text is read once, and sentences and prompts share one vocabulary.
    texts = pa.concat_arrays([sentences, prompts]).dictionary_encode()
    of_sentence, of_row = np.split(texts.indices.to_numpy(), [len(sentences)])
    uses, vocabulary = _count_words(texts.dictionary)

    content = np.flatnonzero([_is_content(word) for word in vocabulary])
    stems, stem_of = np.unique([vocabulary[word][:_STEM] for word in content], return_inverse=True)
    word_to_stem = csr_array((np.ones(len(content)), (content, stem_of)), (len(vocabulary), len(stems)))
    holds = (uses @ word_to_stem).sign()
    is_fresh = np.array([stem not in _FORMULA_STEMS for stem in stems.tolist()], float)
    pasted = 2 * uses.sign().sum(axis=1) < uses.sum(axis=1)  # with no full stop between

    said, asked = holds[of_sentence].tocoo(), holds[of_row].tocoo()
    shared = np.isin(
        among_rows[said.row] * len(stems) + said.col, asked.row.astype(int) * len(stems) + asked.col
    )

    def spread(of_wanted: np.ndarray) -> np.ndarray:
        values = np.zeros(len(wanted))
        values[wanted] = of_wanted
        return values

    return Details(
        content=spread(holds.sum(axis=1)[of_sentence]),
        fresh=spread((holds @ is_fresh)[of_sentence]),
        repeated=spread(found.recurs[wanted] | pasted[of_sentence]) > 0,
        takes_up=spread(np.bincount(said.row[shared], minlength=len(sentences))) > 0,
    )


def _count_words(texts: pa.Array) -> tuple[csr_array, list[str]]:
    """Text by word: its uses. And the words, which are runs of the letters a to z."""
    data, ends = as_bytes(texts)
    letters = pa.py_buffer(data.tobytes().translate(_LETTERS_ONLY))
    spaced = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(np.append(0, ends)), letters)
    split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(spaced))
    words = split.flatten().dictionary_encode()
    places = (pc.list_parent_indices(split).to_numpy(), words.indices.to_numpy())
    uses = csr_array((np.ones(len(words)), places), (len(texts), len(words.dictionary)))
    return uses, words.dictionary.to_pylist()
