"""Choose the strongest design that a log allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.dates import DateControl, choose_date_control, doubts_about_dates
from audit_helpers.design.looks import EXTRA_LOOKS, common_items, examine_looks, independent_looks
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.sessions import ARRIVING_APART, SLACK
from audit_helpers.log.states import ALONG_SESSION, STATE_MEASURES
from audit_helpers.model.absorbing import Absorber
from audit_helpers.model.effect import ALPHA, p_value
from audit_helpers.model.regression import Regression
from audit_helpers.model.uncertainty import Clusters
from audit_helpers.reading.sense import CLOCK_SAMPLE, times_belong_to_items

WITHIN_ITEM, BETWEEN_ITEM = "within_item", "between_item"
FEWEST_RATERS, FEWEST_JUDGMENTS, FEWEST_COMPARISONS = 3, 50, 50
# Raters of one item must differ in state by this share of the state's variance.
LEAST_SPREAD = 0.05
# Overlap is thin under this many comparisons a judgment. It then needs more of them to be worth using.
THIN_OVERLAP, FEWEST_WHEN_THIN = 0.2, 200
COMMONEST_MODELS = 10
# A run of more judgments than this, with no times or sessions, may well span several sittings.
LONGEST_SITTING = 100
# In minutes, at the late end of a session.
LONGEST_BURST, LONGEST_UPLOADED_SESSION = 10, 180
# On a rater's own clock, durations have at least this rank correlation with the gaps, or seldom overrun them.
LEAST_CORRELATION, MOST_OVERRUNS = 0.1, 0.05
FEWEST_GAPS = 200


@dataclass(frozen=True)
class Design:
    name: str
    obstacle: Reason | None = None
    """Why it cannot carry a verdict."""
    balance: pd.DataFrame | None = None
    blind_spot: Reason | None = None
    caveats: tuple[Reason, ...] = ()
    has_second_looks: bool = False
    """Whether enough items are seen in different states to compare within them, whichever design was chosen."""
    checked: bool = False
    """Between items, with each estimate checked against the second looks."""
    trusts_order: bool = False
    """A random order was declared, and nothing about the items belies it."""
    date: DateControl = DateControl.NONE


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
_UNTIMED_UPLOADS = Reason(
    "untimed_uploads",
    "Judgments arrive in bursts of a few minutes, seconds apart. If those are the times of uploads, the real "
    "sessions do not show.",
    "Log how long each judgment took (duration), or the time on the rater's own clock.",
)
_LONG_UPLOADS = Reason(
    "long_uploads",
    "The times are those of uploads that hold hours of work, so the rests between sessions do not show.",
    "Log the time on the rater's own clock, or the session.",
)
_TIMES_OF_ITEMS = Reason(
    "times_of_items",
    "The raters of an item share one time, so it seems to be the item's and not theirs. A shift within their real "
    "sessions would not show.",
    "Log when each judgment was submitted, on the rater's own clock.",
)
_UNRELATED_TIMES = Reason(
    "unrelated_times",
    "How long a judgment took bears no relation to the time since the one before, so the times may be those of a "
    "later sync. A shift within the real sessions would then not show.",
    "Log the time on the rater's own clock. If it is that already, check the duration column, or leave it out.",
)


def no_overlap(log: Log) -> Reason:
    item = log.item_word
    return Reason(
        "no_overlap",
        f"Too few {item}s have a second rater, so a change in the raters cannot be told from a change in the "
        f"{item}s.",
        f"{_more_raters(log)} If {item}s were already served in random order, say so with --random-order.",
    )


def rests_on_order(log: Log) -> Reason:
    item = log.item_word
    return Reason(
        "rests_on_order",
        f"This rests on the declared random order: too few {item}s have a second rater to check it.",
        f"Have a tenth of the {item}s judged by a second rater.",
    )


def _more_raters(log: Log) -> str:
    return f"Have each {log.item_word} judged by three raters, each in a separate random order."


@once_per_log
def missing_for_state(log: Log, state: str | None) -> Reason | None:
    """Why nothing can be estimated along a state and what to collect, or None."""
    if log.untestable:
        return log.untestable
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
    design, looks = _strongest_design(log, state), examine_looks(log)
    few_days, dated = doubts_about_dates(log, state)
    obstacle = design.obstacle
    if obstacle and obstacle.code == "fixed_position":  # Items' own times put them in one order for everyone.
        obstacle = _wrong_clock(log) or obstacle
    return replace(
        design,
        obstacle=obstacle or looks.obstacle or few_days,
        blind_spot=_hidden_sessions(log, state) or looks.blind_spot,
        caveats=tuple(filter(None, (*looks.left_out, *design.caveats, dated))),
        date=choose_date_control(log, state),
    )


def _hidden_sessions(log: Log, state: str) -> Reason | None:
    """Why the sessions that the log shows may not be the real ones."""
    if state not in ALONG_SESSION:
        return _wrong_clock(log) if state == "hour" else None
    judgments = log.tested
    if "minutes" not in judgments:
        unmarked = log.sessions_unmarked and judgments[state].quantile(0.9) >= LONGEST_SITTING
        return _UNMARKED_SESSIONS if unmarked else None
    minutes, position = judgments[["minutes", "position"]].quantile(0.9)
    if _is_uploaded(judgments):
        return _LONG_UPLOADS if minutes > LONGEST_UPLOADED_SESSION else None
    in_bursts = minutes < LONGEST_BURST and minutes < ARRIVING_APART * position
    timed = "duration" in judgments and judgments["duration"].median() / 60 <= ARRIVING_APART
    return _UNTIMED_UPLOADS if in_bursts and not timed else _wrong_clock(log)


def _is_uploaded(judgments: pd.DataFrame) -> bool:
    return "uploaded" in judgments and bool(judgments["uploaded"].eq(True).mean() > 0.5)


@once_per_log
def _wrong_clock(log: Log) -> Reason | None:
    """Why the times may not be those at which the raters worked."""
    if log.whole is not None:  # A part lacks the judgments in between.
        return _wrong_clock(log.whole)
    judgments = log.judgments
    if not {"time", "session", "minutes"} <= set(judgments) or _is_uploaded(judgments):
        return None
    if times_belong_to_items(judgments[["rater", "item", "time"]]):
        return _TIMES_OF_ITEMS
    if "duration" not in judgments:
        return None
    step = len(judgments) // CLOCK_SAMPLE + 1
    timed = judgments.loc[judgments["session"] % step == 0, ["session", "time", "duration"]]
    return _UNRELATED_TIMES if _durations_belie_times(timed) else None


def _durations_belie_times(judgments: pd.DataFrame) -> bool:
    """Whether durations overrun the gaps between judgments, and follow them in none of the ways of a real clock.

    A duration follows the gap before it, or the gap after it if the time is that of opening. Where several items
    were opened at once, it grows by the gap.
    """
    pages = judgments.groupby(["session", "time"])["duration"].max().reset_index()
    session, took = pages["session"], pages["duration"]
    before = pages.groupby("session")["time"].diff().dt.total_seconds()
    steps = pd.DataFrame({"took": took, "growth": took.diff(), "before": before, "after": before.shift(-1)})
    steps = steps.dropna()
    overruns = min((steps["took"] > SLACK * steps[gap]).mean() for gap in ("before", "after"))
    if len(steps) < FEWEST_GAPS or overruns <= MOST_OVERRUNS:
        return False
    # Within sessions, since slow raters have long gaps on any clock. Constant durations correlate with nothing: NaN.
    within = steps.groupby(session)
    follows = (within.rank() / (within.transform("size").to_numpy()[:, None] + 1)).corr()
    ways = [("took", "before"), ("took", "after"), ("growth", "before")]
    return all(follows.loc[way] < LEAST_CORRELATION for way in ways)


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
    squares = np.bincount(items, (values - (np.bincount(items, values) / size)[items]) ** 2)
    second_looks = (size[shared] - 1).sum()
    return _Overlap(
        second_looks=second_looks,
        comparisons=(size[shared & (squares > 1e-9)] - 1).sum(),
        spread=squares[shared].sum() / max(second_looks, 1) / max(values.var(), 1e-12),
    )


def _strongest_design(log: Log, state: str) -> Design:
    # Minutes differ between raters of a fixed queue by pace alone, and pace is no state.
    compared = "position" if state == log.session_state else state
    usable = log.tested[state].notna() & independent_looks(log)
    judgments = log.tested.loc[usable, ["item", "repeat", compared]]
    overlap = _measure_overlap(judgments, compared)
    needed = np.clip(THIN_OVERLAP * len(judgments), FEWEST_COMPARISONS, FEWEST_WHEN_THIN)
    within = Design(WITHIN_ITEM, has_second_looks=True)
    if overlap.suffices(needed) and overlap.comparisons >= THIN_OVERLAP * len(judgments):
        return within

    balance = check_balance(log, state)
    unbalanced = list(balance.loc[~balance["balanced"], "feature"])
    between = Design(
        BETWEEN_ITEM,
        balance=balance,
        has_second_looks=overlap.suffices(needed),
        trusts_order=log.settings.random_order and not unbalanced,
    )
    # Gold pairs are slipped into the queue from outside, so they say nothing of its order.
    if _measure_overlap(judgments[~common_items(judgments)], compared).suffices(FEWEST_WHEN_THIN):
        return replace(between, checked=True)
    if between.trusts_order:
        return replace(between, caveats=(rests_on_order(log),))
    if between.has_second_looks:
        return within

    item = log.item_word
    if log.settings.random_order:
        cause = f"A random order was declared, but later {item}s differ in {unbalanced[0]}."
        obstacle = Reason("unbalanced_order", cause, _more_raters(log))
    elif overlap.second_looks < needed:
        obstacle = no_overlap(log)
        if EXTRA_LOOKS in examine_looks(log).left_out:
            obstacle = replace(
                EXTRA_LOOKS, cause=f"{EXTRA_LOOKS.cause} No second rater remains to compare with."
            )
    elif state == log.session_state:
        cause = (
            f"Each {item} keeps one position for all its raters, so position and item cannot be told apart."
        )
        obstacle = Reason("fixed_position", cause, _more_raters(log))
    else:
        cause = (
            f"The raters of each {item} worked under the same conditions, so conditions and item cannot be told "
            "apart."
        )
        obstacle = Reason("shared_conditions", cause, _more_raters(log))
    return replace(between, obstacle=obstacle)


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
    fresh, late = fresh_and_late(values)
    item, rater = pd.factorize(judgments["item"])[0], pd.factorize(judgments["rater"])[0]
    absorber = Absorber(item, rater, [np.ones(len(item))], within_item=False)
    regression = Regression({state: values / (late - fresh)}, absorber)
    clusters = Clusters(item, rater, {}, within_item=False)
    rows = []
    for name, feature in _item_features(log, judgments):
        spread = np.nanstd(feature) if np.isfinite(feature).any() else 0.0
        if spread > 1e-9 and regression.can_estimate(state):
            (coefficients,), (residuals,) = regression.solve(
                [np.nan_to_num((feature - np.nanmean(feature)) / spread)]
            )
            found = regression.coefficient(state, coefficients, residuals)
            uncertainty = clusters(found.influence, found.weights, regression.inflation)
            rows.append((name, found.value, p_value(found.value, uncertainty)))
    table = pd.DataFrame(rows, columns=["feature", "change", "p"])
    return table.assign(balanced=table["p"] * len(table) >= ALPHA)


def _item_features(log: Log, judgments: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    for style in log.styles:
        if f"{style}_first" in judgments:
            first, second = (
                judgments[f"{style}_{side}"].to_numpy(dtype=float) for side in ("first", "second")
            )
            yield style, first + second
            if log.kind == "pairs":
                yield f"the size of the {style} gap", np.abs(first - second)
                yield f"which side has more {style}", (first - second) * judgments["side"].to_numpy()
    if "prompt_length" in judgments:
        yield "prompt length", judgments["prompt_length"].to_numpy(dtype=float)
    if "model_first" in judgments:
        numbers, models = pd.factorize(
            pd.concat([judgments["model_first"], judgments["model_second"]]), sort=True
        )
        counts = np.bincount(numbers[numbers >= 0])
        for number in np.argsort(-counts, kind="stable")[:COMMONEST_MODELS]:
            yield f"how often {models[number]} appears", (numbers == number).reshape(2, -1).sum(axis=0)
