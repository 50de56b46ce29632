"""One label for each item, as given and as it would have been had all its raters been fresh."""

import numpy as np
import pandas as pd

from audit_helpers.corrections.labels import Labels
from audit_helpers.errors import InputError
from audit_helpers.log.log import Log
from audit_helpers.quality.relabel import FAR_OFF, Relabelling, list_to_redo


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
    """Combine each item's raters into one label, as given and as if all had been fresh. A rater votes once.

    Parameters
    ----------
    log : Log
    normalised : Labels
        From `normalise`.

    Returns
    -------
    DataFrame
        A row an item: `judgments`, and the chance that its first response wins, as `majority` and `state_aware`.
        For ratings, `mean` takes the place of `majority`, and both are on the log's scale.

    Examples
    --------
    >>> labels = ah.corrections.normalise(ah.corrections.measure_bias(log, []))
    >>> list(ah.corrections.aggregate(log, labels))
    ['judgments', 'majority', 'state_aware']
    """
    votes = ~log.tested["repeat"].to_numpy()
    item, first = (log.tested[name].to_numpy()[votes] for name in ("item", "first"))
    items, fresh = pd.Series(item).value_counts().sort_index().to_frame("judgments"), normalised.first[votes]
    if log.kind == "ratings":
        low, high = log.reading.scales[log.dimension]
        places = pd.DataFrame({"mean": first, "state_aware": fresh}).groupby(item).mean()
        return items.join(low + (high - low) * places)
    decided = first != 0.5
    return items.assign(majority=majority(item, first, decided), state_aware=majority(item, fresh, decided))


def name_items(log: Log, items: pd.DataFrame) -> pd.DataFrame:
    """Give each item its id, texts and models. Ids may name people, so keep the result as private as the log.

    Parameters
    ----------
    log : Log
    items : DataFrame
        From `aggregate`.

    Returns
    -------
    DataFrame
        For pairs, the labels become the chance that `a` is preferred. Items that have neither an id nor texts
        that the log kept are dropped.

    Examples
    --------
    >>> items = ah.corrections.aggregate(log, ah.corrections.normalise(ah.corrections.measure_bias(log, [])))
    >>> "response_a" in ah.corrections.name_items(log, items)
    True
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
    if log.kind == "ratings":
        names = names.drop(columns=["response_b", "model_b"], errors="ignore")
        return names.rename(columns={"response_a": "response", "model_a": "model"}).join(items)[known]
    # Without texts or models to say which response is which, `a` is as the item's first row shows it.
    described = names.filter(["response_a", "model_a"]).fillna("").ne("").any(axis=1)
    turned = ~described & (rows["side"] < 0)
    labels = {name: items[name].mask(turned, 1 - items[name]) for name in ("majority", "state_aware")}
    return names.join(items.assign(**labels))[known]


def plan_relabelling(log: Log, items: pd.DataFrame, budget: int) -> Relabelling:
    """List the labels to redo, for a correction and a budget of your own.

    Parameters
    ----------
    log : Log
    items : DataFrame
        From `aggregate`. How far each item's label moves adds to the doubt about it.
    budget : int
        In judgments. An item costs as many as it had raters.

    Returns
    -------
    Relabelling
        As from `redo_list`.

    Examples
    --------
    >>> items = ah.corrections.aggregate(log, ah.corrections.normalise(ah.corrections.measure_bias(log, [])))
    >>> len(ah.corrections.plan_relabelling(log, items, budget=0).items)
    0
    """
    if isinstance(budget, bool) or not isinstance(budget, int | np.integer) or budget < 0:
        raise InputError(f"budget is {budget!r}.", "Give a whole number of judgments, 0 or more.")
    moved = (items["state_aware"] - items["majority" if log.kind == "pairs" else "mean"]).abs()
    if log.kind == "ratings":
        moved /= FAR_OFF * np.ptp(log.reading.scales[log.dimension])
    changed = log.tested["item"].map(moved)
    affordable = list_to_redo(log, changed, budget).items["judgments"].cumsum() <= budget
    return list_to_redo(log, changed, int(affordable.sum()))
