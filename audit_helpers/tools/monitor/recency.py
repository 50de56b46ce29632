"""Which periods hold enough to count as the latest. A few rows must not end an alert."""

import numpy as np
import pandas as pd

THIN_SHARE, MOST_THIN_ROWS = 0.05, 200
STRAY_WEEKS = 8


def full_periods(periods: np.ndarray | pd.Series) -> list[int]:
    """Of each row's period, those that are not thin beside the period of a typical row."""
    numbers, sizes = np.unique(periods, return_counts=True)
    typical = np.median(np.repeat(sizes, sizes))
    return numbers[sizes >= min(THIN_SHARE * typical, MOST_THIN_ROWS)].tolist()


def is_stray(weeks: pd.Series) -> pd.Series:
    """Marks the rows of thin weeks far from any full one. Their dates are most likely mistyped."""
    full = np.array(full_periods(weeks))
    return weeks.isin([week for week in weeks.unique() if np.abs(full - week).min() > STRAY_WEEKS])
