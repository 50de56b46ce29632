"""Turn the user's definitions, in [styles.NAME] or from Python, into styles."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike, fspath
from typing import Any, TypeAlias

import pandas as pd

from audit_helpers.errors import InputError, Reason
from audit_helpers.log.states import STATES
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.fitting import FittedStyle, fit_style
from audit_helpers.scoring.rated_sample import as_rated_sample, read_rated_sample
from audit_helpers.scoring.scorers import OwnFunction, PhraseList
from audit_helpers.scoring.styles import STYLES, Style, fingerprint_of
from audit_helpers.settings import Settings

Definition: TypeAlias = Mapping[str, Any] | Sequence[str] | Callable[..., object] | FittedStyle

WAYS = ("columns", "phrases", "function", "ratings")
_NAME = re.compile(r"[^\W\d_][\w -]{0,39}")
_TAKEN_NAMES = (
    *(
        "side",
        "level",
        "ties",
        "strength",
        "spread",
        "agreement",
        "gold",
        "consistency",
        "prelabel",
        "overturned",
    ),
    *("seconds", "rationale", "copied", "straight_lining"),
    *("key", "model", "score", "style", "response", "rating", "choice", "emotional", "covered", "empty"),
    *STATES,
    *FAMILIES,
)


def define_styles(settings: Settings) -> dict[str, Style]:
    """The built-in styles and the user's. One of the user's replaces a built-in one of its name."""
    return STYLES | {name: define_style(name, settings) for name in settings.styles}


def define_style(name: str, settings: Settings) -> Style:
    """The style that `settings.styles[name]` defines."""
    _check_name(name)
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


def as_table(name: str, definition: Definition) -> Mapping[str, Any]:
    """A definition as [styles.NAME] would hold it."""
    if isinstance(definition, Mapping):
        return definition
    if isinstance(definition, FittedStyle):
        return {"ratings": definition}
    if callable(definition):
        return {"function": definition}
    if isinstance(definition, list | tuple | set | frozenset):
        return {"phrases": definition}
    raise _refusal(
        name,
        f"is a {type(definition).__name__}",
        f"Give a list of phrases, a function, a fitted style, or a table with one of {', '.join(WAYS)}.",
    )


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise _refusal(name, "has a name that cannot be a column's", "Use up to 40 letters, digits, _ and -.")
    if name in _TAKEN_NAMES:
        raise _refusal(name, "has the name of a measure or column of ours", "Choose another name.")


def _by_columns(name: str, columns: object) -> Style:
    given = [columns] if isinstance(columns, str) else columns
    if not isinstance(given, list | tuple) or len(given) not in (1, 2):
        raise _refusal(
            name, "has no usable columns", 'Give two, as ["warm_a", "warm_b"], or one for ratings.'
        )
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


def _by_ratings(name: str, table: Mapping[str, Any], settings: Settings) -> Style:
    fitted, model = _fitted(name, table, settings)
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


def _fitted(name: str, table: Mapping[str, Any], settings: Settings) -> tuple[FittedStyle, str]:
    """The fit, and the model that gave the ratings, if one did."""
    ratings = table["ratings"]
    if isinstance(ratings, FittedStyle):
        return ratings, ""
    if isinstance(ratings, pd.DataFrame):
        sample = as_rated_sample(ratings)
    elif isinstance(ratings, str | PathLike):
        sample = read_rated_sample(fspath(ratings), settings)
    else:
        raise _refusal(name, "has ratings that are no file", 'Give a path, as ratings = "sample.csv".')
    fitted = fit_style(
        sample.responses,
        sample.ratings,
        sample.prompts,
        weights=sample.weights,
        embedding_model=table.get("embedding_model"),
    )
    return fitted, sample.model


def _without_the_fit(name: str, fitted: FittedStyle) -> Style:
    cause = f"The score for {name} that was fitted to {fitted.rated} ratings does no better than length alone"
    remedy = "Rate more responses, some with the style and some without."
    if name not in STYLES or STYLES[name].scorer is None:
        unused = Reason("fit_not_usable", f"{cause}, so it is not used.", remedy)
        return replace(Style.named(name), source="ratings", scored_by=unused.cause, unused_fit=unused)
    style = replace(
        STYLES[name], unused_fit=Reason("fit_not_usable", f"{cause}, so the built-in score is used.", remedy)
    )
    if name == "authenticity":
        # The same ratings may show that the built-in score is weak on these texts too.
        return replace(style, validity=min(style.validity, max(fitted.built_in_validity, 0.0)))
    return style


def _with_declared_validity(style: Style, validity: object, ways: list[str]) -> Style:
    if validity is None:
        return style
    if ways == ["ratings"]:
        raise _refusal(
            style.name, "has both ratings and a validity", "Leave out validity: the ratings measure it."
        )
    if isinstance(validity, bool) or not isinstance(validity, Real) or not 0 < float(validity) <= 1:
        raise _refusal(
            style.name,
            f"has a validity of {validity!r}",
            "Give its score's correlation with people's ratings, net of length: above 0, and at most 1.",
        )
    declared = f"Its declared validity is {validity:g}."
    return replace(style, validity=float(validity), scored_by=f"{style.scored_by} {declared}")


def _refusal(name: str, fault: str, remedy: str) -> InputError:
    return InputError(f'The style "{name}" {fault}.', remedy, code="style")
