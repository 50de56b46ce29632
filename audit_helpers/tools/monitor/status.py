"""Where a history stands, in words. No alert is never worded as no shift."""

import math
from dataclasses import dataclass
from typing import Literal

from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Verdict
from audit_helpers.findings.verdict import decide
from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor import advice
from audit_helpers.tools.monitor.alerts import RECENT
from audit_helpers.tools.monitor.describing import change_in_words, series_name
from audit_helpers.tools.monitor.fitting import Fit, Series, pooled
from audit_helpers.tools.monitor.groups import EVERYONE
from audit_helpers.tools.monitor.review import LATELY, Review
from audit_helpers.tools.monitor.rows import NOT_GIVEN

# With a 95% interval wider than this on either side, even a large shift would go unnoticed for months.
WIDEST_MARGIN = 15.0
MOST_EFFORT_LINES = 2


@dataclass(frozen=True)
class Status:
    state: Literal["alert", "blind", "quiet"]
    headline: str
    blindness: str | None
    """Why a shift in the audited style would not be seen."""
    lines: tuple[str, ...]
    """The active alerts, then any blindness, then the rest."""
    next_steps: tuple[str, ...] = ()


def status_of(review: Review) -> Status:
    """Say where a history stands, and what to do next.

    Parameters
    ----------
    review : Review
        From `review_history`.

    Returns
    -------
    Status
        Its `state` is "alert", "quiet", or "blind" if a shift in the audited style could not have shown.

    Examples
    --------
    >>> ah.monitor.status_of(ah.monitor.review_log(log)).state in ("alert", "quiet", "blind")
    True
    """
    blindness, count = _blindness(review), len(review.active)
    blind = f"Blind: the monitor cannot see a shift in {_name(review, review.main)}."
    lines = [alert.message for alert in review.active]
    steps = [advice.for_an_alert(alert, review.periods) for alert in review.active]
    if blindness:
        lines.append(f"{blind} {blindness.cause}" if count else blindness.cause)
        steps.append(advice.for_blindness(blindness))
    if clearest := standing_out(review):
        lines.append(_standing_out_in_words(review, *clearest))
        if not count:
            steps.append(advice.KEEP_WATCHING)
    lines += [*_what_was_seen(review, bool(blindness)), *_bookkeeping(review)]
    next_steps = tuple(step for step in dict.fromkeys(steps) if step) or (advice.KEEP_GOING,)
    why_blind = str(blindness) if blindness else None
    if count:
        return Status("alert", f"{_counted(count, 'active alert')}.", why_blind, tuple(lines), next_steps)
    if blindness:
        return Status("blind", blind, why_blind, tuple(lines), next_steps)
    return Status("quiet", "No active alert.", None, tuple(lines), next_steps)


def lately(review: Review, series: Series) -> Effect | None:
    """The latest periods' effects pooled, leaving out those whose design has an obstacle."""
    fits = (fit for period in review.lately for fit in review.fits[period] if fit.series == series)
    effects = [fit.effect for fit in fits if fit.effect and fit.can_alert]
    return pooled(effects) if effects else None


def standing_out(review: Review) -> tuple[int, Fit] | None:
    """The latest period and its clearest effect, of those that would pass in a single audit but have no alert.

    The audited style has its own 5%, and everything else shares another.
    """
    alerting = {alert.measure for alert in review.active}
    for period in _latest(review):
        fits = [fit for fit in review.fits[period] if fit.can_alert and not fit.is_effort]
        clear = [
            fit for fit in fits if fit.series.measure not in alerting and _would_pass(review, fit, len(fits))
        ]
        if clear:
            return period, min(
                clear, key=lambda fit: (fit.series.team != EVERYONE, fit.effect and fit.effect.p)
            )
    return None


def focus_of(review: Review) -> Series:
    """What most needs a look: an active shift, else what stands out, else the audited style.

    Parameters
    ----------
    review : Review

    Returns
    -------
    Series
        Its `dimension`, `team`, `measure` and `along`. The charts take it, and `_replace` gives another.

    Examples
    --------
    >>> ah.monitor.focus_of(ah.monitor.review_log(log))._replace(measure="ties").measure
    'ties'
    """
    shifts = [alert.series for alert in review.active if alert.kind == "shift"]
    if shifts:
        return shifts[0]
    fit = standing_out(review)
    return fit[1].series if fit else review.main


def not_watched(review: Review) -> dict[str, str]:
    """Each other thing that could not raise an alert lately, with the reason."""
    reasons: dict[Series, list[Reason | None]] = {}
    for period in review.periods.latest(RECENT):
        for fit in review.fits[period]:
            reasons.setdefault(fit.series, []).append(fit.blindness)
    unwatched: dict[str, list[str]] = {}
    for series, why in reasons.items():
        on_the_primary = series._replace(dimension=review.main.dimension)
        said_already = on_the_primary != series and reasons.get(on_the_primary) == why
        if series != review.main and all(why) and not said_already:
            unwatched.setdefault(str(why[-1]), []).append(_name(review, series))
    found = {_shortlist(names): reason for reason, names in unwatched.items()}
    if hidden := review.periods.columns_without_groups(review.periods.full[-1]):
        found[f"The groups of {wording.listed(hidden)}"] = (
            "The latest period does not record them, or showing them would give away fewer than five people."
        )
    if not review.periods.has_clock:
        found["Overload, the hour of day and two sessions at once"] = "The log has no times of day."
    elif not can_see_two_sessions(review):
        found["Two sessions at once"] = "The log has neither a session nor a duration column."
    if review.looks["seconds"].isna().all():
        found["Speeds"] = "The log has neither times of day nor durations."
    return found


def can_see_two_sessions(review: Review) -> bool:
    looks = review.looks
    return review.periods.has_clock and ("duration" in looks or bool((looks["session"] != NOT_GIVEN).any()))


def _would_pass(review: Review, fit: Fit, family: int) -> bool:
    assert fit.effect is not None
    p = fit.effect.p if fit.series == review.main else fit.effect.p * family
    return decide(fit.effect, p, review.periods.settings.smallest_effect, fit.validity) is Verdict.SUPPORTED


def _standing_out_in_words(review: Review, period: int, fit: Fit) -> str:
    assert fit.effect is not None
    return (
        f"{wording.capitalised(review.periods.name(period))} stands out in {_name(review, fit.series)}. "
        f"{change_in_words(fit.effect, review.periods)} An alert takes more, "
        "as a year of weekly looks would give false ones."
    )


def _what_was_seen(review: Review, blind: bool) -> list[str]:
    periods, lines = review.periods, []
    alerting = {alert.series for alert in review.active}
    if blind:
        seen = {
            periods.measure(fit.series.measure).label
            for fit in review.fits[periods.full[-1]]
            if fit.series.team == EVERYONE and fit.series.measure != review.main.measure
            if not (fit.blindness or fit.is_effort or _too_wide(lately(review, fit.series)))
        }
        if seen and not review.active:
            lines.append(f"It still watches {_shortlist(sorted(seen), capital=False)}.")
    elif review.main not in alerting and (effect := lately(review, review.main)):
        low, high = map(wording.signed, effect.interval())
        lines.append(
            f"Over {periods.span(review.lately[0], review.lately[-1])}, {_name(review, review.main)} changed by "
            f"{wording.signed(effect.estimate)} points from fresh to late (95% interval {low} to {high})."
        )
    if review.effort:
        lines += [sign.message for sign in review.effort[:MOST_EFFORT_LINES]]
        lines[-1] += " A change in effort is no alert by itself."
    return lines


def _bookkeeping(review: Review) -> list[str]:
    periods, lines = review.periods, []
    if past := len(review.alerts) - len(review.active):
        lines.append(f"{_counted(past, 'earlier alert')} cleared.")
    if changed := review.changes["slot"].nunique():
        lines.append(f"So far, {_counted(changed, 'row')} came again with changes.")
    if review.lately != periods.latest(LATELY):
        lines.append(f"Scoring changed with {periods.name(review.lately[0])}, and nothing earlier is pooled.")
    if periods.untested:
        lines.append(
            f"In no estimate, as most of their period was scored another way: {_counted(periods.untested, 'row')}."
        )
    if len(periods.strays):
        days = sorted(set(periods.strays.dt.strftime("%Y-%m-%d")))
        lines.append(
            f"Left out, for dates far from all other work ({_shortlist(days)}): {len(periods.strays):,} of the rows."
        )
    return lines


def _latest(review: Review) -> list[int]:
    """The latest period, and the one before if the latest is only part-filled."""
    *earlier, latest = review.periods.full[-RECENT:]
    sizes = review.looks["period"].value_counts()
    return [latest, *(period for period in earlier if sizes[latest] < sizes[period] / 2)]


def _blindness(review: Review) -> Reason | None:
    item = review.periods.item_word
    unfinished = Reason(
        "unfinished", f"No {item} of the latest period has all its judgments yet.", "Add the next delivery."
    )
    reasons = [
        next((fit.blindness for fit in review.fits[period] if fit.series == review.main), unfinished)
        for period in _latest(review)
    ]
    if all(reasons):
        return reasons[-1]
    effect = lately(review, review.main)
    if _too_wide(effect):
        low, high = effect.interval() if effect else (-math.inf, math.inf)
        return Reason(
            "too_wide",
            f"The latest judgments are too few to rule out a shift of {min(max(-low, high), 100):.0f} points.",
            f"Collect more {item}s that differ in {review.main.measure}, with three raters on each.",
        )
    return None


def _too_wide(effect: Effect | None) -> bool:
    return effect is None or effect.interval()[1] - effect.interval()[0] > 2 * WIDEST_MARGIN


def _name(review: Review, series: Series) -> str:
    return series_name(series, review.main, review.periods)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _shortlist(names: list[str], capital: bool = True) -> str:
    shown = wording.listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])
    return wording.capitalised(shown) if capital else shown
