"""Everything that the monitor makes of a history."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pydantic import TypeAdapter

from audit_helpers.design.curve import COLUMNS, estimate_curve
from audit_helpers.errors import InputError
from audit_helpers.findings import wording
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.findings.finding import SENTINELS
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.loading import load
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.world import World
from audit_helpers.tools.monitor.adding import add_delivery
from audit_helpers.tools.monitor.alerts import (
    Alert,
    PeriodAudit,
    audit_period,
    join_signs,
    pooled,
    shift_signs,
    shows_in,
)
from audit_helpers.tools.monitor.history import open_history
from audit_helpers.tools.monitor.periods import EVERYONE, Periods, Series
from audit_helpers.tools.monitor.process_alerts import marked_looks, placed_changes, process_signs
from audit_helpers.tools.monitor.rows import Delivery

CANNOT_SCORE = ("no_scores", "no_texts", "not_english", "little_emotion", "style_hardly_varies")
"""The reasons whose remedy is another style or score."""


@dataclass(frozen=True)
class ShiftedPeriod:
    """A period with a harmful shift: its own audit found one, or it shares that of an alert."""

    period: int
    shifts: dict[Series, ConcludedShift]
    """Each with the period's own estimate."""
    files: list[str]
    dealt_with: bool


class Review:
    """The alerts and shifted periods that follow from each period's audit."""

    def __init__(self, periods: Periods, audits: dict[int, PeriodAudit], changes: pd.DataFrame) -> None:
        self.periods, self.audits = periods, audits
        self.simulated = bool(periods.rows["simulated"].any())
        self.looks = marked_looks(periods)
        self.changes = placed_changes(periods, changes)
        latest = audits[periods.full[-1]].usable
        on_sentinels = periods.main._replace(along=SENTINELS)
        self.main = on_sentinels if on_sentinels in latest and periods.main not in latest else periods.main
        """The audited style, along the session, for everyone, on the primary dimension. It is on sentinels
        where only they can show it."""

        signs: list[Alert] = []
        for stretch in sorted(set(periods.stretch.values())):
            signs += shift_signs({at: audits[at] for at in audits if periods.stretch[at] == stretch}, periods)
        self.shifted = list(self._shifted_periods([sign for sign in signs if sign.kind == "shift"]))
        self.to_deal_with = [one for one in self.shifted if not one.dealt_with]
        signs = join_signs(signs, [period for period in periods.full if audits[period].usable])
        signs += join_signs(process_signs(periods, self.looks, self.changes), periods.full)
        alerts = [self._with_earlier_periods(sign) for sign in signs if sign.kind != "effort"]
        self.alerts = sorted(alerts, key=self._place_in_list)
        self.active = [alert for alert in self.alerts if alert.active]
        effort = [sign for sign in signs if sign.kind == "effort" and sign.active]
        self.effort = sorted(effort, key=lambda sign: (sign.series.team == EVERYONE, sign.message))
        """Changes in effort that still show, those of groups first. They are not alerts."""

    def __repr__(self) -> str:
        return f"<Review of {len(self.periods.numbers)} periods, with {len(self.active)} active alerts>"

    @property
    def stamp(self) -> str:
        """Changes with anything that could change the dashboard."""
        facts = self.periods.facts
        shown = facts.model_dump(exclude={"fits", "style_unseen", "announced", "unsent", "machines"})
        parts = [sorted(facts.fits), shown, *map(len, (self.periods.rows, self.periods.strays, self.changes))]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    @cached_property
    def hours(self) -> pd.DataFrame:
        """The audited style in steps of the hour of day, lately."""
        log = self.periods.log_lately() if self.periods.has_clock else None
        if log is not None and self.main.dimension in log.dimensions:
            log = log.along(self.main.dimension)
            if log.tested["rater"].nunique() >= SMALLEST_GROUP:
                return estimate_curve(log, self.main.measure, "hour")[COLUMNS]
        return pd.DataFrame(columns=COLUMNS)

    def effect_lately(self, series: Series) -> Effect | None:
        """The latest periods' effects pooled, leaving out those whose design has an obstacle."""
        fits = [self.audits[period].usable.get(series) for period in self.periods.lately]
        effects = [fit.effect for fit in fits if fit]
        return pooled(effects) if effects else None

    def _shifted_periods(self, signs: Sequence[Alert]) -> Iterator[ShiftedPeriod]:
        periods, harmless = self.periods, (Remedy.NONE, Remedy.PREVENT)
        for period, audit in self.audits.items():
            shifts = {fit.series: fit.shift for fit in audit.fits if fit.shift and fit.shift.found}
            for seen in signs:
                if seen.shift and shows_in(seen, period, audit):
                    member = audit.usable[seen.series].member
                    shifts.setdefault(seen.series, replace(seen.shift, member=member))
            if harmful := {series: shift for series, shift in shifts.items() if shift.remedy not in harmless}:
                # Rows that came since it was dealt with are news again.
                dealt_with = periods.sizes[period] <= periods.facts.dealt_with.get(period, 0)
                yield ShiftedPeriod(period, harmful, periods.files(period), dealt_with)

    def _with_earlier_periods(self, alert: Alert) -> Alert:
        earlier = []
        for one in self.shifted:
            same = one.shifts.get(alert.series)
            if same and alert.shift and same.size * alert.shift.size > 0 and one.period < alert.pooled_from:
                earlier.append(one.period)
        if not earlier:
            return alert
        when = self.periods.name(*earlier)
        return replace(alert, message=f"{alert.message} The same shift showed in {when}.")

    def _place_in_list(self, alert: Alert) -> tuple[object, ...]:
        series, main = alert.series, self.periods.main
        aside = (series.team, series.dimension != main.dimension, series != main)
        return -alert.last_seen, alert.kind != "shift", aside, alert.message


def review_history(folder: str | os.PathLike) -> Review:
    """Estimate each period of a history, and find its alerts. Only periods whose rows changed are fitted again.

    Parameters
    ----------
    folder : str or Path
        The folder that was given to `rater-audit monitor` as `--history`.

    Returns
    -------
    Review
        `alerts` holds them all, and `active` those that still show. `shifted` holds the shifted periods.
        Pass it to `status_of` and `tidy_tables`.

    Examples
    --------
    >>> try:
    ...     ah.monitor.review_history("no such folder")
    ... except ah.InputError as error:
    ...     "holds no history" in str(error)
    True
    """
    with open_history(folder) as history:
        rows, changes = history.standing_rows(), history.table("changes")
        if rows.empty:
            raise InputError(f"The history in {folder} is empty.", "Add a delivery with rater-audit monitor.")
    periods = Periods(rows, history.facts)
    adapter = TypeAdapter(PeriodAudit)
    audits, kept = {}, {}
    for period in periods.numbers:
        key = _code_version() + periods.fingerprint(period)
        text = periods.facts.fits.get(key) or json.dumps(adapter.dump_python(audit_period(periods, period)))
        kept[key] = text
        audits[period] = adapter.validate_python(json.loads(str(text)))
    unseen = dict(audits[periods.full[-1]].untested).get(periods.main)
    with open_history(folder) as history:
        history.facts.fits = periods.facts.fits = kept
        history.facts.style_unseen = unseen is not None and unseen.code in CANNOT_SCORE
    return Review(periods, audits, changes)


def mark_dealt_with(folder: str | os.PathLike, keys: Sequence[str]) -> None:
    """Stop naming these shifted periods: each a week's Monday, a delivery's number, or "all"."""
    review = review_history(folder)
    shifted = {review.periods.key(one.period): one.period for one in review.shifted}
    if unknown := [key for key in keys if key not in (*shifted, "all")]:
        cause = f'--dealt-with is "{unknown[0]}", which is none of the periods with a shift.'
        remedy = f"Give {wording.listed([*shifted, 'all'], 'or')}." if shifted else "This history has none."
        raise InputError(cause, remedy)
    marked = [period for key, period in shifted.items() if key in keys or "all" in keys]
    with open_history(folder) as history:
        history.facts.dealt_with |= {period: review.periods.sizes[period] for period in marked}


def review_log(log: Log) -> Review:
    """Review a log as if it were a history's only delivery. Nothing is kept.

    Parameters
    ----------
    log : Log
        From `load`, with several weeks of judgments.

    Returns
    -------
    Review

    Examples
    --------
    >>> len(ah.monitor.review_log(log).periods.rows) == len(log.every_dimension)
    True
    """
    with TemporaryDirectory() as folder:
        add_delivery(folder, Delivery(log, log.every_dimension.get("declared_session")))
        return review_history(folder)


@cache
def _code_version() -> str:
    """Any change to the package has every period fitted again."""
    package = Path(__file__).parents[2]
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def example_review(weeks: int = 12) -> Review:
    """Review a simulated team whose taste for authenticity shifts by 7 points in its last four weeks.

    Parameters
    ----------
    weeks : int
        How long the team has worked.

    Returns
    -------
    Review

    Examples
    --------
    >>> ah.monitor.example_review(weeks=1).simulated
    True
    """
    judgments = simulate_weeks(World(shift=-7), weeks, seed=0, clean_weeks=max(weeks - 4, 0))
    return review_log(load(judgments))
