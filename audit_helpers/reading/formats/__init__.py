"""The exports that are recognised. A new one is a file with a `FORMAT`, and a line here."""

import pandas as pd

from audit_helpers.reading.formats import mturk, plain
from audit_helpers.reading.formats.base import Format

FORMATS = (mturk.FORMAT, plain.FORMAT)


def recognise(batch: pd.DataFrame) -> Format:
    return next(format for format in FORMATS if format.recognises(batch))
