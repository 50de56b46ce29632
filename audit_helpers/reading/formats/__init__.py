"""The exports that are recognised. A new one is a `Format`, with a place in the list here."""

from collections.abc import Iterable

import pandas as pd

from audit_helpers.reading.formats import argilla, chat_apps, crowds, datasets, label_studio, prodigy
from audit_helpers.reading.formats.base import RESERVED, Flat, Format

# The first that recognises a file reads it.
_FORMATS = (
    label_studio.FORMAT,
    crowds.MTURK,
    crowds.TOLOKA,
    argilla.FORMAT,
    prodigy.FORMAT,
    datasets.MULTIPREF,
    datasets.SUMMARIES,
    *chat_apps.FORMATS,
    Format(
        "plain", lambda _: True, lambda batch, _: Flat(batch.drop(columns=list(RESERVED), errors="ignore"))
    ),
)


def recognise(batch: pd.DataFrame) -> Format:
    return next(format for format in _FORMATS if format.recognises(batch))


def rater_warnings(format_names: Iterable[str], raters: Iterable[str]) -> list[str]:
    """Doubts about the raters' ids that only show once all files, of these formats, are read."""
    return prodigy.rater_warnings(raters) if prodigy.FORMAT.name in format_names else []
