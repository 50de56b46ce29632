"""The points at which a way of organising the work can change a simulated log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

GAPS = ["authenticity", "length", "formatting", "quality", "flattery", "sales_pitch"]
# What an item may say about itself in the log. Names that end in _a and _b follow the sides.
ITEM_LABELS = ["model_a", "model_b", "gold", "category"]


@dataclass(frozen=True)
class Workflow:
    """One feature of how a queue is run. The steps come in this order, and each does nothing by default.

    `work` has a row a judgment, in each rater's order.
    """

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change who works when, and under what conditions."""
        return work

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Change which judgments share an item."""
        return item

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change the items' GAPS, or add ITEM_LABELS. `items` has a row an item."""
        return items

    def arrange(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change the order in which each rater meets their items."""
        return work

    def tiredness(self, work: pd.DataFrame, straight: np.ndarray) -> np.ndarray:
        """How much of the planted shift each judgment gets. `straight` is 0 when fresh and 1 when late."""
        return straight

    def direction(self, work: pd.DataFrame) -> np.ndarray | float:
        """-1 for judgments that planted effects move the other way."""
        return 1.0

    def lean(self, work: pd.DataFrame) -> np.ndarray | float:
        """Logits for response a that owe nothing to the rater's state."""
        return 0.0

    def follow_up(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Hand out items in the light of the votes so far. A row whose `vote` is missing is judged anew."""
        return work

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change the votes, or their order, once they are all cast."""
        return work

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        """Change what the tool writes down."""
        return plain


def moment(work: pd.DataFrame) -> np.ndarray:
    """When each judgment began, in minutes from the start of the first working day."""
    return (work["day"] * 1440 + work["start"] + work["minutes"]).to_numpy()


def copy_items(work: pd.DataFrame, source: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    """Give the rows at the places in `target` the items, and any votes, of those in `source`."""
    work = work.copy()
    for name in work.columns.intersection(["item", "pair", "swapped", "vote", *GAPS, *ITEM_LABELS]):
        values = work[name].to_numpy(copy=True)
        values[target] = values[source]
        work[name] = values
    return work


def session_order(work: pd.DataFrame, key: np.ndarray | pd.Series) -> np.ndarray:
    """The rows' places, with each session's in rising order of `key`."""
    run = (work["session"].diff() != 0).cumsum()
    return np.lexsort((np.asarray(key), run))
