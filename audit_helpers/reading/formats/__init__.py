"""The exports that are recognised. A new one is a file with a `FORMAT`, and a place in the list here."""

from collections.abc import Iterable

import pandas as pd

from audit_helpers.reading.formats import (
    arena,
    argilla,
    fastchat,
    label_studio,
    mturk,
    multipref,
    prodigy,
    summarize_from_feedback,
    toloka,
)
from audit_helpers.reading.formats.base import RESERVED, Flat, Format

# The first that recognises a file reads it.
_MODULES = (
    label_studio,
    mturk,
    toloka,
    argilla,
    prodigy,
    multipref,
    fastchat,
    arena,
    summarize_from_feedback,
)
PLAIN = Format(
    "plain", lambda _: True, lambda batch, _: Flat(batch.drop(columns=list(RESERVED), errors="ignore"))
)


def recognise(batch: pd.DataFrame) -> Format:
    return next((module.FORMAT for module in _MODULES if module.FORMAT.recognises(batch)), PLAIN)


def rater_warnings(format_names: Iterable[str], raters: Iterable[str]) -> list[str]:
    """Doubts about the raters' ids that only show once all files, of these formats, are read."""
    return prodigy.rater_warnings(raters) if prodigy.FORMAT.name in format_names else []
