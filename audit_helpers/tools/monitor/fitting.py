"""Each period's effects, from the audit's own estimator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import Shift, estimate_shift, separate_from_hour
from audit_helpers.errors import Reason
from audit_helpers.findings.verdict import score_validity
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind, measure_named, measures_for
from audit_helpers.model.effect import Effect
from audit_helpers.model.uncertainty import Uncertainty
from audit_helpers.tools.monitor.groups import EVERYONE, Group


class Series(NamedTuple):
    """One thing that is estimated in every period."""

    dimension: str
    team: str
    """A group's label, or EVERYONE."""
    measure: str
    along: str
    """session or hour."""


@dataclass(frozen=True)
class Fit:
    series: Series
    effect: Effect | None
    missing: Reason | None = None
    """Why there is no effect."""
    could_be_practice: bool = False
    validity: float = 1.0
    is_effort: bool = False
    """That raters rush is shown, but raises no alert."""

    @property
    def can_alert(self) -> bool:
        return self.effect is not None and self.effect.obstacle is None

    @property
    def blindness(self) -> Reason | None:
        """Why the lack of an alert would say nothing."""
        return self.missing if self.effect is None else self.effect.obstacle or self.effect.blind_spot

    def to_json(self) -> dict[str, Any]:
        return _STORED.dump_python(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Fit":
        return _STORED.validate_python(stored)


_STORED = TypeAdapter(Fit)


def fit_period(whole: Log, groups: Mapping[tuple[str, str], Group], primary: str) -> Iterator[Fit]:
    """Every measure of every dimension. Groups get them all on the `primary` one, and elsewhere the audited style.

    `groups` are found by the log's column and the name in it.
    """
    style = whole.settings.style
    for dimension in whole.dimensions:
        log = whole.along(dimension)
        # One look at an item takes one effort, however many questions it answers.
        measures = [
            name
            for name, measure in measures_for(log).items()
            if dimension == primary or measure.kind is not Kind.EFFORT
        ]
        everyone = separate_from_hour(log, estimate_shift(log, measures))
        yield from _over_everyone(log, everyone, "session")
        if "hour" in log.judgments:
            yield from _over_everyone(log, estimate_shift(log, [style], "hour"), "hour")
        in_groups = [name for name in everyone.effects if dimension == primary or name == style]
        for column in log.settings.by:
            shift = separate_from_hour(log, estimate_shift(log, in_groups, by=column))
            for breakdown in shift.groups.values():
                for name, effect in breakdown.effects.items():
                    if (column, name) in groups:
                        yield _fit(log, groups[column, name].label, "session", effect)


def _over_everyone(log: Log, shift: Shift, along: str) -> Iterator[Fit]:
    for effect in shift.effects.values():
        yield _fit(log, EVERYONE, along, effect)
    for measure, reason in shift.missing.items():
        if measure != "custom" or measure == log.settings.style or "custom_first" in log.judgments:
            is_effort = measure_named(log, measure).kind is Kind.EFFORT
            yield Fit(Series(log.dimension, EVERYONE, measure, along), None, reason, is_effort=is_effort)


def _fit(log: Log, team: str, along: str, effect: Effect) -> Fit:
    return Fit(
        Series(log.dimension, team, effect.measure, along),
        effect,
        could_be_practice=along == "session" and practice_is_inseparable(log),
        validity=score_validity(log, effect.measure),
        is_effort=measure_named(log, effect.measure).kind is Kind.EFFORT,
    )


def pooled(effects: Sequence[Effect]) -> Effect:
    """The mean of several periods' effects, weighted by their judgments, with Satterthwaite's degrees of freedom.

    Weights from the standard errors would favour the periods whose errors came out too small. The allowance for
    guessing is a possible bias, so it does not shrink.
    """
    judgments = sum(effect.judgments for effect in effects)
    weights = np.array([effect.judgments / judgments for effect in effects])
    values = np.array(
        [
            (e.estimate, *e.allowance, e.fresh, e.late, e.level, e.uncertainty.effective_raters)
            for e in effects
        ]
    )
    estimate, below, above, fresh, late, level, raters = (weights @ values).tolist()
    variances = (weights * [effect.uncertainty.se for effect in effects]) ** 2
    spread = float((variances**2 / [effect.uncertainty.df for effect in effects]).sum())
    df = float(variances.sum() ** 2 / spread) if spread else 1.0
    return replace(
        effects[-1],
        estimate=estimate,
        uncertainty=Uncertainty(float(np.sqrt(variances.sum())), df, raters),
        judgments=judgments,
        fresh=fresh,
        late=late,
        level=level,
        allowance=(below, above),
        least_p=0.0,
        confirmation=None,
        shape=None,
        divergence=None,
    )
