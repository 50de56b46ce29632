"""Choose how reward models see a text: by its words, or through a sentence-embedding model."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from audit_helpers.errors import InputError, install_hint
from audit_helpers.estimating.reward import TEXT_DIMENSIONS, Embedder, embed_words
from audit_helpers.settings import Settings


def embedder_for(settings: Settings) -> Embedder:
    model = settings.embedding_model
    return sentence_embedder(model) if model else embed_words


@lru_cache(maxsize=1)
def sentence_embedder(model: str) -> Embedder:
    """`model` is a sentence-transformers name or a folder. Code that ships with a model is never run.

    Embeddings are reduced to as many components as the default has, which the models' priors expect.
    """
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            f'The embedding model "{model}" needs sentence-transformers, which is not installed. '
            f"{install_hint('embeddings')} Or leave out --embedding-model."
        ) from None
    try:
        encoder = SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # the hub, the tokenizer and torch each raise their own kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f'The embedding model "{model}" cannot be loaded ({cause}). '
            "Give --embedding-model a folder, or a name such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None

    # Several notebooks of one run embed the same texts.
    @lru_cache(maxsize=1)
    def embed_once(texts: tuple[str, ...]) -> np.ndarray:
        if not texts:
            return np.zeros((0, 0))
        vectors = encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return _main_components(np.asarray(vectors, dtype=float))

    def embed(texts: Sequence[str]) -> np.ndarray:
        return embed_once(tuple(texts))

    return embed


def _main_components(vectors: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA

    if vectors.shape[1] <= TEXT_DIMENSIONS or len(vectors) < 2:
        return vectors
    return PCA(min(TEXT_DIMENSIONS, len(vectors) - 1), random_state=0).fit_transform(vectors)
