"""Test whether a measure departs from its straight line in some part of the session.

A slump in mid-session has no slope, and neither has a shift that every break undoes. Each shape is added to the
fitted model on its own (Frisch-Waugh-Lovell), and the clearest is kept, with Bonferroni's adjustment.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from audit_helpers.design.design import fresh_and_late
from audit_helpers.design.panel import Panel
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import ALPHA, Effect, Shape, ShapeName, p_value
from audit_helpers.model.regression import Coefficient, Regression

# Minutes, or judgments where there is no clock. In short sessions it is the first fifth.
WARM_UP = 10
# A part of the session holds at least this share of the judgments, and leaves as much outside.
SMALLEST_PART = 0.03
# Only a shape whose rough z passes this is fitted. It takes about 2.6 to matter.
WORTH_FITTING = 2.2
# The shares of a session after which put-off calls may come back.
CLOSING_STRETCHES = (0.7, 0.8, 0.9)

PUT_OFF_OR_RUSH = Reason(
    "end_of_session",
    "The change comes only at the end of each session, however long that is. Raters may be putting off their "
    "close calls, or rushing before they leave.",
    "Log skipped items, or do not let raters skip.",
)


@dataclass(frozen=True, eq=False)
class Part:
    words: str
    values: np.ndarray
    """For each tested judgment, 1 inside the part and 0 outside; or for a second line, 0 fresh and 1 late."""


@once_per_log
def session_parts(log: Log, state: str) -> dict[ShapeName, Part]:
    """The shapes that are tried along `minutes` or `position`."""
    values, through = log.tested[state].to_numpy(dtype=float), share_of_own_session(log)
    fifth, third, two_thirds, late = np.nanquantile(values, [0.2, 1 / 3, 2 / 3, 0.9])
    warm_up = max(round(min(WARM_UP, fifth)), 1)
    unit = "minute" if state == "minutes" else "judgment"
    # Minutes are counted from 0, and judgments from 1.
    first = 0 if state == "minutes" else 1
    parts: dict[ShapeName, Part] = {
        "warm_up": Part(
            f"in a session's first {unit if warm_up == 1 else f'{warm_up} {unit}s'}", values < warm_up
        ),
        "middle_minutes": Part(
            f"from {unit} {third + first:.0f} to {two_thirds + first:.0f} of a session",
            (values >= third) & (values <= two_thirds),
        ),
        "slump": Part("in the middle third of each session", np.abs(through - 0.5) < 1 / 6),
        "late_cliff": Part(f"after {unit} {late + first:.0f} of a session", values > late),
        # The very last answer may be why the rater stopped.
        "session_end": Part("in the last tenth of each session", (through > 0.9) & (through < 1)),
    }
    parts = {
        name: part for name, part in parts.items() if SMALLEST_PART <= part.values.mean() <= 1 - SMALLEST_PART
    }
    if state == "minutes" and "since_pause" in log.tested:
        since = log.tested["since_pause"].to_numpy(dtype=float)
        fresh, tired = fresh_and_late(since[np.isfinite(since)])
        if (since < values).mean() >= SMALLEST_PART and tired > fresh:
            parts["since_pause"] = Part(
                f"after {tired:.0f} minutes without a pause", np.nan_to_num(since) / tired
            )
    return parts


@once_per_log
def share_of_own_session(log: Log) -> np.ndarray:
    """From 0 for a session's first judgment to 1 for its last."""
    position = log.judgments["position"]
    last = position.groupby(log.judgments["session"]).transform("max").clip(lower=1)
    return (position / last).loc[log.tested.index].to_numpy(dtype=float)


class ShapeTest:
    """The shapes along a panel's state, against one fit of it."""

    def __init__(self, log: Log, panel: Panel, regression: Regression, residuals: np.ndarray) -> None:
        self._log, self._panel, self._regression, self._residuals = log, panel, regression, residuals
        self._parts = session_parts(log, panel.state_name)

    def _values(self, name: ShapeName) -> np.ndarray:
        return self._parts[name].values[self._panel.places].astype(float)

    @cached_property
    def _off_the_line(self) -> np.ndarray:
        """A row a shape: what is left of it beside the item and the straight line."""

        def build() -> np.ndarray:
            centre = self._regression.absorber.item_mean if self._panel.within_item else np.mean
            state = self._panel.state - centre(self._panel.state)
            rows = np.empty((len(self._parts), len(state)), dtype=np.float32)
            for row, name in zip(rows, self._parts, strict=True):
                values = self._values(name) - centre(self._values(name))
                row[:] = values - state * (state @ values) / max(state @ state, 1e-12)
            return rows

        return self._panel.shared(("shapes", self._panel.state_name), build)

    def clearest(self, term: str, line: Coefficient, line_se: float) -> Shape | None:
        """The clearest departure from `line`, the term's straight change, if any passes ALPHA."""
        scores = (self._panel.terms[term] * self._residuals).astype(np.float32)
        rough = np.abs(self._off_the_line @ scores) / np.sqrt(self._off_the_line**2 @ scores**2 + 1e-12)
        fitted = [
            self._fit(name, term, line, line_se)
            for name, z in zip(self._parts, rough, strict=True)
            if z > WORTH_FITTING
        ]
        return min((shape for shape in fitted if shape and shape.p < ALPHA), key=lambda s: s.p, default=None)

    def _fit(self, name: ShapeName, term: str, line: Coefficient, line_se: float) -> Shape | None:
        panel, values = self._panel, self._values(name)
        column = values * panel.terms[term]
        added = self._regression.added(column, self._residuals)
        if added is None:
            return None
        found, _ = added
        size = found.value
        uncertainty = panel.clusters(found.influence, found.weights, self._regression.inflation)
        p = min(p_value(size, uncertainty) * len(self._parts), 1.0)

        # The part of the straight line that was this shape all along.
        loading = float(line.weights @ column)
        remaining = line.value - size * loading
        margin = uncertainty.half_width()
        if abs(remaining) < 2 * np.hypot(line_se, loading * uncertainty.se):
            size += remaining * np.cov(panel.state, values)[0, 1] / values.var()
            remaining = 0.0
        return Shape(name, self._parts[name].words, size, (size - margin, size + margin), p, remaining)

    def only_at_the_end(self, term: str, line: Coefficient) -> bool:
        """Whether nothing of a straight change is left before each session's closing stretch."""
        through = share_of_own_session(self._log)[self._panel.places]
        columns = np.array([(through > share) * self._panel.terms[term] for share in CLOSING_STRETCHES])
        left = self._regression.solve(list(columns))[1]
        before = line.net_of(columns, left, self._residuals)
        uncertainty = self._panel.clusters(
            before.weights * self._residuals, before.weights, self._regression.inflation
        )
        return before.value * line.value < 0 or p_value(before.value, uncertainty) >= ALPHA


def profile_of(log: Log, effect: Effect) -> pd.Series:
    """How far the effect puts each tested judgment from the settled level, in the effect's unit.

    Without a shape, that is the straight line, from 0 at the start of a session. With one, it is the shape and
    whatever line remains. After a warm-up, the settled level is the one at which the warm-up ends.
    """
    values = log.tested[effect.state].to_numpy(dtype=float)
    line, start, departure = effect.estimate, np.nanmin(values), np.zeros(len(values))
    if effect.shape is not None and effect.shape.found:
        part = session_parts(log, effect.state)[effect.shape.name].values
        line, departure = effect.shape.line, effect.shape.estimate * part
        if effect.shape.name == "warm_up":
            start = np.nanmax(values[part])
    along = np.nan_to_num((values - start) / (effect.late - effect.fresh))
    return pd.Series(line * along + departure, log.tested.index)
