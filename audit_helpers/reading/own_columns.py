"""Carry the user's other columns along with the judgments."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow as pa

from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, BadCell, as_number, as_text, holds_prose, sample
from audit_helpers.reading.contents import is_a_style
from audit_helpers.reading.layout import Layout
from audit_helpers.reading.result import OWN
from audit_helpers.reading.text_bytes import to_arrow
from audit_helpers.settings import Settings

LONG_TEXT = 100
"""The mean number of characters above which a column is kept only when the texts are."""
_GROUPS = ("team", "shift", "language", "group")
_NOT_CARRIED = ("shift", "timezone", "started")
# 007 and a number too long for a float are ids.
_NUMBER = r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d{1,2})?"


def style_columns(settings: Settings) -> list[list[str]]:
    """The column, or the two, of each style that is defined by columns."""
    tables = [style for style in settings.styles.values() if isinstance(style, Mapping)]
    given = [style["columns"] for style in tables if style.get("columns")]
    return [[columns] if isinstance(columns, str) else list(map(str, columns)) for columns in given]


def asked_columns(columns: Iterable[str], settings: Settings) -> dict[str, str]:
    """The columns that the settings name as groups or styles, to how the settings spell them."""
    columns = list(columns)
    asked = [*settings.by, *(name for style in style_columns(settings) for name in style)]
    return {column: name for name in asked if (column := names.find(columns, name))}


def own_columns(
    table: pd.DataFrame, layout: Layout, settings: Settings, with_long: bool
) -> dict[str, pd.Series]:
    """A batch's other columns, by their names in the judgments. `layout` learns which are long or unused."""
    asked = asked_columns(table.columns, settings)
    free = layout.free(table)
    # A column such as site stays under its own name too, though it was read as the team.
    renamed = [
        column
        for name, column in layout.sided().items()
        if (column in asked or name in _GROUPS)
        and (names.key(column) != names.key(name) or name in _NOT_CARRIED)
    ]
    answers = [column for column in layout.choices.values() if column in asked]
    scores = {own for pair in layout.scores.values() for own in pair}
    styles = {
        own for pair, shared in layout.pairs(free).items() for own in pair if is_a_style(shared, settings)
    }
    used = {*asked, *scores, *styles, *layout.item_columns, layout.date, layout.strength}
    layout.unused |= {own: None for own in free if own not in used and not is_a_style(own, settings)}
    plain = scores & {"score_a", "score_b"}  # these are in the judgments already, under the same names
    kept = {}
    for column in dict.fromkeys([*(own for own in free if own not in plain), *renamed, *answers]):
        cells, name = table[column], OWN + asked.get(column, column)
        if cells.dtype.kind in "iufbM":
            kept[name] = cells
            continue
        if column not in asked and _is_long(cells):
            layout.long.add(name)
        if column in layout.unused and holds_prose(cells):
            layout.prose.add(column)
        if with_long or name not in layout.long:
            kept[name] = as_text(cells)
    return kept


def _is_long(cells: pd.Series) -> bool:
    texts = sample(cells, 50)
    return sum(map(len, texts)) > LONG_TEXT * len(texts)


def with_one_spelling(parts: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Category in one file and category in another are one column."""
    first: dict[str, str] = {}
    respelled = []
    for part in parts:
        spelled = {own: first.setdefault(names.key(own), own) for own in part.columns if own.startswith(OWN)}
        changes = {name: own for own, name in spelled.items() if name not in part}
        respelled.append(
            part.rename(columns={own: name for name, own in changes.items()}) if changes else part
        )
    return respelled


def with_their_type(cells: pd.Series, decimal_comma: bool) -> pd.Series:
    """Numbers or booleans if every filled cell is one, however the file held them; else text."""
    if cells.dtype.kind in "iufbM":
        return cells
    texts = cells.fillna("") if isinstance(cells.dtype, pd.StringDtype) else as_text(cells)
    first = {text.lower() for text in texts.array[:200].tolist()} - {*MISSING, "true", "false"}
    if not all(re.fullmatch(_NUMBER, text) for text in first):  # most columns of text show it at once
        return texts.mask(texts == "")
    if all(map(str.isdigit, first)) and texts.str.fullmatch("0|[1-9][0-9]{0,14}").all():
        return pd.Series(to_arrow(texts).cast(pa.int64()).to_numpy(), index=texts.index)
    lower = texts.str.lower()
    missing = lower.isin(MISSING)
    are_booleans = (lower.isin(["true", "false"]) | missing).all()
    if missing.all() or not (are_booleans or (texts.str.fullmatch(_NUMBER) | missing).all()):
        return texts.mask(texts == "")
    if are_booleans:
        return (lower == "true").astype("boolean").mask(missing) if missing.any() else lower == "true"
    try:
        numbers = as_number(texts, decimal_comma)
    except BadCell:
        return texts.mask(texts == "")
    return numbers if missing.any() or texts.str.contains("[.,eE]").any() else numbers.astype("int64")
