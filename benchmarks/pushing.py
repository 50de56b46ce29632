"""Ways in which a simulated team's process is pushed. Each changes the rows of a plain table that `when` marks."""

import numpy as np
import pandas as pd


def overloaded(log: pd.DataFrame, when: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Twice the work, as the other rows lose the second half of each session."""
    session = log.groupby("session")["time"]
    return log[when | (session.rank() <= session.transform("size") / 2)]


def clicking_through(log: pd.DataFrame, when: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """One rater takes one or two seconds a judgment."""
    rows = when & (log["rater"] == rng.choice(log["rater"].unique()))
    seconds = pd.Series(rng.integers(1, 3, len(log)), log.index, dtype=float)
    elapsed = pd.to_timedelta(seconds.groupby(log["session"]).cumsum(), unit="s")
    time = log.groupby("session")["time"].transform("min") + elapsed
    return log.assign(time=log["time"].mask(rows, time), duration=log["duration"].mask(rows, seconds))


def sharing_an_id(log: pd.DataFrame, when: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """A second person does the later half of each of one rater's sessions, at the same time as the first."""
    session = log.groupby("session")["time"]
    rows = when & (log["rater"] == rng.choice(log["rater"].unique()))
    rows &= session.rank() > session.transform("size") / 2
    earlier = log["time"] - (session.transform("median") - session.transform("min")).dt.floor("s")
    return log.assign(
        time=log["time"].mask(rows, earlier), session=log["session"].mask(rows, log["session"] + "b")
    )


def rewritten(log: pd.DataFrame, when: pd.Series) -> pd.DataFrame:
    return log.assign(choice=log["choice"].mask(when, log["choice"].map({"a": "b", "b": "a", "tie": "a"})))
