"""Turn the user's definitions, in [styles.NAME] or from Python, into styles, and find their scores in a log."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike, fspath
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from audit_helpers.errors import InputError, Reason
from audit_helpers.log.states import STATES
from audit_helpers.log.tables import Sides
from audit_helpers.reading import Reading, names
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.fitting import FittedStyle
from audit_helpers.scoring.rated_sample import MODEL, as_rated_sample, fit_to_sample, read_rated_sample
from audit_helpers.scoring.styles import STYLES, OwnFunction, PhraseList, Style, fingerprint_of
from audit_helpers.settings import Settings

Definition: TypeAlias = Mapping[str, object] | Sequence[str] | Callable[..., object] | FittedStyle

FAR_OUT_GAP = 8
WAYS = ("columns", "phrases", "function", "ratings")
_NAME = re.compile(r"[^\W\d_][\w -]{0,39}")
_TAKEN_NAMES = (
    *("side", "level", "ties", "strength", "spread"),
    *("agreement", "gold", "consistency", "prelabel", "overturned"),
    *("seconds", "rationale", "copied", "straight_lining"),
    *("key", "model", "score", "style", "response", "rating", "choice", "emotional", "covered", "empty"),
    *STATES,
    *FAMILIES,
)


def define_style(name: str, settings: Settings) -> Style:
    """The style that `settings.styles[name]` defines."""
    if not _NAME.fullmatch(name):
        raise _refusal(name, "has a name that cannot be a column's", "Use up to 40 letters, digits, _ and -.")
    if name in _TAKEN_NAMES:
        raise _refusal(name, "has the name of a measure or column of ours", "Choose another name.")
    table = as_table(name, settings.styles[name])
    ways = [way for way in WAYS if table.get(way) is not None]
    if len(ways) > 1:
        raise _refusal(name, f"has both {ways[0]} and {ways[1]}", "Keep one of them.")
    if table.get("embedding_model") and ways != ["ratings"]:
        raise _refusal(name, "has an embedding_model but no ratings", "Add ratings, or leave it out.")
    match ways:
        case ["phrases"]:
            style = _by_phrases(name, table["phrases"])
        case ["function"]:
            style = _by_function(name, table["function"], settings)
        case ["ratings"]:
            style = _by_ratings(name, table, settings)
        case ["columns"]:
            style = _by_columns(name, table["columns"])
        case _:  # Its scores are in columns named for it.
            style = Style.named(name)
    return _with_declared_validity(style, table.get("validity"), ways)


def as_table(name: str, definition: Definition) -> Mapping[str, object]:
    """A definition as [styles.NAME] would hold it."""
    if isinstance(definition, Mapping):
        return definition
    if isinstance(definition, FittedStyle):
        return {"ratings": definition}
    if callable(definition):
        return {"function": definition}
    if isinstance(definition, list | tuple | set | frozenset):
        return {"phrases": definition}
    remedy = f"Give a list of phrases, a function, a fitted style, or a table with one of {', '.join(WAYS)}."
    raise _refusal(name, f"is a {type(definition).__name__}", remedy)


def _by_columns(name: str, columns: object) -> Style:
    given = [columns] if isinstance(columns, str) else columns
    if not isinstance(given, list | tuple) or len(given) not in (1, 2):
        cause = "has no usable columns"
        raise _refusal(name, cause, 'Give two, as ["warm_a", "warm_b"], or one for ratings.')
    return replace(Style.named(name), columns=tuple(map(str, given)))


def _by_phrases(name: str, phrases: object) -> Style:
    given = list(phrases) if isinstance(phrases, list | tuple | set | frozenset) else [phrases]
    if not (given and all(isinstance(phrase, str) and phrase.strip() for phrase in given)):
        raise _refusal(name, "has an empty phrase, or none", 'Give a list such as ["sorry", "I apologise"].')
    texts = list(map(str, given))
    scorer = PhraseList(name, texts)
    return replace(
        Style.named(name),
        source="phrases",
        scored_by="The score counts the uses of your phrases.",
        fingerprint=fingerprint_of(sorted({phrase.strip().lower() for phrase in texts})),
        scorer=scorer,
        mark=scorer.mark,
    )


def _by_function(name: str, function: object, settings: Settings) -> Style:
    if not callable(function):
        raise _refusal(
            name,
            "names a function, but a settings file never runs code",
            f'Define it in Python, as load(..., styles={{"{name}": function}}), or put its scores in two columns.',
        )
    return replace(
        Style.named(name),
        source="function",
        scored_by="The score comes from your own function.",
        fingerprint=fingerprint_of(replace(settings, styles={name: function}).to_dict()["styles"]),
        scorer=OwnFunction(name, function),
    )


def _by_ratings(name: str, table: Mapping[str, object], settings: Settings) -> Style:
    given = table["ratings"]
    if isinstance(given, FittedStyle):
        fitted, model = given, ""
    elif isinstance(given, pd.DataFrame | str | PathLike):
        is_table = isinstance(given, pd.DataFrame)
        sample = as_rated_sample(given) if is_table else read_rated_sample(fspath(given), settings)
        fitted = fit_to_sample(sample, str(table.get("embedding_model") or "") or None)
        model = sample[MODEL].iloc[0]
    else:
        raise _refusal(name, "has ratings that are no file", 'Give a path, as ratings = "sample.csv".')
    if not fitted.usable:
        return _without_the_fit(name, fitted)
    rated = f"model-rated responses (by {model})" if model else "responses that you rated"
    return replace(
        Style.named(name),
        source="ratings",
        validity=fitted.validity,
        scored_by=f"The score was fitted to {fitted.rated} {rated}. Left out of the fit, their scores "
        f"correlate with their ratings at {fitted.validity:.2f}, net of length.",
        fingerprint=fingerprint_of(fitted.fingerprint, STYLES["authenticity"].fingerprint),
        rated_by_model=model,
        scorer=fitted.scorer,
    )


def _without_the_fit(name: str, fitted: FittedStyle) -> Style:
    cause = f"The score for {name} that was fitted to {fitted.rated} ratings does no better than length alone"
    remedy = "Rate more responses, some with the style and some without."
    if name not in STYLES or STYLES[name].scorer is None:
        unused = Reason("fit_not_usable", f"{cause}, so it is not used.", remedy)
        return replace(Style.named(name), source="ratings", scored_by=unused.cause, unused_fit=unused)
    unused = Reason("fit_not_usable", f"{cause}, so the built-in score is used.", remedy)
    style = replace(STYLES[name], unused_fit=unused)
    if name == "authenticity":
        # The same ratings may show that the built-in score is weak on these texts too.
        return replace(style, validity=min(style.validity, max(fitted.built_in_validity, 0.0)))
    return style


def _with_declared_validity(style: Style, validity: object, ways: list[str]) -> Style:
    if validity is None:
        return style
    if ways == ["ratings"]:
        cause = "has both ratings and a validity"
        raise _refusal(style.name, cause, "Leave out validity: the ratings measure it.")
    if isinstance(validity, bool) or not isinstance(validity, Real) or not 0 < float(validity) <= 1:
        remedy = "Give its score's correlation with people's ratings, net of length: above 0, and at most 1."
        raise _refusal(style.name, f"has a validity of {validity!r}", remedy)
    declared = f"Its declared validity is {validity:g}."
    return replace(style, validity=float(validity), scored_by=f"{style.scored_by} {declared}")


def _refusal(name: str, fault: str, remedy: str) -> InputError:
    return InputError(f'The style "{name}" {fault}.', remedy, code="style")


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
            scores = [as_scores(plain[column]) for column in columns]
            plain = plain.assign(**dict(zip(wanted, scores, strict=True)))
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
    if "[]." in style.columns[0]:  # a key of each response, which the reader gave to each side
        return _columns_named_for(style.columns[0].partition("[].")[2], plain, sides)
    # Where each of two responses is a rating, the reader has already put both under the first name.
    wanted = style.columns[: len(sides)]
    if len(wanted) < len(sides):
        cause = f'The style "{style.name}" has one column, but the log compares two responses.'
        raise InputError(cause, "Give a column for each, as columns = [A, B].", code="style")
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
    own = [each.removeprefix(OWN) for each in plain if each.startswith(OWN) and is_numeric_dtype(plain[each])]
    found = [names.find(own, name if sides == "a" else f"{name}_{side}") for side in sides]
    return [OWN + column for column in found if column] if all(found) else []


def _numeric_column(style: str, name: str, plain: pd.DataFrame) -> str:
    column = next((column for column in (OWN + name, name) if column in plain), None)
    if column is None:
        cause = f'The log has no column "{name}" for the style "{style}".'
        raise InputError(cause, "Check its spelling.", code="style")
    if not is_numeric_dtype(plain[column]):
        cells = plain[column].dropna().astype(str)
        wrong = cells[pd.to_numeric(cells, errors="coerce").isna()]
        held = f'holds "{wrong.iloc[0][:40]}"' if len(wrong) else "holds no numbers"
        cause = f'The column "{name}" of the style "{style}" {held}.'
        raise InputError(cause, "Give a number in each cell, or leave it empty.")
    return column
