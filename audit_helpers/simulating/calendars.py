"""Simulated projects in which something changes with the date, the team or the session, or whose clocks mislead."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.simulating.world import Workflow

DAY_OF_CHANGE = 9


class GuidelineChange(Workflow):
    """From one day on, raters are told to give less weight to authenticity."""

    logits = -0.7

    def lean(self, work: pd.DataFrame) -> np.ndarray:
        return (self.logits * work["authenticity"] * (work["day"] >= DAY_OF_CHANGE)).to_numpy()


class ModelChange(Workflow):
    """From one day on, the responses come from a model whose warmer answers help less."""

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        new_model = work.groupby("item")["day"].min() >= DAY_OF_CHANGE
        return items.assign(quality=items["quality"] - 0.5 * items["authenticity"] * new_model)


class Crunch(Workflow):
    """Sessions grow longer and stress rises as the deadline nears."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        sessions = work.groupby("session")[["rater", "day"]].first()
        sessions["size"] = work["session"].value_counts()
        by_length = sessions.sort_values(["rater", "size"]).index
        day = pd.Series(sessions.sort_values(["rater", "day"])["day"].to_numpy(), by_length)
        work = work.assign(day=work["session"].map(day))
        rise = 5 * (work["day"] / work["day"].max() - 0.5)
        work["stress"] = (2 + 0.6 * work["stress"] + rise).round().clip(1, 9)
        work = work.sort_values(["rater", "day", "start", "position"], ignore_index=True)
        return work.assign(career=work.groupby("rater").cumcount())


@dataclass(frozen=True)
class DailySurvey(Workflow):
    """Stress is one figure a day for the whole team. Its mean moves from `first` to `last` through the project."""

    first: float = 5
    last: float = 5
    sd: float = 1.9

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        daily = rng.normal(np.linspace(self.first, self.last, work["day"].max() + 1), self.sd)
        return work.assign(stress=daily.round().clip(1, 9)[work["day"]])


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
        team = np.where(self.direction(work) > 0, "north", "south")
        return plain.assign(team=team) if self.logged else plain


class Breaks(Workflow):
    """A rest, too short to end the session, undoes the shift."""

    every = 25
    rest = 15

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        rests = work["minutes"] // self.every
        since_rest = work["minutes"] % self.every
        return work.assign(since_rest=since_rest, minutes=work["minutes"] + rests * self.rest)

    def tiredness(self, work: pd.DataFrame, straight: np.ndarray) -> np.ndarray:
        return (work["since_rest"].to_numpy() / self.every - 0.1) / 0.8


class Away(Workflow):
    """Raters leave for another client's queue, which the log does not show. They come back no fresher."""

    every = 25
    minutes = 40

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


class TwoTabs(Workflow):
    """Raters keep the next item open in another tab, so each duration covers two judgments."""

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        before = work.groupby("session")["duration"].shift(fill_value=0)
        return plain.assign(duration=plain["duration"] + before)
