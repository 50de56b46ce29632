"""Add a style to a log that is already open."""

from dataclasses import replace

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.build import blank_far_out_values
from audit_helpers.log.definitions import Definition, as_table, define_style
from audit_helpers.log.loading import read_and_score
from audit_helpers.log.log import Log
from audit_helpers.log.own_scores import as_scores, scores_columns
from audit_helpers.scoring.styles import Style
from audit_helpers.scoring.texts import BUILT_IN_PARTS


def with_style(log: Log, name: str, definition: Definition, validity: float | None = None) -> Log:
    definition = as_table(name, definition)
    if validity is not None:
        definition = {**definition, "validity": validity}
    settings = replace(log.settings, styles={**log.settings.styles, name: definition})
    style = define_style(name, settings)
    if style.unused_fit:
        warned = replace(log.reading, warnings=(*log.warnings, str(style.unused_fit)))
        return replace(log, styles={name: style, **log.styles}, reading=warned)
    scores = _own_scores(log, style) if style.scorer is None else _scored_texts(log, style)
    return _with_scores(log, style, scores, definition)


def _own_scores(log: Log, style: Style) -> list[pd.Series]:
    columns = scores_columns(style, log.given, "a" if log.kind == "ratings" else "ab")
    if not columns:
        raise InputError(
            f'The style "{style.name}" has no definition.',
            'Give a list of phrases, a function, a fitted style, or {"columns": [A, B]}.',
        )
    return [as_scores(log.given[column]) for column in columns]


def _scored_texts(log: Log, style: Style) -> list[pd.Series]:
    if log.source is None:
        raise InputError("This log was not made by load, so its texts cannot be read again.")
    if "pair_key" not in log.every_dimension:
        raise InputError(
            f'The log has no response texts to score for "{style.name}".', "Define it by columns."
        )
    reading, _ = read_and_score(log.source, log.settings, {style.name: style})
    then, now = ([source.sha256 for source in each.sources] for each in (log.reading, reading))
    if then != now:
        raise InputError("The log's files have changed since it was loaded.", "Load it again.")
    sides = "a" if log.kind == "ratings" else "ab"
    return [reading.judgments[f"text_{style.name}_{side}"] for side in sides]


def _with_scores(log: Log, style: Style, scores: list[pd.Series], definition: Definition) -> Log:
    """`scores` are those of a, and of b unless the log holds ratings, for each row of the reading."""
    rows, name = log.every_dimension, style.name
    if name == "authenticity":
        parts = [f"{part}_{end}" for part in BUILT_IN_PARTS for end in ("first", "second")]
        rows = rows.drop(columns=parts, errors="ignore")
    a, b = scores[0].reindex(rows.index), scores[-1].reindex(rows.index)
    in_order = rows["side"] > 0
    rows = rows.assign(**{f"{name}_first": a.where(in_order, b), f"{name}_second": b.where(in_order, a)})
    notes = blank_far_out_values(rows, [name]) if style.source == "columns" else ()
    if log.kind == "ratings":
        rows[f"{name}_second"] = rows[f"{name}_first"].mean()
    return replace(
        log,
        every_dimension=rows,
        styles={**log.styles, name: style},
        settings=replace(log.settings, styles={**log.settings.styles, name: definition}),
        reading=replace(log.reading, notes=log.reading.notes + notes),
        whole=log.whole and _with_scores(log.whole, style, scores, definition),
    )
