"""Any table with a row per judgment."""

import pandas as pd

from audit_helpers.reading.formats.base import RESERVED, Flat, Format, spread_objects
from audit_helpers.settings import Settings


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    return Flat(spread_objects(batch.drop(columns=list(RESERVED), errors="ignore")))


FORMAT = Format("plain", lambda batch: True, _flatten)
