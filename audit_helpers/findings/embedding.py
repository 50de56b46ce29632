"""Choose how reward models see a text: by its words, or through a sentence-embedding model."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from audit_helpers.findings.reward import TEXT_DIMENSIONS, Embedder, embed_words
from audit_helpers.scoring.embedding import load_encoder
from audit_helpers.settings import Settings


def embedder_for(settings: Settings) -> Embedder:
    model = settings.embedding_model
    return sentence_embedder(model) if model else embed_words


@lru_cache(maxsize=1)
def sentence_embedder(model: str) -> Embedder:
    """Embeddings are reduced to as many components as the default has, which the models' priors expect."""
    encoder = load_encoder(model)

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
