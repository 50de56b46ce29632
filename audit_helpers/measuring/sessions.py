"""Split each rater's work into sessions, and find the state in which each judgment began."""

import numpy as np
import pandas as pd

MINUTES_A_DAY = 24 * 60
LONG_REST = 8 * 60
_CLOCK_COLUMNS = ("rater", "item", "time", "order", "declared_session", "duration", "utc_offset")


def measure_states(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    """Each judgment's `session`, `position` and `career`, and with a clock `minutes`, `hour`, `day` and `earlier_work`.

    Counts are of earlier judgments, so they start at 0. A judgment that cannot be placed gets NaN.
    A log with neither times nor an order gets no columns: file order is not work order.
    """
    timed = judgments["time"].notna().mean() if "time" in judgments else 0.0
    ordered = judgments["order"].notna().mean() if "order" in judgments else 0.0
    if timed >= ordered / 2 and timed > 0:
        needed = judgments[judgments.columns.intersection(_CLOCK_COLUMNS)]
        states = _from_clock(needed[needed["time"].notna()], session_gap)
        if states["minutes"].quantile(0.9) > 0 or not ordered:
            return states.reindex(judgments.index)
        if "declared_session" not in judgments:
            judgments = judgments.assign(declared_session=_coarse_sessions(judgments, session_gap))
    if ordered:
        return _from_order(judgments[judgments["order"].notna()]).reindex(judgments.index)
    return pd.DataFrame(index=judgments.index)


def _coarse_sessions(judgments: pd.DataFrame, session_gap: float) -> pd.Series:
    """Times rounded too far to give minutes still show a break: a pause longer than one tick of their clock."""
    timed = judgments.sort_values("time")
    pause = timed.groupby("rater")["time"].diff().dt.total_seconds() / 60
    return (pause > max(session_gap, pause[pause > 0].min() % MINUTES_A_DAY)).groupby(timed["rater"]).cumsum()


def _starts(*columns: np.ndarray) -> np.ndarray:
    """True on the first row and wherever any column changes."""
    changed = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.concatenate([[True], changed])


def _sort_order(work: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """As a stable sort by `keys`, the last of which only settles ties."""
    columns = [values for key in keys[:-1] if np.ptp(values := work[key].to_numpy()) > 0] or [
        np.zeros(len(work))
    ]
    # Narrow integers get a radix sort.
    columns = [
        each.astype(np.min_scalar_type(each.max())) if each.dtype.kind == "i" and each.min() >= 0 else each
        for each in columns
    ]
    order = np.lexsort(columns[::-1])
    run = np.cumsum(_starts(*(values[order] for values in columns)))
    last = work[keys[-1]].to_numpy()[order]
    return order[np.argsort(run * (last.max() + 1) + last, kind="stable")]


def _last_start(starts: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def _column(judgments: pd.DataFrame, name: str) -> np.ndarray:
    return judgments[name].fillna(0).to_numpy() if name in judgments else np.zeros(len(judgments))


def _counts(
    work: pd.DataFrame, new_session: np.ndarray, new_step: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    # Several dimensions of one look at an item count once; the items of one page share a position.
    done = np.cumsum(new_step | _starts(work["item"].to_numpy())) - 1
    before = done[_last_start(new_step)]
    counts = {
        "session": np.cumsum(new_session) - 1,
        "position": before - done[_last_start(new_session)],
        "career": before - done[_last_start(_starts(work["rater"].to_numpy()))],
    }
    return pd.DataFrame(counts, index=work.index), done


def _from_order(judgments: pd.DataFrame) -> pd.DataFrame:
    work = judgments[["rater", "order", "item"]].assign(declared=_column(judgments, "declared_session"))
    work["opened"] = work.groupby(["rater", "declared"])["order"].transform("min")
    # Where the order restarts with each session, only the sessions' names say which came first.
    continues = not work.drop_duplicates(["rater", "declared", "order"]).duplicated(["rater", "order"]).any()
    work = work.sort_values(["rater", *["opened"] * continues, "declared", "order", "item"])
    new_session = _starts(work["rater"].to_numpy(), work["declared"].to_numpy())
    return _counts(work, new_session, new_session | _starts(work["order"].to_numpy()))[0]


def _from_clock(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    origin = judgments["time"].min().floor("D")
    work = judgments[["rater", "item"]].assign(
        submitted=(judgments["time"] - origin).dt.total_seconds() / 60,
        order=_column(judgments, "order"),
        declared=_column(judgments, "declared_session"),
        took=judgments.get("duration", np.nan) / 60,
        utc_offset=_column(judgments, "utc_offset"),
    )
    # Sessions named by the log are kept, unless a name merely repeats the rater's, or comes round again.
    named = "declared_session" in judgments and (work.groupby("rater")["declared"].nunique() > 1).any()
    if named:
        rested = work.sort_values("submitted").groupby(["rater", "declared"])["submitted"].diff() > LONG_REST
        work["declared"] = (
            work["declared"] * len(work) + rested.groupby([work["rater"], work["declared"]]).cumsum()
        )
    work["opened"] = (
        work.groupby(["rater", "declared"])["submitted"].transform("min")
        if "declared_session" in judgments
        else 0
    )
    work = work.iloc[_sort_order(work, ["rater", "opened", "declared", "submitted", "order", "item"])]
    rater, submitted = work["rater"].to_numpy(), work["submitted"].to_numpy()
    pause = np.diff(submitted, prepend=submitted[0])
    new_session = _starts(rater, work["declared"].to_numpy())
    if not named:
        new_session |= np.round(pause, 6) > session_gap
    new_page = new_session | (pause > 0)
    states, done = _counts(work, new_session, new_page | _starts(work["order"].to_numpy()))
    if "order" in judgments and judgments["order"].notna().all():
        states = _in_declared_order(states, work)

    # A judgment's own duration never counts in its state: hard pairs would look late.
    page = np.cumsum(new_page) - 1
    took = work["took"].where(work["took"] >= 0).groupby(page).transform("max").to_numpy()
    pauses = pause[new_page & ~new_session]
    pace = np.median(pauses) if len(pauses) else 0.0
    room = np.where(new_session, session_gap, np.minimum(pause, session_gap))
    took = np.minimum(np.where(np.isnan(took), np.where(new_session, pace, room), took), room)
    elapsed = np.cumsum(np.where(new_session, took, room))
    opened = _last_start(new_session)
    minutes = (elapsed - took - (elapsed - took)[opened])[_last_start(new_page)]
    states["minutes"] = np.round(minutes, 6)

    local = (submitted - took)[_last_start(new_page)] + work["utc_offset"].to_numpy()
    day_begins = _quietest_hour(local) * 60
    states["day"] = (local - day_begins) // MINUTES_A_DAY
    states["hour"] = np.round(((local - day_begins) % MINUTES_A_DAY + day_begins) / 60, 6)
    states["earlier_work"] = _work_in_previous_day(rater, submitted, done, opened)
    return states


def _in_declared_order(states: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
    """A rater who goes back to change an answer moves its time, but not its place in the sequence."""
    steps = work[["order", "item"]].assign(session=states["session"])
    if steps.drop_duplicates().duplicated(["session", "order"]).any():
        return states  # The order restarts, as it does on each page.
    position = steps.groupby("session")["order"].rank(method="dense").astype(int) - 1
    return states.assign(position=position, career=states["career"] - states["position"] + position)


def _quietest_hour(local_minutes: np.ndarray) -> int:
    """Where to cut the day, so that a night shift is not split at midnight."""
    busy = np.bincount(np.floor(local_minutes / 60).astype(int) % 24, minlength=24)
    around = np.sum([np.roll(busy, step) * (7 - abs(step)) for step in range(-6, 7)], axis=0)
    return int(np.lexsort((around, busy))[0])


def _work_in_previous_day(
    rater: np.ndarray, submitted: np.ndarray, done: np.ndarray, opened: np.ndarray
) -> np.ndarray:
    # One timeline, on which raters lie too far apart to be in each other's previous day.
    timeline = rater * (submitted.max() + 2 * MINUTES_A_DAY) + submitted
    distinct = np.sort(timeline[_starts(done)])
    start = timeline[opened]
    return np.searchsorted(distinct, start) - np.searchsorted(distinct, start - MINUTES_A_DAY)
