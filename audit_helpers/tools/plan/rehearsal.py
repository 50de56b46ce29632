"""Have simulated raters follow a schedule, and see how precisely the audit's own estimator measures them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from audit_helpers.design.shift import estimate_shift, separate_from_hour
from audit_helpers.errors import InputError
from audit_helpers.log.build import build_log
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect
from audit_helpers.model.power import Precision
from audit_helpers.reading import Reading
from audit_helpers.scoring.styles import STYLES
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.raters import RehearsalRaters
from audit_helpers.tools.plan.request import Request
from audit_helpers.tools.plan.team import Team

# With fewer rehearsed judgments than this, the estimator's gain is too noisy to go by.
JUDGMENTS_FOR_GAIN = 100_000
LEAST_Z = 0.1
PACE_SPREAD, DURATION_SPREAD = 0.2, 0.5


@dataclass(frozen=True, eq=False)
class Rehearsed:
    """What every plan knows of its power."""

    request: Request
    settings: Settings
    """To audit the finished work with."""
    team: Team
    precision: Precision

    @property
    def power(self) -> float:
        return self.precision.chance_of_support(self.request.shift, self.settings.smallest_effect)

    @property
    def shift_found(self) -> float:
        return self.precision.shift_found(self.request.power, self.settings.smallest_effect)

    def power_by_shift(self) -> pd.DataFrame:
        """Columns `shift` and `power`, for the work as planned."""
        shifts = np.linspace(0, 1.6 * max(self.request.shift, self.shift_found), 49)
        power = [self.precision.chance_of_support(shift, self.settings.smallest_effect) for shift in shifts]
        return pd.DataFrame({"shift": shifts, "power": power})


class CannotBeSettled(Exception):
    """Most rehearsals gave no estimate that could carry a verdict. The message says why."""


def rehearse(
    schedule: pd.DataFrame,
    measures: pd.DataFrame,
    team: Team,
    shift: float,
    settings: Settings,
    times: int,
    rng: np.random.Generator,
) -> Precision:
    """The precision of P2 over several simulated studies. `measures` has a row for each pair of the schedule."""
    try:
        return rehearse_log(_blank_log(schedule, measures, team, settings, rng), team, shift, times, rng)
    except CannotBeSettled:
        raise InputError(
            f"The audit could not test a study of {len(schedule):,} judgments with {team.ties:.0%} ties. "
            "Give a larger --budget, a larger share of --contrasting pairs, or a past log with fewer ties."
        ) from None


def rehearse_log(blank: Log, team: Team, shift: float, times: int, rng: np.random.Generator) -> Precision:
    """The precision of P2 when simulated raters answer this log's judgments, about `times` over."""
    raters, style, rounds = RehearsalRaters(blank, team), blank.settings.style, max(times // 2, 1)
    effects: list[Effect] = []
    gains, scores, why_not = [], [], ""
    for seed in rng.integers(2**32, size=rounds):
        # The same luck, with the shift one way and the other: the estimates then differ by the shift alone.
        both = []
        for sign in (1, -1):
            log = raters.judge(sign * shift, np.random.default_rng(seed))
            found = separate_from_hour(log, estimate_shift(log, [style]))
            if style in found.missing:
                why_not = str(found.missing[style])
            elif obstacle := found.effects[style].obstacle:
                why_not = str(obstacle)
            else:
                both.append(found.effects[style])
                if found.design and found.design.checked:
                    scores.append(sign * _z_of_weakest_test(found.effects[style]))
        effects += both
        if len(both) == 2:
            gains.append((both[0].estimate - both[1].estimate) / (2 * shift))
    if len(effects) < rounds:
        raise CannotBeSettled(why_not)
    se = float(np.sqrt(np.mean([effect.uncertainty.se**2 for effect in effects])))
    # Of the direction that is harder to show.
    allowance = float(np.abs([effect.allowance for effect in effects]).mean(axis=0).max())
    if scores:
        # One test stands for the two that thin overlap must pass. It is given the standard error that yields
        # their mean z. Half of the rehearsals, those in the harder direction, gave up the allowance.
        return Precision(
            se=max((shift - allowance / 2) / max(float(np.mean(scores)), LEAST_Z), se), allowance=allowance
        )
    return Precision(
        se=se,
        df=float(stats.hmean([effect.uncertainty.df for effect in effects])),
        allowance=allowance,
        gain=float(np.mean(gains)) if 2 * len(gains) * len(blank.tested) >= JUDGMENTS_FOR_GAIN else 1.0,
    )


def _z_of_weakest_test(effect: Effect) -> float:
    """Signed as the estimate is, and beyond ±1.96 only if the whole log and the second looks both show a shift."""
    p = max(effect.p, effect.confirmation.p) if effect.confirmation else effect.p
    return float(np.sign(effect.estimate) * stats.norm.isf(max(p, 1e-300) / 2))


def work_times(schedule: pd.DataFrame, seconds: float, rng: np.random.Generator) -> pd.DataFrame:
    """A simulated `time` and `duration` for each judgment, with a session a day."""
    pace = rng.normal(0, PACE_SPREAD, schedule["rater"].max() + 1)[schedule["rater"]]
    spread = np.exp(pace + rng.normal(0, DURATION_SPREAD, len(schedule)))
    duration = pd.Series(seconds * spread / spread.mean(), schedule.index)
    elapsed = duration.groupby([schedule["rater"], schedule["session"]]).cumsum()
    since = (schedule["session"] * 24 + schedule["start_hour"]) * 3600 + elapsed
    time = pd.Timestamp("2026-03-02", tz="UTC") + pd.to_timedelta(since, unit="s").dt.round("ms")
    return pd.DataFrame({"time": time, "duration": duration})


def _blank_log(
    schedule: pd.DataFrame, measures: pd.DataFrame, team: Team, settings: Settings, rng: np.random.Generator
) -> Log:
    if settings.style not in STYLES:  # Its scores are known by now, so it needs no definition.
        own = {f"custom_{side}": measures[f"{settings.style}_{side}"] for side in ("first", "second")}
        measures, settings = measures.assign(**own), replace(settings, style="custom")
    pair, swapped = schedule["pair"].to_numpy(), schedule["swapped"].to_numpy()
    numbers = np.arange(len(measures), dtype="uint64")
    sided = measures.assign(key_first=2 * numbers, key_second=2 * numbers + 1, empty_first=0, empty_second=0)
    plain_names = {"key": "key", "custom": "style"}
    if "emotional_first" not in sided:
        plain_names["authenticity"] = "authenticity"
    columns = {}
    for name in (column.removesuffix("_first") for column in sided if column.endswith("_first")):
        first, second = (sided[f"{name}_{side}"].to_numpy()[pair] for side in ("first", "second"))
        plain = plain_names.get(name, f"text_{name}")
        columns[f"{plain}_a"] = np.where(swapped, second, first)
        columns[f"{plain}_b"] = np.where(swapped, first, second)
    judgments = work_times(schedule, team.seconds, rng).assign(
        rater=schedule["rater"],
        session=schedule["session"].astype(str),
        choice="a",
        dimension="overall",
        **columns,
    )
    return build_log(Reading.of(judgments), pd.DataFrame(), replace(settings, styles={}))
