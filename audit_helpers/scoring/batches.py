"""Take texts however they are given, and hand each distinct one to a scorer once."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from audit_helpers.errors import InputError
from audit_helpers.reading.text_bytes import to_arrow
from audit_helpers.scoring.thinking import drop_thinking

Texts: TypeAlias = str | Iterable[str | None] | pd.Series
Columns: TypeAlias = Mapping[str, np.ndarray]

BATCH_SIZE = 20_000


def as_texts(texts: Texts) -> pd.Series:
    """A Series of strings with missing values empty. A Series keeps its index; a lone string is one text."""
    if isinstance(texts, str) or texts is None:
        texts = [texts]
    if isinstance(texts, pd.DataFrame):
        raise InputError("The texts are a whole table.", "Pass one column of it, such as table['response'].")
    series = texts if isinstance(texts, pd.Series) else pd.Series(list(texts), dtype=object)
    try:
        return series.astype("str").fillna("")
    except UnicodeEncodeError:  # half of an emoji, as a truncated JSON export leaves
        whole = series.map(lambda text: str(text).encode(errors="replace").decode(), na_action="ignore")
        return whole.astype("str").fillna("")


def prompts_for(responses: pd.Series, prompts: Texts | None) -> pd.Series:
    """A prompt for each response, matched by position. One lone prompt serves them all."""
    if prompts is None or isinstance(prompts, str):
        return pd.Series(as_texts(prompts or "").iloc[0], index=responses.index, dtype=str)
    texts = as_texts(prompts)
    if len(texts) != len(responses):
        raise InputError(
            f"There are {len(responses)} responses but {len(texts)} prompts.",
            "Give one prompt for each response, in the same order, or none.",
        )
    return texts.set_axis(responses.index)


def measure_in_batches(
    measure: Callable[[pa.Array, pa.Array], Columns], responses: Texts, prompts: Texts | None = None
) -> pd.DataFrame:
    """A row a response, from `measure(responses, prompts)`, which sees no thinking and no pair twice."""
    texts = as_texts(responses)
    text_codes, distinct_texts = pd.factorize(texts)
    prompt_codes, distinct_prompts = pd.factorize(prompts_for(texts, prompts))
    codes, pairs = pd.factorize(text_codes * len(distinct_prompts) + prompt_codes)
    tables = []
    for start in range(0, max(len(pairs), 1), BATCH_SIZE):
        text, prompt = np.divmod(pairs[start : start + BATCH_SIZE], max(len(distinct_prompts), 1))
        answers = drop_thinking(to_arrow(distinct_texts[text]))
        tables.append(pd.DataFrame(measure(answers, to_arrow(distinct_prompts[prompt]))))
    return pd.concat(tables).take(codes).set_axis(texts.index)
