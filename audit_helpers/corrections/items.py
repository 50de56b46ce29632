"""Combine each item's raters into one label, as given and as if all had been fresh."""

import numpy as np
import pandas as pd
from scipy import stats

from audit_helpers.corrections.labels import Labels
from audit_helpers.errors import InputError
from audit_helpers.log.log import Log
from audit_helpers.paradigms.review import for_a, pair_table
from audit_helpers.quality.relabel import FAR_OFF, Relabelling, list_to_redo
from audit_helpers.quality.reliability import first_looks, on_the_scale


def majority(item: np.ndarray, first: np.ndarray, decided: np.ndarray) -> pd.Series:
    """By item, the chance that most decided votes go to the first response; a draw counts as half.

    `first` is each vote's own chance, so votes of 0 and 1 give the plain majority.
    """
    votes = pd.Series(first, item)[decided].sort_index()
    won = pd.Series(0.5, np.unique(item))
    for raters, alike in votes.groupby(np.bincount(votes.index)[votes.index]):
        for_first = stats.poisson_binom(alike.to_numpy().reshape(-1, raters))
        won[alike.index.unique()] = for_first.sf(raters / 2) + for_first.pmf(raters / 2) / 2
    return won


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
    votes = first_looks(log.tested.assign(fresh=normalised.first))
    item, first, fresh = (votes[name].to_numpy() for name in ("item", "first", "fresh"))
    items = votes.groupby(item).size().to_frame("judgments")
    if log.kind == "ratings":
        places = pd.DataFrame({"mean": first, "state_aware": fresh}).groupby(item).mean()
        return items.join(on_the_scale(log, places))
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
        For pairs, the labels become the chance that `a`, as the item's first row shows it, is preferred. Items that
        have neither an id nor texts that the log kept are dropped.

    Examples
    --------
    >>> items = ah.corrections.aggregate(log, ah.corrections.normalise(ah.corrections.measure_bias(log, [])))
    >>> "response_a" in ah.corrections.name_items(log, items)
    True
    """
    names = pair_table(log).filter(regex="^(item|prompt|response|model)").loc[items.index]
    if log.kind == "pairs":
        items = items.assign(**{name: for_a(log, items[name]) for name in ("majority", "state_aware")})
    is_named = names.filter(regex="^(item|response)").fillna("").ne("").any(axis=1)
    return names.join(items)[is_named]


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
