"""What the pauses in a log show about how long a break must be."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log, once_per_log

SHORTEST_PAUSE, LONGEST_PAUSE = 5.0, 120.0
FEWEST_PAUSES = 30
# A break works if it surely takes back more than this share of the shift that had built up.
RECOVERED = 0.5


@dataclass(frozen=True)
class Break:
    minutes: float
    works: bool | None
    """None where the log cannot tell. `minutes` is then the pause that starts a new session."""


@once_per_log
def find_break(log: Log, member: Member) -> Break:
    """The shorter of two kinds of pause that works: those within a session, and those between close sessions."""
    assumed = Break(log.settings.session_gap, None)
    # The test needs a straight line over everyone, to say how much had built up.
    if member.state != "minutes" or member.shape is not None or member.by is not None:
        return assumed
    needed = log.judgments.filter(["rater", "time", "position", "session", "minutes", "duration"])
    work = needed.dropna(subset=["minutes"]).sort_values(["rater", "time", "position"])
    earlier = work.groupby("rater")[["time", "minutes", "session"]].shift()
    between = (work["time"] - earlier["time"]).dt.total_seconds() / 60
    pause = between - (work.get("duration", pd.Series(np.nan, work.index)) / 60).fillna(between.median())
    paused, same_session = pause.between(SHORTEST_PAUSE, LONGEST_PAUSE), work["session"] == earlier["session"]
    for within in (True, False):
        resumed = paused & (same_session == within)
        if resumed.sum() < FEWEST_PAUSES:
            continue
        # A session's clock runs through a pause within it, and starts again after a pause between two.
        built_up = work["minutes"] if within else earlier["minutes"]
        carried = built_up.where(resumed).groupby(work["session"]).ffill().fillna(0)
        with_pauses = replace(log, every_dimension=log.judgments.assign(before_pause=carried))
        effect = estimate_shift(with_pauses, [member.measure], "before_pause").effects.get(member.measure)
        if effect is None or effect.obstacle:
            continue
        whole = member.estimate * (effect.late - effect.fresh) / (member.late - member.fresh)
        recovered = (not within) - np.array(effect.interval()) / whole
        minutes = 5.0 * np.ceil(pause[resumed].median() / 5)
        if recovered.min() > RECOVERED:
            return Break(minutes, True)
        if recovered.max() < RECOVERED and not within:
            return Break(minutes, False)
    return assumed
