"""The exports that are recognised."""

import pandas as pd

from audit_helpers.reading.flat import RESERVED, Flat
from audit_helpers.reading.formats import argilla, chat_apps, crowds, label_studio, prodigy
from audit_helpers.reading.formats.base import Format

# The first that recognises a file reads it.
_FORMATS = (label_studio.FORMAT, *crowds.FORMATS, argilla.FORMAT, prodigy.FORMAT, *chat_apps.FORMATS)
PLAIN = Format("plain", len, "", lambda batch, _: Flat(batch.drop(columns=list(RESERVED), errors="ignore")))


def recognise(batch: pd.DataFrame) -> Format:
    return next((format for format in _FORMATS if format.recognises(batch)), PLAIN)
