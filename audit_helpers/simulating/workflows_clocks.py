"""Simulated tools whose clocks do not say when the work was done."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.simulating.workflow import Workflow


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
