"""Find the smallest study that gives the power asked for."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.model.power import Precision
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.answers import UNGRADED
from audit_helpers.tools.plan.pairs import Pairs, as_scheduled
from audit_helpers.tools.plan.rehearsal import Rehearsed, rehearse
from audit_helpers.tools.plan.request import FEWEST_RATERS, MOST_JUDGMENTS, Request
from audit_helpers.tools.plan.schedule import Shape, write_schedule
from audit_helpers.tools.plan.team import Team

# Practice can be held fixed only with a second session. Raters count for more than further sessions do.
FEWEST_SESSIONS, USUAL_SESSIONS, ENOUGH_RATERS = 2, 4, 30
SMALLEST_SESSION = 10
MOST_OVERLAP = 10
# Where the search starts: about the standard error, in points, that one contrasting judgment would give.
SE_OF_ONE = 150.0
SEARCH_ROUNDS, CLOSE_ENOUGH = 7, 0.2
REHEARSED_JUDGMENTS, MOST_REHEARSALS = 300_000, 40


@dataclass(frozen=True, eq=False)
class Plan(Rehearsed):
    """A study."""

    pairs: Pairs
    shape: Shape
    schedule: pd.DataFrame
    chosen: pd.Index
    """The row of `pairs` behind each pair of the schedule."""
    answers: tuple[str, ...] = tuple(UNGRADED)
    """What raters choose from."""

    @property
    def judgments_needed(self) -> float:
        return self.shape.judgments * _times(self.precision, self.request, self.settings)

    @property
    def contrasting(self) -> float:
        return float(self.pairs.measures.loc[self.chosen, "contrasting"].mean())

    @property
    def session_minutes(self) -> float:
        return self.shape.session_size * self.team.seconds / 60

    @property
    def hours(self) -> float:
        return self.shape.judgments * self.team.seconds / 3600

    def power_by_size(self) -> pd.DataFrame:
        """Columns `judgments`, `raters` (each doing as much as planned) and `power`."""
        needed = self.judgments_needed / self.shape.judgments
        widest = 2 * max(1.0, needed if math.isfinite(needed) else 1.0)
        raters = np.unique(np.linspace(FEWEST_RATERS / 2, widest * self.shape.raters, 40).round()).astype(int)
        times = raters / self.shape.raters
        shift, smallest = self.request.shift, self.settings.smallest_effect
        power = [self.precision.with_data(each).chance_of_support(shift, smallest) for each in times]
        work = self.shape.sessions * self.shape.session_size
        return pd.DataFrame({"judgments": raters * work, "raters": raters, "power": power})


def plan_study(request: Request, team: Team, pairs: Pairs, settings: Settings, effort: float = 1.0) -> Plan:
    """Rehearse a study, resize it by its precision, and repeat until it settles.

    Of `settings`, the styles, smallest effect, session gap and seed carry over. `effort` scales the rehearsals.
    """
    settings = Settings(
        style=settings.style,
        styles=as_scheduled(settings.styles),
        smallest_effect=settings.smallest_effect,
        session_gap=settings.session_gap,
        seed=settings.seed,
        random_order=True,
        columns={"rater": "rater"},
    )
    given = {name: value for name in ("seconds", "session_minutes") if (value := getattr(request, name))}
    team = replace(team, **given, learned=tuple(name for name in team.learned if name not in given))

    def scheduled(shape: Shape) -> tuple[pd.DataFrame, pd.Index]:
        rng = np.random.default_rng([settings.seed, 0])
        return write_schedule(shape, rng), pairs.draw(shape.pairs, request.contrasting, rng)

    def measured(shape: Shape, share: float) -> Precision:
        schedule, chosen = scheduled(shape)
        times = max(round(share * min(REHEARSED_JUDGMENTS / shape.judgments, MOST_REHEARSALS)), 2)
        rng = np.random.default_rng([settings.seed, 1])
        return rehearse(schedule, pairs.measures.loc[chosen], team, request.shift, settings, times, rng)

    shape, settled, stride, last_growth = _first_shape(request, team, pairs, settings), False, 1.0, 1.0
    for left in reversed(range(SEARCH_ROUNDS)):
        thorough = settled or not left
        precision = measured(shape, effort if thorough else effort / 5)
        times = min(_times(precision, request, settings), 4)
        resized = _resized(shape, shape.judgments * times, request)
        growth = resized.judgments / shape.judgments
        if thorough and abs(growth - 1) <= CLOSE_ENOUGH:
            shape, precision = resized, precision.with_data(growth)
            break
        # Precision can grow faster than the data, as guessing gets measurable. Full steps would then overshoot.
        stride /= 2 if (growth - 1) * (last_growth - 1) < -CLOSE_ENOUGH else 1
        if left:
            stepped = _resized(shape, shape.judgments * times**stride, request)
            shape, settled, last_growth = stepped, abs(growth - 1) <= CLOSE_ENOUGH or left <= 3, growth
    schedule, chosen = scheduled(shape)
    return Plan(
        request=request,
        settings=settings,
        team=team,
        precision=precision,
        pairs=pairs,
        shape=shape,
        schedule=schedule,
        chosen=chosen,
    )


def _times(precision: Precision, request: Request, settings: Settings) -> float:
    return precision.times_the_data(request.shift, request.power, settings.smallest_effect)


def _overlap(team: Team) -> int:
    """Guessing is measured from a pair's other raters, so the less they agree, the more it takes.

    Enough that those beyond the two compared hold about as much signal as noise; even, so that sides balance.
    """
    correlation = max(team.correlation, 0.01)
    return min(2 * math.ceil(1 + 0.5 / correlation), MOST_OVERLAP)


def _first_shape(request: Request, team: Team, pairs: Pairs, settings: Settings) -> Shape:
    wanted = _times(Precision(SE_OF_ONE), request, settings) / request.contrasting
    if wanted > MOST_JUDGMENTS and (request.budget or math.inf) > MOST_JUDGMENTS:
        raise InputError(
            f"This would take roughly {float(f'{wanted:.2g}'):,.0f} judgments, and a plan holds {MOST_JUDGMENTS:,} "
            "at most. Give a larger --shift, or a --budget."
        )
    overlap, most_pairs = request.overlap or _overlap(team), pairs.most(request.contrasting)
    raters = request.raters or max(FEWEST_RATERS, overlap)
    budget = min(request.budget or MOST_JUDGMENTS, MOST_JUDGMENTS)
    smallest = max(SMALLEST_SESSION, overlap)
    if budget < (least := raters * FEWEST_SESSIONS * smallest):
        raise InputError(
            f"--budget is {budget:,} judgments, but the smallest study of {raters:,} raters takes {least:,}. Give more."
        )
    size = round(60 * team.session_minutes / team.seconds)
    size = min(size, budget // (raters * FEWEST_SESSIONS), (most_pairs or budget) // FEWEST_SESSIONS)
    size = max(size, smallest)
    if most_pairs and most_pairs < FEWEST_SESSIONS * size:
        raise InputError(
            f"{most_pairs} pairs are too few for an --overlap of {overlap}. Lower it, or give more."
        )
    sessions = int(np.clip(min(wanted, budget) // (ENOUGH_RATERS * size), FEWEST_SESSIONS, USUAL_SESSIONS))
    sessions = min(sessions, (most_pairs or budget) // size, budget // (raters * size))
    return _resized(Shape(raters, sessions, size, overlap, most_pairs), wanted, request)


def _resized(shape: Shape, judgments: float, request: Request) -> Shape:
    """With more or fewer raters, or sessions if the raters are given. Never over the budget."""
    budget = min(request.budget or MOST_JUDGMENTS, MOST_JUDGMENTS)
    if request.raters:
        step = shape.raters * shape.session_size
        most = min(budget // step, (shape.most_pairs or budget) // shape.session_size)
        return replace(shape, sessions=max(min(math.ceil(judgments / step), most), FEWEST_SESSIONS))
    step = shape.sessions * shape.session_size
    raters = min(math.ceil(judgments / step), budget // step)
    return replace(shape, raters=max(raters, FEWEST_RATERS, shape.least_overlap))
