"""Each period's effects, from the audit's own estimator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.panel import practice_is_inseparable
from audit_helpers.estimating.shift import Shift, estimate_shift, separate_from_hour
from audit_helpers.estimating.uncertainty import Uncertainty
from audit_helpers.measuring.disclosure import SMALLEST_GROUP
from audit_helpers.measuring.log import Log

EVERYONE = ""
# Agreement is not watched: guessing more is noise, which more raters do remove.
OTHER_MEASURES = ("side", "length", "ties")


class Series(NamedTuple):
    """One thing that is estimated in every period."""

    dimension: str
    team: str
    measure: str
    along: str
    """session or hour."""


@dataclass(frozen=True)
class Fit:
    series: Series
    effect: Effect | None
    missing: str | None = None
    """Why there is no effect."""
    could_be_practice: bool = False

    @property
    def can_alert(self) -> bool:
        return self.effect is not None and self.effect.obstacle is None

    @property
    def blindness(self) -> str | None:
        """Why the lack of an alert would say nothing."""
        return self.missing if self.effect is None else self.effect.obstacle or self.effect.blind_spot

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Fit":
        effect = stored["effect"]
        if effect is not None:
            parts = {
                "uncertainty": Uncertainty(**effect["uncertainty"]),
                "allowance": tuple(effect["allowance"]),
            }
            effect = Effect(**effect | parts)
        return cls(Series(*stored["series"]), effect, stored["missing"], stored["could_be_practice"])


def fit_period(whole: Log, teams: Mapping[int, str]) -> Iterator[Fit]:
    style = whole.settings.style
    for dimension in whole.dimensions:
        log = whole if len(whole.dimensions) == 1 else whole.along(dimension)
        yield from _fits(log, EVERYONE, "session", separate_from_hour(log, estimate_shift(log, [style])))
        yield from _fits(
            log, EVERYONE, "session", estimate_shift(log, [m for m in OTHER_MEASURES if m != style])
        )
        if "hour" in log.judgments:
            yield from _fits(log, EVERYONE, "hour", estimate_shift(log, [style], "hour"))
        if teams and log.judgments["team"].nunique() > 1:
            for team, name in teams.items():
                own = log.keeping(log.judgments["team"] == np.uint64(team))
                if len(own.every_dimension) and own.tested["rater"].nunique() >= SMALLEST_GROUP:
                    yield from _fits(own, name, "session", estimate_shift(own, [style]))


def _fits(log: Log, team: str, along: str, shift: Shift) -> Iterator[Fit]:
    for measure, effect in shift.effects.items():
        practice = along == "session" and practice_is_inseparable(log)
        yield Fit(Series(log.dimension, team, measure, along), effect, None, practice)
    for measure, reason in shift.missing.items():
        yield Fit(Series(log.dimension, team, measure, along), None, reason)


def pooled(effects: Sequence[Effect]) -> Effect:
    """The mean of several periods' effects, weighted by their judgments, with Satterthwaite's degrees of freedom.

    Weights from the standard errors would favour the periods whose errors came out too small. The allowance for
    guessing is a possible bias, so it does not shrink.
    """
    judgments = sum(effect.judgments for effect in effects)
    weights = np.array([effect.judgments / judgments for effect in effects])
    values = np.array(
        [(e.estimate, *e.allowance, e.fresh, e.late, e.uncertainty.effective_raters) for e in effects]
    )
    estimate, below, above, fresh, late, raters = (weights @ values).tolist()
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
        allowance=(below, above),
    )
