"""Combine each item's judgments into a label, in each paradigm's way: a vote for pairs, a mean for ratings."""

import numpy as np
import pandas as pd

from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.tables import SHARE_FOR_A
from audit_helpers.paradigms.declarations import Declaration
from audit_helpers.quality.consensus import find_consensus
from audit_helpers.quality.reliability import gold_by_item, tally, winner

_CHOICES = {share: choice for choice, share in SHARE_FOR_A.items()}
# Two mean ratings are different labels if they are this share of the scale apart.
DIFFERENT_MEANS = 0.05
# Nobody's vote weighs nothing, or against itself.
LIGHTEST = 0.05


def quality_weights(log: Log) -> pd.Series:
    """By rater number: their weight in the consensus. The mean is 1."""
    weights = find_consensus(log).weights.clip(lower=LIGHTEST)
    return (weights / weights.mean()).reindex(np.unique(log.judgments["rater"]), fill_value=1.0)


def combine_labels(log: Log, declaration: Declaration, vote_weights: pd.Series | None = None) -> pd.DataFrame:
    """A row an item, from each rater's first look. A label is the first response's share, or a place on the scale.

    Columns: `raters`; whether they `split`; the unweighted label, `majority`; `gold`; and the label under
    `extension`, `evidence` and `authority`. Pairs also have the shares `second`, `tie` and `first`, and ratings `sd`.
    """
    looks = log.judgments[~log.judgments["repeat"]]
    item, items = pd.factorize(looks["item"], sort=True)
    first, raters = looks["first"].to_numpy(), np.bincount(item)
    mean = np.bincount(item, first) / raters
    squares = np.bincount(item, (first - mean[item]) ** 2)

    def combined(weights: np.ndarray | None = None) -> np.ndarray:
        if log.kind == "pairs":
            return winner(tally(item, first, weights))
        return mean if weights is None else np.bincount(item, weights * first) / np.bincount(item, weights)

    labels = pd.DataFrame({"raters": raters, "split": squares > 1e-12, "majority": combined()}, items)
    if log.kind == "pairs":
        labels[["second", "tie", "first"]] = tally(item, first) / raters[:, None]
    else:
        labels["sd"] = np.sqrt(squares / np.where(raters > 1, raters - 1, np.nan))
    labels["gold"] = gold_by_item(log)
    quality = looks["rater"].map(quality_weights(log)).to_numpy() if declaration.quality_weights else None
    population = None if vote_weights is None else vote_weights[looks.index].to_numpy()
    return labels.assign(
        extension=labels["gold"].where(labels["gold"].notna(), combined(quality)),
        evidence=mean,
        authority=combined(population),
    )


def count_differences(labels: pd.DataFrame) -> dict[str, int]:
    """Of all `pairs`: those whose raters `split`, and those where a paradigm's label is not the unweighted one."""

    def differing(one: str, other: str) -> int:
        return int(((labels[one] - labels[other]).abs() >= DIFFERENT_MEANS).sum())

    return {
        "pairs": len(labels),
        "split": int(labels["split"].sum()),
        "extension": differing("extension", "majority"),
        "authority": differing("authority", "majority"),
        "extension_from_authority": differing("extension", "authority"),
    }


@once_per_log
def _first_rows(log: Log) -> pd.DataFrame:
    """Each item's first row in the log, which decides what the tables call a and b."""
    rows = log.every_dimension.filter(
        regex="^(item|item_name|side|pair_key|(model|authenticity)_(first|second))$"
    )
    return rows.sort_index().drop_duplicates("item").rename_axis("judgment").reset_index().set_index("item")


def label_table(log: Log, labels: pd.DataFrame, paradigm: str | None) -> pd.DataFrame:
    """`labels` in the user's terms. `label` is the declared paradigm's; evidence has no single label."""
    shown = _first_rows(log).loc[labels.index]
    table = pd.DataFrame({"dimension": log.dimension, "pair": labels.index + 1}, labels.index)
    if "item_name" in shown:
        table["item"] = shown["item_name"]
    table["raters"] = labels["raters"]
    upright = shown["side"] > 0

    def for_a(name: str) -> pd.Series:
        return labels[name].where(upright, 1 - labels[name])

    def as_given(name: str) -> pd.Series:
        if log.kind == "pairs":
            return for_a(name).map(_CHOICES)
        low, high = log.reading.scales[log.dimension]
        return low + (high - low) * labels[name]

    if log.kind == "pairs":
        table["share_a"] = labels["first"].where(upright, labels["second"])
        table["share_tie"] = labels["tie"]
        table["share_b"] = labels["second"].where(upright, labels["first"])
    else:
        table["mean"] = as_given("evidence")
        table["sd"] = labels["sd"] * np.ptp(log.reading.scales[log.dimension])
    table["paradigm"] = paradigm
    table["label"] = as_given(paradigm) if paradigm in ("extension", "authority") else None
    if log.kind == "pairs":
        table["p_a"] = for_a(paradigm) if paradigm else np.nan
    for name in ("extension", "authority"):
        table[f"label_if_{name}"] = None if paradigm else as_given(name)
    table["first_judgment"] = shown["judgment"] + 1
    return table.round(4).reset_index(drop=True)


def pair_table(log: Log) -> pd.DataFrame:
    """What each `pair` number of the combined labels stands for.

    Parameters
    ----------
    log : Log

    Returns
    -------
    DataFrame
        A row an item: your id, its models, your own scores and its texts, as far as the log has them.
        Ids may name raters, so keep it as private as the log.

    Examples
    --------
    >>> ah.paradigms.pair_table(log)["pair"].is_unique
    True
    """
    shown = _first_rows(log).sort_index()
    upright = shown["side"] > 0
    table = pd.DataFrame({"pair": shown.index + 1, "first_judgment": shown["judgment"] + 1}, shown.index)
    if "item_name" in shown:
        table["item"] = shown["item_name"]
    if "pair_key" in shown and len(log.pairs):
        texts = log.pairs.set_index("pair_key").reindex(shown["pair_key"]).set_axis(shown.index)
        table["prompt"] = texts["prompt"]
        shown = shown.assign(response_first=texts["first"], response_second=texts.get("second"))
    for name in ("response", "model") if log.built_in_score else ("response", "model", "authenticity"):
        if f"{name}_first" not in shown:
            continue
        first, second = shown[f"{name}_first"], shown[f"{name}_second"]
        if log.kind == "ratings":
            table[name] = first
        else:
            table[f"{name}_a"] = first.where(upright, second)
            table[f"{name}_b"] = second.where(upright, first)
    return table.reset_index(drop=True)
