"""Everything that the monitor makes of a history."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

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
from audit_helpers.reading.result import OVERALL
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.world import World
from audit_helpers.tools.monitor.adding import add_delivery
from audit_helpers.tools.monitor.alerts import Alert, join_signs, shift_signs, shows_in
from audit_helpers.tools.monitor.facts import CANNOT_SCORE, STYLE_UNSEEN, Facts
from audit_helpers.tools.monitor.fitting import PeriodAudit, Series, audit_period
from audit_helpers.tools.monitor.history import open_history
from audit_helpers.tools.monitor.periods import EVERYONE, Periods
from audit_helpers.tools.monitor.process_alerts import marked_looks, placed_changes, process_signs
from audit_helpers.tools.monitor.rows import Delivery

Result = TypeVar("Result")


@dataclass(frozen=True)
class ShiftedPeriod:
    """A period with a harmful shift: its own audit found one, or it shares that of an alert."""

    period: int
    shifts: dict[Series, ConcludedShift]
    """Each with the period's own estimate."""
    files: list[str]
    dealt_with: bool


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    periods: Periods
    main: Series
    """The audited style, along the session, for everyone, on the primary dimension. It is on sentinels
    where only they can show it."""
    audits: dict[int, PeriodAudit]
    hours: pd.DataFrame
    """The audited style in steps of the hour of day, lately."""
    looks: pd.DataFrame
    changes: pd.DataFrame
    alerts: list[Alert]
    shifted: list[ShiftedPeriod]
    stamp: str
    """Changes with anything that could change the dashboard."""
    effort: list[Alert]
    """Changes in effort that still show, those of groups first. They are not alerts."""

    def __repr__(self) -> str:
        return f"<Review of {len(self.periods.numbers)} periods, with {len(self.active)} active alerts>"

    @property
    def active(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.active]

    @property
    def to_deal_with(self) -> list[ShiftedPeriod]:
        return [one for one in self.shifted if not one.dealt_with]

    @property
    def lately(self) -> list[int]:
        return self.periods.lately

    @property
    def simulated(self) -> bool:
        return bool(self.periods.rows["simulated"].any())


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
        facts, remembered = Facts.of(history), _Remembered(history.fact("fits", {}))
    periods = Periods(rows, facts)
    main = Series(_primary(periods, facts.dimension), EVERYONE, periods.settings.style, "session")
    audits = {
        period: remembered(
            PeriodAudit,
            partial(audit_period, periods, period, main),
            periods.fingerprint(period, period),
            main,
        )
        for period in periods.numbers
    }
    hours = _hours(periods, main, remembered)
    unseen = dict(audits[periods.full[-1]].untested).get(main)
    with open_history(folder) as history:
        history.set_fact("fits", remembered.used)
        history.set_fact(STYLE_UNSEEN, unseen is not None and unseen.code in CANNOT_SCORE)

    signs: list[Alert] = []
    for stretch in sorted(set(periods.stretch.values())):
        signs += shift_signs(
            {at: audits[at] for at in audits if periods.stretch[at] == stretch}, main, periods
        )
    shifted = _shifted_periods(audits, [sign for sign in signs if sign.kind == "shift"], periods)
    looks, changes = marked_looks(periods), placed_changes(periods, changes)
    signs = join_signs(signs, [period for period in periods.full if audits[period].usable])
    signs += join_signs(process_signs(periods, looks, changes), periods.full)
    alerts = [_with_earlier_periods(sign, shifted, periods) for sign in signs if sign.kind != "effort"]
    effort = [sign for sign in signs if sign.kind == "effort" and sign.active]
    latest, on_sentinels = audits[periods.full[-1]], main._replace(along=SENTINELS)
    return Review(
        periods=periods,
        main=on_sentinels if on_sentinels in latest.usable and main not in latest.usable else main,
        audits=audits,
        hours=hours,
        looks=looks,
        changes=changes,
        alerts=sorted(
            alerts,
            key=lambda alert: (
                -alert.last_seen,
                alert.kind != "shift",
                alert.series.team,
                alert.series.dimension != main.dimension,
                alert.series != main,
                alert.message,
            ),
        ),
        shifted=shifted,
        stamp=_digest(sorted(remembered.used), len(rows), len(changes), repr(facts), _code_version()),
        effort=sorted(effort, key=lambda sign: (sign.series.team == EVERYONE, sign.message)),
    )


def mark_dealt_with(folder: str | os.PathLike, keys: Sequence[str]) -> None:
    """Stop naming these shifted periods: each a week's Monday, a delivery's number, or "all"."""
    review = review_history(folder)
    periods = review.periods
    shifted = {periods.key(one.period): one.period for one in review.shifted}
    if unknown := [key for key in keys if key not in (*shifted, "all")]:
        raise InputError(
            f'--dealt-with is "{unknown[0]}", which is none of the periods with a shift.',
            f"Give {wording.listed([*shifted, 'all'], 'or')}." if shifted else "This history has none.",
        )
    sizes = periods.rows["period"].value_counts()
    marked = {str(at): int(sizes[at]) for key, at in shifted.items() if key in keys or "all" in keys}
    with open_history(folder) as history:
        history.set_fact("dealt with", history.fact("dealt with", {}) | marked)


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


def _shifted_periods(
    audits: Mapping[int, PeriodAudit], signs: Sequence[Alert], periods: Periods
) -> list[ShiftedPeriod]:
    shifted = []
    for period, audit in audits.items():
        shifts = {fit.series: fit.shift for fit in audit.fits if fit.shift and fit.shift.found}
        for seen in signs:
            if seen.shift and shows_in(seen, period, audit):
                shifts.setdefault(seen.series, replace(seen.shift, member=audit.usable[seen.series].member))
        if harmful := {
            series: shift
            for series, shift in shifts.items()
            if shift.remedy not in (Remedy.NONE, Remedy.PREVENT)
        }:
            shifted.append(
                ShiftedPeriod(period, harmful, periods.files(period), periods.is_dealt_with(period))
            )
    return shifted


def _with_earlier_periods(alert: Alert, shifted: Sequence[ShiftedPeriod], periods: Periods) -> Alert:
    earlier = [
        one.period
        for one in shifted
        if alert.shift and alert.series in one.shifts and one.period < alert.pooled_from
        if one.shifts[alert.series].size * alert.shift.size > 0
    ]
    if not earlier:
        return alert
    return replace(alert, message=f"{alert.message} The same shift showed in {periods.name(*earlier)}.")


class _Remembered:
    """Results of the last review, by a hash of all that decides them. Those that are not used again are dropped."""

    def __init__(self, earlier: dict[str, object]) -> None:
        self.earlier = earlier
        self.used: dict[str, object] = {}

    def __call__(self, kind: type[Result], compute: Callable[[], Result], *inputs: object) -> Result:
        key, stored = _digest(kind.__name__, _code_version(), *inputs), TypeAdapter(kind)
        self.used[key] = self.earlier[key] if key in self.earlier else stored.dump_python(compute())
        return stored.validate_python(self.used[key])


def _hours(periods: Periods, main: Series, remembered: _Remembered) -> pd.DataFrame:
    first, last = periods.lately[0], periods.lately[-1]

    def curve() -> list[list]:
        log = periods.log(first, last) if periods.has_clock else None
        if log is None or main.dimension not in log.dimensions:
            return []
        log = log.along(main.dimension)
        if log.tested["rater"].nunique() < SMALLEST_GROUP:
            return []
        return estimate_curve(log, main.measure, "hour")[COLUMNS].to_numpy().tolist()

    return pd.DataFrame(remembered(list, curve, periods.fingerprint(first, last), main), columns=COLUMNS)


def _primary(periods: Periods, declared: str | None) -> str:
    rows = periods.rows
    sizes = (
        rows.loc[rows["stretch"] == periods.stretch[periods.full[-1]], "dimension"]
        .value_counts()
        .sort_index()
    )
    return str(next((name for name in (declared, OVERALL) if name in sizes), sizes.idxmax()))


@cache
def _code_version() -> str:
    """Any change to the package has every period fitted again."""
    package = Path(__file__).parents[2]
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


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
    return review_log(load(simulate_weeks(World(shift=-7), weeks, seed=0, clean_weeks=max(weeks - 4, 0))))
