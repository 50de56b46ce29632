"""The exports that are recognised. A new one is a file with a `FORMAT`, and a place in the list here."""

from collections.abc import Iterable

import pandas as pd

from audit_helpers.reading.formats import (
    annotation_lists,
    arena,
    argilla,
    chosen_rejected,
    fastchat,
    label_studio,
    mturk,
    multipref,
    plain,
    prodigy,
    ranked_table,
    summarize_from_feedback,
    toloka,
)
from audit_helpers.reading.formats.base import Format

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
    chosen_rejected,
    ranked_table,
    annotation_lists,
    plain,
)


def recognise(batch: pd.DataFrame) -> Format:
    return next(module.FORMAT for module in _MODULES if module.FORMAT.recognises(batch))


def rater_warnings(format_names: Iterable[str], raters: Iterable[str]) -> list[str]:
    """Doubts about the raters' ids that only show once all files, of these formats, are read."""
    return prodigy.rater_warnings(raters) if prodigy.FORMAT.name in format_names else []
