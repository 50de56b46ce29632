"""The exports that are recognised. A new one is a `Format`, with a place in the list here."""

import pandas as pd

from audit_helpers.reading.formats import argilla, chat_apps, crowds, label_studio, prodigy
from audit_helpers.reading.formats.base import RESERVED, Flat, Format

# The first that recognises a file reads it.
_FORMATS = (
    label_studio.FORMAT,
    crowds.MTURK,
    crowds.TOLOKA,
    argilla.FORMAT,
    prodigy.FORMAT,
    crowds.MULTIPREF,
    crowds.SUMMARIES,
    *chat_apps.FORMATS,
)
PLAIN = Format("plain", lambda _: True, lambda rows, _: Flat(rows.drop(columns=[*RESERVED], errors="ignore")))


def recognise(batch: pd.DataFrame) -> Format:
    return next((format for format in _FORMATS if format.recognises(batch)), PLAIN)
