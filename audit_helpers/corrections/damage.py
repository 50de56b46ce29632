"""What more ties, weaker grades or lower accuracy cost a reward model, and which labels to redo.

None of these favours a response, so no label can be moved back. They take information out of the labels:

- Ties. With x more ties and d decided judgments, a trainer that drops ties loses x / (d + x) of its pairs.
- Grades. With x fewer of the strongest grade and s left, x / (s + x) of the strong preferences are gone.
- Accuracy. A fall of f from a fresh level a, where a guess scores c, is what a share g = f / (a − c) of blind
  guesses would give. That shrinks every reward gap by g, which takes 1 / (1 − g)² times the labels to make up.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.corrections.bias import exposure_to, in_group, size_of
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, measure_named
from audit_helpers.log.states import StateKind, state_named

# Past this the formula for accuracy says only that the labels are noise.
MOST_GUESSES = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class Damage:
    """The harm done by one shift in a rate, against every rater being fresh."""

    labels: float
    """The expected number of judgments that it changed."""
    lost: float
    """As a share: of the decided pairs, of the strongest grades, of the ratings' spread, or of blind guesses."""
    redo: pd.Index
    """The judgments worth redoing, as rows of `log.tested`."""
    covered: float
    """The share of the harm that lies in those."""


def is_harmful(log: Log, member: Member) -> bool:
    """More ties, or less of any other rate of the scale or of accuracy."""
    measure = measure_named(log, member.measure)
    if measure.is_slope or measure.kind not in (Kind.SCALE, Kind.ACCURACY):
        return False
    return (size_of(member) > 0) == (member.measure == "ties")


@once_per_log
def assess_damage(log: Log, member: Member) -> Damage:
    """For a member that `is_harmful`."""
    measure, inside = measure_named(log, member.measure), in_group(log, member)
    values, exposure = measure.values(log).to_numpy(dtype=float), exposure_to(log, member)
    harm = (exposure * abs(size_of(member)) / 100).clip(max=1)
    mean_harm, level = float(harm[inside].mean()), float(np.nanmean(values[inside]))
    if member.measure == "ties":
        mean_harm = min(mean_harm, level)
        fresh, suspect = 1 - level + mean_harm, values == 1
    elif measure.kind is Kind.SCALE:
        fresh, suspect = level + mean_harm, _could_be_stronger(log, values)
    else:
        # Where nothing checks a judgment, such as a pair with no gold answer, any could be a guess.
        unchecked = np.isnan(values) & (member.measure != "consistency")
        fresh, suspect = level + mean_harm - _by_chance(log, member.measure), unchecked | (values < level)
    worst = inside & (harm > np.median(harm[inside]))
    if not worst.any():  # A step that most of the work came after.
        worst = harm > 0
    # A list of judgments made under stress would show who reported it.
    listed = worst & suspect & (state_named(member.state).kind is not StateKind.REPORTED)
    return Damage(
        labels=mean_harm * int(inside.sum()),
        lost=float(np.clip(mean_harm / max(fresh, 1e-9), 0, MOST_GUESSES)),
        redo=log.tested.index[listed],
        covered=float(harm[worst].sum() / max(harm.clip(min=0).sum(), 1e-9)) if listed.any() else 0.0,
    )


def _could_be_stronger(log: Log, values: np.ndarray) -> np.ndarray:
    if log.kind == "ratings":
        return values < np.nanmean(values)
    return (values == 0) & (log.tested["first"].to_numpy() != 0.5)


def _by_chance(log: Log, measure: str) -> float:
    """What a rater would score who gave the log's own answers, but without looking."""
    answers = log.tested["first"]
    if measure == "consistency":
        return 0.5
    if measure == "agreement" and log.kind == "ratings":
        # One less Gini's mean difference.
        ordered, count = np.sort(answers), len(answers)
        return float(1 - 2 * (2 * np.arange(count) - count + 1) @ ordered / count**2)
    if measure == "gold" and log.kind == "pairs":
        return float((answers != 0.5).mean() / 2)
    return float((answers.value_counts(normalize=True) ** 2).sum())
