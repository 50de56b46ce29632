"""Have simulated raters follow a schedule, and see how precisely the audit's own estimator measures them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from audit_helpers.errors import InputError
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.power import Precision
from audit_helpers.estimating.shift import estimate_shift, separate_from_hour
from audit_helpers.measuring.gaps import standard_gap
from audit_helpers.measuring.log import Log, build_log
from audit_helpers.reading import Reading
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.team import Team

# Assumed, since few logs could show them. Raters' own tastes and sides have this SD, beside a noise with an SD
# of 1; the shift differs between raters by this share of itself.
OWN_HABITS, OWN_SHIFT = 0.1, 0.5
# With fewer rehearsed judgments than this, the estimator's gain is too noisy to go by.
JUDGMENTS_FOR_GAIN = 100_000
PACE_SPREAD, DURATION_SPREAD = 0.2, 0.5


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
    blank = _blank_log(schedule, measures, team, settings, rng)
    raters = _Raters(blank, team)
    effects: list[Effect] = []
    gains = []
    for seed in rng.integers(2**32, size=max(times // 2, 1)):
        # The same luck, with the shift one way and the other: the estimates then differ by the shift alone.
        logs = (raters.judge(sign * shift, np.random.default_rng(seed)) for sign in (1, -1))
        shifts = (separate_from_hour(log, estimate_shift(log, [settings.style])) for log in logs)
        both = [effect for found in shifts for effect in found.effects.values()]
        effects += both
        if len(both) == 2:
            gains.append((both[0].estimate - both[1].estimate) / (2 * shift))
    if 2 * len(effects) < times:
        raise InputError(
            f"The audit could not test a study of {len(schedule):,} judgments with {team.ties:.0%} ties. "
            "Give a larger --budget, a larger share of --contrasting pairs, or a past log with fewer ties."
        )
    allowances = np.abs([effect.allowance for effect in effects]).mean(axis=0)
    return Precision(
        se=float(np.sqrt(np.mean([effect.uncertainty.se**2 for effect in effects]))),
        df=float(stats.hmean([effect.uncertainty.df for effect in effects])),
        allowance=float(allowances.max()),  # of the direction that is harder to show
        gain=float(np.mean(gains)) if 2 * len(gains) * len(schedule) >= JUDGMENTS_FOR_GAIN else 1.0,
    )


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
    return build_log(Reading.of(judgments), pd.DataFrame(), settings)


class _Raters:
    """Each picks the first response when its lead in style and merit, plus normal noise, is above zero."""

    def __init__(self, blank: Log, team: Team) -> None:
        self.blank, self.ties, minutes = blank, team.ties, blank.tested["minutes"]
        self.gap = gap = standard_gap(blank, blank.settings.style).fillna(0).to_numpy()
        fresh, late = minutes.quantile([0.1, 0.9])
        self.state = ((minutes - minutes.mean()) / (late - fresh)).to_numpy()

        # Find the weights of style and merit that give the team's taste and agreement on these very pairs.
        gaps = np.quantile(gap, (np.arange(400) + 0.5) / 400)[:, None]
        merits = special.ndtri((np.arange(25) + 0.5) / 25)
        noise = np.sqrt(1 + OWN_HABITS**2 * (1 + gaps**2))

        def misfit(weights: np.ndarray) -> list[float]:
            lean = special.ndtr((weights[0] * gaps + weights[1] * merits) / noise) - 0.5
            taste = np.mean(gaps * lean) / max(np.mean(gaps**2), 1e-9)
            return [taste - team.taste, 0.5 + 2 * np.mean(lean**2) - team.agreement]

        self.taste, self.merit = optimize.least_squares(misfit, [0.0, 1.0], bounds=([-3, 0.05], [3, 5])).x
        density = stats.norm.pdf(
            self.taste * gap, scale=np.sqrt(1 + self.merit**2 + OWN_HABITS**2 * (1 + gap**2))
        )
        self.points_a_unit = 100 * max(1 - team.ties, 0.1) * np.average(density, weights=gap**2 + 1e-12)

    def judge(self, shift: float, rng: np.random.Generator) -> Log:
        judgments, count = self.blank.tested, len(self.gap)
        rater, item, side = (judgments[name].to_numpy() for name in ("rater", "item", "side"))
        own_taste, own_side, own_shift = rng.normal(size=(3, rater.max() + 1))
        own_shift -= own_shift.mean()
        moved = shift / self.points_a_unit * (1 + OWN_SHIFT * own_shift[rater]) * self.state
        lean = (
            self.gap * (self.taste + OWN_HABITS * own_taste[rater] + moved)
            + OWN_HABITS * own_side[rater] * side
        )
        lean += rng.normal(0, self.merit, item.max() + 1)[item] + rng.normal(size=count)
        first = np.where(rng.random(count) < self.ties, 0.5, lean > 0)
        for_a = np.where(side > 0, first, 1 - first)
        choice = pd.array(["b", "tie", "a"], dtype="str").take((2 * for_a).astype(int))
        return replace(self.blank, every_dimension=judgments.assign(first=first, choice=choice))
