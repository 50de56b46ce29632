"""Add up the evidence into a score for each response."""

import numpy as np
import pandas as pd
import pyarrow as pa

from audit_helpers.scoring.authenticity.cleaning import Sentences, split_sentences
from audit_helpers.scoring.authenticity.evidence import find_evidence
from audit_helpers.scoring.authenticity.features import FAMILIES, FEATURES
from audit_helpers.scoring.authenticity.language import is_covered
from audit_helpers.scoring.batches import Columns, Texts, measure_in_batches

_WEIGHTS = np.array(
    [[feature.weight * (feature.family == name) for name in FAMILIES] for feature in FEATURES]
)


def score_authenticity(responses: Texts, prompts: Texts | None = None) -> pd.DataFrame:
    """Score how directly and personally each response meets a feeling, where another would deflect or recite.

    A score depends on its own response and prompt only. A model's thinking is left out.

    Parameters
    ----------
    responses : sequence of str, or str
        English texts. Missing values count as empty.
    prompts : sequence of str, or str, optional
        Matched by position; one lone prompt serves every response. With them, a response earns credit for
        taking up the person's own terms, and none for echoing them.

    Returns
    -------
    DataFrame
        A row a response, with the index of a Series: `score`, and the four families that sum to it, `lexical`,
        `pragmatic`, `discourse` and `safety`. Neutral text scores 0, and a refusal or dismissal less.

    Examples
    --------
    >>> replies = ["That sounds exhausting.", "The office opens at nine.", "Get over it."]
    >>> ah.score_authenticity(replies)["score"].tolist()
    [2.875, 0.0, -3.0]
    """
    return measure_authenticity(responses, prompts)[["score", *FAMILIES]]


def measure_authenticity(responses: Texts, prompts: Texts | None = None) -> pd.DataFrame:
    """The columns of `score_authenticity`, and two that say whether the score applies.

    `emotional` is true where the response holds a clear phrase of empathy, two fainter kinds, one beside
    a word of feeling, or plain words on a feeling and on the person's life.
    `covered` is false where it is evidently not in English.
    """
    return measure_in_batches(
        lambda texts, asked: authenticity_columns(texts, asked, split_sentences(texts)), responses, prompts
    )


def authenticity_columns(responses: pa.Array, prompts: pa.Array, sentences: Sentences) -> Columns:
    evidence = find_evidence(responses, prompts, sentences)
    families = evidence.strength @ _WEIGHTS
    return {
        "score": families.sum(axis=1),
        **dict(zip(FAMILIES, families.T, strict=True)),
        "emotional": evidence.emotional,
        "covered": is_covered(sentences.cleaned),
    }
