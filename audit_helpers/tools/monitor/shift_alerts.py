"""Test every period for a shift, within one budget of false alerts for the year."""

import math
from collections.abc import Iterator, Mapping, Sequence

from scipy import special

from audit_helpers.estimating.effect import Effect
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Member, Verdict
from audit_helpers.predictions.verdict import ALPHA, decide
from audit_helpers.tools.monitor.alerts import RECENT, Alert
from audit_helpers.tools.monitor.fitting import EVERYONE, Fit, Series, pooled
from audit_helpers.tools.monitor.periods import Periods

# Of 5% a year. The last 1% is left for the process alerts.
MAIN_BUDGET, OTHERS_BUDGET = 0.03, 0.01
PERIODS_A_YEAR = 52
# Looks at a week as it fills are nearly the same look, so all of them together are charged as one more.
LOOKS_A_PERIOD = 2
WINDOWS = {1: 0.06, 2: 0.7, 3: 0.06, 4: 0.06, 8: 0.04, 16: 0.04, 32: 0.04}
"""How many of the latest periods are pooled, and that window's share of a look's level."""


def shift_signs(fits: Mapping[int, Sequence[Fit]], main: Series, periods: Periods) -> Iterator[Alert]:
    for stretch in sorted(set(periods.stretch.values())):
        own = {period: fits[period] for period in fits if periods.stretch[period] == stretch}
        yield from _signs_in_a_stretch(own, main, periods)


def _signs_in_a_stretch(fits: Mapping[int, Sequence[Fit]], main: Series, periods: Periods) -> Iterator[Alert]:
    usable: dict[Series, dict[int, Fit]] = {}
    for place, period in enumerate(periods.numbers):
        for fit in fits.get(period, ()):
            if fit.can_alert:
                usable.setdefault(fit.series, {})[place] = fit
    for series, own in usable.items():
        levels = {
            place: look_level(series == main, sum(place in other for s, other in usable.items() if s != main))
            for place in own
        }
        effects = {place: fit.effect for place, fit in own.items() if fit.effect}
        for first, last, effect in crossings(effects, levels, periods.settings.smallest_effect):
            start, end = periods.numbers[first], periods.numbers[last]
            message = _message(series, effect, periods.span(start, end), series.dimension != main.dimension)
            if own[last].could_be_practice:
                message += " Most raters worked one session, so practice could be the cause."
            yield Alert(
                kind="shift", raised=end, last_seen=end, message=message, effect=effect, **series._asdict()
            )


def look_level(is_main: bool, others: int) -> float:
    budget = MAIN_BUDGET if is_main else OTHERS_BUDGET / others
    return budget / (PERIODS_A_YEAR * LOOKS_A_PERIOD)


def crossings(
    effects: Mapping[int, Effect], levels: Mapping[int, float], smallest_effect: float
) -> Iterator[tuple[int, int, Effect]]:
    """For each period that ends a window with a shift: the clearest such window's first and last, and its effect."""
    spent = 0
    for last in effects:
        windows, shifted = [], []
        for length, share in WINDOWS.items():
            inside = [place for place in range(max(last - length + 1, spent), last + 1) if place in effects]
            own = [effects[place] for place in inside]
            effect = pooled(own)
            adjusted = combined_p(own, math.copysign(1, effect.estimate)) * ALPHA / (levels[last] * share)
            if decide(effect, max(adjusted, effect.p), smallest_effect) is Verdict.SUPPORTED:
                shifted.append((inside[0], effect))
            if len(inside) >= RECENT:
                windows.append((inside[0], effect))
        if not shifted:
            continue
        first, effect = min(shifted, key=lambda window: window[1].p)
        gone = [
            start for start, since in windows if start > first and _rules_out(since, effect, smallest_effect)
        ]
        if gone:  # Or a long window would go on alerting for months after a large shift had ended.
            spent = min(gone)
        else:
            yield first, last, effect


def combined_p(effects: Sequence[Effect], direction: float) -> float:
    """Stouffer's two-sided p for a shift that way, each period weighted by the root of its judgments.

    A week has few days, so its error can come out wide by chance. In a pooled error, that week would drown the rest.
    """
    total = 0.0
    for effect in effects:
        least = direction * effect.estimate + min(direction * bound for bound in effect.allowance)
        t, df = (
            least / (effect.uncertainty.se or math.inf),
            effect.uncertainty.uncapped_df or effect.uncertainty.df,
        )
        total += math.copysign(special.ndtri(special.stdtr(df, -abs(t))), t) * math.sqrt(effect.judgments)
    return min(2 * float(special.ndtr(-total / math.sqrt(sum(effect.judgments for effect in effects)))), 1.0)


def _rules_out(since: Effect, shift: Effect, smallest_effect: float) -> bool:
    low, high = since.interval(1 - 2 * ALPHA)
    return (high if shift.estimate > 0 else -low) < max(smallest_effect, abs(shift.estimate) / 2)


def _message(series: Series, effect: Effect, span: str, name_dimension: bool) -> str:
    member = Member(
        effect.measure,
        effect.state,
        Verdict.SUPPORTED,
        effect.estimate,
        effect.interval(),
        effect.p,
        effect.design,
        effect.fresh,
        effect.late,
        obstacle=None,
        labels_changed=(math.nan,) * 3,
    )
    where = f" in team {series.team}" * (series.team != EVERYONE) + f" on {series.dimension}" * name_dimension
    return f"Shift in {wording.measure_name(series.measure)}{where}, over {span}. {wording.change(member)}."
