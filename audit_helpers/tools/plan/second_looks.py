"""Which pairs of a log to show a second rater, to whom, and at what point of a session.

Nothing here reads an answer. Second looks that were chosen by the first label would mislead the audit.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.log.gaps import standard_gap
from audit_helpers.log.log import Log

# A pair stays with raters who share these with its first rater: another vendor may not see it, or read it.
SHARED_WITH_FIRST = ("team", "language")
SHORTEST_SESSION = 4
# Second looks go in this share of a session, at each end.
WINDOW = 0.15
# In SDs. Wider gaps decide a pair whatever the rater's state, so they are worth no more.
WIDEST_GAP = 1.5
# So that pairs with no gap are still ranked, for the measures that need none.
LEAST_WORTH = 0.1


def usual_sessions(log: Log) -> pd.DataFrame:
    """A row for each rater who still works, and long enough to have a fresh and a late end.

    `size` is the judgments in the session of their typical judgment, and `pace` the minutes that one takes.
    """
    judgments = log.judgments.dropna(subset="position")
    size = judgments.groupby("session")["position"].transform("max") + 1
    raters = size.groupby(judgments["rater"]).median().astype(int).to_frame("size")
    if "minutes" in judgments:
        by_rater = judgments.groupby("rater")
        raters["pace"] = by_rater["minutes"].sum() / by_rater["position"].sum()
        raters = raters[by_rater["time"].max() >= judgments["time"].median()]
    return raters[raters["size"] >= SHORTEST_SESSION]


def schedule_second_looks(log: Log, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Up to `count` rows, in each rater's order. All numbers start at 0.

    Columns: `first_look` (its label in `log.judgments`), `rater`, `session` (among their coming ones),
    `position` (in it) and `late`.
    """
    raters = usual_sessions(log)
    pools = _pools(log)
    available = log.tested["rater"].isin(raters.index)
    members = log.tested["rater"][available].groupby(pools[available]).unique()
    members = members[members.map(len) >= 2]
    alone = ~log.tested["item"].duplicated(keep=False) & log.tested["position"].notna()
    looks = _most_telling(log, alone & pools.isin(members.index), count, rng)

    looks["rater"] = -1
    for (pool, _), own in looks.groupby([pools[looks.index], "late"]):
        first_raters = log.tested.loc[own.index, "rater"].to_numpy()
        looks.loc[own.index, "rater"] = _deal(first_raters, members[pool], rng)

    size = looks["rater"].map(raters["size"])
    window = np.maximum((WINDOW * size).round().astype(int), 1)
    turn = looks.groupby(["rater", "late"]).cumcount()
    from_the_end = turn % window
    looks["session"] = turn // window
    looks["position"] = np.where(looks["late"], size - 1 - from_the_end, from_the_end)
    ordered = looks.rename_axis("first_look").reset_index().sort_values(["rater", "session", "position"])
    return ordered[["first_look", "rater", "session", "position", "late"]].reset_index(drop=True)


def _pools(log: Log) -> pd.Series:
    columns = [name for name in SHARED_WITH_FIRST if name in log.tested]
    if not columns:
        return pd.Series(0, log.tested.index)
    return log.tested.groupby(columns, dropna=False).ngroup()


def _most_telling(log: Log, candidates: pd.Series, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Pairs with a wide gap in the style, first judged near one end of a session, in random order.

    Half were judged fresh and half late. Whatever else changes between the two looks, such as practice or
    the guidelines, then cancels.
    """
    state = log.tested[log.session_state]
    fresh, late = state.quantile([0.1, 0.9])
    lateness = ((state - fresh) / max(late - fresh, 1e-9)).clip(0, 1)
    gap = standard_gap(log, log.settings.style).abs().clip(upper=WIDEST_GAP)
    worth = (gap + LEAST_WORTH) * np.maximum(lateness, 1 - lateness)
    looks = pd.DataFrame({"late": state <= state.median(), "worth": worth})[candidates]
    looks = looks.sample(frac=1, random_state=rng)
    rank = looks.groupby("late")["worth"].rank(method="first", ascending=False)
    return looks.loc[rank.nsmallest(count).index, ["late"]].sample(frac=1, random_state=rng)


def _deal(first_raters: np.ndarray, raters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In turn around the raters. A pair that falls to its first rater goes to the next."""
    ring, seat = rng.permutation(raters), np.arange(len(first_raters))
    dealt = ring[seat % len(ring)]
    return np.where(dealt == first_raters, ring[(seat + 1) % len(ring)], dealt)


def with_second_looks(log: Log, schedule: pd.DataFrame, rng: np.random.Generator) -> Log:
    """The log as it will stand. Each second look has its first's answer, until a rehearsal replaces both."""
    if schedule.empty:
        return log
    past, raters = log.judgments, usual_sessions(log)
    sessions = schedule[["rater", "session"]].drop_duplicates().join(raters, on="rater")
    coming = sessions.loc[sessions.index.repeat(sessions["size"])]
    coming = coming.assign(position=coming.groupby(level=0).cumcount(), sitting=coming.index)
    coming = coming.merge(schedule, how="left", on=["rater", "session", "position"])

    # The ordinary work between second looks only passes the time. No power is claimed from it.
    copied = pd.Index(coming["first_look"].fillna(past.index[0]).astype(past.index.dtype))
    rows = past.loc[copied].reset_index(drop=True).assign(rater=coming["rater"])
    rows["left_out"] = np.where(coming["first_look"].isna(), "ordinary work", "")
    rows["answer"] = past["answer"].max() + 1 + np.arange(len(rows))
    if "minutes" in past:
        starts = past.loc[past["position"] == 0, "time"]
        time_of_day = rng.choice((starts - starts.dt.floor("D")).to_numpy(), len(schedule))[coming["sitting"]]
        days = pd.to_timedelta(coming["session"] + 1, unit="D")
        worked = pd.to_timedelta((coming["position"] + 1) * coming["pace"], unit="min").dt.round("ms")
        rows["time"] = past["time"].max().ceil("D") + days + time_of_day + worked
        if "duration" in past:
            rows["duration"] = 60 * coming["pace"]
    if "order" in past:
        rows["order"] = past["order"].max() + 1 + np.arange(len(rows))
    if "declared_session" in past or "minutes" not in past:
        past = past.assign(declared_session=past["session"])
        rows["declared_session"] = past["session"].max() + 1 + coming["sitting"]
    given = log.given.reindex(past.index.append(copied)).reset_index(drop=True)
    both = replace(log.with_answers(pd.concat([past, rows], ignore_index=True)), given=given, whole=None)
    return both.with_session_gap(log.settings.session_gap)
