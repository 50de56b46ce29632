"""Everything that the monitor makes of a history."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.estimating.curve import COLUMNS, estimate_curve
from audit_helpers.measuring.disclosure import SMALLEST_GROUP
from audit_helpers.reading.dimensions import OVERALL
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.alerts import Alert, join_signs
from audit_helpers.tools.monitor.compatibility import meanings
from audit_helpers.tools.monitor.fitting import EVERYONE, Fit, Series, fit_period
from audit_helpers.tools.monitor.history import FORMAT, open_history
from audit_helpers.tools.monitor.periods import Periods
from audit_helpers.tools.monitor.process_alerts import marked_looks, placed_changes, process_signs
from audit_helpers.tools.monitor.shift_alerts import shift_signs

LATELY = 4
"""The latest periods, which the dashboard pools to compare teams and hours."""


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
    """Fit the periods whose rows have changed since the last review, and find the alerts."""
    with open_history(folder) as history:
        rows, changes = history.table("rows"), history.table("changes")
        if rows.empty:
            raise InputError(f"The history in {folder} is empty. Add a delivery with rater-audit monitor.")
        facts = {name: history.fact(name) for name in ("settings", "meaning", "teams", "dimension")}
        earlier, stretches = history.fact("fits", {}), meanings(history)
    periods = Periods(rows, Settings(**facts["settings"]), stretches)
    teams = {
        int(team): name for team, name in sorted((facts["teams"] or {}).items(), key=lambda pair: pair[1])
    }
    main = Series(_primary(rows, facts["dimension"]), EVERYONE, periods.settings.style, "session")
    method = [
        version("rater-audit"),
        FORMAT,
        main.measure,
        periods.settings.session_gap,
        periods.settings.random_order,
    ]
    stored: dict[str, Any] = {}

    def remembered(compute: Callable[[Periods, int, int], Any], first: int, last: int, *inputs: Any) -> Any:
        key = _digest(compute.__name__, periods.fingerprint(first, last), method, inputs)
        stored[key] = earlier[key] if key in earlier else compute(periods, first, last)
        return stored[key]

    def effects(periods: Periods, first: int, last: int) -> list[dict]:
        log = periods.log(first, last)
        return [fit.to_json() for fit in fit_period(log, teams)] if log else []

    def hours(periods: Periods, first: int, last: int) -> list[list]:
        log = periods.log(first, last)
        if log is None or main.dimension not in log.dimensions:
            return []
        log = log.along(main.dimension)
        enough = log.tested["rater"].nunique() >= SMALLEST_GROUP
        return estimate_curve(log, main.measure, "hour").to_numpy().tolist() if enough else []

    fits = {
        period: [Fit.from_json(fit) for fit in remembered(effects, period, period, list(teams.values()))]
        for period in periods.numbers
    }
    lately = periods.comparable(LATELY)
    curve = remembered(hours, lately[0], lately[-1], main.dimension) if periods.has_clock else []
    with open_history(folder) as history:
        history.set_fact("fits", stored)

    looks, changes = marked_looks(periods), placed_changes(periods, changes)
    seeing = [period for period in periods.full if any(fit.can_alert for fit in fits[period])]
    alerts = sorted(
        join_signs(shift_signs(fits, main, periods), seeing)
        + join_signs(process_signs(periods, looks, changes, teams), periods.full),
        key=lambda alert: (-alert.last_seen, alert.kind != "shift", alert.team, alert.message),
    )
    stamp = _digest(sorted(stored), len(changes), len(periods.strays), facts, method)
    return Review(
        periods, main, fits, pd.DataFrame(curve, columns=COLUMNS), looks, changes, teams, alerts, stamp
    )


def _primary(rows: pd.DataFrame, declared: str | None) -> str:
    sizes = rows["dimension"].value_counts().sort_index()
    return str(next((name for name in (declared, OVERALL) if name in sizes), sizes.idxmax()))


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
