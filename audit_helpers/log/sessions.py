"""Split each rater's work into sessions, and find the state in which each judgment began.

Some times say when a batch was uploaded, and not when each judgment was made. Durations then give the timing.
"""

import numpy as np
import pandas as pd

MINUTES_A_DAY = 24 * 60
LONG_REST = 8 * 60
# In minutes. A shorter pause is no rest.
SHORT_REST = 5
# A judgment that takes this many times the usual, and a short rest on top, was left open.
LEFT_OPEN = 10
# If more judgments than this share are out of turn, the tool has no turns.
MOST_OUT_OF_TURN = 0.3
# In minutes. The judgments of one upload arrive at most this far apart.
ARRIVING_APART = 0.25
FEWEST_IN_AN_UPLOAD = 3
# An upload holds at least this many times more work than its arrival left time for.
CRAMMED = 3
# Durations are rounded, and overlap a little.
SLACK = 1.25
_CLOCK_COLUMNS = ("rater", "item", "time", "order", "declared_session", "duration", "utc_offset")


def measure_states(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    """Each judgment's `session`, `position` and `career`.

    A clock adds `minutes`, `since_pause`, `hour`, `day` and `earlier_work`, and two flags: `uploaded`, where
    the time is that of a batched upload, and `came_back`, where the rater returned to the item out of turn.

    Counts are of earlier pieces of work, so they start at 0. The pairs of one `answer` are one. A judgment that
    cannot be placed gets NaN. A log with neither times nor an order gets no columns: file order is not work order.
    """
    timed, ordered = (judgments[name].count() if name in judgments else 0 for name in ("time", "order"))
    if "answer" in judgments:
        judgments = judgments.assign(item=lowest_of_answer(judgments["item"], judgments["answer"]))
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


def lowest_of_answer(numbers: pd.Series, answers: pd.Series) -> pd.Series:
    """One number for all the pairs of a ranking or pick. A row with no answer's id keeps its own."""
    return numbers.groupby(answers).transform("min").fillna(numbers).astype(numbers.dtype)


def with_states(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    states = measure_states(judgments, session_gap)
    return pd.concat([judgments.drop(columns=states.columns, errors="ignore"), states], axis=1)


def _coarse_sessions(judgments: pd.DataFrame, session_gap: float) -> pd.Series:
    """Times rounded too far to give minutes still show a break: a pause longer than one tick of their clock."""
    timed = judgments.sort_values("time")
    pause = timed.groupby("rater")["time"].diff().dt.total_seconds() / 60
    return (pause > max(session_gap, pause[pause > 0].min() % MINUTES_A_DAY)).groupby(timed["rater"]).cumsum()


def _starts(*columns: np.ndarray) -> np.ndarray:
    """True on the first row and wherever any column changes."""
    changed = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.concatenate([[True], changed])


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
    position = before - done[_last_start(new_session)]
    career = before - done[_last_start(_starts(work["rater"].to_numpy()))]
    counts = {"session": np.cumsum(new_session) - 1, "position": position, "career": career}
    return pd.DataFrame(counts, index=work.index), done


def _from_order(judgments: pd.DataFrame) -> pd.DataFrame:
    work = judgments[["rater", "order", "item"]].assign(declared=_column(judgments, "declared_session"))
    work["opened"] = work.groupby(["rater", "declared"])["order"].transform("min")
    # Where the order restarts with each session, only the sessions' names say which came first.
    continues = not work.drop_duplicates(["rater", "declared", "order"]).duplicated(["rater", "order"]).any()
    sessions = ["opened", "declared"] if continues else ["declared"]
    work = work.sort_values(["rater", *sessions, "order", "item"])
    new_session = _starts(work["rater"].to_numpy(), work["declared"].to_numpy())
    return _counts(work, new_session, new_session | _starts(work["order"].to_numpy()))[0]


def _from_clock(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    work, named = _in_clock_order(judgments)
    rater, submitted = work["rater"].to_numpy(), work["submitted"].to_numpy()
    new_order = _starts(work["order"].to_numpy())
    uploaded, took, pause, finished = _timing(work, session_gap)
    new_session = _starts(rater, work["declared"].to_numpy())
    if not named:
        new_session |= np.round(pause, 6) > session_gap + np.where(uploaded, took, 0)
    new_page = new_session | (pause > 0)
    states, done = _counts(work, new_session, new_page | new_order)
    if "order" in judgments and judgments["order"].notna().all():
        states = _in_declared_order(states, work)

    pauses = pause[new_page & ~new_session]
    pace = np.median(pauses) if len(pauses) else 0.0
    room = np.where(new_session, session_gap, np.minimum(pause, session_gap))
    room = np.where(uploaded, took, room)
    # Only its duration says when a session's first judgment began, and a draft may have lain open for hours.
    usual = np.nanmedian(took) if np.isfinite(took).any() else pace
    longest = SHORT_REST + LEFT_OPEN * usual
    left_open = new_session & ~uploaded & (took > min(longest, session_gap))
    unknown = np.isnan(took) | left_open
    worked = np.minimum(np.where(unknown, np.where(new_session, pace, room), took), room)
    passed = np.where(new_session, worked, room)

    # A judgment's own duration never counts in its state: hard pairs would look late.
    began = (np.cumsum(passed) - worked)[_last_start(new_page)]
    opened = _last_start(new_session)
    # A rest inside a duration may be that judgment's own doing, so it counts from the next.
    after_long_one = np.roll((worked > longest)[_last_start(new_page)], 1)
    rested = new_page & (new_session | (passed - worked >= SHORT_REST) | after_long_one)
    states["minutes"] = np.round(began - began[opened], 6)
    states["since_pause"] = np.round(began - began[_last_start(rested)], 6)

    local = (finished - worked)[_last_start(new_page)] + work["utc_offset"].to_numpy()
    day_begins = _quietest_hour(local) * 60
    states["day"] = (local - day_begins) // MINUTES_A_DAY
    states["hour"] = np.round(((local - day_begins) % MINUTES_A_DAY + day_begins) / 60, 6)
    states["earlier_work"] = _work_in_previous_day(rater, submitted, done, opened)
    states["uploaded"] = uploaded
    # Submitted after an item that the declared order puts later: put off, or changed afterwards.
    behind = states["position"] < states.groupby("session")["position"].cummax()
    states["came_back"] = behind & (behind.mean() <= MOST_OUT_OF_TURN)
    return states


def _in_clock_order(judgments: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Each rater's judgments by time, in minutes, and whether the log's own names divide the sessions."""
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
        returns = rested.groupby([work["rater"], work["declared"]]).cumsum()
        work["declared"] = work["declared"] * len(work) + returns
    work["opened"] = work.groupby(["rater", "declared"])["submitted"].transform("min")
    return work.sort_values(["rater", "opened", "declared", "submitted", "order", "item"]), named


def _timing(work: pd.DataFrame, session_gap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Whether each row came in a batched upload; its page's duration; the time since the last page; its end."""
    rater, submitted = work["rater"].to_numpy(), work["submitted"].to_numpy()
    took = work["took"].where(work["took"] >= 0).to_numpy()
    pause = np.diff(submitted, prepend=submitted[0])
    new_page = _starts(rater, work["declared"].to_numpy(), submitted)
    page_took = np.fmax.reduceat(took, np.flatnonzero(new_page))[np.cumsum(new_page) - 1]

    new_look = new_page | _starts(work["item"].to_numpy())
    looks = pd.DataFrame({"rater": rater, "submitted": submitted, "took": took})[new_look]
    uploads = _find_uploads(looks, session_gap)
    if uploads.empty:
        return np.zeros(len(work), dtype=bool), page_took, pause, submitted
    # Looks that arrive at one instant and have no order stay one page.
    new_step = new_page | _starts(work["order"].to_numpy())
    steps = uploads.reindex(range(len(work))).groupby(np.cumsum(new_step))
    uploaded = steps["took"].transform("count").to_numpy() > 0
    step_took, idle = (steps[name].transform("sum").to_numpy() for name in ("took", "idle"))
    # An upload does not show where in it the idle time fell, so that counts only if it ends the session.
    since_last = (step_took + np.where(idle > session_gap, np.minimum(idle, LONG_REST), 0)) * new_step
    pause = np.where(uploaded, since_last, pause)
    finished = np.where(uploaded, steps["finished"].transform("max"), submitted)
    return uploaded, np.where(uploaded, step_took, page_took), pause, finished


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
    distinct, start = np.sort(timeline[_starts(done)]), timeline[opened]
    return np.searchsorted(distinct, start) - np.searchsorted(distinct, start - MINUTES_A_DAY)


def _find_uploads(looks: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    """The true timing of the looks that came in batched uploads. The others get no row.

    `looks` has `rater`, `submitted` and `took`, in minutes and in each rater's order. The result has:

    - `took`: the minutes of work;
    - `finished`: when the work ended, if the upload followed it at once;
    - `idle`: the minutes of no work since the last upload, on an upload's first look, and else 0.

    A rater uploads in batches if most of their looks arrive in bursts that hold far more work than they
    last, and that work fits into the pause before the burst.
    """
    pause = looks.groupby("rater")["submitted"].diff().fillna(np.inf).abs()
    opens = pause > ARRIVING_APART
    if opens.mean() > 0.5 or looks["took"].isna().mean() > 0.5:
        return pd.DataFrame(columns=["took", "finished", "idle"], dtype=float)
    burst = opens.cumsum()

    def of_burst(values: pd.Series, how: str) -> pd.Series:
        return values.groupby(burst).transform(how)

    later_start = (looks["submitted"] - looks["took"]).diff().mask(opens)
    # Where the duration runs from opening to upload, the next opening is what ends each look.
    runs_to_upload = of_burst((later_start > CRAMMED * pause).where(~opens).astype(float), "mean") > 0.9
    took = looks["took"].mask(runs_to_upload, later_start.shift(-1))
    took = took.where(took <= session_gap)
    took = took.fillna(took.median())

    arrived, work = of_burst(looks["submitted"], "min"), of_burst(took, "sum")
    lasted, pause_before = of_burst(looks["submitted"], "max") - arrived, of_burst(pause, "first")
    # A page, or a batch accepted at once, has one start: its durations overlap and cannot be added up.
    one_start = of_burst(later_start.abs(), "median") < 0.02 * of_burst(took, "median")
    is_upload = (
        (of_burst(took, "size") >= FEWEST_IN_AN_UPLOAD)
        & (work > CRAMMED * lasted)
        & (work <= SLACK * (pause_before + lasted))
        & (of_burst(looks["took"] <= session_gap, "mean").gt(0.5) | runs_to_upload)
        & ~one_start
    )
    finished = arrived - work + took.groupby(burst).cumsum()
    idle = (pause_before - work).clip(lower=0).where(opens, 0.0)
    timing = {"took": took, "finished": finished, "idle": idle}
    return pd.DataFrame(timing)[is_upload.groupby(looks["rater"]).transform("mean") > 0.5]
