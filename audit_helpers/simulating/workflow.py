"""The points at which a way of organising the work can change a simulated log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FIRST_DAY = pd.Timestamp("2026-03-02", tz="UTC")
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

    def add_rows(self, plain: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Add rows that are no rater's answers, after the others."""
        return plain


def fresh_to_late(values: np.ndarray) -> np.ndarray:
    """0 at the 10th percentile, and 1 at the 90th."""
    fresh, late = np.quantile(values, [0.1, 0.9])
    return (values - fresh) / max(late - fresh, 1e-9)


def chance_by_minutes(work: pd.DataFrame, fresh: float, late: float) -> np.ndarray:
    """A chance that moves in a straight line through the session."""
    return (fresh + (late - fresh) * fresh_to_late(work["minutes"].to_numpy())).clip(0, 1)


def as_answers(votes: pd.Series | np.ndarray) -> np.ndarray:
    """Votes as a log spells them. A missing one stays missing."""
    return pd.Series(votes).map({1: "a", 0: "tie", -1: "b"}).to_numpy(dtype=object)


def other_way_round(shown: pd.DataFrame, swapped: np.ndarray | bool) -> pd.DataFrame:
    """Where `swapped`, columns that end in _a and _b change places, and gold follows."""
    partner = {
        name: name[:-1] + {"a": "b", "b": "a"}[name[-1]] for name in shown if name[-2:] in ("_a", "_b")
    }
    turned = {name: shown[other] for name, other in partner.items()}
    if "gold" in shown:
        turned["gold"] = shown["gold"].map({"a": "b", "b": "a"})
    return shown.assign(**{name: np.where(swapped, values, shown[name]) for name, values in turned.items()})


def clock(work: pd.DataFrame, minutes: pd.Series | float) -> pd.Series:
    """The time at so many minutes into each session. No one works at weekends."""
    calendar_day = work["day"] + 2 * (work["day"] // 5)
    seconds = (calendar_day * 1440 + work["start"].round() + minutes) * 60
    return FIRST_DAY + pd.to_timedelta(seconds.round().astype("int64"), unit="s")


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
