"""Combine each pair's judgments into a label, in each paradigm's way."""

import numpy as np
import pandas as pd

from audit_helpers.measuring.items import SHARE_FOR_A
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms.declarations import Declaration
from audit_helpers.paradigms.reliability import quality_weights

_CHOICES = {share: choice for choice, share in SHARE_FOR_A.items()}


def tally(item: np.ndarray, first: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """A row an item number: the votes for its second response, for a tie and for its first."""
    answer = item * 3 + (first * 2).astype(int)
    return np.bincount(answer, weights, minlength=3 * (item.max(initial=-1) + 1)).reshape(-1, 3)


def winner(votes: np.ndarray) -> np.ndarray:
    """1, 0.5 or 0 for the first response. It is a tie if most said so, or if the two responses are level."""
    second, tie, first = np.round(votes, 9).T
    return np.where(tie > np.maximum(first, second), 0.5, 0.5 + np.sign(first - second) / 2)


def combine_labels(log: Log, declaration: Declaration, vote_weights: pd.Series | None = None) -> pd.DataFrame:
    """A row an item, from each rater's first look. Labels are the first response's share, from 0 to 1.

    Columns: `raters`; the shares `second`, `tie` and `first`; a plain `majority`; `gold`; and the label
    under `extension`, `evidence` and `authority`.
    """
    looks = log.judgments[~log.judgments["repeat"]]
    item, items = pd.factorize(looks["item"], sort=True)
    first = looks["first"].to_numpy()
    votes = tally(item, first)
    labels = pd.DataFrame(votes / votes.sum(axis=1, keepdims=True), items, ["second", "tie", "first"])
    labels = labels.assign(raters=votes.sum(axis=1), majority=winner(votes), gold=_gold(log))
    quality = looks["rater"].map(quality_weights(log)).to_numpy() if declaration.quality_weights else None
    population = None if vote_weights is None else vote_weights[looks.index].to_numpy()
    return labels.assign(
        extension=labels["gold"].where(labels["gold"].notna(), winner(tally(item, first, quality))),
        evidence=labels["first"] + labels["tie"] / 2,
        authority=winner(tally(item, first, population)),
    )


def _gold(log: Log) -> pd.Series:
    """By item. Gold that contradicts itself from row to row is no gold."""
    judgments = log.judgments
    if "gold" not in judgments:
        return pd.Series(dtype=float)
    shown = judgments["gold"].map(SHARE_FOR_A).astype(float)
    by_item = (0.5 + (shown - 0.5) * judgments["side"]).groupby(judgments["item"])
    return by_item.min().where(by_item.min() == by_item.max())


def count_differences(labels: pd.DataFrame) -> dict[str, int]:
    """Of all `pairs`: those whose raters `split`, and those where a paradigm's label is not the plain majority's."""
    return {
        "pairs": len(labels),
        "split": int((labels[["second", "tie", "first"]].max(axis=1) < 1).sum()),
        "extension": int((labels["extension"] != labels["majority"]).sum()),
        "authority": int((labels["authority"] != labels["majority"]).sum()),
        "extension_from_authority": int((labels["extension"] != labels["authority"]).sum()),
    }


def _first_rows(log: Log) -> pd.DataFrame:
    """Each item's first row in the log, which decides what the tables call a and b."""
    return (
        log.every_dimension.sort_index()
        .drop_duplicates("item")
        .rename_axis("judgment")
        .reset_index()
        .set_index("item")
    )


def label_table(log: Log, labels: pd.DataFrame, paradigm: str | None) -> pd.DataFrame:
    """`labels` in the user's terms. `label` and `p_a` are the declared paradigm's; evidence has no single label."""
    shown = _first_rows(log).loc[labels.index]
    upright = shown["side"] > 0

    def for_a(name: str) -> pd.Series:
        return labels[name].where(upright, 1 - labels[name])

    table = pd.DataFrame({"dimension": log.dimension, "pair": labels.index + 1}, labels.index)
    if "item_name" in shown:
        table["item"] = shown["item_name"]
    table = table.assign(
        raters=labels["raters"],
        share_a=labels["first"].where(upright, labels["second"]),
        share_tie=labels["tie"],
        share_b=labels["second"].where(upright, labels["first"]),
        paradigm=paradigm,
        label=for_a(paradigm).map(_CHOICES) if paradigm in ("extension", "authority") else None,
        p_a=for_a(paradigm) if paradigm else np.nan,
    )
    for name in ("extension", "authority"):
        table[f"label_if_{name}"] = None if paradigm else for_a(name).map(_CHOICES)
    return table.round(4).reset_index(drop=True)


def pair_table(log: Log) -> pd.DataFrame:
    """What each `pair` number stands for: its id, models, scores and texts, as far as the log has them."""
    shown = _first_rows(log).sort_index()
    upright = shown["side"] > 0
    table = pd.DataFrame({"pair": shown.index + 1, "first_judgment": shown["judgment"] + 1}, shown.index)
    if "item_name" in shown:
        table["item"] = shown["item_name"]
    if "pair_key" in shown and len(log.pairs):
        texts = log.pairs.set_index("pair_key").reindex(shown["pair_key"]).set_axis(shown.index)
        table["prompt"] = texts["prompt"]
        shown = shown.assign(response_first=texts["first"], response_second=texts["second"])
    for name in ("response", "model", *["authenticity"] * (not log.built_in_score)):
        if f"{name}_first" in shown:
            first, second = shown[f"{name}_first"], shown[f"{name}_second"]
            table[f"{name}_a"], table[f"{name}_b"] = (
                first.where(upright, second),
                second.where(upright, first),
            )
    return table.reset_index(drop=True)
