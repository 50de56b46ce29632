"""A row per pair, with a list of its raters' annotations."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object
from audit_helpers.reading.formats.base import REASON, Flat, Format, from_rows, records
from audit_helpers.settings import Settings

_LISTS = ("annotations", "judgments", "judgements", "ratings", "votes", "labels")


def one_annotation_a_row(batch: pd.DataFrame, lists: Mapping[str, dict[str, Any]]) -> pd.DataFrame:
    """`lists` gives each column of annotations, with what to add to those in it."""
    rows = []
    for at, record in records(batch):
        pair = {name: cell for name, cell in record.items() if name not in lists}
        annotations = [
            added | as_object(each) for name, added in lists.items() for each in as_list(record[name])
        ]
        rows += [(at, pair | annotation) for annotation in annotations or [{REASON: "unlabelled"}]]
    return from_rows(rows)


def _recognises(batch: pd.DataFrame) -> bool:
    found = names.named(batch.columns, _LISTS)
    if not found or names.named(batch.columns, names.synonyms("rater")):
        return False
    return any(as_object(each) for cell in batch[found[0]] for each in as_list(cell))


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    return Flat(one_annotation_a_row(batch, {name: {} for name in names.named(batch.columns, _LISTS)[:1]}))


FORMAT = Format("lists of annotations", _recognises, _flatten)
