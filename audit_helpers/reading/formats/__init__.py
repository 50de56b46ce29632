"""The exports that are recognised. A new one is a file with a `FORMAT`, and a place in the list here."""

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
