"""Choose the strongest design that a log allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.looks import common_items
from audit_helpers.design.rules import EXTRA_LOOKS, WRONG_CLOCKS, doubts, independent_looks
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.states import STATE_MEASURES
from audit_helpers.model.absorbing import Absorber, Regression, group_means
from audit_helpers.model.effect import ALPHA, p_value
from audit_helpers.model.panel import BETWEEN_ITEM, FEWEST_WHEN_THIN, WITHIN_ITEM, Design
from audit_helpers.model.uncertainty import Clusters

FEWEST_RATERS, FEWEST_JUDGMENTS, FEWEST_COMPARISONS = 3, 50, 50
# Raters of one item must differ in state by this share of the state's variance.
LEAST_SPREAD = 0.05
# Overlap is thin under this many comparisons a judgment.
THIN_OVERLAP = 0.2
COMMONEST_MODELS = 10

NO_ORDER = Reason(
    "no_order",
    "Nothing in this log records time or order, so fresh judgments cannot be told from late ones.",
    "Log when each judgment was submitted (time), or its place in the rater's sequence (order).",
)
_LONE_ANSWERS = Reason(
    "lone_answers",
    "Most sessions hold one answer, so too few judgments are later than another.",
    "Export whole sessions. If raters work on through long pauses, raise --session-gap.",
)
_ONE_MOMENT = Reason(
    "one_moment",
    "The judgments of a session share one time, so too few are later than another.",
    "Log the time of each judgment, to the second.",
)


@once_per_log
def missing_for_state(log: Log, state: str | None) -> Reason | None:
    """Why nothing can be estimated along a state and what to collect, or None."""
    if log.untestable:
        return log.untestable
    if state is None or (state not in log.tested and log.session_state is None):
        return NO_ORDER
    if log.tested.empty:
        reasons = " or ".join(sorted(set(log.judgments["left_out"])))
        remedy = "Include the ordinary work, and check which columns hold the responses."
        return Reason("all_left_out", f"Every judgment is of an item with {reasons}.", remedy)
    if state in STATE_MEASURES and state not in log.tested:
        return Reason("no_state", f"The log has no measure of {state}.", "Log it, or pass it with --state.")
    if state not in log.tested:
        cause = "The log has no clock times."
        return Reason("no_clock", cause, "Log when each judgment was submitted (time).")
    answer = "choice" if log.kind == "pairs" else "rating"
    judgments = log.tested.loc[log.tested[state].notna(), ["rater", answer, state]]
    by_rater = judgments.groupby("rater")[state]
    if by_rater.ngroups < FEWEST_RATERS:
        raters = "1 rater" if by_rater.ngroups == 1 else f"{by_rater.ngroups} raters"
        cause = f"With {raters}, a shared shift cannot be told from one person's habits."
        remedy = f"Collect judgments from at least {FEWEST_RATERS} raters, and better from 20."
        return Reason("few_raters", cause, remedy)
    if len(judgments) < FEWEST_JUDGMENTS:
        cause = f"Only {len(judgments)} judgments can be tested."
        return Reason("few_judgments", cause, f"Collect at least {FEWEST_JUDGMENTS} judgments.")
    if (judgments[answer] == judgments[answer].iloc[0]).all():
        return Reason(
            "one_answer",
            f'Every {answer} is "{str(judgments[answer].iloc[0]).removesuffix(".0")}", so there is no preference '
            "that could change.",
            f"Check that the {answer} column is the right one.",
        )
    if (by_rater.max() > by_rater.min()).sum() < FEWEST_RATERS:
        if state == log.session_state:
            answers = log.tested.get("answer", log.tested["item"]).groupby(log.tested["session"]).nunique()
            return _LONE_ANSWERS if answers.median() == 1 else _ONE_MOMENT
        cause = f"Fewer than {FEWEST_RATERS} raters' {state} changes during the log."
        return Reason("constant_state", cause, f"Measure {state} more than once for each rater.")
    return None


@once_per_log
def choose_design(log: Log, state: str) -> Design:
    """The strongest design that the log allows, with what the workflow rules found."""
    design = _strongest_design(log, state)
    obstacles = doubts(log, state, "obstacle")
    blind_spots = doubts(log, state, "blind_spot")
    if design.obstacle:
        # Items' own times put them in one order for everyone, so a wrong clock is the cause to name.
        wrong_clock = [reason for reason in blind_spots if reason in WRONG_CLOCKS]
        obstacles = [*(wrong_clock if design.obstacle.code == "fixed_position" else []), design.obstacle]
    return replace(
        design,
        obstacle=next(iter(obstacles), None),
        blind_spot=next(iter(blind_spots), None),
        caveats=(*doubts(log, state, "left_out"), *design.caveats, *doubts(log, state, "caveat")),
    )


@dataclass(frozen=True)
class _Overlap:
    second_looks: int
    comparisons: int
    """Second looks in another state than the first."""
    spread: float
    """The share of the state's variance that lies within shared items."""

    def suffices(self, needed: float) -> bool:
        return self.comparisons >= needed and self.spread >= LEAST_SPREAD


def _measure_overlap(judgments: pd.DataFrame, state: str) -> _Overlap:
    values, items = judgments[state].to_numpy(dtype=float), judgments["item"].to_numpy()
    if not len(values):
        return _Overlap(0, 0, 0.0)
    size = np.bincount(items).clip(min=1)
    shared = np.bincount(items, ~judgments["repeat"].to_numpy()) >= 2
    squares = np.bincount(items, (values - group_means(values, items)) ** 2)
    second_looks = (size[shared] - 1).sum()
    comparisons = (size[shared & (squares > 1e-9)] - 1).sum()
    spread = squares[shared].sum() / max(second_looks, 1) / max(values.var(), 1e-12)
    return _Overlap(second_looks=second_looks, comparisons=comparisons, spread=spread)


def _strongest_design(log: Log, state: str) -> Design:
    # Minutes differ between raters of a fixed queue by pace alone, and pace is no state.
    compared = "position" if state == log.session_state else state
    usable = log.tested[state].notna() & independent_looks(log)
    judgments = log.tested.loc[usable, ["item", "repeat", compared]]
    overlap = _measure_overlap(judgments, compared)
    within = Design(WITHIN_ITEM, declared_random=log.settings.random_order, item_word=log.item_word)
    needed = np.clip(THIN_OVERLAP * len(judgments), FEWEST_COMPARISONS, FEWEST_WHEN_THIN)
    if overlap.suffices(needed) and overlap.comparisons >= THIN_OVERLAP * len(judgments):
        return within

    balance = check_balance(log, state)
    unbalanced = list(balance.loc[~balance["balanced"], "feature"])
    trusted = log.settings.random_order and not unbalanced
    between = replace(within, name=BETWEEN_ITEM, balance=balance, trusts_order=trusted)
    # Gold pairs are slipped into the queue from outside, so they say nothing of its order.
    if _measure_overlap(judgments[~common_items(judgments)], compared).suffices(FEWEST_WHEN_THIN):
        return replace(between, checked=True)
    if between.trusts_order:
        return replace(between, caveats=(between.rests_on_order,))
    if overlap.suffices(needed):
        return within

    item, remedy = log.item_word, between.more_raters
    if log.settings.random_order:
        code = "unbalanced_order"
        cause = f"A random order was declared, but later {item}s differ in {unbalanced[0]}."
    elif overlap.second_looks >= needed and state == log.session_state:
        code = "fixed_position"
        cause = (
            f"Each {item} keeps one position for all its raters, so position and item cannot be told apart."
        )
    elif overlap.second_looks >= needed:
        code = "shared_conditions"
        cause = (
            f"The raters of each {item} worked under the same conditions, so conditions and item cannot be told "
            "apart."
        )
    elif EXTRA_LOOKS in doubts(log, state, "left_out"):
        code, remedy = EXTRA_LOOKS.code, EXTRA_LOOKS.remedy
        cause = f"{EXTRA_LOOKS.cause} No second rater remains to compare with."
    elif 2 * overlap.second_looks >= len(judgments) > 0:
        code, remedy = "few_items", f"Have more {item}s judged."
        count = judgments["item"].nunique()
        cause = (
            f"Too few {item}s ({count}) were judged to tell a change in the raters from one in the {item}s."
        )
    else:
        return replace(between, obstacle=between.no_overlap)
    return replace(between, obstacle=Reason(code, cause, remedy))


def fresh_and_late(values: np.ndarray) -> tuple[float, float]:
    """The 10th and 90th percentiles, or the extremes where those coincide."""
    fresh, late = np.quantile(values, [0.1, 0.9])
    return (float(fresh), float(late)) if late > fresh else (float(values.min()), float(values.max()))


def check_balance(log: Log, state: str) -> pd.DataFrame:
    """Whether the pairs themselves change with the state, within rater.

    Columns: `feature`, `change` (in the feature's SDs, from fresh to late), `p`, and `balanced`, which
    is false where p is under 0.05 divided by the number of features.
    """
    judgments = log.tested[log.tested[state].notna() & independent_looks(log)]
    values = judgments[state].to_numpy(dtype=float)
    if len(values) < 2 or np.ptp(values) == 0:
        return pd.DataFrame({"feature": [], "change": [], "p": [], "balanced": np.zeros(0, dtype=bool)})
    fresh, late = fresh_and_late(values)
    item, rater = pd.factorize(judgments["item"])[0], pd.factorize(judgments["rater"])[0]
    column, absorber = (state, "feature"), Absorber(item, rater, [np.ones(len(item))], within_item=False)
    regression = Regression({column: values / (late - fresh)}, absorber)
    clusters = Clusters(item, rater, {}, within_item=False)
    rows = []
    for name, feature in _item_features(log, judgments):
        spread = np.nanstd(feature) if np.isfinite(feature).any() else 0.0
        if spread > 1e-9 and regression.can_estimate(column):
            standard = np.nan_to_num((feature - np.nanmean(feature)) / spread)
            ((change,),), (residuals,) = regression.solve(absorber.absorb([standard]))
            weights = regression.weights(column)
            uncertainty = clusters(weights * residuals, weights, regression.inflation)
            rows.append((name, change, p_value(change, uncertainty)))
    table = pd.DataFrame(rows, columns=["feature", "change", "p"])
    return table.assign(balanced=table["p"] * len(table) >= ALPHA)


def _item_features(log: Log, judgments: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    for style in log.styles:
        if f"{style}_first" in judgments:
            first, second = judgments[[f"{style}_first", f"{style}_second"]].to_numpy(dtype=float).T
            yield style, first + second
            if log.kind == "pairs":
                yield f"the size of the {style} gap", np.abs(first - second)
                yield f"which side has more {style}", (first - second) * judgments["side"].to_numpy()
    if "prompt_length" in judgments:
        yield "prompt length", judgments["prompt_length"].to_numpy(dtype=float)
    if "model_first" in judgments:
        both = pd.concat([judgments["model_first"], judgments["model_second"]])
        numbers, models = pd.factorize(both, sort=True)
        counts = np.bincount(numbers[numbers >= 0])
        for number in np.argsort(-counts, kind="stable")[:COMMONEST_MODELS]:
            yield f"how often {models[number]} appears", (numbers == number).reshape(2, -1).sum(axis=0)
