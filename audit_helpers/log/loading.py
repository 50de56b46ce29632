"""Open a log, and ask about any account whose name, pace or hours are a machine's."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.build import build_log
from audit_helpers.log.definitions import as_table, define_style
from audit_helpers.log.log import Log
from audit_helpers.reading import Reading, Undecided
from audit_helpers.scoring.rated_sample import SCALE, check_score, read_rated_sample
from audit_helpers.scoring.styles import STYLES
from audit_helpers.scoring.texts import Sources, as_it_is_now, read_and_score
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings


def load(
    source: Sources,
    columns: Mapping[str, str] | None = None,
    choices: Mapping[str, str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Log:
    """Read a log from a path, several paths or a DataFrame, and score its texts.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        Files, folders or addresses, in any format that docs/formats.md lists.
    columns : dict, optional
        Plain column names to the log's own, where they are not recognised: ``{"rater": "worker"}``.
    choices : dict, optional
        Patterns to what they mean: a, b, much-a, much-b, tie or skip.
    config : path, optional
        An audit.toml.
    **settings
        Any other key of audit.toml, which wins over the file. The usual ones are ``by=["site"]`` to break the
        measures down, ``scale="1:5"`` for ratings, ``state="survey.csv"`` for the raters' stress, and
        ``styles={"apology": ["sorry"]}`` for styles of your own.

    Returns
    -------
    Log

    Raises
    ------
    InputError
        For input that cannot be read as it is. It names the cause and the fix.

    Examples
    --------
    >>> log = ah.load(log_file, styles={"apology": ["sorry", "I apologise"]})
    >>> log.kind, "apology" in log.styles
    ('pairs', True)
    """
    config_path = None if config is None else str(config)
    return load_with(source, resolve_settings(config_path, columns=columns, choices=choices, **settings))


def load_with(source: Sources, settings: Settings) -> Log:
    log = load_with_reading(source, settings)[0]
    _require_people(log, source, _doubts(log.answers))
    return log


def load_with_reading(source: Sources, settings: Settings) -> tuple[Log, Reading]:
    """The log, and the plain rows that it was built from. Nobody's pace is asked about: the monitor alerts on it."""
    tables = {name: as_table(name, style) for name, style in settings.styles.items()}
    settings = replace(settings, styles=tables)
    styles = STYLES | {name: define_style(name, settings) for name in settings.styles}
    score_fit = None
    if settings.ratings:
        sample = read_rated_sample(settings.ratings, settings, SCALE)
        try:
            score_fit = check_score(sample)
        except InputError as error:
            raise error.at(Path(settings.ratings).name, None) from None
        if (style := styles["authenticity"]).source == "built_in":
            validity, model = max(score_fit.validity, 0.0), score_fit.rated_by_model
            styles["authenticity"] = replace(style, validity=validity, rated_by_model=model)
    reading, pairs = read_and_score(source, settings, styles)
    unused_fits = [str(style.unused_fit) for style in styles.values() if style.unused_fit]
    reading = replace(reading, warnings=(*reading.warnings, *unused_fits))
    log = build_log(reading, pairs, settings, styles)
    named = [rater for rater, name in enumerate(log.rater_ids) if re.match(MODEL_NAME, str(name))]
    _require_people(log, source, dict.fromkeys(named, "is named like a model"))
    return replace(log, score_fit=score_fit, source=as_it_is_now(source)), reading


NOBODY = "none"
"""As a `machine`, it says that every account which is not named as one is a person's."""
MODEL_NAME = r"(?i)(.*/)?(gpt|claude|gemini|llama|mistral|qwen)[-_ ]?\d"
# In seconds: a pause, and the least that counts as sleep.
PAUSE, SLEEP = 10 * 60, 3 * 3600
MOST_HOURS_WITHOUT_A_PAUSE, MOST_HOURS_WITHOUT_SLEEP, MOST_ANSWERS_WITHOUT_A_PAUSE = 12, 36, 2_000
# Seconds an answer, and for how many answers. A careless person clicks this fast too, but not for so long.
UNREADABLE, SEVERAL = 1, 100
HURRIED, MANY = 3, 300


def _require_people(log: Log, source: Sources, doubts: dict[int, str]) -> None:
    """Refuse a log with accounts that may be machines, each for its reason, unless the user has said."""
    if NOBODY in log.settings.machine or not doubts:
        return
    ids = [str(log.rater_ids[rater]) for rater in doubts]
    others = f" The same goes for {len(ids) - 1:,} more." if len(ids) > 1 else ""
    flags = " ".join(f"--machine {shlex.quote(name)}" for name in ids[:10])
    error = Undecided(
        f'The rater "{ids[0]}" {next(iter(doubts.values()))}.{others}',
        f"If that is a model or a script, add {flags} to audit it apart. If a person, add --machine {NOBODY}.",
        code="maybe_machine",
        readings=[{"machine": (*log.settings.machine, *named)} for named in (ids, [NOBODY])],
    )
    error.question, error.tried_on = str(error), source
    error.examples = [f'"{ids[0]}" is a model, and is audited apart.', f'"{ids[0]}" is a person.']
    raise error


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
            evidence = sentence.format(*(figure[rater] for figure in figures))
            doubts.setdefault(rater, f"{evidence}, which no person could keep up")

    took = pd.Series(index=count.index, dtype=float)
    if "duration" in work:
        took = work["duration"].where(work["duration"] > 0).groupby(work["rater"]).median()
        too_fast = ((took < UNREADABLE) & (count >= SEVERAL)) | ((took < HURRIED) & (count >= many))
        doubt(too_fast & (5 * took < took.median()), "gave {:,} answers in {:.1f} seconds each", count, took)
    if "time" in work and work["time"].notna().any():
        run, awake = _longest_run(work, PAUSE), _longest_run(work, SLEEP)["hours"]
        apart = 3600 * run["hours"] / run["answers"]
        too_many = (run["answers"] >= many) & (apart < HURRIED)
        too_many |= run["answers"] > MOST_ANSWERS_WITHOUT_A_PAUSE
        uploaded = (3 * took > took.median()).loc[run.index]  # Its durations are a person's.
        too_many &= (3 * apart < apart.median()) & ~uploaded
        doubt(too_many, "gave {:,} answers in a row, {:.1f} seconds apart", run["answers"], apart)
        for hours, most, rest in (
            (run["hours"], MOST_HOURS_WITHOUT_A_PAUSE, "ten minutes"),
            (awake, MOST_HOURS_WITHOUT_SLEEP, "three hours"),
        ):
            too_long = hours > max(most, 2 * hours.median())
            doubt(too_long, f"worked for {{:,.0f}} hours without {rest} off", hours)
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
