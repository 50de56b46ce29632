"""Where a history stands, in words. No alert is never worded as no shift."""

import math
from dataclasses import dataclass

from audit_helpers.estimating.effect import Effect
from audit_helpers.predictions import wording
from audit_helpers.tools.monitor.alerts import RECENT
from audit_helpers.tools.monitor.fitting import EVERYONE, Series, pooled
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.rows import NOT_GIVEN

# With a 95% interval wider than this on either side, even a large shift would go unnoticed for months.
WIDEST_MARGIN = 15.0
_UNFINISHED = "No pair of the latest period has all its judgments yet."


@dataclass(frozen=True)
class Status:
    state: str
    """alert, blind or quiet."""
    headline: str
    blindness: str | None
    """Why a shift in the audited style would not be seen."""
    lines: tuple[str, ...]


def status_of(review: Review) -> Status:
    subject, count = wording.measure_name(review.main.measure), len(review.active)
    blindness = _blindness(review)
    cannot_see = f"The monitor cannot see a shift in {subject}."
    lines = [alert.message for alert in review.active]
    if count:
        state, headline = "alert", f"{count} active alert{'s' * (count > 1)}."
        lines += [f"{cannot_see} {blindness}"] if blindness else []
    elif blindness:
        state, headline = "blind", cannot_see
        lines.append(blindness)
    else:
        state, headline = "quiet", "No active alert."
    if not blindness and (effect := lately(review, review.main)):
        low, high = map(wording.signed, effect.interval())
        lines.append(
            f"Over {review.periods.span(review.lately[0], review.lately[-1])}, {subject} changed by "
            f"{wording.signed(effect.estimate)} points from fresh to late (95% interval {low} to {high})."
        )
    if past := len(review.alerts) - count:
        lines.append(f"{past} earlier alert{' has' if past == 1 else 's have'} cleared.")
    if changed := review.changes["slot"].nunique():
        lines.append(f"So far, {changed:,} row{'s' * (changed > 1)} came again with changes.")
    if len(strays := review.periods.strays):
        days = sorted(set(strays.dt.strftime("%Y-%m-%d")))
        lines.append(
            f"Left out, for dates far from all other work ({_shortlist(days)}): {len(strays):,} of the rows."
        )
    return Status(state, headline, blindness, tuple(lines))


def lately(review: Review, series: Series) -> Effect | None:
    """The latest periods' effects pooled, leaving out those whose design has an obstacle."""
    fits = (fit for period in review.lately for fit in review.fits[period] if fit.series == series)
    effects = [fit.effect for fit in fits if fit.effect and fit.can_alert]
    return pooled(effects) if effects else None


def not_watched(review: Review) -> dict[str, str]:
    """Each other thing that could not raise an alert lately, with the reason."""
    reasons: dict[Series, list[str | None]] = {}
    for period in review.periods.latest(RECENT):
        for fit in review.fits[period]:
            reasons.setdefault(fit.series, []).append(fit.blindness)
    unwatched: dict[str, list[str]] = {}
    for series, why in reasons.items():
        if series != review.main and all(why):
            unwatched.setdefault(str(why[-1]), []).append(_series_name(series, review.main))
    found = {_shortlist(names): reason for reason, names in unwatched.items()}
    looks = review.looks
    if not review.periods.has_clock:
        found["Overload, the hour of day and two sessions at once"] = "The log has no times of day."
    elif not can_see_two_sessions(review):
        found["Two sessions at once"] = "The log has neither a session nor a duration column."
    if looks["seconds"].isna().all():
        found["Speeds"] = "The log has neither times of day nor durations."
    return found


def can_see_two_sessions(review: Review) -> bool:
    looks = review.looks
    return review.periods.has_clock and ("duration" in looks or bool((looks["session"] != NOT_GIVEN).any()))


def _shortlist(names: list[str]) -> str:
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return wording.capitalised(wording.listed(shown))


def _series_name(series: Series, main: Series) -> str:
    name = wording.measure_name(series.measure) + " by hour of day" * (series.along == "hour")
    name += f" in team {series.team}" * (series.team != EVERYONE)
    return name + f" on {series.dimension}" * (series.dimension != main.dimension)


def _blindness(review: Review) -> str | None:
    *earlier, latest = review.periods.full[-RECENT:]
    sizes = review.looks["period"].value_counts()
    part_filled = [period for period in earlier if sizes[latest] < sizes[period] / 2]
    reasons = [
        next((fit.blindness for fit in review.fits[period] if fit.series == review.main), _UNFINISHED)
        for period in (latest, *part_filled)
    ]
    if all(reasons):
        return reasons[-1]
    effect = lately(review, review.main)
    low, high = effect.interval() if effect else (-math.inf, math.inf)
    if high - low > 2 * WIDEST_MARGIN:
        return (
            f"The latest judgments are too few to rule out a shift of {min(max(-low, high), 100):.0f} points. "
            "Collect more, with three raters on each pair."
        )
    return None
