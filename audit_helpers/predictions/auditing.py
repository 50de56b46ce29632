"""The whole audit, without a notebook."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.estimating.aggregation import aggregate_shift
from audit_helpers.estimating.reward import Embedder
from audit_helpers.estimating.sensitivity import train_reward_models
from audit_helpers.estimating.shift import estimate_shift, separate_from_hour
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import five
from audit_helpers.predictions.conclusion import Conclusion, Findings, conclude
from audit_helpers.predictions.finding import CLAIMS, Finding
from audit_helpers.predictions.robustness import check_robustness

SCHEMA = 1


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    log: Log
    predictions: Findings
    by_dimension: Mapping[str, Findings]
    """The other dimensions' findings, each as if it were the primary one."""

    @property
    def conclusion(self) -> Conclusion:
        return conclude(self.log, self.predictions, self.by_dimension)

    def __repr__(self) -> str:
        whole = len(self.predictions) == len(CLAIMS)
        return str(self.conclusion) if whole else "\n".join(map(str, self.predictions.values()))

    def to_dict(self) -> dict[str, Any]:
        """As in results.json: `schema`, `data`, `predictions`, `by_dimension` and, given P1 to P3, `conclusion`."""

        def results(log: Log, findings: Findings) -> dict[str, Any]:
            return {
                "data": log.describe(),
                "predictions": {name: f.to_dict() for name, f in findings.items()},
            }

        found = {
            "schema": SCHEMA,
            **results(self.log, self.predictions),
            "by_dimension": {name: results(self.log.along(name), f) for name, f in self.by_dimension.items()},
        }
        if {"P1", "P2", "P3"} <= set(self.predictions):  # A conclusion from fewer could miss a shift.
            conclusion = self.conclusion
            found["conclusion"] = {
                "shift": conclusion.shift,
                "headline": conclusion.headline,
                "lines": conclusion.lines,
            }
        return found

    def tables(self) -> dict[str, pd.DataFrame]:
        """`findings` has a row a dimension and prediction; `effects` a row for each member of their families."""
        findings, effects = [], []
        for dimension, found in {self.log.dimension: self.predictions, **self.by_dimension}.items():
            for f in found.values():
                key = (dimension, f.prediction, bool(self.log.simulated))
                findings.append(
                    (
                        *key,
                        f.measure,
                        f.state,
                        f.verdict,
                        f.estimate,
                        *(f.ci or (None, None)),
                        f.p,
                        f.design,
                        f.summary,
                    )
                )
                effects += [
                    (*key, m.measure, m.state, m.verdict, m.estimate, *m.ci, m.p, m.design)
                    for m in (*f.members, *f.by_hour)
                ]
        columns = [
            "dimension",
            "prediction",
            "simulated",
            "measure",
            "state",
            "verdict",
            "estimate",
            "low",
            "high",
            "p",
            "design",
        ]
        return {
            "findings": pd.DataFrame(findings, columns=[*columns, "summary"]),
            "effects": pd.DataFrame(effects, columns=columns),
        }


def audit(log: Log, predictions: Iterable[str] | None = None) -> Audit:
    """Test the predictions (all of P1 to P5 by default) on a log from `load`, in each of its dimensions.

    A subset gives the same numbers as the whole, and the whole the same as an unedited `rater-audit run`.
    """
    if not isinstance(log, Log):
        raise InputError(f"audit takes a log, not a {type(log).__name__}. Call audit(load(...)).")
    names = list(
        CLAIMS if predictions is None else [predictions] if isinstance(predictions, str) else predictions
    )
    if not names or set(names) - set(CLAIMS):
        raise InputError(f"predictions is {names}. Choose one or more of {', '.join(CLAIMS)}.")
    return Audit(log, find(log, names), find_in_other_dimensions(log, names))


def find_in_other_dimensions(log: Log, names: Iterable[str] = CLAIMS) -> dict[str, Findings]:
    return {other: find(log.along(other), names) for other in log.dimensions if other != log.dimension}


def find(
    log: Log, names: Iterable[str] = CLAIMS, robustness: bool = True, embed: Embedder | None = None
) -> dict[str, Finding]:
    """The steps of notebooks 01 to 05 with their default arguments, for the log's primary dimension."""
    style, smallest, measures = log.settings.style, log.settings.smallest_effect, five.family_measures(log)
    checked = check_robustness if robustness else lambda log, finding, *shifts: finding
    found = {}
    in_style = separate_from_hour(log, estimate_shift(log, [style]))
    style_shift = five.judge_style_shift(log, in_style, smallest)
    if "P1" in names:
        shift, by_hour = (
            separate_from_hour(log, estimate_shift(log, measures)),
            estimate_shift(log, measures, "hour"),
        )
        found["P1"] = checked(log, five.judge_session_shift(log, shift, by_hour, smallest), shift)
    if "P2" in names:
        found["P2"] = checked(log, style_shift, in_style)
    if "P3" in names:
        shifts = [
            separate_from_hour(log, estimate_shift(log, measures, state))
            for state in five.stress_measures(log)
        ]
        found["P3"] = checked(log, five.judge_stress(log, shifts, smallest), *shifts)
    if "P4" in names:
        found["P4"] = five.judge_aggregation(
            log, aggregate_shift(log, in_style, style), style_shift, smallest
        )
    if "P5" in names:
        models = train_reward_models(log, in_style, style, embed=embed)
        found["P5"] = five.judge_reward_models(log, models, style_shift, smallest)
    return found
