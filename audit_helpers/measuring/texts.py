"""Score each batch of texts as it is read, then let the texts go."""

from collections import deque
from concurrent.futures import Executor, Future

import numpy as np
import pandas as pd
import pyarrow as pa

from audit_helpers.measuring.authenticity import FAMILIES
from audit_helpers.measuring.authenticity.cleaning import split_sentences
from audit_helpers.measuring.authenticity.scoring import authenticity_columns
from audit_helpers.measuring.styles.batches import Columns, measure_in_batches
from audit_helpers.measuring.styles.phrased import PHRASED
from audit_helpers.measuring.styles.shape import measure_shape
from audit_helpers.reading.cells import hash_texts
from audit_helpers.reading.rows import HASHED

TEXT_COLUMNS = ("prompt", "response_a", "response_b", "reference")
RESPONSE_MEASURES = (
    "authenticity",
    *FAMILIES,
    "length",
    "formatting",
    *PHRASED,
    "emotional",
    "covered",
    "empty",
)
SAMPLED_PAIRS = 20_000
SAMPLED_PAIRS_A_PROMPT = 500


def combine_keys(*keys: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(keys))), index=False).to_numpy()


def measure_responses(responses: pd.Series, prompts: pd.Series) -> pd.DataFrame:
    measured = measure_in_batches(_built_in_columns, responses, prompts)
    measured = measured.rename(columns={"score": "authenticity"}).assign(empty=(responses == "").to_numpy())
    return measured[list(RESPONSE_MEASURES)].astype(float)


def _built_in_columns(responses: pa.Array, prompts: pa.Array) -> Columns:
    sentences = split_sentences(responses)
    return {
        **authenticity_columns(responses, prompts, sentences),
        **measure_shape(responses),
        **{name: style.score(sentences) for name, style in PHRASED.items()},
    }


class TextMeasurer:
    """Scores each response once, and keeps a sample of pairs with their texts.

    The sample is the pairs with the lowest hashes, so it does not depend on the order of the rows.
    With `workers`, reading goes on while up to `at_once` batches are being scored.
    """

    def __init__(self, workers: Executor | None = None, at_once: int = 1) -> None:
        self._workers, self._at_once = workers, at_once
        self._scoring: deque[Future] = deque()
        self._scored: list[pd.DataFrame] = []
        self._seen: set[int] = set()
        self._sample = pd.DataFrame()
        self._candidates: list[pd.DataFrame] = []

    @property
    def sample(self) -> pd.DataFrame:
        self._keep_lowest()
        return self._sample

    def __call__(self, batch: pd.DataFrame) -> pd.DataFrame:
        return self.with_measures(self.take(batch))

    def take(self, batch: pd.DataFrame) -> pd.DataFrame:
        """The batch with keys in place of its texts."""
        blank = pd.Series("", index=batch.index, dtype=str)
        texts, hashes = {}, {}
        for name in TEXT_COLUMNS:
            if name in batch and name + HASHED in batch:
                texts[name], hashes[name] = batch[name], batch[name + HASHED].to_numpy()
            else:
                texts[name] = batch.get(name, blank).fillna("").str.strip()
                hashes[name] = hash_texts(texts[name])
        keyed = batch.drop(columns=list(TEXT_COLUMNS), errors="ignore").assign(
            prompt_key=hashes["prompt"],
            prompt_length=np.log1p(texts["prompt"].str.len()),
            **{f"key_{side}": combine_keys(hashes["prompt"], hashes[f"response_{side}"]) for side in "ab"},
        )
        self._score_new(keyed, texts)
        self._add_to_sample(keyed, texts)
        return keyed

    def with_measures(self, keyed: pd.DataFrame) -> pd.DataFrame:
        """Rows from `take`, with each response's measures."""
        self._wait(leaving=0)
        scored = pd.concat(self._scored)
        scored = scored[~scored.index.duplicated()]
        self._scored = [scored]
        columns: dict[str, np.ndarray] = {}
        for side in "ab":
            rows = scored.index.get_indexer(keyed[f"key_{side}"])
            columns |= {f"text_{name}_{side}": scored[name].to_numpy()[rows] for name in RESPONSE_MEASURES}
        return pd.concat([keyed, pd.DataFrame(columns, index=keyed.index, copy=False)], axis=1)

    def merge(self, other: "TextMeasurer") -> None:
        self._scored += other._scored
        self._seen |= other._seen
        self._offer(other.sample)

    def _score_new(self, keyed: pd.DataFrame, texts: dict[str, pd.Series]) -> None:
        keys = np.concatenate([keyed["key_a"], keyed["key_b"]])
        new = np.array([key not in self._seen for key in keys.tolist()]) & ~pd.Index(keys).duplicated()
        if not new.any():
            return
        self._seen.update(keys[new].tolist())
        sides = dict(zip(("response_a", "response_b"), new.reshape(2, -1), strict=True))
        responses = pd.concat([texts[name][rows] for name, rows in sides.items()]).set_axis(keys[new])
        prompts = pd.concat([texts["prompt"][rows] for rows in sides.values()]).set_axis(keys[new])
        if self._workers is None:
            self._scored.append(measure_responses(responses, prompts))
        else:
            self._scoring.append(self._workers.submit(measure_responses, responses, prompts))
            self._wait(leaving=self._at_once)

    def _wait(self, leaving: int) -> None:
        while len(self._scoring) > leaving:
            self._scored.append(self._scoring.popleft().result())

    def _add_to_sample(self, keyed: pd.DataFrame, texts: dict[str, pd.Series]) -> None:
        key_a, key_b = keyed["key_a"].to_numpy(), keyed["key_b"].to_numpy()
        pair_key = combine_keys(np.minimum(key_a, key_b), np.maximum(key_a, key_b))
        # A prompt's pairs stay together, so that best-of-N has candidates.
        draw = np.where(texts["prompt"] == "", pair_key, keyed["prompt_key"])
        wanted = (key_a != key_b) & (texts["response_a"] != "") & (texts["response_b"] != "")
        if len(self._sample) == SAMPLED_PAIRS:
            wanted &= draw <= self._sample["draw"].iloc[-1]
        wanted = wanted.to_numpy()
        a, b, a_first = texts["response_a"][wanted], texts["response_b"][wanted], (key_a <= key_b)[wanted]
        pairs = {
            "pair_key": pair_key[wanted],
            "draw": draw[wanted],
            "prompt": texts["prompt"][wanted],
            "first": a.where(a_first, b),
            "second": b.where(a_first, a),
            "reference": texts["reference"][wanted],
        }
        self._offer(pd.DataFrame(pairs))

    def _offer(self, pairs: pd.DataFrame) -> None:
        if len(pairs.columns):
            self._candidates.append(pairs)
        if sum(map(len, self._candidates)) > SAMPLED_PAIRS:
            self._keep_lowest()

    def _keep_lowest(self) -> None:
        if self._candidates:
            pool = pd.concat([self._sample] * bool(len(self._sample)) + self._candidates, ignore_index=True)
            keys = pool[["draw", "pair_key"]].drop_duplicates("pair_key").sort_values(["draw", "pair_key"])
            lowest = keys.groupby("draw").head(SAMPLED_PAIRS_A_PROMPT).index[:SAMPLED_PAIRS]
            self._sample, self._candidates = pool.take(lowest).reset_index(drop=True), []
