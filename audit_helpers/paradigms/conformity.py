"""Signs that a panel is being brought into line: dissenters go, or those who stay come to agree."""

from dataclasses import dataclass

import pandas as pd
from scipy import stats

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import estimate_shift
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect
from audit_helpers.paradigms.reliability import matches

# A rater left early who lasted under this part of a long stay, and was gone before this part of the work was done.
SHORT_STAY, LATE_IN_LOG = 0.75, 0.85
# Each rater is credited with this many average judgments, or the shortest careers would be mostly noise.
DAMPING = 25


@dataclass(frozen=True)
class Departures:
    """How often those who left early, and those who stayed, matched gold or other raters."""

    leavers: int
    left: float
    stayed: float
    p: float
    """One-sided, that leavers matched less than others did on the same pairs."""


def left_early(log: Log) -> pd.Series | None:
    """By rater. None where leaving cannot be told from working less."""
    judgments = log.judgments
    if "minutes" in judgments:
        times = judgments.groupby("rater")["time"].agg(["min", "max"]).dropna()
        stay = times["max"] - times["min"]
        gone = times["max"] < judgments["time"].quantile(LATE_IN_LOG)
        return gone & (stay < SHORT_STAY * stay.quantile(0.9))
    # Without a clock, stopping shows only against a quota that most raters met.
    done = judgments.groupby("rater").size()
    quota = done.quantile(0.9)
    return done < SHORT_STAY * quota if done.median() >= 0.9 * quota else None


def measure_departures(log: Log, basis: str) -> Departures | None:
    """Welch's t over raters. None unless five left early and five stayed."""
    values = matches(log, basis)
    if values.empty or (early := left_early(log)) is None:
        return None
    judged = log.judgments.loc[values.index, ["rater", "item"]].assign(value=values)
    judged = judged[judged.duplicated("item", keep=False)]
    judged["excess"] = judged["value"] - judged.groupby("item")["value"].transform("mean")
    by_rater = judged.groupby("rater")
    raters = pd.DataFrame(
        {"value": by_rater["value"].mean(), "excess": by_rater["excess"].sum() / (by_rater.size() + DAMPING)}
    ).join(early.rename("early"), how="inner")
    left, stayed = raters[raters["early"]], raters[~raters["early"]]
    if min(len(left), len(stayed)) < SMALLEST_GROUP or raters["excess"].std() < 1e-9:
        return None
    summaries = [
        (side["excess"].mean(), max(side["excess"].std(), 1e-9), len(side)) for side in (left, stayed)
    ]
    test = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False, alternative="less")
    return Departures(
        len(left), float(left["value"].mean()), float(stayed["value"].mean()), float(test.pvalue)
    )


def measure_convergence(log: Log) -> Effect | None:
    """The change in a rater's agreement with others from early in their career to late, net of time in the session."""
    if log.session_state is None:
        return None
    holding = ["raters"] if practice_is_inseparable(log) else ["raters", "session"]
    return estimate_shift(log, ["agreement"], "career", holding).effects.get("agreement")
