"""Test every period for a shift, within one budget of false alerts for the year."""

import math
from collections.abc import Iterator, Mapping, Sequence

from audit_helpers.findings.finding import Verdict
from audit_helpers.findings.verdict import ALPHA, SMALLEST_CHANGE_OF_EFFORT, decide
from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor.alerts import RECENT, Alert, AlertKind
from audit_helpers.tools.monitor.describing import change_in_words, series_name
from audit_helpers.tools.monitor.evidence import allowing_for_the_queue, combined_p
from audit_helpers.tools.monitor.fitting import EVERYONE, Fit, Series, pooled
from audit_helpers.tools.monitor.periods import Periods

# Of 5% a year. The last 1% is left for the process alerts.
MAIN_BUDGET, OTHERS_BUDGET = 0.03, 0.01
PERIODS_A_YEAR = 52
# Looks at a week as it fills are nearly the same look, so all of them together are charged as one more.
LOOKS_A_PERIOD = 2
STANDS_OUT = 0.999
"""A group is named beside everyone only if this interval of its shift lies beyond theirs."""
WINDOWS = {1: 0.06, 2: 0.7, 3: 0.06, 4: 0.06, 8: 0.04, 16: 0.04, 32: 0.04}
"""How many of the latest periods are pooled, and that window's share of a look's level."""


def shift_signs(fits: Mapping[int, Sequence[Fit]], main: Series, periods: Periods) -> Iterator[Alert]:
    for stretch in sorted(set(periods.stretch.values())):
        own = {period: fits[period] for period in fits if periods.stretch[period] == stretch}
        yield from _signs_in_a_stretch(own, main, periods)


def _signs_in_a_stretch(fits: Mapping[int, Sequence[Fit]], main: Series, periods: Periods) -> Iterator[Alert]:
    usable: dict[Series, dict[int, Fit]] = {}
    levels = {}
    for place, period in enumerate(periods.numbers):
        testable = [fit for fit in fits.get(period, ()) if fit.can_alert]
        levels[place] = look_levels(testable, main)
        for fit in testable:
            usable.setdefault(fit.series, {})[place] = fit

    effects = {
        series: allowing_for_the_queue(
            {place: fit.effect for place, fit in own.items() if fit.effect}, periods.settings.random_order
        )
        for series, own in usable.items()
    }
    found = {}
    for series, own in usable.items():
        fit = own[max(own)]
        smallest = periods.settings.smallest_effect
        if fit.is_effort:
            smallest = SMALLEST_CHANGE_OF_EFFORT * abs(pooled(list(effects[series].values())).level)
        own_levels = {place: levels[place][series] for place in own}
        for first, last, effect in crossings(effects[series], own_levels, smallest, fit.validity):
            found[series, last] = first, effect

    for (series, last), (first, effect) in found.items():
        everyone = series._replace(team=EVERYONE)
        if series != everyone and (everyone, last) in found:
            overall = pooled([each for place, each in effects[everyone].items() if first <= place <= last])
            if not _stands_out(effect, overall):
                continue
        end = periods.numbers[last]
        subject = f"{series_name(series, main, periods)}, over {periods.span(periods.numbers[first], end)}"
        fit = usable[series][last]
        message = (
            f"{'A change' if fit.is_effort else 'Shift'} in {subject}. {change_in_words(effect, periods)}"
        )
        if fit.could_be_practice:
            message += " Most raters worked one session, so practice could be the cause."
        message += "".join(f" {caveat.cause}" for caveat in effect.caveats if caveat.code == "rests_on_order")
        kind: AlertKind = "effort" if fit.is_effort else "shift"
        yield Alert(kind=kind, raised=end, last_seen=end, message=message, effect=effect, **series._asdict())


def _stands_out(group: Effect, everyone: Effect) -> bool:
    """A shift that is everywhere shows in each group too, and is no news of any."""
    low, high = group.interval(STANDS_OUT)
    return low > everyone.estimate if group.estimate > 0 else high < everyone.estimate


def look_levels(fits: Sequence[Fit], main: Series) -> dict[Series, float]:
    """Each series' level at one look. Everyone and the groups have equal shares, so that many groups cannot drown
    the whole team's result. Where the audited style cannot be tested, its share goes to the rest."""
    families: dict[tuple[bool, bool], list[Series]] = {}
    for fit in fits:
        if fit.series != main:
            families.setdefault((fit.is_effort, fit.series.team == EVERYONE), []).append(fit.series)
    levels = {fit.series: look_level(True, 0) for fit in fits if fit.series == main}
    inherited = 1 if levels else (MAIN_BUDGET + OTHERS_BUDGET) / OTHERS_BUDGET
    for (is_effort, _), family in families.items():
        # Effort raises no alert, so it takes nothing from the others, though it is held to the same standard.
        shares = sum(of_effort == is_effort for of_effort, _ in families)
        levels |= dict.fromkeys(family, inherited * look_level(False, shares * len(family)))
    return levels


def look_level(is_main: bool, others: int) -> float:
    budget = MAIN_BUDGET if is_main else OTHERS_BUDGET / others
    return budget / (PERIODS_A_YEAR * LOOKS_A_PERIOD)


def crossings(
    effects: Mapping[int, Effect], levels: Mapping[int, float], smallest_effect: float, validity: float = 1.0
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
            if decide(effect, max(adjusted, effect.p), smallest_effect, validity) is Verdict.SUPPORTED:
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


def _rules_out(since: Effect, shift: Effect, smallest_effect: float) -> bool:
    low, high = since.interval(1 - 2 * ALPHA)
    return (high if shift.estimate > 0 else -low) < max(smallest_effect, abs(shift.estimate) / 2)
