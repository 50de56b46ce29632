"""Open a log."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.log.build import build_log
from audit_helpers.log.definitions import as_table, define_styles
from audit_helpers.log.log import Log
from audit_helpers.log.pace import require_people
from audit_helpers.log.source import Sources, as_it_is_now, read_and_score
from audit_helpers.reading import Reading
from audit_helpers.scoring.rated_sample import SCALE, ScoreFit, check_score, read_rated_sample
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
    require_people(log)
    return log


def load_with_reading(source: Sources, settings: Settings) -> tuple[Log, Reading]:
    """The log, and the plain rows that it was built from. Nobody's pace is asked about: the monitor alerts on it."""
    settings = replace(
        settings, styles={name: as_table(name, style) for name, style in settings.styles.items()}
    )
    styles = define_styles(settings)
    score_fit = _check_score(settings.ratings, settings) if settings.ratings else None
    if score_fit and styles["authenticity"].source == "built_in":
        styles["authenticity"] = replace(
            styles["authenticity"],
            validity=max(score_fit.validity or 0.0, 0.0),
            rated_by_model=score_fit.rated_by_model,
        )
    reading, pairs = read_and_score(source, settings, styles)
    unused_fits = [str(style.unused_fit) for style in styles.values() if style.unused_fit]
    reading = replace(reading, warnings=(*reading.warnings, *unused_fits))
    log = build_log(reading, pairs, settings, styles)
    return replace(log, score_fit=score_fit, source=as_it_is_now(source)), reading


def _check_score(path: str, settings: Settings) -> ScoreFit:
    sample = read_rated_sample(path, settings, SCALE)
    try:
        return check_score(sample)
    except InputError as error:
        raise error.at(Path(path).name, None) from None
