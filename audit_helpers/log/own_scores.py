"""Find the columns in which a log holds the user's own scores for a style."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.tables import Sides
from audit_helpers.reading import Reading, names
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.styles import Style
from audit_helpers.settings import Settings

FAR_OUT_GAP = 8


def with_own_scores(
    reading: Reading, styles: Mapping[str, Style], settings: Settings
) -> tuple[Reading, dict[str, Style]]:
    """The reading with each such score as the plain columns NAME_a and NAME_b, and the styles as that leaves them.

    Columns named for a built-in style replace its score. A style that the user defined in another way ignores them.
    """
    plain, notes, settled = reading.judgments, reading.notes, dict(styles)
    sides = "a" if "place" in plain else "ab"
    if settings.style not in styles and _columns_named_for(settings.style, plain, sides):
        settled[settings.style] = Style.named(settings.style)
    for name, style in settled.items():
        stem = "style" if name == "custom" else name
        wanted = [f"{stem}_{side}" for side in sides]
        if style.source not in ("built_in", "columns"):
            plain = plain.drop(columns=wanted, errors="ignore")
            continue
        if columns := scores_columns(style, plain, sides):
            plain = plain.assign(
                **{ours: as_scores(plain[own]) for ours, own in zip(wanted, columns, strict=True)}
            )
        if style.source == "built_in" and set(wanted) <= set(plain):
            settled[name] = Style.named(name)
            if columns:
                notes += (f"The log's own scores for {name} are used in place of the built-in ones.",)
        elif style.source == "columns" and name in settings.styles and not set(wanted) <= set(plain):
            raise InputError(
                f'The style "{name}" has no definition, and the log has no numeric columns named for it.',
                "Give it one of columns, phrases, function and ratings. A validity is for scores of your own.",
                code="style",
            )
    return replace(reading, judgments=plain, notes=notes), settled


def scores_columns(style: Style, plain: pd.DataFrame, sides: str) -> list[str]:
    """The user's columns that hold a style's scores, one for each side, or none."""
    if not style.columns:
        return _columns_named_for(style.name, plain, sides)
    # Where each of two responses is a rating, the reader has already put both under the first name.
    wanted = style.columns[: len(sides)]
    if len(wanted) < len(sides):
        raise InputError(
            f'The style "{style.name}" has one column, but the log compares two responses.',
            "Give a column for each, as columns = [A, B].",
            code="style",
        )
    return [_numeric_column(style.name, name, plain) for name in wanted]


def without_far_out_scores(name: str, sides: Sides, rated: bool) -> tuple[Sides, tuple[str, ...]]:
    """Outliers, such as 99 for "no answer", would flatten a slope and turn a real effect into a refutation."""
    a, b = sides
    gap = (a - (a.median() if rated else b)).abs()
    far = gap > FAR_OUT_GAP * gap[gap > 0].quantile(0.9)
    return (a.mask(far), b.mask(far)), note_far_out(name, far)


def note_far_out(name: str, far: pd.Series) -> tuple[str, ...]:
    note = (
        f"In {far.mean():.1%} of judgments, {name} is far outside the rest, and the tests take it as missing."
    )
    return (note,) if far.any() else ()


def as_scores(column: pd.Series) -> pd.Series:
    scores = column.astype(float)
    return scores.where(np.isfinite(scores))


def _columns_named_for(name: str, plain: pd.DataFrame, sides: str) -> list[str]:
    own = [
        column.removeprefix(OWN) for column in plain if column.startswith(OWN) and _is_numeric(plain[column])
    ]
    found = [names.find(own, name if sides == "a" else f"{name}_{side}") for side in sides]
    return [OWN + column for column in found if column] if all(found) else []


def _numeric_column(style: str, name: str, plain: pd.DataFrame) -> str:
    column = next((column for column in (OWN + name, name) if column in plain), None)
    if column is None:
        raise InputError(
            f'The log has no column "{name}" for the style "{style}".', "Check its spelling.", code="style"
        )
    if not _is_numeric(plain[column]):
        cells = plain[column].dropna().astype(str)
        wrong = cells[pd.to_numeric(cells, errors="coerce").isna()]
        held = f'holds "{wrong.iloc[0][:40]}"' if len(wrong) else "holds no numbers"
        raise InputError(
            f'The column "{name}" of the style "{style}" {held}.',
            "Give a number in each cell, or leave it empty.",
        )
    return column


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"
