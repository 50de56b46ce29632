"""Where a history stands and what to do next, in words. No alert is never worded as no shift."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.answers import step_for
from audit_helpers.findings.conclusion import Conclusion, Remedy, Standing
from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor.alerts import RECENT, AlertKind, shift_in_words
from audit_helpers.tools.monitor.periods import EVERYONE, LATELY, Series
from audit_helpers.tools.monitor.review import CANNOT_SCORE, Review, ShiftedPeriod
from audit_helpers.tools.monitor.rows import NOT_GIVEN

# With a 95% interval wider than this on either side, even a large shift would go unnoticed for months.
WIDEST_MARGIN = 15.0
MOST_EFFORT_LINES = 2
_FOR_A_PROCESS: dict[AlertKind, str] = {
    "overload": "Ask whether quotas or deadlines have risen, and spread the work over more raters.",
    "speed": "Sort your own log by duration to find the fast judgments, and have them redone.",
    "two_sessions": "Ask the vendor whether accounts are shared. Each person needs an id of their own.",
    "changed_rows": "Ask the vendor why past labels changed, before you train on either version.",
}
_NEEDS_A_CLOCK = ("no_order", "no_clock", "unmarked_sessions")


@dataclass(frozen=True)
class Status:
    state: Literal["alert", "blind", "quiet"]
    headline: str
    blindness: str | None
    """Why a shift in the audited style would not be seen."""
    lines: tuple[str, ...]
    """The active alerts, the shifted periods that are not dealt with, any blindness, and then the rest."""
    next_steps: tuple[str, ...]
    testable: bool
    """Whether the latest period allowed any verdict on a shift."""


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
    alerts, waiting = review.active, review.to_deal_with
    blindness = _blindness(review)
    blind = f"Blind: the monitor cannot see a shift in {review.periods.subject(review.main)}."
    state: Literal["alert", "blind", "quiet"]
    if alerts:
        state, headline = "alert", f"{wording.counted(len(alerts), 'active alert')}."
    elif blindness:
        state, headline = "blind", blind
    else:
        state, headline = "quiet", "No active alert."
    lines = [alert.message for alert in alerts] + [describe_shifted(review, one) for one in waiting]
    if waiting:
        when = review.periods.name(*(one.period for one in waiting))
        headline += f" The shift in {when} has not been dealt with."
    if blindness:
        lines.append(f"{blind} {blindness.cause}" if alerts else blindness.cause)
    signs = _signs(review)
    lines += [*signs.values(), *_what_was_seen(review, bool(blindness)), *_bookkeeping(review)]
    steps = tuple(step for step in dict.fromkeys(_steps(review, blindness)) if step)
    if signs and not steps:
        steps = ("Change nothing yet. Add the next delivery: a real shift will raise an alert.",)
    steps = steps or ("Nothing needs doing. Add the next delivery when it comes.",)
    testable = any(review.audits[period].testable for period in _latest(review))
    return Status(state, headline, str(blindness) if blindness else None, tuple(lines), steps, testable)


def describe_shifted(review: Review, shifted: ShiftedPeriod) -> str:
    subject = review.periods.subject
    shifts = [f"{subject(series)}. {shift_in_words(shift)}" for series, shift in shifted.shifts.items()]
    when = wording.capitalised(review.periods.name(shifted.period))
    files = f" Its labels came in {wording.listed(shifted.files)}." if shifted.files else ""
    return f"{when} has a shift in {' It also has one in '.join(shifts)}{files}"


def _steps(review: Review, blindness: Reason | None) -> Iterator[str]:
    """Whatever is advised here, the monitor accepts."""
    together = Conclusion(Standing.FOUND, tuple(review.periods.rows["dimension"].unique()))
    if waiting := review.to_deal_with:
        shifts = [pair for one in waiting for pair in one.shifts.items()]
        # Each series' clearest period comes last, and decides its step.
        shifts.sort(key=lambda pair: -pair[1].effect.p)
        yield from (step_for(together, shift) for shift in dict(shifts).values())
        marks = " ".join(f"--dealt-with {review.periods.key(one.period)}" for one in waiting)
        yield (
            "For the details, audit those files with rater-audit run. Once you have acted, or you accept the labels "
            f"as they are, run rater-audit monitor with this --history and {marks}."
        )
    for alert in review.active:
        if alert.shift is None:
            yield _FOR_A_PROCESS[alert.kind]
        elif alert.shift.remedy is Remedy.PREVENT:
            yield step_for(together, alert.shift)
        elif not waiting:
            yield "Add the next delivery, to see whether the shift goes on."
    if blindness and blindness.code in _NEEDS_A_CLOCK:
        yield f"{blindness.remedy} Give a log with times to a new --history, as this one has none."
    elif blindness and blindness.code in CANNOT_SCORE:
        yield f"{blindness.remedy} This history will take the change. New scores apply only to new rows."
    elif blindness:
        yield blindness.remedy


def _signs(review: Review) -> dict[Series, str]:
    """What the latest period's conclusion calls signs of a shift, unless an alert or a shifted period says more."""
    latest = _latest(review)
    said = {alert.series for alert in review.active}
    said.update(*(one.shifts for one in review.shifted if one.period in latest))
    signs = {}
    for period in latest:
        when = wording.capitalised(review.periods.name(period))
        for fit in review.audits[period].fits:
            if fit.shift and not fit.shift.found and fit.series not in said:
                what = f"a shift in {review.periods.subject(fit.series)}, which could be chance"
                signs[fit.series] = f"{when} has signs of {what}. {shift_in_words(fit.shift)}"
    return signs


def focus_of(review: Review) -> Series:
    """What most needs a look: an active shift, else one not dealt with, else signs of one, else the audited style.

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
    active = [alert.series for alert in review.active if alert.kind == "shift"]
    waiting = [series for one in reversed(review.to_deal_with) for series in one.shifts]
    return [*active, *waiting, *_signs(review), review.main][0]


def not_watched(review: Review) -> dict[str, str]:
    """Each other thing that could not raise an alert lately, with the reason."""
    reasons: dict[Series, list[Reason | None]] = {}
    for period in review.periods.latest(RECENT):
        for series, reason in review.audits[period].blindness.items():
            reasons.setdefault(series, []).append(reason)
    unwatched: dict[str, list[str]] = {}
    for series, why in reasons.items():
        on_the_primary = series._replace(dimension=review.main.dimension)
        said_already = on_the_primary != series and reasons.get(on_the_primary) == why
        if series != review.main and all(why) and not said_already:
            unwatched.setdefault(str(why[-1]), []).append(review.periods.subject(series))
    found = {wording.capitalised(_shortlist(names)): reason for reason, names in unwatched.items()}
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


def _what_was_seen(review: Review, blind: bool) -> list[str]:
    lines = []
    if blind and not review.active:
        watched = set()
        for series, fit in review.audits[review.periods.full[-1]].usable.items():
            is_other_shift = series.measure != review.main.measure and not fit.is_effort
            would_show = not (fit.effect.blind_spot or _too_wide(review.effect_lately(series)))
            if series.team == EVERYONE and is_other_shift and would_show:
                watched.add(fit.member.label)
        if watched:
            lines.append(f"It still watches {_shortlist(sorted(watched))}.")
    effect = review.effect_lately(review.main)
    if effect and not blind and all(alert.series != review.main for alert in review.active):
        low, high = map(wording.signed, effect.interval())
        lines.append(
            f"Over {review.periods.span_lately}, {review.periods.subject(review.main)} changed by "
            f"{wording.signed(effect.estimate)} points from fresh to late (95% interval {low} to {high})."
        )
    if review.effort:
        lines += [sign.message for sign in review.effort[:MOST_EFFORT_LINES]]
        lines[-1] += " A change in effort is no alert by itself."
    return lines


def _bookkeeping(review: Review) -> list[str]:
    periods, lines = review.periods, []
    if past := len(review.alerts) - len(review.active):
        lines.append(f"{wording.counted(past, 'earlier alert')} cleared.")
    if changed := review.changes["slot"].nunique():
        lines.append(f"So far, {wording.counted(changed, 'row')} came again with changes.")
    if periods.lately != periods.latest(LATELY):
        first = periods.name(periods.lately[0])
        lines.append(f"Scoring changed with {first}, and nothing earlier is pooled.")
    if periods.untested:
        rows = wording.counted(periods.untested, "row")
        lines.append(f"In no estimate, as most of their period was scored another way: {rows}.")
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
    item = "pair" if review.periods.kind == "pairs" else "response"
    cause = f"No {item} of the latest period has all its judgments yet."
    unfinished = Reason("unfinished", cause, "Add the next delivery.")
    reasons = [review.audits[period].blindness.get(review.main, unfinished) for period in _latest(review)]
    if all(reasons):
        return reasons[-1]
    effect = review.effect_lately(review.main)
    if _too_wide(effect):
        low, high = effect.interval() if effect else (-100, 100)
        return Reason(
            "too_wide",
            f"The latest judgments are too few to rule out a shift of {min(max(-low, high), 100):.0f} points.",
            f"Mix more sentinels for {review.main.measure} into the queue, with rater-audit plan --sentinels."
            if item == "pair"
            else f"Collect more {item}s that differ in {review.main.measure}, with three raters on each.",
        )
    return None


def _too_wide(effect: Effect | None) -> bool:
    return effect is None or effect.interval()[1] - effect.interval()[0] > 2 * WIDEST_MARGIN


def _shortlist(names: list[str]) -> str:
    return wording.listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])
