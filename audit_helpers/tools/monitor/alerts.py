"""Audit each period as `run` would, and pool periods into alerts within a year's budget of false ones.

An audit checks its estimate once. Over a year of weeks such a check would pass by chance, so here each condition
that an estimate must meet is pooled as the estimate is, and held to the same level.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from audit_helpers.design.design import WITHIN_ITEM
from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import FALSE_ALARMS, ConcludedShift, conclude
from audit_helpers.findings.finding import SENTINELS, Hypothesis, Verdict
from audit_helpers.findings.pipeline import find
from audit_helpers.findings.sentinels import measure_sentinels
from audit_helpers.findings.verdict import ALPHA, decide, describe_shape, judge_effect
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import Effect
from audit_helpers.model.sentinels import SentinelSlopes, added_up, e_value
from audit_helpers.model.uncertainty import Uncertainty
from audit_helpers.tools.monitor.periods import EVERYONE, Periods, Series

AlertKind = Literal["shift", "overload", "speed", "two_sessions", "changed_rows", "effort"]
"""The last is only ever shown, and is in no table of alerts."""
RECENT = 2
"""A sign is still there if it showed in one of this many latest periods: the very latest may be part-filled."""
TRUST_WINDOW = 8
"""A declared order is trusted unless the second looks of this many periods mostly speak against it."""
# Of 5% a year. The last 1% is left for the process alerts.
MAIN_BUDGET, OTHERS_BUDGET = 0.03, 0.01
PERIODS_A_YEAR = 52
# Looks at a week as it fills are nearly the same look, so all of them together are charged as one more.
LOOKS_A_YEAR = 2 * PERIODS_A_YEAR
STANDS_OUT = 0.999
"""A group is named beside everyone only if this interval of its shift lies beyond theirs."""
AS_SHIFTED = 0.5
"""A period's estimate is like an alert's if it is more than this share of it, and so nearer to it than to none."""
WINDOWS = {1: 0.06, 2: 0.7, 3: 0.06, 4: 0.06, 8: 0.04, 16: 0.04, 32: 0.04}
"""How many of the latest periods are pooled, and that window's share of a look's level."""
_NO_SERIES = Series()
_WITHHELD = Reason(
    "few_raters",
    f"Fewer than {SMALLEST_GROUP} raters worked in the period, so its figures would describe individuals.",
    f"Collect judgments from at least {SMALLEST_GROUP} raters in each period.",
)


@dataclass(frozen=True)
class SeriesFit:
    """What one period's audit says of one series."""

    series: Series
    member: Hypothesis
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
    fits: tuple[SeriesFit, ...] = ()
    untested: tuple[tuple[Series, Reason], ...] = ()
    testable: bool = False
    """Whether its design allowed any verdict on a shift."""

    @property
    def usable(self) -> dict[Series, SeriesFit]:
        """The fits that can carry a verdict."""
        return {fit.series: fit for fit in self.fits if fit.effect.obstacle is None}

    @property
    def blindness(self) -> dict[Series, Reason | None]:
        """For every series, why the lack of an alert would say nothing."""
        reasons = {fit.series: fit.effect.obstacle or fit.effect.blind_spot for fit in self.fits}
        return dict(self.untested) | reasons


def audit_period(periods: Periods, period: int) -> PeriodAudit:
    """All of an audit that bears on a shift, but for P3: the history keeps no state measures."""
    whole, main = periods.log(period, period), periods.main
    if whole is None:
        return PeriodAudit()
    if not periods.may_show(whole) or period not in periods.shown:
        return PeriodAudit(untested=((main, _WITHHELD),))
    primary = main.dimension if main.dimension in whole.dimensions else whole.dimension
    logs = {name: whole.along(name) for name in (primary, *whole.dimensions)}
    findings = {name: find(log, ["P1", "P2"], robustness=False) for name, log in logs.items()}
    others = {name: found for name, found in findings.items() if name != primary}
    changes = Audit(logs[primary], findings[primary], others).changes_by_dimension
    conclusion = conclude(findings, changes)
    shifts = {(s.dimension, s.member.question, s.member.by, s.member.group): s for s in conclusion.shifts}

    fits: list[SeriesFit] = []
    untested: dict[Series, Reason] = {}
    for name, log in logs.items():
        for member in changes[name].members + findings[name]["P1"].by_hour:
            shift = shifts.get((name, member.question, member.by, member.group))
            if group := periods.groups_by_column.get((member.by or "", member.group or "")):
                member = replace(member, by=group.by)
            elif member.group is not None:
                continue
            along = "hour" if member.state == "hour" else "session"
            series = Series(name, group.label if group else EVERYONE, member.measure, along)
            practice = along == "session" and practice_is_inseparable(log)
            fits.append(SeriesFit(series, member, shift and replace(shift, member=member), practice))

        style, p2 = main._replace(dimension=name), findings[name]["P2"]
        for measure, cause in changes[name].not_tested.items():
            untested[style._replace(measure=measure)] = Reason("not_tested", cause)
        if p2.reason and not p2.members:
            untested[style] = p2.reason

        if "sentinel" in log.judgments:
            series, measured = style._replace(along=SENTINELS), measure_sentinels(log, main.measure)
            if isinstance(measured, Reason):
                untested[series] = measured
            else:
                member = judge_effect(log, measured.effect, measured.effect.p, log.settings.smallest_effect)
                fits.append(SeriesFit(series, member, slopes=measured.slopes))
    on_sentinels = any(fit.slopes and not fit.effect.obstacle for fit in fits)
    return PeriodAudit(tuple(fits), tuple(untested.items()), conclusion.testable or on_sentinels)


def pooled(effects: Sequence[Effect]) -> Effect:
    """The mean of several periods' effects, weighted by their judgments, with Satterthwaite's degrees of freedom.

    Weights from the standard errors would favour the periods whose errors came out too small. The allowance for
    guessing is a possible bias, so it does not shrink.
    """
    judgments = sum(effect.judgments for effect in effects)
    weights = np.array([effect.judgments / judgments for effect in effects])

    def mean(figure: str) -> float:
        return (weights @ list(map(attrgetter(figure), effects))).tolist()

    variances = (weights * [effect.uncertainty.se for effect in effects]) ** 2
    spread = sum(variances**2 / [effect.uncertainty.df for effect in effects])
    df = float(variances.sum() ** 2 / spread) if spread else 1.0
    below, above = weights @ [effect.allowance for effect in effects]
    return replace(
        effects[-1],
        estimate=mean("estimate"),
        uncertainty=Uncertainty(math.sqrt(variances.sum()), df, mean("uncertainty.effective_raters")),
        judgments=judgments,
        fresh=mean("fresh"),
        late=mean("late"),
        level=mean("level"),
        allowance=(float(below), float(above)),
        least_p=0.0,
        confirmation=None,
        shape=None,
        divergence=None,
    )


def shift_in_words(shift: ConcludedShift) -> str:
    """From what to what, as a sentence. It leaves the group to `series_name`."""
    member = replace(shift.member, by=None, group=None)
    return describe_shape(member) if shift.shape else f"{wording.change(member)}."


@dataclass(frozen=True)
class Alert:
    """A sign in one period, until `join_signs` makes one of a run and sets `raised` and `active`."""

    kind: AlertKind
    last_seen: int
    message: str
    """Of the period in which it was last seen, like `shift`."""
    series: Series = _NO_SERIES
    shift: ConcludedShift | None = None
    """What the periods from `pooled_from` on show together."""
    pooled_from: int = 0
    raised: int = 0
    active: bool = False

    @property
    def effect(self) -> Effect | None:
        return self.shift.effect if self.shift else None

    @property
    def subject(self) -> str:
        """What the alert is about, whenever it is raised."""
        parts = [self.kind, *self.series, bool(self.shift and self.shift.size > 0)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def join_signs(signs: Iterable[Alert], counted: Sequence[int]) -> list[Alert]:
    """One alert for each run of a subject's signs.

    Only the `counted` periods, in which a sign could have shown, can end a run.
    """

    def is_recent(seen: Alert, now: float) -> bool:
        return sum(seen.last_seen < period < now for period in counted) < RECENT

    runs: dict[str, list[Alert]] = {}
    for seen in sorted(signs, key=lambda seen: seen.last_seen):
        alerts = runs.setdefault(seen.subject, [])
        goes_on = alerts and is_recent(alerts[-1], seen.last_seen)
        raised = alerts.pop().raised if goes_on else seen.last_seen
        alerts.append(replace(seen, raised=raised, active=is_recent(seen, math.inf)))
    return [alert for run in runs.values() for alert in run]


def combined_p(effects: Sequence[Effect], direction: float) -> float:
    """Stouffer's two-sided p for a shift that way, each period weighted by the root of its judgments.

    A week has few days, so its error can come out wide by chance. In a pooled error, that week would drown the rest.
    Guessing may explain a shift away but never make one, so the slopes before it was taken out must agree.
    """
    net = plain = 0.0
    for effect in effects:
        least = direction * effect.estimate + min(direction * bound for bound in effect.allowance)
        t = least / (effect.uncertainty.se or math.inf)
        weight = math.sqrt(effect.judgments)
        net += weight * min(_as_z(t, effect), -special.ndtri(effect.least_p / 2))
        plain += weight * _as_z(t if effect.plain_t is None else direction * effect.plain_t, effect)
    z = min(net, plain) / math.sqrt(sum(effect.judgments for effect in effects))
    return min(2 * float(special.ndtr(-z)), 1.0)


def _as_z(t: float, effect: Effect) -> float:
    df = effect.uncertainty.uncapped_df or effect.uncertainty.df
    return math.copysign(special.ndtri(special.stdtr(df, -abs(t))), t)


def allowing_for_the_queue(effects: Mapping[int, Effect], random_order: bool) -> dict[int, Effect]:
    """One series' effects by period, each worth no more than its second looks unless the order is trusted.

    A sorted queue fakes the same shift between items every week, and in one week of twenty the second looks
    happen to bear it out.
    """
    allowed = {}
    for place, effect in effects.items():
        recent = [each for at, each in effects.items() if place - TRUST_WINDOW < at <= place]
        against = sum(map(_speaks_against_the_order, recent))
        borne_out = sum(each.design != WITHIN_ITEM and each.confirmation is not None for each in recent)
        if effect.design == WITHIN_ITEM or (random_order and against <= borne_out):
            allowed[place] = effect
        else:
            second_looks = min(2 * effect.confirmation.p, 1.0) if effect.confirmation else 1.0
            allowed[place] = replace(effect, least_p=max(effect.least_p, second_looks))
    return allowed


def _speaks_against_the_order(effect: Effect) -> bool:
    return any(caveat.code in ("biased_queue", "not_borne_out") for caveat in effect.caveats)


def shift_signs(audits: Mapping[int, PeriodAudit], periods: Periods) -> Iterator[Alert]:
    """`audits` are those of one stretch."""
    usable: dict[Series, dict[int, SeriesFit]] = {}
    levels = {}
    for period, audit in audits.items():
        place = periods.numbers.index(period)
        ordinary = {series: fit.is_effort for series, fit in audit.usable.items() if not fit.slopes}
        levels[place] = look_levels(ordinary, periods.main)
        for series, fit in audit.usable.items():
            usable.setdefault(series, {})[place] = fit

    found = {}
    for series, own in usable.items():
        effects = {place: fit.effect for place, fit in own.items()}
        member = own[max(own)].member
        if series.along == SENTINELS:
            dimensions = sum(other.along == SENTINELS for other in usable)
            evidence = partial(by_e_value, own, dimensions)
        else:
            effects = allowing_for_the_queue(effects, periods.settings.random_order)
            evidence = partial(by_combined_p, effects, {place: levels[place][series] for place in own})
        for window in crossings(effects, evidence, member.smallest_effect, member.validity):
            found[series, window.last] = window

    for (series, last), (first, _, effect, p) in found.items():
        everyone = series._replace(team=EVERYONE)
        if series != everyone and (everyone, last) in found:
            overall = [fit.effect for place, fit in usable[everyone].items() if first <= place <= last]
            if not _stands_out(effect, pooled(overall)):
                continue
        fit = usable[series][last]
        start, end = periods.numbers[first], periods.numbers[last]
        member = replace(fit.member, effect=effect, verdict=Verdict.SUPPORTED, p=p, ci=effect.interval())
        shift = ConcludedShift(member, series.dimension, p, z_to_pass=math.nan)
        subject = f"{periods.subject(series)}, over {periods.span(start, end)}"
        message = f"{'A change' if fit.is_effort else 'Shift'} in {subject}. {shift_in_words(shift)}"
        if fit.could_be_practice:
            message += " Most raters worked one session, so practice could be the cause."
        message += "".join(f" {caveat.cause}" for caveat in effect.caveats if caveat.code == "rests_on_order")
        yield Alert("effort" if fit.is_effort else "shift", end, message, series, shift, pooled_from=start)


def shows_in(seen: Alert, period: int, audit: PeriodAudit) -> bool:
    """Whether a period has the shift of a sign. One that was not pooled into the sign must show it alone."""
    fit = audit.usable.get(seen.series)
    if fit is None or seen.shift is None:
        return False
    is_like = fit.effect.estimate / seen.shift.size > AS_SHIFTED
    if seen.pooled_from <= period <= seen.last_seen:
        low, high = fit.effect.interval()
        return is_like or low < seen.shift.size < high
    return is_like and fit.effect.p < ALPHA


def _stands_out(group: Effect, everyone: Effect) -> bool:
    """A shift that is everywhere shows in each group too, and is no news of any."""
    low, high = group.interval(STANDS_OUT)
    return low > everyone.estimate if group.estimate > 0 else high < everyone.estimate


def look_levels(is_effort: Mapping[Series, bool], main: Series) -> dict[Series, float]:
    """Each series' level at one look. Everyone and the groups have equal shares, so that many groups cannot drown
    the whole team's result. Where the audited style cannot be tested, its share goes to the rest."""
    others = [series for series in is_effort if series != main]
    family = {series: (is_effort[series], series.team == EVERYONE) for series in others}
    sizes = Counter(family.values())
    # Effort raises no alert, so it takes nothing from the others, though it is held to the same standard.
    families = Counter(effort for effort, _ in sizes)
    rest = OTHERS_BUDGET if main in is_effort else OTHERS_BUDGET + MAIN_BUDGET
    levels = {main: MAIN_BUDGET / LOOKS_A_YEAR} if main in is_effort else {}
    for series in others:
        levels[series] = rest / families[is_effort[series]] / sizes[family[series]] / LOOKS_A_YEAR
    return levels


class Window(NamedTuple):
    first: int
    last: int
    effect: Effect
    p: float
    """Adjusted so that, as in a conclusion, it is found below FALSE_ALARMS."""


def by_combined_p(
    effects: Mapping[int, Effect], levels: Mapping[int, float], inside: list[int], share: float
) -> float:
    """A window's p, as a share of its level."""
    own = [effects[place] for place in inside]
    direction = math.copysign(1, sum(effect.estimate * effect.judgments for effect in own))
    return combined_p(own, direction) / (levels[inside[-1]] * share)


def by_e_value(fits: Mapping[int, SeriesFit], dimensions: int, inside: list[int], share: float) -> float:
    """The same for sentinels. A sum that starts after their first period is one of a year's many such sums."""
    slopes = added_up([fit.slopes for place, fit in fits.items() if fit.slopes and place in inside])
    bar = dimensions / ALPHA * (1 if inside[0] == min(fits) else PERIODS_A_YEAR)
    return bar / max(e_value(slopes.shift), 1.0) if slopes.borne_out else math.inf


def crossings(
    effects: Mapping[int, Effect],
    evidence: Callable[[list[int], float], float],
    smallest_effect: float,
    validity: float = 1.0,
) -> Iterator[Window]:
    """For each period that ends a window with a shift, the clearest such window."""
    spent = 0
    for last in effects:
        windows, shifted = [], []
        for length, share in WINDOWS.items():
            first = max(last - length + 1, spent)
            inside = [place for place in effects if first <= place <= last]
            effect = pooled([effects[place] for place in inside])
            of_its_level = evidence(inside, share)
            window = Window(inside[0], last, effect, of_its_level * FALSE_ALARMS)
            verdict = decide(effect, max(of_its_level * ALPHA, effect.p), smallest_effect, validity)
            if verdict is Verdict.SUPPORTED:
                shifted.append(window)
            if len(inside) >= RECENT:
                windows.append(window)
        if not shifted:
            continue
        best = min(shifted, key=lambda window: window.effect.p)
        later = [since for since in windows if since.first > best.first]
        if gone := [since.first for since in later if _rules_out(since.effect, best.effect, smallest_effect)]:
            # Or a long window would go on alerting for months after a large shift had ended.
            spent = min(gone)
        else:
            yield best


def _rules_out(since: Effect, shift: Effect, smallest_effect: float) -> bool:
    low, high = since.interval(1 - 2 * ALPHA)
    return (high if shift.estimate > 0 else -low) < max(smallest_effect, abs(shift.estimate) / 2)
