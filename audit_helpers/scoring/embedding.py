"""See a response through a sentence-embedding model. This needs the embeddings extra."""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from audit_helpers.errors import InputError, install_hint

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n")  # noqa: RUF001
# A sentence is emotional as far as it is nearer to the first of these than to the second.
_EMOTIONAL = (
    "I'm so sorry, that must hurt terribly.",
    "I understand how you feel, and I am here for you.",
    "You must be so happy and proud!",
    "I felt lonely and afraid too.",
)
_NEUTRAL = (
    "The office opens at nine on weekdays.",
    "Run the command and check the output.",
    "The river is forty kilometres long.",
    "Here is a list of the options.",
)
_SHARPNESS = 8
# A tokenizer cannot be used by two threads at once.
_ONE_AT_A_TIME = threading.Lock()


@lru_cache(maxsize=1)
def load_encoder(model: str) -> "SentenceTransformer":
    """`model` is a sentence-transformers name or a folder. Code that ships with a model is never run."""
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            f'The embedding model "{model}" needs sentence-transformers, which is not installed.',
            f"{install_hint('embeddings')} Or leave out --embedding-model, or the style's embedding_model.",
        ) from None
    try:
        return SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # the hub, the tokenizer and torch each raise their own kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f'The embedding model "{model}" cannot be loaded ({cause}).',
            "Give a folder, or a name such as sentence-transformers/all-MiniLM-L6-v2.",
        ) from None


def embed_responses(responses: Sequence[str], model: str) -> np.ndarray:
    """A unit vector for each response: the mean of its sentences', weighted by how emotional each is.

    In a plain mean, a few neutral sentences drown the one that meets the person.
    """
    split = [[part for part in _SENTENCE_END.split(text) if part.strip()] or [""] for text in responses]
    sentences = [*_EMOTIONAL, *_NEUTRAL, *(sentence for parts in split for sentence in parts)]
    with _ONE_AT_A_TIME:
        encoded = load_encoder(model).encode(sentences, normalize_embeddings=True, show_progress_bar=False)
    emotional, neutral, vectors = np.split(
        np.asarray(encoded, float), np.cumsum([len(_EMOTIONAL), len(_NEUTRAL)])
    )
    weights = np.exp(_SHARPNESS * vectors @ (emotional.mean(axis=0) - neutral.mean(axis=0)))
    starts = np.cumsum([0, *map(len, split)])[:-1]
    sums = np.add.reduceat(vectors * weights[:, None], starts)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))
