"""Fit a budget of second looks into work that goes on anyway, and find the power that it buys."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.design.shift import estimate_shift
from audit_helpers.errors import InputError
from audit_helpers.log.log import Log
from audit_helpers.model.power import Precision
from audit_helpers.tools.plan.rehearsal import CannotBeSettled, Rehearsed, rehearse_log
from audit_helpers.tools.plan.request import Request
from audit_helpers.tools.plan.second_looks import SHORTEST_SESSION, schedule_second_looks, with_second_looks
from audit_helpers.tools.plan.team import learn_team

# Multiples of the budget, for the curve of power.
OTHER_BUDGETS = (0, 0.5, 2)
REHEARSED_JUDGMENTS, MOST_REHEARSALS = 300_000, 20


@dataclass(frozen=True, eq=False)
class SecondLookPlan(Rehearsed):
    log: Log
    schedule: pd.DataFrame
    """As `schedule_second_looks` gives it."""
    asked: int
    """The second looks in the budget. The schedule has fewer if the log runs out of pairs."""
    other_budgets: dict[int, Precision | None]
    """By the number of second looks. None where the audit could give no verdict."""

    @property
    def share(self) -> float:
        return len(self.schedule) / len(self.log.judgments)

    @property
    def hours(self) -> float:
        return len(self.schedule) * self.team.seconds / 3600

    @property
    def power_without(self) -> float:
        """Of the log as it stands."""
        return self._power_of(self.other_budgets[0])

    def power_by_size(self) -> pd.DataFrame:
        """Columns `second_looks` and `power`."""
        precisions = sorted((self.other_budgets | {len(self.schedule): self.precision}).items())
        rows = [(count, self._power_of(precision)) for count, precision in precisions]
        return pd.DataFrame(rows, columns=["second_looks", "power"])

    def _power_of(self, precision: Precision | None) -> float:
        if precision is None:
            return 0.0
        return precision.chance_of_support(self.request.shift, self.settings.smallest_effect)


def plan_second_looks(request: Request, log: Log, effort: float = 1.0) -> SecondLookPlan:
    """`log.settings` holds the threshold to pre-register. `effort` scales the rehearsals."""
    settings, team = log.settings, learn_team(log)
    if reason := estimate_shift(log, [settings.style]).missing.get(settings.style):
        raise InputError(f"Second looks would not make this log testable. {reason}")
    asked = request.count_second_looks(len(log.judgments))
    times = effort * min(REHEARSED_JUDGMENTS / len(log.judgments), MOST_REHEARSALS)

    def scheduled(count: int) -> pd.DataFrame:
        return schedule_second_looks(log, count, np.random.default_rng([settings.seed, 0]))

    def measured(schedule: pd.DataFrame) -> Precision:
        rng = np.random.default_rng([settings.seed, 1])
        return rehearse_log(with_second_looks(log, schedule, rng), team, request.shift, round(times), rng)

    schedule = scheduled(asked)
    if schedule.empty:
        raise InputError(
            f"No {log.item_word} of this log can be given a second look. That takes one with a single rater, and "
            "another rater of the same team and language who still works sessions of "
            f"{SHORTEST_SESSION} judgments or more. Audit the log as it is, or leave out --second-looks "
            "to plan a study."
        )
    try:
        precision = measured(schedule)
    except CannotBeSettled as problem:
        raise InputError(
            f"With {len(schedule):,} second looks, the audit could still give no verdict. {problem} "
            "Give a larger --second-looks, or leave it out to plan a study."
        ) from None
    others: dict[int, Precision | None] = {}
    for other in (scheduled(round(multiple * len(schedule))) for multiple in OTHER_BUDGETS):
        if len(other) != len(schedule):
            try:
                others[len(other)] = measured(other)
            except CannotBeSettled:
                others[len(other)] = None
    return SecondLookPlan(
        request=request,
        settings=settings,
        team=team,
        precision=precision,
        log=log,
        schedule=schedule,
        asked=asked,
        other_budgets=others,
    )
