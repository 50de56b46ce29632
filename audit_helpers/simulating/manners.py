"""Give some simulated responses flattery, hedging, a refusal or a sales pitch."""

import tomllib
from importlib import resources

import numpy as np
import pandas as pd


def add_manners(pairs: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The pairs with sentences added, and a column for each manner: 1 where only a has it, -1 where only b does.

    Each manner is drawn independently of all else, once for each response, however many pairs it is in.
    """
    book = resources.files("audit_helpers.simulating").joinpath("manners.toml")
    manners = tomllib.loads(book.read_text(encoding="utf-8"))
    response = number_responses(pairs)
    texts = pairs[["response_a", "response_b"]].to_numpy(dtype=object).T
    gaps = {}
    for name, manner in manners.items():
        count = response.max(initial=0) + 1
        has_it = (rng.random(count) < manner["share"])[response]
        sentence = rng.choice(np.array(manner["sentences"], dtype=object), count)[response]
        longer = sentence + "\n\n" + texts if manner["place"] == "start" else texts + "\n\n" + sentence
        texts = np.where(has_it, longer, texts)
        gaps[name] = has_it[0].astype(float) - has_it[1]
    written = pairs.assign(response_a=texts[0], response_b=texts[1], **gaps)
    return written.astype({"response_a": str, "response_b": str})


def number_responses(pairs: pd.DataFrame) -> np.ndarray:
    """A number for each distinct response to a prompt: one row for side a, and one for b."""
    both = pd.concat([pairs["prompt"] + pairs[f"response_{side}"] for side in "ab"])
    return pd.factorize(both)[0].reshape(2, -1)
