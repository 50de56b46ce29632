"""Take a bias out of the labels, by weights or soft labels, and combine each item's. See docs/corrections.md.

For pairs, both undo a shift in the log odds of a choice, so both act most where raters disagree. Neither alters
a tie. The strength of each is solved for on the log itself, so that the change in the labels cancels the bias.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize import least_squares

from audit_helpers.corrections.bias import Bias, fresh_tastes
from audit_helpers.errors import InputError
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.gaps import tested_styles
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measure_named
from audit_helpers.quality.relabel import FAR_OFF, Relabelling, list_to_redo

LIGHTEST, HEAVIEST = 0.05, 5.0
# In log odds. Beyond this a linear weight could fall to zero.
LINEAR_UP_TO = 0.9
# Log odds for each unit of probability: 4 on a toss-up, and more the surer raters are.
USUAL_STRENGTH, MOST_STRENGTH = 7.0, 60.0


@dataclass(frozen=True, eq=False)
class Labels:
    """Corrected labels, with a value for each of `log.tested`."""

    first: np.ndarray
    """The probability that the item's first response is preferred, or a rating's place on the scale."""
    weight: np.ndarray
    reached: float = 1.0
    """The share of the bias that was taken out: under 1 where labels or weights hit their limits."""

    @property
    def effective_share(self) -> float:
        """Kish's effective sample, as a share of the judgments."""
        return float(self.weight.mean() ** 2 / (self.weight**2).mean()) if len(self.weight) else 1.0


def uncorrected(bias: Bias) -> Labels:
    first = bias.log.tested["first"].to_numpy(dtype=float)
    return Labels(first, np.ones(len(first)))


def reweight(bias: Bias) -> Labels:
    """Keep every answer, and weigh it by its chance when fresh over its chance in the actual state.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.

    Returns
    -------
    Labels
        With a `weight` from 0.05 to 5 for each tested judgment.

    Examples
    --------
    >>> ah.corrections.reweight(ah.corrections.measure_bias(log, [])).effective_share
    1.0
    """
    if not bias.sizes.any():
        return uncorrected(bias)
    answers = _Answers(bias)
    # The weight is linear in the item's own chance, so the other raters' mean can stand in for it without bias.
    others = (answers.item_residual - answers.residual) / np.maximum(answers.item_size - 1, 1)
    surprise = (answers.residual - others) * answers.decided
    usual, variance = answers.fitted.clip(0.05, 0.95), max(float((surprise * answers.residual).mean()), 1e-6)

    def of_choices(log_odds: np.ndarray) -> np.ndarray:
        small = log_odds.clip(-LINEAR_UP_TO, LINEAR_UP_TO)
        # A larger bias also makes raters unanimous, which no comparison between them can undo.
        odds_ratio = np.exp((small - log_odds).clip(-10, 10))
        rest = np.where(answers.decided, odds_ratio**answers.first / (1 + usual * (odds_ratio - 1)), 1)
        return ((1 - small * surprise) * rest).clip(LIGHTEST, HEAVIEST)

    def of_ratings(distance: np.ndarray) -> np.ndarray:
        # The ratio of two normal densities whose means lie this distance apart.
        tilt = distance / variance
        return np.exp(-tilt * surprise - tilt**2 * surprise.var() / 2).clip(LIGHTEST, HEAVIEST)

    weights, start = (of_choices, USUAL_STRENGTH) if bias.log.kind == "pairs" else (of_ratings, 1.0)
    strength, reached = _calibrate(bias, lambda strength: (weights(strength) - 1) * answers.from_fresh, start)
    return Labels(answers.first, weights(strength), reached)


def normalise(bias: Bias) -> Labels:
    """Move each answer back: a choice by the chance that the bias decided it, and a rating by its bias.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.

    Returns
    -------
    Labels
        With a soft label from 0 to 1, `first`, for each tested judgment.

    Examples
    --------
    >>> labels = ah.corrections.normalise(ah.corrections.measure_bias(log, []))
    >>> sorted(set(labels.first.tolist()))
    [0.0, 0.5, 1.0]
    """
    if not bias.sizes.any():
        return uncorrected(bias)
    answers = _Answers(bias)
    first, likeness = answers.first, answers.likeness()
    own_chance = answers.fitted + likeness * answers.item_residual / (1 + (answers.item_size - 1) * likeness)
    lean, doubt = 2 * first - 1, np.abs(first - own_chance.clip(0.02, 0.98))

    def of_choices(log_odds: np.ndarray) -> np.ndarray:
        return -lean * (log_odds * lean * doubt).clip(0, 1)

    def of_ratings(distance: np.ndarray) -> np.ndarray:
        # A rating stays on its scale, so those that are not at its end move a little further.
        return (first - distance).clip(0, 1) - first

    moves, start = (of_choices, USUAL_STRENGTH) if bias.log.kind == "pairs" else (of_ratings, 1.0)
    strength, reached = _calibrate(bias, moves, start)
    return Labels(first + moves(strength), np.ones(len(first)), reached)


METHODS = {"reweight": reweight, "normalise": normalise}


class _Answers:
    """The answers that are not ties, split into what styles, side and state explain and the rest."""

    def __init__(self, bias: Bias) -> None:
        log = bias.log
        self.first, item = log.tested["first"].to_numpy(dtype=float), log.tested["item"].to_numpy()
        self.decided = (self.first != 0.5) | (log.kind == "ratings")
        tastes = fresh_tastes(log)
        # The bias is the audit's. Fitted here, between items, it would take in the order of the queue.
        moved = bias.total / self.decided.mean()
        slopes = np.linalg.lstsq(tastes[self.decided], (self.first - 0.5 - moved)[self.decided])[0]
        self.fitted = 0.5 + moved + tastes @ slopes
        self.residual = (self.first - self.fitted) * self.decided
        self.from_fresh = self.residual + moved * self.decided
        self.item_residual = np.bincount(item, self.residual)[item]
        self.item_size = np.bincount(item, self.decided)[item].clip(min=1)

    def likeness(self) -> float:
        """The correlation between two residuals of one item."""
        pairs = ((self.item_size - 1) * self.decided).sum()
        shared = self.residual @ (self.item_residual - self.residual) / max(pairs, 1)
        return float(np.clip(shared / max((self.residual[self.decided] ** 2).mean(), 1e-9), 0, 0.9))


def _calibrate(
    bias: Bias, moves: Callable[[np.ndarray], np.ndarray], start: float
) -> tuple[np.ndarray, float]:
    """For each judgment, the strength whose `moves` cancel each shift; and the share that they cancel."""
    lines, total = bias.linear[:, bias.sizes != 0], bias.total
    scale = np.maximum((lines**2).sum(axis=0), 1e-12)

    def left(multiples: np.ndarray) -> np.ndarray:
        return (total + moves(lines @ multiples)) @ lines / scale

    first_try = np.full(lines.shape[1], start)
    found = least_squares(left, first_try, bounds=(0, MOST_STRENGTH), diff_step=1e-4, ftol=1e-4, max_nfev=30)
    strength, line = lines @ found.x, lines.sum(axis=1)
    return strength, float(-moves(strength) @ line / max(total @ line, 1e-12))


COLUMNS = ["labels", "at", "estimate", "low", "high"]
FEWEST_IN_A_BIN = 50


def before_and_after(bias: Bias, corrected: Labels, bins: int = 5) -> pd.DataFrame:
    """Follow the first corrected measure along its state, in the labels as given and as corrected.

    These are plain levels, net only of the side and the other styles. They also carry any difference between
    the items that came early and late, so a corrected line need not be flat.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.
    corrected : Labels
        From `normalise` or `reweight`.
    bins : int
        The number of equal-sized steps of the state. One with under five raters is left out.

    Returns
    -------
    DataFrame
        `labels` ("as given" or "corrected"), the step's mean state `at`, and the level as `estimate`, with its
        95% interval `low` to `high`. Empty if nothing is corrected.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> list(ah.corrections.before_and_after(bias, ah.corrections.normalise(bias)))
    ['labels', 'at', 'estimate', 'low', 'high']
    """
    if not bias.members:
        return pd.DataFrame(columns=COLUMNS)
    log, member = bias.log, bias.members[0].member
    styles, tastes = tested_styles(log), fresh_tastes(log)
    column = 1 + styles.index(member.measure) if member.measure in styles else 0
    neutral, rater = measure_named(log, member.measure).neutral, log.tested["rater"].to_numpy()
    state = log.tested[member.state].where(bias.members[0].inside).to_numpy(dtype=float)
    edges = np.unique(np.nanquantile(state, np.linspace(0, 1, bins + 1)[1:-1]))
    step = np.where(np.isnan(state), -1, np.searchsorted(edges, state))
    rows = []
    for number in range(len(edges) + 1):
        inside = np.flatnonzero(step == number)
        raters = np.count_nonzero(np.bincount(rater[inside]))
        if len(inside) < FEWEST_IN_A_BIN or raters < SMALLEST_GROUP:
            continue
        terms = tastes[inside]
        for name, labels in (("as given", uncorrected(bias)), ("corrected", corrected)):
            lean, weighted = labels.first[inside] - 0.5, terms.T * labels.weight[inside]
            solver = np.linalg.pinv(weighted @ terms, rcond=1e-10) @ weighted
            slopes = solver @ lean
            by_rater = np.bincount(rater[inside], solver[column] * (lean - terms @ slopes))
            margin = 100 * special.stdtrit(raters - 1, 0.975) * np.linalg.norm(by_rater)
            level = neutral + 100 * slopes[column]
            rows.append((name, state[inside].mean(), level, level - margin, level + margin))
    return pd.DataFrame(rows, columns=COLUMNS)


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
