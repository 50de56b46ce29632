"""Read a sample of responses that someone has rated."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.files import open_file
from audit_helpers.scoring.batches import as_texts
from audit_helpers.settings import Settings

FEWEST_RATINGS = 10
WEIGHT, MODEL = "weight", "rated_by_model"
# What writing a CSV puts before a text that a spreadsheet would take for a formula.
_DEFUSED = r"^'(\s*[-=+@])"


@dataclass(frozen=True)
class RatedSample:
    """The rows that have a rating."""

    responses: pd.Series
    prompts: pd.Series
    ratings: np.ndarray
    weights: np.ndarray
    """How many of the log's responses each stands for, in proportion."""
    model: str
    """The model that gave the ratings, if people did not."""


def read_rated_sample(path: str, settings: Settings, scale: tuple[int, int] | None = None) -> RatedSample:
    file = open_file(Path(path), replace(settings, sheet=None))
    try:
        return as_rated_sample(pd.concat([pd.DataFrame(), *file.batches], ignore_index=True), scale)
    except InputError as error:
        raise file.locate(error) from None


def as_rated_sample(table: pd.DataFrame, scale: tuple[int, int] | None = None) -> RatedSample:
    """From the columns `response` and `rating`, and any of `prompt`, `weight` and `rated_by_model`.

    Errors number rows as a spreadsheet does, with the header as row 1.
    """
    table = table.rename(columns=lambda name: str(name).strip().lower()).reset_index(drop=True)
    for name in ("response", "rating"):
        if name not in table:
            raise InputError(f"The ratings have no `{name}` column.", "Keep the sample's header as it was.")

    def texts(name: str) -> pd.Series:
        return as_texts(table.get(name, [""] * len(table))).str.replace(_DEFUSED, r"\1", regex=True)

    given = texts("rating").str.strip() != ""
    written, responses = texts("rating")[given].str.strip(), texts("response")[given]
    ratings = pd.to_numeric(written, errors="coerce").astype(float)
    allowed = ratings.between(*scale) if scale else np.isfinite(ratings)
    if len(wrong := written[~allowed]):
        number = f"a number from {scale[0]} to {scale[1]}" if scale else "a number"
        raise InputError(
            f'row {wrong.index[0] + 2}: rating is "{wrong.iloc[0]}".', f"Give {number}, or leave it empty."
        )
    if len(empty := responses[responses.str.strip() == ""]):
        raise InputError(
            f"row {empty.index[0] + 2}: there is a rating but no response.", "Restore it, or delete the row."
        )
    if len(ratings) < FEWEST_RATINGS:
        raise InputError(
            f"Only {len(ratings)} responses are rated.", f"Rate at least {FEWEST_RATINGS}, from 1 to 5."
        )
    # A spreadsheet may have saved the weights with decimal commas. A row that the user added has none.
    weights = pd.to_numeric(
        texts(WEIGHT)[given].str.strip().str.replace(",", ".").replace("", "1"), errors="coerce"
    )
    if len(wrong := weights[~weights.between(0, np.inf, inclusive="neither")]):
        raise InputError(
            f"row {wrong.index[0] + 2}: weight is not a number above 0.", "Restore it from the sample."
        )
    models = sorted(set(texts(MODEL)[given].str.strip()) - {""})
    return RatedSample(
        responses=responses,
        prompts=texts("prompt")[given],
        ratings=ratings.to_numpy(),
        weights=weights.to_numpy(float),
        model=" and ".join(models),
    )
