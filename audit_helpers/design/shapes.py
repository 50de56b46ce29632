"""The parts of a session in which a measure may depart from its straight line."""

import numpy as np
import pandas as pd

from audit_helpers.design.design import fresh_and_late
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import Effect, ShapeName
from audit_helpers.model.panel import Part

# Minutes, or judgments where there is no clock. In short sessions it is the first fifth.
WARM_UP = 10
# A part of the session holds at least this share of the judgments, and leaves as much outside.
SMALLEST_PART = 0.03


@once_per_log
def session_parts(log: Log, state: str) -> dict[ShapeName, Part]:
    """The shapes that are tried along `minutes` or `position`, with a value for each tested judgment."""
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
