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
    Format(
        "plain", lambda _: True, lambda batch, _: Flat(batch.drop(columns=list(RESERVED), errors="ignore"))
    ),
)


def recognise(batch: pd.DataFrame) -> Format:
    return next(format for format in _FORMATS if format.recognises(batch))


def recognise(batch: pd.DataFrame) -> Format:
    return next(format for format in _FORMATS if format.recognises(batch))
