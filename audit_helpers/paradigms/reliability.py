"""How far raters match gold, each other and themselves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from audit_helpers.design.question import log_for_measure
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.log.measures import MEASURES
from audit_helpers.model.agreement import intraclass_correlation, measure_agreement

GOLD, OTHERS, THEMSELVES = "gold", "other raters", "themselves"
# Gold stands for a rater's quality only if the typical rater met this many gold pairs.
FEWEST_GOLD = 5
# Nobody's weight is nil, and nobody's outvotes a whole panel.
ACCURACY_RANGE = (0.52, 0.97)
# For ratings: the lightest and the heaviest weight, beside the typical rater's.
WEIGHT_RANGE = (0.25, 4.0)
# With fewer items that have a second rater, agreement is mostly luck.
FEWEST_SHARED = 20
MOST_BANDS = 10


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


def matches(log: Log, basis: str) -> pd.Series:
    """From 0 to 1, for each judgment that can be held against gold, other raters or the rater's first look.

    A choice matches or it does not. A rating matches another by 1 less their distance on the scale.
    """
    if basis == OTHERS:
        return MEASURES["agreement"].values(log).dropna()
    judgments = log.judgments
    if basis == THEMSELVES:
        first_look = judgments["first"].mask(judgments["repeat"])
        first_look = first_look.groupby([judgments["rater"], judgments["item"]]).transform("max")
        distance = (judgments["first"] - first_look)[judgments["repeat"]].abs().dropna()
        return 1 - distance if log.kind == "ratings" else (distance == 0).astype(float)
    if MEASURES["gold"].lacks(log):
        return pd.Series(dtype=float, index=judgments.index[:0])
    with_gold, _ = log_for_measure(log, "gold", None)
    return MEASURES["gold"].values(with_gold).dropna()


def mean_if_shareable(log: Log, values: pd.Series) -> float | None:
    """The mean over some judgments, unless it would single out fewer than five of the log's raters."""
    raters = log.judgments["rater"]
    enough = raters.loc[values.index].nunique() >= min(SMALLEST_GROUP, raters.nunique())
    return float(values.mean()) if len(values) and enough else None


def measure_reliability(log: Log) -> Reliability:
    agreement, again, gold = measure_agreement(log.tested), matches(log, THEMSELVES), matches(log, GOLD)
    return Reliability(
        shared_pairs=agreement.items,
        agreement=agreement.raw,
        alpha=agreement.alpha,
        second_looks=len(again),
        retest=mean_if_shareable(log, again),
        gold_judgments=len(gold),
        gold_accuracy=mean_if_shareable(log, gold),
    )


def shrunk_means(values: pd.Series, raters: pd.Series) -> pd.Series:
    """Each rater's mean, pulled toward the panel's by as much as chance explains (one-way random effects)."""
    own = values.groupby(raters).agg(["mean", "size"])
    likeness = intraclass_correlation(values.to_numpy(), raters.to_numpy()) if len(values) else 0.0
    if not likeness > 0:
        return pd.Series(values.mean(), own.index, dtype=float)
    trust = own["size"] * likeness / (1 + (own["size"] - 1) * likeness)
    return trust * own["mean"] + (1 - trust) * np.average(own["mean"], weights=trust)


def quality_basis(log: Log, paradigm: str | None) -> str | None:
    """What a rater is measured against. A witness answers only to themselves, and a representative to no score."""
    if paradigm in ("evidence", "authority"):
        return THEMSELVES if paradigm == "evidence" else None
    met = log.judgments.index.isin(matches(log, GOLD).index)
    typical = pd.Series(met).groupby(log.judgments["rater"].to_numpy()).sum().median()
    return GOLD if typical >= FEWEST_GOLD else OTHERS


def rater_reliability(log: Log, basis: str) -> pd.Series:
    """By rater number. Raters with nothing to go by are absent."""
    values = matches(log, basis)
    return shrunk_means(values, log.judgments.loc[values.index, "rater"])


def reliability_bands(reliability: pd.Series) -> pd.DataFrame:
    """The distribution, lowest first, in equal bands of at least five raters: `band`, `raters`, `reliability`."""
    count = min(len(reliability) // SMALLEST_GROUP, MOST_BANDS)
    bands = np.array_split(np.sort(reliability.to_numpy()), count) if count >= 2 else []
    rows = [(number, len(band), band.mean()) for number, band in enumerate(bands, 1)]
    return pd.DataFrame(rows, columns=["band", "raters", "reliability"])


def quality_weights(log: Log) -> pd.Series:
    """By rater number: the log-odds of being right, the best weight for independent voters. Their mean is 1."""
    if log.kind == "ratings":
        return _precision_weights(log)
    if quality_basis(log, "extension") == GOLD:
        accuracy = rater_reliability(log, GOLD)
    else:
        accuracy = _accuracy_from_agreement(log)
    accuracy = accuracy.reindex(np.unique(log.judgments["rater"]))
    weights = logit(accuracy.fillna(accuracy.mean()).fillna(0.5).clip(*ACCURACY_RANGE))
    return weights / weights.mean()


def _precision_weights(log: Log) -> pd.Series:
    """The best weight in a mean is 1 / variance. A rater's variance is their mean squared miss of the others."""
    looks = log.tested[~log.tested["repeat"]]
    looks = looks[looks.duplicated("item", keep=False)]
    by_item = looks.groupby("item")["first"]
    others = (by_item.transform("sum") - looks["first"]) / (by_item.transform("size") - 1)
    variance = shrunk_means((looks["first"] - others) ** 2, looks["rater"])
    weights = (variance.median() / variance).clip(*WEIGHT_RANGE).reindex(np.unique(log.judgments["rater"]))
    return weights.fillna(1.0) / weights.fillna(1.0).mean()


def _accuracy_from_agreement(log: Log) -> pd.Series:
    """Raters who are right p and q of the time have choices (as ±1) whose product averages (2p − 1)(2q − 1)."""
    decided = log.tested[~log.tested["repeat"] & (log.tested["first"] != 0.5)]
    lean = 2 * decided["first"] - 1
    by_item = lean.groupby(decided["item"])
    others = by_item.transform("size") - 1
    products = (lean * (by_item.transform("sum") - lean) / others)[others > 0]
    if not products.mean() > 0:
        return pd.Series(dtype=float)
    return 0.5 + shrunk_means(products, decided["rater"][others > 0]) / np.sqrt(products.mean()) / 2
