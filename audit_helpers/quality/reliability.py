"""How far raters match gold, each other and themselves, and the label that they give an item together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from audit_helpers.design.question import gold_only
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import MEASURES
from audit_helpers.log.tables import SHARE_FOR_A
from audit_helpers.model.agreement import intraclass_correlation, measure_agreement

GOLD, OTHERS, THEMSELVES = "gold", "other raters", "themselves"
# With fewer items that have a second rater, agreement is mostly luck.
FEWEST_SHARED = 20


@dataclass(frozen=True)
class Reliability:
    shared_pairs: int
    agreement: float | None
    alpha: float | None
    second_looks: int
    retest: float | None
    """The share of second looks that repeat the rater's first choice. For ratings: 1 less the mean distance."""
    gold_judgments: int
    gold_accuracy: float | None


@once_per_log
def measure_reliability(log: Log) -> Reliability:
    agreement = measure_agreement(log.tested)
    again, gold = matches(log, THEMSELVES), matches(log, GOLD)
    return Reliability(
        shared_pairs=agreement.items,
        agreement=agreement.raw,
        alpha=agreement.alpha,
        second_looks=len(again),
        retest=shareable_mean(log, again),
        gold_judgments=len(gold),
        gold_accuracy=shareable_mean(log, gold),
    )


def matches(log: Log, basis: str | None) -> pd.Series:
    """From 0 to 1, for each judgment that can be held against gold, other raters or the rater's first look.

    A choice matches or it does not. A rating matches another by 1 less their distance on the scale.
    """
    judgments = log.ordinary().judgments
    if basis == OTHERS:
        return MEASURES["agreement"].values(log).dropna()
    if basis == THEMSELVES and judgments["repeat"].any():
        first_look = judgments["first"].mask(judgments["repeat"])
        first_look = first_look.groupby([judgments["rater"], judgments["item"]]).transform("max")
        distance = (judgments["first"] - first_look)[judgments["repeat"]].abs().dropna()
        return 1 - distance if log.kind == "ratings" else (distance == 0).astype(float)
    if basis == GOLD and not MEASURES["gold"].lacks(log):
        return MEASURES["gold"].values(gold_only(log)).dropna()
    return pd.Series(dtype=float, index=judgments.index[:0])


def shareable_mean(log: Log, values: pd.Series) -> float | None:
    """None if there are no values, or their mean would single out fewer than five of the log's raters."""
    raters = log.judgments["rater"]
    if (
        values.empty
        or log.untestable
        or raters[values.index].nunique() < min(SMALLEST_GROUP, raters.nunique())
    ):
        return None
    return float(values.mean())


def first_looks(judgments: pd.DataFrame) -> pd.DataFrame:
    """A rater votes once on an item."""
    return judgments[~judgments["repeat"]]


def gold_by_item(log: Log) -> pd.Series:
    """In the terms of `first`. Gold that contradicts itself from row to row is no gold."""
    if "gold" not in log.judgments:
        return pd.Series(dtype=float)
    rows = log.judgments.dropna(subset="gold")
    if log.kind == "ratings":
        low, high = log.reading.scales[log.dimension]
        gold = (pd.to_numeric(rows["gold"], errors="coerce") - low) / (high - low)
    else:
        gold = 0.5 + (rows["gold"].map(SHARE_FOR_A).astype(float) - 0.5) * rows["side"]
    by_item = gold.groupby(rows["item"])
    return by_item.min()[by_item.min() == by_item.max()]


def combine(log: Log, item: np.ndarray, first: np.ndarray, weights: ArrayLike | None = None) -> np.ndarray:
    """By item number, its raters' label: their mean rating, or 1, 0.5 or 0 for the first response.

    It is a tie if most said so, or if the two responses are level.
    """
    weights = np.ones(len(item)) if weights is None else np.asarray(weights)
    if log.kind == "ratings":
        return np.bincount(item, weights * first) / np.bincount(item, weights).clip(min=1e-12)
    wins, ties, losses = (np.bincount(item, weights * (first == vote)).round(9) for vote in (1, 0.5, 0))
    return np.where(ties > np.maximum(wins, losses), 0.5, 0.5 + np.sign(wins - losses) / 2)


def on_the_scale(log: Log, places: pd.DataFrame) -> pd.DataFrame:
    """From places between 0 and 1 to ratings as the user writes them."""
    low, high = log.reading.scales[log.dimension]
    return low + (high - low) * places


def shrunk_means(values: pd.Series, raters: pd.Series) -> pd.Series:
    """Each rater's mean, pulled toward the panel's by as much as chance explains (one-way random effects)."""
    own = values.groupby(raters).agg(["mean", "size"])
    likeness = intraclass_correlation(values.to_numpy(), raters.to_numpy()) if len(values) else 0.0
    if not likeness > 0:
        return pd.Series(values.mean(), own.index, dtype=float)
    trust = own["size"] * likeness / (1 + (own["size"] - 1) * likeness)
    return trust * own["mean"] + (1 - trust) * np.average(own["mean"], weights=trust)


def tasks_of(rows: pd.DataFrame) -> pd.Series:
    """Each row's task: its item, or the lowest of the items that rankings and picks link it to."""
    item = rows["item"].to_numpy()
    lowest = rows["item"].groupby(rows["answer"]).transform("min").to_numpy()
    if (item == lowest).all():
        return rows["item"]
    links = sparse.coo_array((np.ones(len(item)), (item, lowest)), shape=(item.max() + 1,) * 2)
    return rows["item"].groupby(connected_components(links, directed=False)[1][item]).transform("min")


def variance_of_sum(values: pd.Series, clusters: pd.Series) -> float:
    """Values of one cluster may be alike, so they count for no more than separate ones, and maybe for less."""
    deviations = values - values.mean()
    by_cluster = deviations.groupby(clusters[values.index]).sum()
    return float(max(by_cluster @ by_cluster, deviations @ deviations))
