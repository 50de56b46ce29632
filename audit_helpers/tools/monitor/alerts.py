"""An alert is a run of periods in which one sign showed."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor.fitting import Series

AlertKind = Literal["shift", "overload", "speed", "two_sessions", "changed_rows", "effort"]
"""The last is only ever shown, and is in no table of alerts."""
RECENT = 2
"""A sign is still there if it showed in one of this many latest periods: the very latest may be part-filled."""


@dataclass(frozen=True, kw_only=True)
class Alert:
    kind: AlertKind
    raised: int
    last_seen: int
    message: str
    """Of the period in which it was last seen, like `effect`."""
    dimension: str = ""
    team: str = ""
    measure: str = ""
    along: str = ""
    effect: Effect | None = None
    active: bool = False

    @property
    def series(self) -> Series:
        return Series(self.dimension, self.team, self.measure, self.along)

    @property
    def subject(self) -> str:
        """What the alert is about, whenever it is raised."""
        rising = self.effect is not None and self.effect.estimate > 0
        parts = [self.kind, self.dimension, self.team, self.measure, self.along, bool(rising)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def sign(kind: AlertKind, period: int, message: str, team: str = "") -> Alert:
    return Alert(kind=kind, raised=period, last_seen=period, message=message, team=team)


def join_signs(signs: Iterable[Alert], counted: Sequence[int]) -> list[Alert]:
    """One alert for each run of a subject's signs.

    Only the `counted` periods, in which a sign could have shown, can end a run.
    """
    runs: dict[str, list[Alert]] = {}
    for seen in sorted(signs, key=lambda seen: seen.raised):
        earlier = runs.setdefault(seen.subject, [])
        if earlier and sum(earlier[-1].last_seen < period < seen.raised for period in counted) < RECENT:
            seen = replace(seen, raised=earlier.pop().raised)
        earlier.append(replace(seen, active=sum(period > seen.last_seen for period in counted) < RECENT))
    return [alert for run in runs.values() for alert in run]
