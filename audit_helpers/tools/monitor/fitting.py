"""Audit each period as `run` would, and pool the effects of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, conclude
from audit_helpers.findings.finding import SENTINELS, Member
from audit_helpers.findings.pipeline import find
from audit_helpers.findings.sentinels import measure_sentinels
from audit_helpers.findings.verdict import describe_shape, judge_effect
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import Effect
from audit_helpers.model.sentinels import SentinelSlopes
from audit_helpers.model.uncertainty import Uncertainty
from audit_helpers.tools.monitor.periods import EVERYONE, Periods

_WITHHELD = Reason(
    "few_raters",
    f"Fewer than {SMALLEST_GROUP} raters worked in the period, so its figures would describe individuals.",
    f"Collect judgments from at least {SMALLEST_GROUP} raters in each period.",
)


class Series(NamedTuple):
    """One thing that is estimated in every period."""

    dimension: str
    team: str
    """A group's label, or EVERYONE."""
    measure: str
    along: str
    """session, hour, or sentinels for the session as sentinels show it."""


@dataclass(frozen=True)
class Fit:
    """What one period's audit says of one series."""

    series: Series
    member: Member
    shift: ConcludedShift | None = None
    """Set if the period's conclusion found this shift, or signs of it."""
    could_be_practice: bool = False
    slopes: SentinelSlopes | None = None

    @property
    def effect(self) -> Effect:
        return self.member.effect

    @property
    def is_effort(self) -> bool:
        """That raters rush is shown, but raises no alert."""
        return self.member.kind is Kind.EFFORT


@dataclass(frozen=True)
class PeriodAudit:
    fits: tuple[Fit, ...] = ()
    untested: tuple[tuple[Series, Reason], ...] = ()
    testable: bool = False
    """Whether its design allowed any verdict on a shift."""

    @property
    def usable(self) -> dict[Series, Fit]:
        """The fits that can carry a verdict."""
        return {fit.series: fit for fit in self.fits if fit.effect.obstacle is None}

    @property
    def blindness(self) -> dict[Series, Reason | None]:
        """For every series, why the lack of an alert would say nothing."""
        return dict(self.untested) | {
            fit.series: fit.effect.obstacle or fit.effect.blind_spot for fit in self.fits
        }


def audit_period(periods: Periods, period: int, main: Series) -> PeriodAudit:
    """All of an audit that bears on a shift, but for P3: the history keeps no state measures."""
    whole = periods.log(period, period)
    if whole is None:
        return PeriodAudit()
    if not periods.may_show(whole) or period not in periods.shown.periods:
        return PeriodAudit(untested=((main, _WITHHELD),))
    primary = main.dimension if main.dimension in whole.dimensions else whole.dimension
    logs = {name: whole.along(name) for name in (primary, *whole.dimensions)}
    findings = {name: find(log, ["P1", "P2"], robustness=False) for name, log in logs.items()}
    others = {name: found for name, found in findings.items() if name != primary}
    changes = Audit(logs[primary], findings[primary], others).changes_by_dimension
    conclusion = conclude(findings, changes)
    shifts = {(s.dimension, s.member.question, s.member.by, s.member.group): s for s in conclusion.shifts}

    fits: list[Fit] = []
    untested: dict[Series, Reason] = {}
    for name, found in findings.items():
        for member in (*changes[name].members, *found["P1"].by_hour):
            shift = shifts.get((name, member.question, member.by, member.group))
            if group := periods.groups_by_column.get((member.by or "", member.group or "")):
                member = replace(member, by=group.by)
            elif member.group is not None:
                continue
            along = "hour" if member.state == "hour" else "session"
            series = Series(name, group.label if group else EVERYONE, member.measure, along)
            practice = along == "session" and practice_is_inseparable(logs[name])
            fits.append(Fit(series, member, shift and replace(shift, member=member), practice))
        reasons = {
            measure: Reason("not_tested", cause) for measure, cause in changes[name].not_tested.items()
        }
        if not found["P2"].members and found["P2"].reason:
            reasons[main.measure] = found["P2"].reason
        untested |= {Series(name, EVERYONE, measure, "session"): why for measure, why in reasons.items()}
        if "sentinel" in logs[name].judgments:
            series = Series(name, EVERYONE, main.measure, SENTINELS)
            measured = measure_sentinels(logs[name], main.measure)
            if isinstance(measured, Reason):
                untested[series] = measured
            else:
                effect = measured.effect
                member = judge_effect(logs[name], effect, effect.p, periods.settings.smallest_effect)
                fits.append(Fit(series, member, slopes=measured.slopes))
    on_sentinels = any(fit.slopes and not fit.effect.obstacle for fit in fits)
    return PeriodAudit(tuple(fits), tuple(untested.items()), conclusion.testable or on_sentinels)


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


def series_name(series: Series, main: Series, periods: Periods) -> str:
    """Completes "a shift in …"."""
    words = [periods.measure(series.measure).label]
    if series.along == "hour":
        words.append("over the day")
    if series.along == SENTINELS:
        words.append("on sentinels")
    if series.dimension != main.dimension:
        words.append(f"on {series.dimension}")
    if series.team in periods.groups:
        words.append(periods.groups[series.team].place)
    return " ".join(words)


def shift_in_words(shift: ConcludedShift) -> str:
    """From what to what, as a sentence. It leaves the group to `series_name`."""
    member = replace(shift.member, by=None, group=None)
    return describe_shape(member) if shift.shape else f"{wording.change(member)}."
