"""Add up the evidence into a score for each response."""

from itertools import pairwise

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.measuring.authenticity.evidence import find_evidence
from audit_helpers.measuring.authenticity.features import FAMILIES, FEATURES
from audit_helpers.measuring.authenticity.language import is_covered
from audit_helpers.measuring.styles import Texts, as_texts
from audit_helpers.reading.text_bytes import to_arrow

_WEIGHTS = np.array(
    [[feature.weight * (feature.family == name) for name in FAMILIES] for feature in FEATURES]
)
_CHUNK = 20_000


def score_authenticity(responses: Texts, prompts: Texts | None = None) -> pd.DataFrame:
    """Score how directly and personally each response meets a feeling, where another would deflect or recite.

    `responses` is a sequence or Series of English texts, or one text. Missing values count as empty.
    `prompts`, matched by position, lets a response earn credit for taking up the person's own terms and
    none for echoing them. One lone prompt serves every response.

    Returns one row a response, with the index of a Series: `score`, and the four families that sum to it,
    `lexical`, `pragmatic`, `discourse` and `safety`. Neutral text scores 0, and a refusal or dismissal less.
    A score depends on its own response and prompt only.
    """
    return measure_authenticity(responses, prompts)[["score", *FAMILIES]]


def measure_authenticity(responses: Texts, prompts: Texts | None = None) -> pd.DataFrame:
    """The columns of `score_authenticity`, and two that say whether the score applies.

    `emotional` is true where the response holds a clear phrase of empathy, two fainter kinds, or one beside
    a word of feeling. `covered` is false where it is evidently not in English.
    """
    texts = as_texts(responses)
    text_codes, distinct_texts = pd.factorize(texts)
    prompt_codes, distinct_prompts = pd.factorize(as_texts("" if prompts is None else prompts))
    if not (prompts is None or isinstance(prompts, str)) and len(prompt_codes) != len(texts):
        raise InputError(
            f"There are {len(texts)} responses but {len(prompt_codes)} prompts. "
            "Give one prompt for each response, in the same order, or none."
        )
    codes, pairs = pd.factorize(text_codes * len(distinct_prompts) + prompt_codes)

    families = np.zeros((len(pairs), len(FAMILIES)))
    emotional, covered = np.zeros((2, len(pairs)), bool)
    for start, end in pairwise([*range(0, len(pairs), _CHUNK), len(pairs)]):
        text, prompt = np.divmod(pairs[start:end], len(distinct_prompts))
        evidence = find_evidence(to_arrow(distinct_texts[text]), to_arrow(distinct_prompts[prompt]))
        families[start:end] = evidence.strength @ _WEIGHTS
        emotional[start:end], covered[start:end] = evidence.emotional, is_covered(evidence.cleaned)

    table = pd.DataFrame(families[codes], columns=list(FAMILIES), index=texts.index)
    table.insert(0, "score", families.sum(axis=1)[codes])
    return table.assign(emotional=emotional[codes], covered=covered[codes])
