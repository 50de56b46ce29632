"""State measures, and the ranges of the survey scales that are known by name."""

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_number, refuse_first

_RANGES = {"kss": (1, 9), "samnperelli": (1, 7), "nasatlx": (0, 100), "tlx": (0, 100), "pss4": (0, 16)}
_LEVELS = {"low": 1, "medium": 2, "moderate": 2, "high": 3}


def as_measure(cells: pd.Series, decimal_comma: bool) -> pd.Series:
    """A measure's values. Higher is worse on every known scale."""
    values = as_number(cells, decimal_comma, _LEVELS)
    if (scale := names.stem(str(cells.name))) in _RANGES:
        low, high = _RANGES[scale]
        refuse_first((values < low) | (values > high), cells, f"but that scale runs from {low} to {high}.")
    return values
