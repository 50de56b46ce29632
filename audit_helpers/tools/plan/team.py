"""The noise and pace of the raters who will do the study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log
from audit_helpers.model.agreement import intraclass_correlation

FEWEST_TO_LEARN_FROM = 200
# Outside these, a past session says more about how work was handed out than about how long a shift is.
SESSION_MINUTES = (20.0, 240.0)


@dataclass(frozen=True)
class Team:
    """The defaults are assumptions. `learned` names the fields that a past log replaced."""

    ties: float = 0.1
    agreement: float = 0.7
    """How often two raters who both pick a side pick the same one."""
    taste: float = 0.1
    """How far above a half a response 1 SD ahead in the style wins, among judgments that pick a side."""
    seconds: float = 60.0
    session_minutes: float = 60.0
    learned: tuple[str, ...] = ()

    @property
    def correlation(self) -> float:
        """Between two raters' answers on one item. For ratings, `agreement` is set so as to give it."""
        return (2 * self.agreement - 1) * (1 - self.ties)


def learn_team(log: Log | None) -> Team:
    """Whatever the log holds at least 200 observations of."""
    if log is None:
        return Team()
    found = (_noise_of_ratings(log) if log.kind == "ratings" else _noise_of_choices(log)) | _pace(log)
    learned = tuple(found)
    if log.kind == "ratings":
        found["ties"] = 0.0
    return Team(**found, learned=learned)


def _noise_of_choices(log: Log) -> dict[str, float]:
    judgments, found = log.tested, {}
    decided = (judgments["first"] != 0.5) & ~judgments["repeat"]
    if len(judgments) >= FEWEST_TO_LEARN_FROM:
        found["ties"] = float((judgments["first"] == 0.5).mean())
    votes = judgments[decided & _ordinary(log)].groupby("item")["first"].agg(["sum", "size"])
    votes = votes[votes["size"] >= 2]
    if (votes["size"] - 1).sum() >= FEWEST_TO_LEARN_FROM:
        split = 2 * votes["sum"] * (votes["size"] - votes["sum"]) / (votes["size"] - 1)
        found["agreement"] = float(1 - split.sum() / votes["size"].sum())
    return found | _taste(log, decided, middle=0.5)


def _noise_of_ratings(log: Log) -> dict[str, float]:
    first_looks, found = ~log.tested["repeat"], {}
    shared = log.tested[first_looks & _ordinary(log)]
    shared = shared[shared.duplicated("item", keep=False)]
    if shared.duplicated("item").sum() >= FEWEST_TO_LEARN_FROM:
        found["agreement"] = (
            0.5 + intraclass_correlation(shared["first"].to_numpy(), shared["item"].to_numpy()) / 2
        )
    return found | _taste(log, first_looks, middle=log.tested["first"].mean())


def _ordinary(log: Log) -> pd.Series:
    """Gold pairs are easy and widely shared, so they would flatter the raters' agreement."""
    return log.tested["gold"].isna() if "gold" in log.tested else pd.Series(True, log.tested.index)


def _taste(log: Log, rows: pd.Series, middle: float) -> dict[str, float]:
    if log.tested.empty or missing_for_style(log, log.settings.style):
        return {}
    gap = standard_gap(log, log.settings.style)[rows].fillna(0)
    if (gap != 0).sum() < FEWEST_TO_LEARN_FROM:
        return {}
    return {"taste": float(gap @ (log.tested.loc[rows, "first"] - middle) / (gap @ gap))}


def _pace(log: Log) -> dict[str, float]:
    judgments = log.judgments
    if "minutes" in judgments:
        ends = judgments.groupby("session")[["minutes", "position"]].max()
        if ends["position"].sum() >= FEWEST_TO_LEARN_FROM and ends["minutes"].sum() > 0:
            # Of the session that a typical judgment was made in, and not of the many short visits.
            typical = np.quantile(ends["minutes"], 0.5, weights=ends["position"], method="inverted_cdf")
            return {
                "seconds": max(float(60 * ends["minutes"].sum() / ends["position"].sum()), 1.0),
                "session_minutes": float(np.clip(np.round(typical), *SESSION_MINUTES)),
            }
    if "duration" in judgments and (judgments["duration"] > 0).sum() >= FEWEST_TO_LEARN_FROM:
        return {
            "seconds": max(float(judgments["duration"].clip(upper=60 * log.settings.session_gap).mean()), 1.0)
        }
    return {}
