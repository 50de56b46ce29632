"""Ask about an account whose pace or hours no person could keep. Taken for a rater, a model can hide a shift."""

import shlex

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.log import Log

NOBODY = "none"
"""As a `machine`, it says that every account which is not named as one is a person's."""
# In seconds: a pause, and the least that counts as sleep.
PAUSE, SLEEP = 10 * 60, 3 * 3600
MOST_HOURS_WITHOUT_A_PAUSE, MOST_HOURS_WITHOUT_SLEEP, MOST_ANSWERS_WITHOUT_A_PAUSE = 12, 36, 2_000
# Seconds an answer, and for how many answers. A careless person clicks this fast too, but not for so long.
UNREADABLE, SEVERAL = 1, 100
HURRIED, MANY = 3, 300


def require_people(log: Log) -> None:
    """Refuse a log in which an account works as only a machine could, unless the user has said what it is."""
    if NOBODY in log.settings.machine or not (doubts := _doubts(log.answers)):
        return
    ids = [str(log.rater_ids[rater]) for rater in doubts]
    others = f" The same goes for {len(ids) - 1:,} more." if len(ids) > 1 else ""
    flags = " ".join(f"--machine {shlex.quote(name)}" for name in ids[:10])
    raise InputError(
        f'The rater "{ids[0]}" {next(iter(doubts.values()))}, which no person could keep up.{others}',
        f"If that is a model or a script, add {flags} to audit it apart. If a person, add --machine {NOBODY}.",
        code="machine_pace",
    )


def _doubts(answers: pd.DataFrame) -> dict[int, str]:
    """What is wrong with each such account.

    It must also be far from the usual account. Where everyone's times are those of uploads, or only dates, the
    clock is at fault, and the design says so.
    """
    work = answers.filter(["rater", "answer", "time", "duration"]).drop_duplicates("answer")
    count = work.groupby("rater").size()
    many = max(MANY, 2 * count.median())
    doubts: dict[int, str] = {}

    def doubt(marked: pd.Series, sentence: str, *figures: pd.Series) -> None:
        for rater in marked.index[marked]:
            doubts.setdefault(rater, sentence.format(*(figure[rater] for figure in figures)))

    took = pd.Series(index=count.index, dtype=float)
    if "duration" in work:
        took = work["duration"].where(work["duration"] > 0).groupby(work["rater"]).median()
        too_fast = ((took < UNREADABLE) & (count >= SEVERAL)) | ((took < HURRIED) & (count >= many))
        doubt(too_fast & (5 * took < took.median()), "gave {:,} answers in {:.1f} seconds each", count, took)
    if "time" in work and work["time"].notna().any():
        run, awake = _longest_run(work, PAUSE), _longest_run(work, SLEEP)["hours"]
        apart = 3600 * run["hours"] / run["answers"]
        too_many = (run["answers"] >= many) & (apart < HURRIED) | (
            run["answers"] > MOST_ANSWERS_WITHOUT_A_PAUSE
        )
        uploaded = (3 * took > took.median()).loc[run.index]  # Its durations are a person's.
        too_many &= (3 * apart < apart.median()) & ~uploaded
        doubt(too_many, "gave {:,} answers in a row, {:.1f} seconds apart", run["answers"], apart)
        for hours, most, rest in (
            (run["hours"], MOST_HOURS_WITHOUT_A_PAUSE, "ten minutes"),
            (awake, MOST_HOURS_WITHOUT_SLEEP, "three hours"),
        ):
            doubt(
                hours > max(most, 2 * hours.median()), f"worked for {{:,.0f}} hours without {rest} off", hours
            )
    return doubts


def _longest_run(work: pd.DataFrame, pause: float) -> pd.DataFrame:
    """For each rater, the `answers` and `hours` of their largest run of work with no such pause."""
    timed = work.loc[work["time"].notna(), ["rater", "time"]].sort_values(["rater", "time"])
    starts = (timed["rater"].diff() != 0) | (timed["time"].diff().dt.total_seconds() >= pause)
    runs = timed.groupby(starts.cumsum()).agg(
        rater=("rater", "first"), answers=("time", "size"), start=("time", "first"), end=("time", "last")
    )
    runs["hours"] = (runs["end"] - runs["start"]).dt.total_seconds() / 3600
    return runs.sort_values("answers").groupby("rater")[["answers", "hours"]].last()
