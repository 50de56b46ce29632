"""What a model's answers add to a panel: a pre-label, which the rater saw, and a judge's verdict, which no one did."""

from dataclasses import replace

import numpy as np

from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, Measure, measure_named
from audit_helpers.model.effect import ALPHA, p_value
from audit_helpers.model.panel import Panel

_NET_OF_ACCEPTANCE = Reason(
    "net_of_acceptance",
    "Raters came to accept the pre-label more often, and what that alone would change was taken out.",
)


def has_prelabels(log: Log) -> bool:
    return "prelabel" in log.tested and bool(log.tested["prelabel"].max() > log.tested["prelabel"].min())


def prelabel_term(log: Log) -> np.ndarray:
    """On the answer's scale, so that its slope is the share of answers that it settles. 0 where none was shown."""
    prelabel = log.tested["prelabel"]
    return (prelabel - (0.5 if log.kind == "pairs" else prelabel.mean())).fillna(0).to_numpy()


def net_of_acceptance(log: Log, panel: Panel, measure: Measure, places: np.ndarray) -> Panel:
    """Where raters accept the pre-label more as the state rises, take what that does out of a rate.

    Each further acceptance replaces an answer that differed from the pre-label, and so moves the rate by k: the mean,
    over such answers, of the rate had they been the pre-label's less the rate as it is. The rate less k times
    acceptance then stays level, unless something else changes too.
    """
    if measure.kind not in (Kind.SCALE, Kind.ACCURACY) or measure.name in ("prelabel", "overturned"):
        return panel
    matched = measure_named(log, "prelabel").values(log).to_numpy()[places]
    differed, accepted = matched == 0, np.nan_to_num(matched - np.mean(matched == 1))
    moves = (_had_they_accepted(log, measure)[places] - panel.observed)[differed]
    if np.isnan(moves).all() or not _rises(panel, accepted):
        return panel
    outcome = panel.outcome - np.nanmean(moves) * accepted
    return replace(panel, outcome=outcome, design=panel.design.noting(_NET_OF_ACCEPTANCE))


def _rises(panel: Panel, rate: np.ndarray) -> bool:
    """At a one-sided ALPHA. A fall is left in, since it may be the guessing that the rate is there to show."""
    state = panel.own_state()
    if state @ rate <= 1e-9:
        return False
    weights = state / (state @ state)
    slope, rest = float(weights @ rate), panel.absorber().absorb([rate])[0].residuals
    return p_value(slope, panel.clusters(weights * (rest - slope * state), weights)) / 2 < ALPHA


def _had_they_accepted(log: Log, measure: Measure) -> np.ndarray:
    """Each tested judgment's outcome, had its rater alone given the pre-label's answer."""
    judgments = log.tested
    if measure.is_slope:
        return judgments["prelabel"].to_numpy() - 0.5
    if measure.name != "agreement":
        return measure.values(_all_accepted(log)).to_numpy(dtype=float)
    apart = (judgments["first"] - judgments["prelabel"]).abs()
    alike = 1 - (np.sign(apart) if log.kind == "pairs" else apart)
    of_item = alike.groupby(judgments["item"])
    others = of_item.transform("count") - 1
    return ((of_item.transform("sum") - alike) / others.where(others > 0)).to_numpy()


@once_per_log
def _all_accepted(log: Log) -> Log:
    answers = log.answers
    answers["first"] = answers["prelabel"].fillna(answers["first"])
    if log.kind == "ratings":
        answers["rating"] = log.column("prelabel")
    return log.with_answers(answers)


def judges_outcome(log: Log, measure: Measure) -> np.ndarray | None:
    """The outcome that the judges' mean verdict gives each tested judgment, or NaN. None if it gives none."""
    if not (measure.is_slope or measure.name == "ties") or log.judges.empty:
        return None
    verdict = log.tested["item"].map(log.judges.groupby("item")["first"].mean()).astype(float)
    outcome = verdict - 0.5 if measure.is_slope else (verdict == 0.5).where(verdict.notna())
    return outcome.to_numpy(dtype=float)
