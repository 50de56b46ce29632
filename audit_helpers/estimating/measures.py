"""A measure's values by its name, for code that wants no more of the registry than that."""

import pandas as pd

from audit_helpers.errors import Reason
from audit_helpers.measuring.log import Log
from audit_helpers.measuring.registry.measures import measure_named


def is_taste(log: Log, name: str) -> bool:
    return measure_named(log, name).is_slope


def missing_for_taste(log: Log, name: str) -> Reason | None:
    return measure_named(log, name).lacks(log)


def taste_term(log: Log, name: str) -> pd.Series:
    return measure_named(log, name).values(log)


def measure_rate(log: Log, name: str, within_item: bool = False) -> pd.Series:
    return measure_named(log, name).values(log)
