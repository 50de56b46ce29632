"""How each rate is computed: a value for each tested judgment, or NaN where it has none."""

import numpy as np
import pandas as pd

from audit_helpers.errors import Reason
from audit_helpers.log.items import SHARE_FOR_A
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.sessions import lowest_of_answer

# With fewer ratings of one response, their spread says little.
FEWEST_FOR_SPREAD = 3


def ties(log: Log) -> pd.Series:
    return (log.tested["first"] == 0.5).astype(float)


def strength(log: Log) -> pd.Series:
    grade = log.tested["grade"]
    return (grade.abs() == 1).astype(float).where(grade.notna())


def spread(log: Log) -> pd.Series:
    """The SD of the ratings that one look gave, or with few dimensions the distance from the mean rating."""
    if len(log.dimensions) >= FEWEST_FOR_SPREAD:
        looks = log.answers["first"].groupby(log.looks)
        several = looks.transform("size") >= FEWEST_FOR_SPREAD
        if several.loc[log.tested.index].mean() > 0.5:
            return looks.transform("std", ddof=0).where(several).loc[log.tested.index]
    place = log.tested["first"]
    return (place - place.mean()).abs()


def lacks_spread(log: Log) -> Reason | None:
    if log.tested["first"].nunique() > 2:
        return None
    return Reason("two_ratings", "The scale has two steps, so its spread is no more than its level.")


@once_per_log
def agreement(log: Log) -> pd.Series:
    """The share of the item's other raters who made the same choice. For ratings: 1 less the mean distance."""
    judgments = log.tested
    looks = judgments.loc[~judgments["repeat"], ["item", "first"]]
    item, answer = looks["item"].to_numpy(), looks["first"].to_numpy()
    others = np.bincount(item)[item] - 1
    if log.kind == "pairs":
        same = item * 3 + (answer * 2).astype(int)
        alike = np.bincount(same)[same] - 1
    else:
        alike = others - _distance_to_others(looks)
    share = pd.Series(alike / np.maximum(others, 1), looks.index).where(others > 0)
    return share.reindex(judgments.index)


def _distance_to_others(looks: pd.DataFrame) -> np.ndarray:
    """Σⱼ|xᵢ − xⱼ| within each item, from running sums of the sorted ratings, so that no pair is listed."""
    ordered = looks.sort_values(["item", "first"])
    place, by_item = ordered["first"], ordered.groupby("item")["first"]
    through, count = by_item.cumsum(), by_item.cumcount() + 1
    below = place * count - through
    above = by_item.transform("sum") - through - place * (by_item.transform("size") - count)
    return (below + above).loc[looks.index].to_numpy()


def gold(log: Log) -> pd.Series:
    judgments = log.tested
    if log.kind == "ratings":
        known = pd.to_numeric(judgments["gold"], errors="coerce")
        return (judgments["rating"] == known).astype(float).where(known.notna())
    for_a = judgments["gold"].map(SHARE_FOR_A).astype(float)
    for_first = for_a.where(judgments["side"] > 0, 1 - for_a)
    return (judgments["first"] == for_first).astype(float).where(for_first.notna())


def consistency(log: Log) -> pd.Series:
    """Ties and equal scores are left out, or more ties would pass for less consistency."""
    judgments = log.tested
    agrees = np.sign(judgments["score_first"] - judgments["score_second"]) * np.sign(judgments["first"] - 0.5)
    return (agrees > 0).astype(float).where(agrees.abs() > 0)


def prelabel(log: Log) -> pd.Series:
    return _matches(log, "prelabel")


def overturned(log: Log) -> pd.Series:
    return 1 - _matches(log, "review")


def _matches(log: Log, other_answer: str) -> pd.Series:
    apart = (log.tested["first"] - log.tested[other_answer]).abs()
    return (apart < 1e-6).astype(float).where(apart.notna())


def _once_an_answer(log: Log, values: pd.Series, how: str = "first") -> pd.Series:
    """Effort goes into a whole ranking, so only one of its pairs carries it: the same one for every rater."""
    judgments, values = log.judgments, values.astype(float)
    tested = judgments["left_out"] == ""
    if "answer" not in judgments or judgments["answer"].is_unique:
        return values.loc[judgments.index[tested]]
    item, answer = judgments.loc[tested, "item"], judgments["answer"]
    whole = values.loc[judgments.index].groupby(answer).transform(how)[tested]
    return whole.where(item == lowest_of_answer(item, answer[tested]))


def rationale(log: Log) -> pd.Series:
    return _once_an_answer(log, log.judgments["rationale_words"])


@once_per_log
def copied(log: Log) -> pd.Series:
    """A rater with a stock of phrases repeats more as the stock runs out, however fresh.

    So the share is levelled along what a shuffle of the rater's rationales would give, as far as it follows that.
    """
    judgments = log.judgments
    values, chance = judgments["copied"], judgments["copied_by_chance"]
    chance = chance - chance.groupby(judgments["rater"]).transform("mean")
    follows = np.clip((values * chance).sum() / max((chance**2).sum(), 1e-12), 0, 1)
    return _once_an_answer(log, values - follows * chance)


@once_per_log
def seconds(log: Log) -> pd.Series:
    """The logged duration, else the time since the rater's previous judgment of the session."""
    judgments = log.judgments
    if "duration" in judgments:
        took = judgments["duration"]
    else:
        ordered = judgments[["session", "position", "time"]].sort_values(["session", "position", "time"])
        steps = ordered.groupby("session")
        # After `where`, the previous row need not be the previous judgment.
        took = steps["time"].diff().dt.total_seconds().where(steps["position"].diff() == 1)
    return _once_an_answer(log, took.where(took > 0), "max")


def lacks_seconds(log: Log) -> Reason | None:
    if "duration" in log.judgments or {"minutes", "time"} <= set(log.judgments):
        return None
    return Reason(
        "no_duration", "The log has neither durations nor clock times.", "Log the seconds as duration."
    )


def straight_lining(log: Log) -> pd.Series:
    answers = log.answers
    looks = answers["grade" if "grade" in answers else "first"].groupby(log.looks)
    one_answer = (looks.transform("min") == looks.transform("max")).astype(float)
    return _once_an_answer(log, one_answer.where(looks.transform("size") > 1), "min")


def lacks_dimensions(log: Log) -> Reason | None:
    if len(log.dimensions) > 1:
        return None
    return Reason("one_dimension", "Raters answered one question about each item.")
