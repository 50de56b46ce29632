"""Choose the strongest design that a log allows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.errors import Reason
from audit_helpers.estimating.absorbing import Absorber
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.regression import Regression
from audit_helpers.estimating.uncertainty import Clusters
from audit_helpers.measuring.log import Log, once_per_log
from audit_helpers.measuring.registry.states import STATE_MEASURES

WITHIN_ITEM, BETWEEN_ITEM = "within_item", "between_item"
FEWEST_RATERS, FEWEST_JUDGMENTS, FEWEST_COMPARISONS = 3, 50, 50
# Raters of one item must differ in state by this share of the state's variance.
LEAST_SPREAD = 0.05
# Overlap is thin under this many comparisons a judgment. It then needs more of them to be worth using.
THIN_OVERLAP, FEWEST_WHEN_THIN = 0.2, 200
COMMONEST_MODELS = 10
# A run of more judgments than this, with no times or sessions, may well span several sittings.
LONGEST_SITTING = 100


@dataclass(frozen=True)
class Design:
    name: str
    obstacle: Reason | None = None
    """Why it cannot carry a verdict."""
    balance: pd.DataFrame | None = None
    blind_spot: Reason | None = None


NO_ORDER = Reason(
    "no_order",
    "Nothing in this log records time or order, so fresh judgments cannot be told from late ones.",
    "Log when each judgment was submitted (time), or its place in the rater's sequence (order).",
)
_UNMARKED_SESSIONS = Reason(
    "unmarked_sessions",
    "The log does not mark where sessions begin, so a shift within them would not show.",
    "Log the time of each judgment, or its session.",
)


@once_per_log
def missing_for_state(log: Log, state: str | None) -> Reason | None:
    """Why nothing can be estimated along a state and what to collect, or None."""
    if state is None or (state not in log.tested and log.session_state is None):
        return NO_ORDER
    if log.tested.empty:
        reasons = " or ".join(sorted(set(log.judgments["left_out"])))
        return Reason(
            "all_left_out",
            f"Every judgment is of an item with {reasons}.",
            "Check which columns hold the responses.",
        )
    if state in STATE_MEASURES and state not in log.tested:
        return Reason("no_state", f"The log has no measure of {state}.", "Log it, or pass it with --state.")
    if state not in log.tested:
        return Reason(
            "no_clock", "The log has no clock times.", "Log when each judgment was submitted (time)."
        )
    answer = "choice" if log.kind == "pairs" else "rating"
    judgments = log.tested.loc[log.tested[state].notna(), ["rater", answer, state]]
    by_rater = judgments.groupby("rater")[state]
    if by_rater.ngroups < FEWEST_RATERS:
        raters = "1 rater" if by_rater.ngroups == 1 else f"{by_rater.ngroups} raters"
        return Reason(
            "few_raters",
            f"With {raters}, a shared shift cannot be told from one person's habits.",
            f"Collect judgments from at least {FEWEST_RATERS} raters, and better from 20.",
        )
    if len(judgments) < FEWEST_JUDGMENTS:
        return Reason(
            "few_judgments",
            f"Only {len(judgments)} judgments can be tested.",
            f"Collect at least {FEWEST_JUDGMENTS} judgments.",
        )
    if (judgments[answer] == judgments[answer].iloc[0]).all():
        return Reason(
            "one_answer",
            f'Every {answer} is "{judgments[answer].iloc[0]}", so there is no preference that could change.',
            f"Check that the {answer} column is the right one.",
        )
    if (by_rater.max() > by_rater.min()).sum() < FEWEST_RATERS:
        if state == log.session_state:
            return Reason(
                "one_moment",
                "No session holds judgments at different times, so none is later than another.",
                "Log the time of each judgment, to the second.",
            )
        return Reason(
            "constant_state",
            f"Fewer than {FEWEST_RATERS} raters' {state} changes during the log.",
            f"Measure {state} more than once for each rater.",
        )
    return None


@once_per_log
def choose_design(log: Log, state: str) -> Design:
    design = _strongest_design(log, state)
    if state == "position" and log.sessions_unmarked and log.tested[state].quantile(0.9) >= LONGEST_SITTING:
        return replace(design, blind_spot=_UNMARKED_SESSIONS)
    return design


def _strongest_design(log: Log, state: str) -> Design:
    # Minutes differ between raters of a fixed queue by pace alone, and pace is no state.
    compared = "position" if state == log.session_state else state
    judgments = log.tested.loc[log.tested[state].notna(), ["item", "repeat", compared]]
    values = judgments[compared].to_numpy(dtype=float)
    items = judgments["item"].to_numpy()
    size = np.bincount(items).clip(min=1)
    shared = np.bincount(items, ~judgments["repeat"].to_numpy()) >= 2
    squares = np.bincount(items, (values - (np.bincount(items, values) / size)[items]) ** 2)
    overlap = (size[shared] - 1).sum()
    comparisons = (size[shared & (squares > 1e-9)] - 1).sum()
    spread = squares[shared].sum() / max(overlap, 1) / max(values.var(), 1e-12)
    needed = np.clip(THIN_OVERLAP * len(judgments), FEWEST_COMPARISONS, FEWEST_WHEN_THIN)
    usable = comparisons >= needed and spread >= LEAST_SPREAD
    if usable and not (log.settings.random_order and comparisons < THIN_OVERLAP * len(judgments)):
        return Design(WITHIN_ITEM)

    balance = check_balance(log, state)
    unbalanced = list(balance.loc[~balance["balanced"], "feature"])
    if log.settings.random_order and not unbalanced:
        return Design(BETWEEN_ITEM, balance=balance)
    if usable:
        return Design(WITHIN_ITEM)
    item = log.item_word
    remedy = f"Have each {item} judged by three raters, each in a separate random order."
    if log.settings.random_order:
        code, cause = (
            "unbalanced_order",
            f"A random order was declared, but later {item}s differ in {unbalanced[0]}.",
        )
    elif overlap < needed:
        code = "no_overlap"
        cause = (
            f"Too few {item}s have a second rater, so a change in the raters cannot be told from a change in "
            f"the {item}s."
        )
        remedy += f" If {item}s were already served in random order, say so with --random-order."
    elif state == log.session_state:
        code = "fixed_position"
        cause = (
            f"Each {item} keeps one position for all its raters, so position and item cannot be told apart."
        )
    else:
        code = "shared_conditions"
        cause = (
            f"The raters of each {item} worked under the same conditions, so conditions and item cannot be told "
            "apart."
        )
    return Design(BETWEEN_ITEM, Reason(code, cause, remedy), balance)


def fresh_and_late(values: np.ndarray) -> tuple[float, float]:
    """The 10th and 90th percentiles, or the extremes where those coincide."""
    fresh, late = np.quantile(values, [0.1, 0.9])
    return (float(fresh), float(late)) if late > fresh else (float(values.min()), float(values.max()))


def check_balance(log: Log, state: str) -> pd.DataFrame:
    """Whether the pairs themselves change with the state, within rater.

    Columns: `feature`, `change` (in the feature's SDs, from fresh to late), `p`, and `balanced`, which
    is false where p is under 0.05 divided by the number of features.
    """
    judgments = log.tested[log.tested[state].notna()]
    values = judgments[state].to_numpy(dtype=float)
    fresh, late = fresh_and_late(values)
    item, rater = pd.factorize(judgments["item"])[0], pd.factorize(judgments["rater"])[0]
    absorber = Absorber(item, rater, [np.ones(len(item))], within_item=False)
    regression = Regression({state: values / (late - fresh)}, absorber)
    clusters = Clusters(item, rater, {}, within_item=False)
    rows = []
    for name, feature in _item_features(log, judgments).items():
        if feature.std() > 1e-9 and regression.can_estimate(state):
            outcome = ((feature - feature.mean()) / feature.std()).fillna(0).to_numpy()
            (coefficients,), (residuals,) = regression.solve([outcome])
            found = regression.coefficient(state, coefficients, residuals)
            uncertainty = clusters(found.influence, found.weights, regression.inflation)
            effect = Effect(name, state, found.value, uncertainty, BETWEEN_ITEM, len(item), fresh, late)
            rows.append((name, found.value, effect.p))
    table = pd.DataFrame(rows, columns=["feature", "change", "p"])
    return table.assign(balanced=table["p"] * len(table) >= 0.05)


def _item_features(log: Log, judgments: pd.DataFrame) -> dict[str, pd.Series]:
    features = {}
    for style in log.styles:
        if f"{style}_first" in judgments:
            first, second = judgments[f"{style}_first"], judgments[f"{style}_second"]
            features[style] = first + second
            if log.kind == "pairs":
                features[f"the size of the {style} gap"] = (first - second).abs()
                features[f"which side has more {style}"] = (first - second) * judgments["side"]
    if "prompt_length" in judgments:
        features["prompt length"] = judgments["prompt_length"]
    if "model_first" in judgments:
        models = judgments[["model_first", "model_second"]]
        counts = models.stack().value_counts().sort_index().sort_values(ascending=False, kind="stable")
        for model in counts.index[:COMMONEST_MODELS]:
            features[f"how often {model} appears"] = (models == model).sum(axis=1)
    return features
