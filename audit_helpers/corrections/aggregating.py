"""One label for each item: its raters' majority, as cast and as it would have been had all been fresh."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.corrections.labels import Labels
from audit_helpers.errors import InputError
from audit_helpers.measuring.log import Log


def majority(item: np.ndarray, first: np.ndarray, decided: np.ndarray) -> pd.Series:
    """By item, the chance that most decided votes go to the first response; a draw counts as half.

    `first` is each vote's own chance, so votes of 0 and 1 give the plain majority.
    """
    order = np.flatnonzero(decided)[np.argsort(item[decided], kind="stable")]
    size = np.bincount(item[order])
    voted, size = np.flatnonzero(size), size[size > 0]
    chances, panel_size = first[order], np.repeat(size, size)
    won = np.empty(len(voted))
    for raters in np.unique(size):
        votes = chances[panel_size == raters].reshape(-1, raters)
        tally = np.zeros((raters + 1, len(votes)))
        tally[0] = 1
        for cast, vote in enumerate(votes.T, 1):
            moved = tally[:cast] * vote
            tally[:cast] -= moved
            tally[1 : cast + 1] += moved
        won[size == raters] = (1 + np.sign(2 * np.arange(raters + 1) - raters)) @ tally / 2
    return pd.Series(won, voted).reindex(np.flatnonzero(np.bincount(item)), fill_value=0.5)


def aggregate(log: Log, normalised: Labels) -> pd.DataFrame:
    """A row an item: `judgments`, `majority` and `state_aware`, for its first response. A rater votes once."""
    votes = ~log.tested["repeat"].to_numpy()
    item, first = (log.tested[name].to_numpy()[votes] for name in ("item", "first"))
    return pd.DataFrame(
        {
            "judgments": pd.Series(item).value_counts().sort_index(),
            "majority": majority(item, first, first != 0.5),
            "state_aware": majority(item, normalised.first[votes], first != 0.5),
        }
    )


def name_items(log: Log, items: pd.DataFrame) -> pd.DataFrame:
    """`items` with what a user can look each up by, and its labels as the chance that `a` is preferred.

    Items that have neither an id nor texts that the log kept are dropped.
    """
    rows = log.tested.drop_duplicates("item").set_index("item").loc[items.index]
    names = pd.DataFrame(index=items.index)
    if "item_name" in rows:
        names["item"] = rows["item_name"]
    if "pair_key" in rows and len(log.pairs):
        texts = log.pairs.set_index("pair_key").reindex(rows["pair_key"]).set_axis(items.index)
        names[["prompt", "response_a", "response_b"]] = texts[["prompt", "first", "second"]]
    if "model_first" in rows:
        names[["model_a", "model_b"]] = rows[["model_first", "model_second"]]
    known = names.filter(["item", "response_a"]).fillna("").ne("").any(axis=1)
    # Without texts or models to say which response is which, `a` is as the item's first row shows it.
    described = names.filter(["response_a", "model_a"]).fillna("").ne("").any(axis=1)
    turned = ~described & (rows["side"] < 0)
    labels = {name: items[name].mask(turned, 1 - items[name]) for name in ("majority", "state_aware")}
    return names.join(items.assign(**labels))[known]


@dataclass(frozen=True, eq=False)
class Relabelling:
    items: pd.DataFrame
    """As from `name_items`, the most worthwhile first."""
    budget: int
    changed: float
    """The expected number of majority labels that the shift changed. To or from a draw counts as half."""
    covered: float
    """How many of those the list holds."""
    unnamed: int
    """Items in doubt that could not be listed."""


def plan_relabelling(log: Log, items: pd.DataFrame, budget: int) -> Relabelling:
    """The items of `aggregate` whose majority the shift most likely changed, for each judgment that it costs
    to have them judged again by as many fresh raters. `budget` is in judgments."""
    if isinstance(budget, bool) or not isinstance(budget, int | np.integer) or budget < 0:
        raise InputError(f"budget is {budget!r}. Give a whole number of judgments, 0 or more.")
    doubt = (items["state_aware"] - items["majority"]).abs()
    doubtful = items.assign(doubt=doubt)[doubt > 1e-9]
    named = name_items(log, doubtful)
    ranked = named.iloc[np.argsort(-(named["doubt"] / named["judgments"]).to_numpy(), kind="stable")]
    chosen = ranked[ranked["judgments"].cumsum() <= budget].reset_index(drop=True)
    covered = float(chosen["doubt"].sum())
    return Relabelling(chosen, int(budget), float(doubt.sum()), covered, len(doubtful) - len(named))
