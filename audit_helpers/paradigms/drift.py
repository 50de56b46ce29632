"""How each dimension's agreement, and its ties or level, move over the calendar. The items may have moved too."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.findings import wording
from audit_helpers.findings.verdict import ALPHA, holm
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.log.measures import MEASURES
from audit_helpers.model.effect import p_value
from audit_helpers.model.uncertainty import Clusters, Uncertainty

FEWEST_JUDGMENTS = 50


@dataclass(frozen=True, eq=False)
class Drift:
    periods: pd.DataFrame
    """dimension, measure, start, end, judgments, and a percentage `estimate`, with 95% interval `low` to `high`."""
    changes: pd.DataFrame
    """dimension, measure, `first` and `last` period's percentage, Holm's `p`, and whether it `drifted`."""
    of_ratings: bool = False
    """Then the figures are points of the scale, from 0 to 100."""

    def in_words(self, change: pd.Series) -> str:
        """One row of `changes`."""
        first, last = change[["first", "last"]]
        ends = f"{first:.0f}% to {last:.0f}%"
        if self.of_ratings:
            ends = f"{first:.0f} to {last:.0f} points out of 100"
        return f"in {change['dimension']}, {wording.measure_name(change['measure'])} went from {ends}"


def measure_drift(logs: Iterable[Log], smallest_effect: float, periods: int = 6) -> Drift:
    """Compare the first period of the calendar with the last, in agreement and in ties or the level of ratings.

    Parameters
    ----------
    logs : list of Log
        One for each dimension, such as ``log.along(name)``.
    smallest_effect : float
        A smaller change, in points, is not called drift.
    periods : int
        At most this many runs of whole days, each with about as much work and at least five raters.

    Returns
    -------
    Drift
        Two tables: `periods` and `changes`.

    Examples
    --------
    >>> ah.paradigms.measure_drift([log], smallest_effect=3).changes["measure"].tolist()
    ['agreement', 'ties']
    """
    logs = [log for log in logs if "time" in log.tested and len(log.tested)]
    levels, changes = [], []
    for log in logs:
        for measure in ("agreement", "level" if log.kind == "ratings" else "ties"):
            values = log.tested["first"] if measure == "level" else MEASURES[measure].values(log)
            rows = log.tested[["rater", "item", "time"]].assign(value=100 * values)
            parts = _periods(rows.dropna(), periods)
            if not parts or rows["value"].nunique() < 2:
                continue
            for part in parts:
                mean = part["value"].mean()
                margin = _uncertainty([part]).half_width()
                days = (f"{day:%Y-%m-%d}" for day in (part["time"].min(), part["time"].max()))
                interval = max(mean - margin, 0), min(mean + margin, 100)
                levels.append((log.dimension, measure, *days, len(part), mean, *interval))
            first, last = parts[0]["value"].mean(), parts[-1]["value"].mean()
            p = p_value(last - first, _uncertainty([parts[0], parts[-1]]))
            changes.append((log.dimension, measure, first, last, p))
    changed = pd.DataFrame(changes, columns=["dimension", "measure", "first", "last", "p"])
    changed["p"] = holm(list(changed["p"]))
    changed["drifted"] = (changed["p"] < ALPHA) & (abs(changed["last"] - changed["first"]) >= smallest_effect)
    columns = ["dimension", "measure", "start", "end", "judgments", "estimate", "low", "high"]
    return Drift(pd.DataFrame(levels, columns=columns), changed, any(log.kind == "ratings" for log in logs))


def _periods(rows: pd.DataFrame, most: int) -> list[pd.DataFrame]:
    day = rows["time"].dt.floor("D")
    work = day.value_counts().sort_index()
    done = day.map((work.cumsum() - work / 2) / len(rows))
    for count in range(min(most, len(work)), 1, -1):
        parts = [part for _, part in rows.groupby(np.floor(done * count))]
        raters = min(part["rater"].nunique() for part in parts)
        if len(parts) > 1 and min(map(len, parts)) >= FEWEST_JUDGMENTS and raters >= SMALLEST_GROUP:
            return parts
    return []


def _uncertainty(parts: list[pd.DataFrame]) -> Uncertainty:
    """Of one period's mean, or of the difference between two, allowing for shared raters and shared items."""
    rows = pd.concat(
        part.assign(weight=sign / len(part), residual=part["value"] - part["value"].mean())
        for sign, part in zip((1, -1), parts, strict=False)
    )
    clusters = Clusters(rows["item"].to_numpy(), rows["rater"].to_numpy(), {}, within_item=False)
    return clusters((rows["weight"] * rows["residual"]).to_numpy(), rows["weight"].to_numpy())
