"""Simulated projects in which something changes with the date, the team or the session, or whose clocks mislead."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.simulating.world import Workflow

DAY_OF_CHANGE = 9


def _in_working_order(work: pd.DataFrame) -> pd.DataFrame:
    work = work.sort_values(["rater", "day", "start", "position"], ignore_index=True)
    return work.assign(career=work.groupby("rater").cumcount())


@dataclass(frozen=True)
class GuidelineChange(Workflow):
    """From one day on, raters are told to give less weight to authenticity."""

    logits: float = -0.7

    def lean(self, work: pd.DataFrame) -> np.ndarray:
        return (self.logits * work["authenticity"] * (work["day"] >= DAY_OF_CHANGE)).to_numpy()


@dataclass(frozen=True)
class ModelChange(Workflow):
    """From one day on, the responses come from a model whose warmer answers help less."""

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        new_model = work.groupby("item")["day"].min() >= DAY_OF_CHANGE
        return items.assign(quality=items["quality"] - 0.5 * items["authenticity"] * new_model)


@dataclass(frozen=True)
class Crunch(Workflow):
    """Sessions grow longer and stress rises as the deadline nears."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        sessions = work.groupby("session").agg(
            rater=("rater", "first"), day=("day", "first"), size=("day", "size")
        )
        by_length = sessions.sort_values(["rater", "size"]).index
        day = pd.Series(sessions.sort_values(["rater", "day"])["day"].to_numpy(), by_length)
        work = work.assign(day=work["session"].map(day))
        rise = 5 * (work["day"] / work["day"].max() - 0.5)
        return _in_working_order(work.assign(stress=(2 + 0.6 * work["stress"] + rise).round().clip(1, 9)))


@dataclass(frozen=True)
class DailySurvey(Workflow):
    """Stress is one figure a day for the whole team."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        daily = rng.normal(5, 1.9, work["day"].max() + 1).round().clip(1, 9)
        return work.assign(stress=daily[work["day"]])


@dataclass(frozen=True)
class RisingDailySurvey(Workflow):
    """The team's one figure a day climbs through the project."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        days = work["day"].max() + 1
        daily = (np.linspace(2.5, 7.5, days) + rng.normal(0, 0.8, days)).round().clip(1, 9)
        return work.assign(stress=daily[work["day"]])


@dataclass(frozen=True)
class Turnover(Workflow):
    """Raters join one after another and soon leave. Later hires work longer sessions, with another taste."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        joined = (15 * work["stamina"].rank(method="dense", pct=True)).astype(int)
        days_worked = work["session"] - work.groupby("rater")["session"].transform("min")
        return work.assign(day=joined + days_worked)

    def lean(self, work: pd.DataFrame) -> np.ndarray:
        return (-0.4 * work["stamina"] * work["authenticity"]).to_numpy()


@dataclass(frozen=True)
class Teams(Workflow):
    """Two teams, which planted effects move in opposite ways. The log may not name them."""

    logged: bool = True

    def direction(self, work: pd.DataFrame) -> np.ndarray:
        return np.where(work["rater"] % 2 == 0, 1.0, -1.0)

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        if not self.logged:
            return plain
        return plain.assign(team=np.where(work["rater"] % 2 == 0, "north", "south"))


@dataclass(frozen=True)
class Breaks(Workflow):
    """A rest, too short to end the session, undoes the shift."""

    every: float = 25
    rest: float = 15

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        rests = work["minutes"] // self.every
        return work.assign(
            since_rest=work["minutes"] % self.every, minutes=work["minutes"] + rests * self.rest
        )

    def tiredness(self, work: pd.DataFrame, straight: np.ndarray) -> np.ndarray:
        return (work["since_rest"].to_numpy() / self.every - 0.1) / 0.8


@dataclass(frozen=True)
class Away(Workflow):
    """Raters leave for another client's queue, which the log does not show. They come back no fresher."""

    every: float = 25
    minutes: float = 40

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        stint = self.every * rng.uniform(0.7, 1.3, work["session"].max() + 1)[work["session"]]
        return work.assign(minutes=work["minutes"] + self.minutes * (work["minutes"] // stint))


@dataclass(frozen=True)
class Curved(Workflow):
    """The shift follows no straight line."""

    shape: Literal["warm-up", "slump", "cliff"]

    def tiredness(self, work: pd.DataFrame, straight: np.ndarray) -> np.ndarray:
        minutes = work["minutes"].to_numpy()
        if self.shape == "warm-up":
            return np.exp(-minutes / 6)
        if self.shape == "cliff":
            return (minutes > np.quantile(minutes, 0.9)).astype(float)
        through = minutes / work.groupby("session")["minutes"].transform("max").clip(lower=1).to_numpy()
        return (np.abs(through - 0.5) < 1 / 6).astype(float)


@dataclass(frozen=True)
class BatchedUploads(Workflow):
    """The client uploads every so many minutes, and each judgment gets the time at which it arrived."""

    every: float = 35
    seconds_apart: float = 5
    durations: bool = True

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        finished = work["minutes"] + work["duration"] / 60
        upload = np.ceil(finished / self.every)
        place = work.groupby([work["session"], upload]).cumcount()
        delay = 60 * (upload * self.every - finished) + self.seconds_apart * place
        plain = plain.assign(time=plain["time"] + pd.to_timedelta(delay.round(), unit="s"))
        return plain if self.durations else plain.drop(columns="duration")


@dataclass(frozen=True)
class TwoTabs(Workflow):
    """Raters keep the next item open in another tab, so each duration covers two judgments."""

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        before = work.groupby("session")["duration"].shift(fill_value=0)
        return plain.assign(duration=plain["duration"] + before)
