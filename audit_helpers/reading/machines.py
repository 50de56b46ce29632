"""Which answers a model gave."""

import re

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text
from audit_helpers.reading.columns import NO, YES, Column
from audit_helpers.settings import Settings

_MACHINES = r"(.*[ _-])?(llm|ai|model|machine|bot|auto(matic|mated|rater)?|code|eval|synthetic)([ _-].*)?"
_SAYS_WHO_JUDGED = r".*(judge|eval|grader|rater|annotator).*"
_WHO = names.words("annotator rater judge labeler labeller evaluator grader worker")
_SOURCES = names.keys("source source_type label_source annotation_source feedback_source score_source")
KINDS_OF_RATER = (*(who + kind for who in _WHO for kind in ("kind", "type", "role")), *_SOURCES, "role")
"""Columns that may say whether a person or a model answered."""


def machine_marks(column: Column) -> pd.DataFrame:
    """`machine`, and `_unsure` where a source such as "model" might say what wrote the response instead."""
    codes, texts = as_text(column.cells).str.lower().factorize()
    marks = texts.str.fullmatch(_MACHINES) & ~texts.str.contains("human")
    if column.stem not in _SOURCES:
        marks |= texts.isin(NO if column.says("human") else YES)
    unsure = marks & ~texts.str.fullmatch(_SAYS_WHO_JUDGED) & (column.stem in ("source", "role"))
    return pd.DataFrame({"machine": marks[codes], "_unsure": unsure[codes]}, index=column.cells.index)


def settle_machines(rows: pd.DataFrame, settings: Settings) -> None:
    """Leave `machine` in the whole log's rows if any answer is a model's."""
    marks = rows.reindex(columns=["machine", "_unsure"]).eq(True)
    machine, unsure, raters = marks["machine"], marks["_unsure"], rows["rater"]
    if unsure.any():
        # A source that changes within a rater's work, or is the same for everyone, is the responses'.
        suspects = raters[unsure].unique()
        if raters[~machine].isin(suspects).any() or (machine.all() and len(suspects) > 1):
            machine &= ~unsure
    if settings.machine:
        patterns = "|".join(re.escape(name).replace(r"\*", ".*") for name in settings.machine)
        machine |= raters.isin([own for own in raters.unique() if re.fullmatch(patterns, own, re.I | re.S)])
    rows["machine"] = machine
    if not machine.any():
        del rows["machine"]
