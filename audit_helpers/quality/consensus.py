"""Weigh everyone who answered an item by how well they track the others, and find who tracks nothing.

One factor model serves choices and ratings:

    vote = skill[voter] × merit[item] + lean[voter] × side + noise

The voters are the raters, each judge, the reviewers and gold. A skill is the slope of a voter's votes on the merit
that the *other* voters imply, so nobody vouches for themselves, and an item with one voter teaches nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.quality.reliability import first_looks, gold_by_item, shrunk_means

# Raters keep their numbers as voters. Judges count down from _FIRST_JUDGE.
_GOLD, _REVIEW, _FIRST_JUDGE = -1, -2, -3
_KNOWN_SKILLS = {_GOLD: 0.97, _REVIEW: 0.9}
# Two raters of this skill agree on 73% of decided pairs. It stands in until the log says otherwise.
USUAL_SKILL = 0.68
# Each voter is credited with this many checked votes of the panel's skill.
CREDIT = 20.0
# Caps a vote's weight. A choice is coarse, so it always holds more noise than a rating must.
LEAST_NOISE = {"pairs": 0.3, "ratings": 0.1}
ROUNDS = 14
# A rater can be told from chance if an attentive one would be this many standard errors above it.
ENOUGH_TO_TELL = 2.5
# A lower skill than this is not taken for attentive, however many share it.
LEAST_ATTENTIVE = 0.4
# The chance of carelessness at which a rater is counted, and at which they may be one of a dissenting minority.
SURE, SUSPECT = 0.75, 0.2
CONSISTENT_Z, MINORITY_ALPHA = 3.3, 0.01
# What is assumed of the clarity of a rater's items counts for this many on which two others could be compared.
CLARITY_CREDIT = 4.0


@dataclass(frozen=True, eq=False)
class Consensus:
    votes: pd.DataFrame
    """Raters' first looks, indexed as in the log: `item`, `rater`, `answer`, `side`, `first`; the merit that the
    `others` imply; the `clarity` of the item to them, with the `clarity_weight` that it deserves; and whether it is
    `taken_as_clear` until shown otherwise, since it is gold or has no two others who could agree."""
    items: pd.DataFrame
    """By item: the `mean` and `sd` of what an attentive panel would answer, from −1 to 1."""
    weights: pd.Series
    """By rater: what one vote counts for. Negative for a rater who opposes the rest."""


def _votes(log: Log) -> pd.DataFrame:
    """Every voter's `value` for each item, from −1 to 1. Raters come first."""
    looks = first_looks(log.judgments)
    gold = gold_by_item(log)
    looks = looks[(looks["left_out"] == "") | looks["item"].isin(gold.index)]
    value = 2 * looks["first"] - 1
    # A slight preference counts for less, and one that the rater's own scores contradict for nothing.
    if "grade" in looks:
        value *= (1 + looks["grade"].abs().fillna(1.0)) / 2
    value = value.mask(against_own_scores(looks), 0.0)
    parts = [looks[["item", "side"]].assign(voter=looks["rater"], value=value)]
    side = looks.groupby("item")["side"].mean()
    for voter, known in ((_GOLD, gold), (_REVIEW, _reviews(looks))):
        parts.append(side.loc[known.index].reset_index().assign(voter=voter, value=2 * known.to_numpy() - 1))
    for number, (_, rows) in enumerate(log.judges.groupby("judge", observed=True)):
        verdicts = rows[rows["item"].isin(side.index)].groupby("item")[["first", "side"]].mean().reset_index()
        parts.append(verdicts.assign(voter=_FIRST_JUDGE - number, value=2 * verdicts.pop("first") - 1))
    votes = pd.concat([part for part in parts if len(part)] or parts[:1])
    return votes if log.reading.sides_recorded or log.kind == "ratings" else votes.assign(side=0.0)


def against_own_scores(looks: pd.DataFrame) -> pd.Series:
    """Marks the choices of a response that the rater scored lower. If most are, lower scores are the better ones."""
    if "score_first" not in looks or "rating" in looks:
        return pd.Series(False, looks.index)
    agrees = np.sign(looks["score_first"] - looks["score_second"]) * np.sign(looks["first"] - 0.5)
    return agrees * np.sign(agrees.sum()) < 0


def _reviews(looks: pd.DataFrame) -> pd.Series:
    """By item. Where most reviews oppose the rater, only the faults were logged, and they say nothing of skill."""
    if "review" not in looks:
        return pd.Series(dtype=float)
    reviewed = looks.dropna(subset="review")
    usual = looks["first"].mean()
    confirms = ((reviewed["review"] - usual) * (reviewed["first"] - usual)).sum() > 0
    return reviewed.groupby("item")["review"].mean() if confirms else pd.Series(dtype=float)


@once_per_log
def find_consensus(log: Log) -> Consensus:
    votes = _votes(log)
    item, items = pd.factorize(votes["item"], sort=True)
    voter, voters = pd.factorize(votes["voter"], sort=True)
    value, side = votes[["value", "side"]].to_numpy(dtype=float).T
    is_rater = votes["voter"].to_numpy() >= 0
    lean = shrunk_means(pd.Series(value * side), pd.Series(voter)).to_numpy()[voter]
    value = value - lean * side
    scale = max(float(np.sqrt(np.mean(value[is_rater] ** 2))), 1e-6)
    value /= scale

    skills, weights, usual = _learn_skills(item, voter, voters, value, LEAST_NOISE[log.kind])
    skill = skills[voter]
    evidence, precision = weights[voter] * value, weights[voter] * skill
    # How well an item's other voters agree, and how well they usually would, which is also how much that says.
    seen, expected = _products_of_others(item, skill * value), _products_of_others(item, skill**2)
    size = np.bincount(item)
    checks = pd.DataFrame(
        {
            "side": side,
            "others": _merit_by_others(item, evidence, precision),
            "clarity": seen / expected.clip(min=1e-6),
            "clarity_weight": expected.clip(0, 1),
            "taken_as_clear": ((size == 2) | items.isin(gold_by_item(log).index))[item],
        },
        votes.index,
    )
    looks = checks[is_rater].join(log.judgments[["item", "rater", "answer", "first"]])

    # A choice is read by its sign, so its scale is free. A rating's is that of the attentive raters.
    attentive = scale * max(float(np.median(skill[is_rater])), usual, 0.1)
    total = 1 + np.bincount(item, precision)
    level = np.median(lean[is_rater]) * np.bincount(item, side) / size
    by_item = {"mean": level + attentive * np.bincount(item, evidence) / total, "sd": attentive / total**0.5}
    return Consensus(looks, pd.DataFrame(by_item, items), pd.Series(weights, voters)[voters >= 0])


def _learn_skills(
    item: np.ndarray, voter: np.ndarray, voters: pd.Index, value: np.ndarray, least_noise: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each voter's skill and weight, and the panel's usual skill."""
    variance = (np.bincount(voter, value**2) + CREDIT) / (np.bincount(voter) + CREDIT)
    known = voters.map(_KNOWN_SKILLS).to_numpy(dtype=float)
    is_learnt, is_rater = np.isnan(known), voters >= 0

    def weights(skill: np.ndarray) -> np.ndarray:
        return skill / np.where(is_learnt, (variance - skill**2).clip(min=least_noise), 1 - known**2)

    skill = np.where(is_learnt, USUAL_SKILL, known)
    for _ in range(ROUNDS):
        weight = weights(skill)[voter]
        others = _merit_by_others(item, weight * value, weight * skill[voter])
        tracked, chances = np.bincount(voter, value * others), np.bincount(voter, others**2)
        usual = (tracked[is_rater].sum() + CREDIT * USUAL_SKILL) / (chances[is_rater].sum() + CREDIT)
        learnt = ((tracked + CREDIT * usual) / (chances + CREDIT)).clip(-np.sqrt(variance), np.sqrt(variance))
        # Halfway each round, or two raters' skills would swing against each other.
        skill = np.where(is_learnt, (skill + learnt) / 2, known)
    return skill, weights(skill), usual


def _merit_by_others(item: np.ndarray, evidence: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """For each vote, its item's posterior mean without that vote."""
    return _of_others(item, evidence) / (1 + _of_others(item, precision))


def _products_of_others(item: np.ndarray, values: np.ndarray) -> np.ndarray:
    return _of_others(item, values) ** 2 - _of_others(item, values**2)


def _of_others(item: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(item, values)[item] - values


@once_per_log
def screen_raters(log: Log) -> pd.DataFrame:
    """By rater: whether enough of their answers were `checked` to tell, and if they are `careless` or `dissenting`.

    A careless rater tracks the others no better than chance, where an attentive one would have done so clearly on
    the same items. One who instead follows something else, and does so consistently, is dissenting.
    """
    votes = find_consensus(log).votes
    checked = votes[votes["others"].abs() > 1e-9]
    if checked.empty:
        return pd.DataFrame(False, np.unique(votes["rater"]), ["checked", "careless", "dissenting"])
    skill, error = _tracking(checked, checked["others"])
    by_rater = checked.assign(seen=checked["clarity"] * checked["clarity_weight"]).groupby("rater")
    seen = by_rater["seen"].sum() + CLARITY_CREDIT * by_rater["taken_as_clear"].mean()
    clarity = (seen / (by_rater["clarity_weight"].sum() + CLARITY_CREDIT)).clip(0, 1)

    # A mixture of the careless, at zero, and the attentive. How many and how good each are is learnt together.
    careless = (skill < skill.median() / 2) / 2
    for _ in range(ROUNDS):
        weight = (1 - careless) * clarity / (error**2 + 0.01)
        attentive = clarity * max(weight @ skill / (weight @ clarity + 1e-9), LEAST_ATTENTIVE)
        spread = np.hypot(0.2 * attentive, error * np.sqrt(1 - (attentive**2).clip(upper=1) / 2))
        misfit = ((skill - attentive) / spread) ** 2 - (skill.clip(lower=0) / error) ** 2
        odds = misfit / 2 + np.log(spread / error)
        share = (careless.sum() + 0.5) / (len(skill) + 10)
        careless = pd.Series(special.expit(special.logit(share) + odds), skill.index)
    table = pd.DataFrame({"checked": attentive >= ENOUGH_TO_TELL * error})
    at_chance = table["checked"] & (careless > SURE)
    consistent = skill < -CONSISTENT_Z * error
    if at_chance.any():
        suspects = votes[votes["rater"].map(careless) > SUSPECT]
        consistent |= skill.index.isin([*_followers(log, suspects), *_minority(suspects)])
    table = table.assign(careless=at_chance & ~consistent, dissenting=at_chance & consistent)
    return table.reindex(np.unique(votes["rater"]), fill_value=False).astype(bool)


def _net_of_side(votes: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Less each rater's mean toward one side of the screen, or for ratings their mean."""
    return values - votes["side"] * (values * votes["side"]).groupby(votes["rater"]).transform("mean")


def _standard_answers(votes: pd.DataFrame) -> pd.Series:
    """With an SD of 1 for each rater, so that using little of the scale is not taken for guessing."""
    answers = _net_of_side(votes, 2 * votes["first"] - 1)
    return answers / np.sqrt((answers**2).groupby(votes["rater"]).transform("mean") + 1e-9)


def _tracking(votes: pd.DataFrame, reference: pd.Series) -> tuple[pd.Series, pd.Series]:
    """By rater: the slope of their answers on a reference, and its standard error if they answered blindly."""
    reference, rater = _net_of_side(votes, reference), votes["rater"]
    products = _standard_answers(votes) * reference
    variance = squares = (reference**2).groupby(rater).sum() + 1e-9
    if not votes["answer"].is_unique:  # The pairs of a ranking are one piece of work.
        by_answer = products.groupby([rater, votes["answer"]]).sum()
        variance = np.maximum(squares, (by_answer**2).groupby("rater").sum())
    return products.groupby(rater).sum() / squares, np.sqrt(variance) / squares


def _followers(log: Log, votes: pd.DataFrame) -> Iterator[int]:
    """The raters whose answers follow gold or a style, as no blind ones could."""
    references = [2 * votes["item"].map(gold_by_item(log)) - 1]
    references += [standard_gap(log, name) for name in log.styles if not missing_for_style(log, name)]
    for reference in references:
        known = reference.reindex(votes.index).dropna().astype(float)
        slope, error = _tracking(votes.loc[known.index], known)
        yield from slope.index[slope.abs() > CONSISTENT_Z * error]


def _minority(votes: pd.DataFrame) -> list[int]:
    """The group of these raters who most clearly agree with each other, if more than the best such group would by luck.

    The rater who agrees least is dropped in turn, and each group is held to Bonferroni's bound for its size.
    """
    rater, raters = pd.factorize(votes["rater"])
    answers = sparse.csr_array((_standard_answers(votes), (rater, votes["item"])))
    together, variance = ((each @ each.T).toarray() for each in (answers, answers.power(2)))
    # Kendall's variance, for two rankings of n responses, is (2n + 5) / 9 times that of as many separate pairs.
    pairs = len(votes) / votes["answer"].nunique()
    variance *= (6 + np.sqrt(1 + 8 * pairs)) / 9
    for matrix in (together, variance):
        np.fill_diagonal(matrix, 0)
    count = len(raters)
    inside = np.ones(count, dtype=bool)
    sums, variances = together.sum(axis=1), variance.sum(axis=1)
    best, lowest = [], np.log(MINORITY_ALPHA)
    for size in range(count, 1, -1):
        z = sums[inside].sum() / np.sqrt(2 * abs(variances[inside].sum()) + 1e-9)
        log_groups = -special.betaln(size + 1, count - size + 1) - np.log(count + 1)  # of count choose size
        log_p = special.log_ndtr(-z) + log_groups
        own = np.where(inside, sums / np.sqrt(variances.clip(min=1e-9)), np.inf)
        if log_p < lowest and own.min() > 1:
            best, lowest = list(raters[inside]), log_p
        least = own.argmin()
        inside[least] = False
        sums -= together[least]
        variances -= variance[least]
    return best
