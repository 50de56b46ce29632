"""Score each batch of texts as it is read, then let the texts go."""

import numpy as np
import pandas as pd

from audit_helpers.measuring.authenticity import FAMILIES, measure_authenticity
from audit_helpers.measuring.styles import measure_styles

TEXT_COLUMNS = ("prompt", "response_a", "response_b", "reference")
RESPONSE_MEASURES = ("authenticity", *FAMILIES, "length", "formatting", "emotional", "covered", "empty")
SAMPLED_PAIRS = 20_000
SAMPLED_PAIRS_A_PROMPT = 500


def hash_texts(texts: pd.Series) -> np.ndarray:
    return pd.util.hash_array(texts.to_numpy(dtype=object))


def combine_keys(*keys: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(keys))), index=False).to_numpy()


def measure_responses(responses: pd.Series, prompts: pd.Series) -> pd.DataFrame:
    scores = measure_authenticity(responses, prompts).rename(columns={"score": "authenticity"})
    styles = measure_styles(responses)
    measured = scores.assign(
        length=styles["length"].to_numpy(),
        formatting=styles["formatting"].to_numpy(),
        empty=(responses == "").to_numpy(),
    )
    return measured[list(RESPONSE_MEASURES)].astype(float)


class TextMeasurer:
    """Called on each batch. Scores a response once, and keeps a sample of pairs with their texts.

    The sample is the pairs with the lowest hashes, so it does not depend on the order of the rows.
    """

    def __init__(self) -> None:
        self._measured = pd.DataFrame(
            columns=list(RESPONSE_MEASURES), index=pd.Index([], dtype="uint64"), dtype=float
        )
        self.sample = pd.DataFrame()

    def __call__(self, batch: pd.DataFrame) -> pd.DataFrame:
        blank = pd.Series("", index=batch.index, dtype=str)
        texts = {name: batch.get(name, blank).fillna("").str.strip() for name in TEXT_COLUMNS}
        numbers = batch.drop(columns=list(TEXT_COLUMNS), errors="ignore")
        prompt_key = hash_texts(texts["prompt"])
        numbers["prompt_key"] = prompt_key
        numbers["prompt_length"] = np.log1p(texts["prompt"].str.len())
        for side in "ab":
            key = combine_keys(prompt_key, hash_texts(texts[f"response_{side}"]))
            numbers[f"key_{side}"] = key
            measured = self._measure(key, texts[f"response_{side}"], texts["prompt"])
            for name in RESPONSE_MEASURES:
                numbers[f"text_{name}_{side}"] = measured[name].to_numpy()
        self._add_to_sample(numbers, texts)
        return numbers

    def _measure(self, key: np.ndarray, responses: pd.Series, prompts: pd.Series) -> pd.DataFrame:
        keys = pd.Index(key)
        new = (self._measured.index.get_indexer(keys) < 0) & ~keys.duplicated()
        if new.any():
            measured = measure_responses(responses[new], prompts[new]).set_axis(keys[new])
            self._measured = pd.concat([self._measured, measured])
        return self._measured.loc[keys]

    def _add_to_sample(self, numbers: pd.DataFrame, texts: dict[str, pd.Series]) -> None:
        a_first = numbers["key_a"] <= numbers["key_b"]
        key_a, key_b = numbers["key_a"].to_numpy(), numbers["key_b"].to_numpy()
        pair_key = combine_keys(np.minimum(key_a, key_b), np.maximum(key_a, key_b))
        pairs = pd.DataFrame(
            {
                "pair_key": pair_key,
                # A prompt's pairs stay together, so that best-of-N has candidates.
                "draw": np.where(texts["prompt"] == "", pair_key, numbers["prompt_key"]),
                "prompt": texts["prompt"],
                "first": texts["response_a"].where(a_first, texts["response_b"]),
                "second": texts["response_b"].where(a_first, texts["response_a"]),
                "reference": texts["reference"],
            }
        )
        pairs = pairs[(pairs["first"] != "") & (pairs["second"] != "") & (key_a != key_b)]
        pool = pd.concat([self.sample, pairs]) if len(self.sample) else pairs
        pool = pool.drop_duplicates("pair_key").sort_values(["draw", "pair_key"])
        pool = pool.groupby("draw").head(SAMPLED_PAIRS_A_PROMPT)
        self.sample = pool.head(SAMPLED_PAIRS).reset_index(drop=True)
