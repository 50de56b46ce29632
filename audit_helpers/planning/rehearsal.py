"""Have simulated raters follow a schedule, and see how precisely the audit's own estimator measures them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from audit_helpers.errors import InputError
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.power import Precision
from audit_helpers.estimating.shift import estimate_shift, separate_from_hour
from audit_helpers.measuring.gaps import standard_gap
from audit_helpers.measuring.log import Log, build_log
from audit_helpers.planning.team import Team
from audit_helpers.reading import read_log
from audit_helpers.settings import Settings

# Assumed, since few logs could show them. Raters' own tastes and sides have this SD, on a scale where all that
# decides a choice has an SD of 1; the shift differs between raters by this share of itself.
OWN_HABITS, OWN_SHIFT = 0.1, 0.5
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
    effects: list[Effect] = []
    for turn in range(times):
        log = _with_choices(blank, team, shift * (-1) ** turn, rng)
        found = separate_from_hour(log, estimate_shift(log, [settings.style]))
        effects += found.effects.values()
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
    reading = read_log(pd.DataFrame({"rater": ["simulated"], "choice": ["a"]}), Settings())
    return build_log(replace(reading, judgments=judgments), pd.DataFrame(), settings)


def _with_choices(blank: Log, team: Team, shift: float, rng: np.random.Generator) -> Log:
    """A rater picks the first response when a normal variable of variance 1 is above zero."""
    judgments = blank.tested
    gap = standard_gap(blank, blank.settings.style).fillna(0).to_numpy()
    rater, item = judgments["rater"].to_numpy(), judgments["item"].to_numpy()
    fresh, late = judgments["minutes"].quantile([0.1, 0.9])
    state = ((judgments["minutes"] - judgments["minutes"].mean()) / (late - fresh)).to_numpy()

    # Two such variables that correlate r have the same sign with chance 1/2 + arcsin(r)/π.
    shared = np.clip(np.sin(np.pi * (team.agreement - 0.5)), 0.0, 0.95)
    taste = np.clip(team.taste / stats.norm.pdf(0), -0.9, 0.9)
    merit = max(shared - taste**2 * np.mean(gap**2), 0.0)
    noise = max(1 - merit - taste**2 * np.mean(gap**2) - 2 * OWN_HABITS**2, 0.02)
    moved = shift / 100 / max(1 - team.ties, 0.1) / np.average(stats.norm.pdf(taste * gap), weights=gap**2)

    own_taste, own_side, own_shift = rng.normal(size=(3, rater.max() + 1))[:, rater]
    lean = gap * (taste + OWN_HABITS * own_taste + moved * (1 + OWN_SHIFT * own_shift) * state)
    lean += OWN_HABITS * own_side * judgments["side"].to_numpy()
    lean += rng.normal(0, np.sqrt(merit), item.max() + 1)[item] + rng.normal(0, np.sqrt(noise), len(gap))
    first = np.where(rng.random(len(gap)) < team.ties, 0.5, lean > 0)
    for_a = np.where(judgments["side"] > 0, first, 1 - first)
    choice = pd.array(["b", "tie", "a"], dtype="str").take((2 * for_a).astype(int))
    return replace(blank, every_dimension=judgments.assign(first=first, choice=choice))
