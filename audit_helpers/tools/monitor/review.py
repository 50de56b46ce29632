"""Everything that the monitor makes of a history."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from audit_helpers.design.curve import COLUMNS, estimate_curve
from audit_helpers.errors import InputError, Reason
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.reading.result import OVERALL
from audit_helpers.tools.monitor.adding import add_delivery
from audit_helpers.tools.monitor.alerts import Alert, join_signs
from audit_helpers.tools.monitor.compatibility import CANNOT_SCORE, STYLE_UNSEEN, kept_every_measure
from audit_helpers.tools.monitor.facts import Facts
from audit_helpers.tools.monitor.fitting import Fit, Series, fit_period
from audit_helpers.tools.monitor.groups import EVERYONE
from audit_helpers.tools.monitor.history import open_history
from audit_helpers.tools.monitor.periods import Periods
from audit_helpers.tools.monitor.process_alerts import marked_looks, placed_changes, process_signs
from audit_helpers.tools.monitor.rows import TEAM, Delivery
from audit_helpers.tools.monitor.shift_alerts import shift_signs

LATELY = 4
"""The latest periods, which the dashboard pools to compare groups and hours."""
_IN_FORMAT_1 = ("side", "length", "ties")
_WITHHELD = Reason(
    "few_raters",
    f"Fewer than {SMALLEST_GROUP} raters worked in the period, so its figures would describe individuals.",
    f"Collect judgments from at least {SMALLEST_GROUP} raters in each period.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    periods: Periods
    main: Series
    """The audited style, along the session, for everyone, on the primary dimension."""
    fits: dict[int, list[Fit]]
    hours: pd.DataFrame
    """The audited style in steps of the hour of day, lately."""
    looks: pd.DataFrame
    changes: pd.DataFrame
    teams: dict[int, str]
    alerts: list[Alert]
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
    def lately(self) -> list[int]:
        return self.periods.comparable(LATELY)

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
        `alerts` holds them all, and `active` those that still show. Pass it to `status_of` and `tidy_tables`.

    Examples
    --------
    >>> try:
    ...     ah.monitor.review_history("no such folder")
    ... except ah.InputError as error:
    ...     "holds no history" in str(error)
    True
    """
    with open_history(folder) as history:
        rows, changes = history.table("rows"), history.table("changes")
        if rows.empty:
            raise InputError(f"The history in {folder} is empty.", "Add a delivery with rater-audit monitor.")
        facts, remembered = Facts.of(history), _Remembered(history.fact("fits", {}))
    periods = Periods(rows, facts)
    main = Series(_primary(periods, facts.dimension), EVERYONE, periods.settings.style, "session")
    fits = {period: _fits(periods, period, main, remembered) for period in periods.numbers}
    hours = _hours(periods, main, remembered)
    unseen = [fit.missing for fit in fits[periods.full[-1]] if fit.series == main and fit.missing]
    with open_history(folder) as history:
        history.set_fact("fits", remembered.used)
        history.set_fact(STYLE_UNSEEN, any(reason.code in CANNOT_SCORE for reason in unseen))

    looks, changes = marked_looks(periods), placed_changes(periods, changes)
    seeing = [period for period in periods.full if any(fit.can_alert for fit in fits[period])]
    signs = join_signs(shift_signs(fits, main, periods), seeing)
    signs += join_signs(process_signs(periods, looks, changes), periods.full)
    effort = [sign for sign in signs if sign.kind == "effort" and sign.active]
    return Review(
        periods=periods,
        main=main,
        fits=fits,
        hours=hours,
        looks=looks,
        changes=changes,
        teams=dict(facts.group_names.get(TEAM, {})),
        alerts=sorted(
            (sign for sign in signs if sign.kind != "effort"),
            key=lambda alert: (
                -alert.last_seen,
                alert.kind != "shift",
                alert.team,
                alert.dimension != main.dimension,
                alert.series != main,
                alert.message,
            ),
        ),
        stamp=_digest(sorted(remembered.used), len(rows), len(changes), repr(facts), _code_version()),
        effort=sorted(effort, key=lambda sign: (sign.team == EVERYONE, sign.message)),
    )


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


class _Remembered:
    """Results of the last review, by a hash of all that decides them. Those that are not used again are dropped."""

    def __init__(self, earlier: dict[str, Any]) -> None:
        self.earlier = earlier
        self.used: dict[str, Any] = {}

    def __call__(self, compute: Callable[[], Any], *inputs: object) -> Any:
        key = _digest(compute.__name__, _code_version(), *inputs)
        self.used[key] = self.earlier[key] if key in self.earlier else compute()
        return self.used[key]


def _fits(periods: Periods, period: int, main: Series, remembered: _Remembered) -> list[Fit]:
    def effects() -> list[dict]:
        log = periods.log(period, period)
        if log is None:
            return []
        if not periods.may_show(log) or period not in periods.shown.periods:
            return [Fit(main, None, _WITHHELD).to_json()]
        fits = list(fit_period(log, periods.groups_by_column, main.dimension))
        if not kept_every_measure(periods.facts.meanings[periods.stretch[period] - 1]):
            # The log may well have held what these rows lack, so the estimator's advice would mislead.
            fits = [fit for fit in fits if fit.effect or fit.series.measure in (main.measure, *_IN_FORMAT_1)]
        return [fit.to_json() for fit in fits]

    return [Fit.from_json(fit) for fit in remembered(effects, periods.fingerprint(period, period), main)]


def _hours(periods: Periods, main: Series, remembered: _Remembered) -> pd.DataFrame:
    lately = periods.comparable(LATELY)
    first, last = lately[0], lately[-1]

    def curve() -> list[list]:
        log = periods.log(first, last) if periods.has_clock else None
        if log is None or main.dimension not in log.dimensions:
            return []
        log = log.along(main.dimension)
        if log.tested["rater"].nunique() < SMALLEST_GROUP:
            return []
        return estimate_curve(log, main.measure, "hour")[COLUMNS].to_numpy().tolist()

    return pd.DataFrame(remembered(curve, periods.fingerprint(first, last), main), columns=COLUMNS)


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
