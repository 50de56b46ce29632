"""Find what tells one item from another in a log without the responses' texts."""

import re

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text, is_filled
from audit_helpers.reading.dimensions import holds_numbers
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import Layout, flag, listed

MOST_LOOKS = 2
"""A rater may be shown an item again as a check, but hardly more often than this."""
_FEWEST_QUESTIONS = 3


def find_item(flat: Flat, layout: Layout) -> None:
    """Texts name an item best; else an id that keeps to one prompt and its models; else all that was shown."""
    table, columns = flat.inputs, layout.sided()
    if not layout.is_open("item") or (
        "response_a" in columns and is_filled(flat.table[columns["response_a"]])
    ):
        return
    if _a_column_a_question(flat.table, layout):
        layout.questions = True
        layout.other_guesses.append(
            f"Read each of {len(layout.choices)} columns of answers as one item, and each row as one rater's form."
        )
    elif column := _item_id(table, layout):
        layout.guess("item", column)
    elif not {"prompt", "model_a"} <= set(columns):
        free = layout.free(table)
        shown = [column for column in table.columns if re.match(r"input[.:]", column, re.IGNORECASE)]
        if not shown:
            pairs = [pair for pair in layout.pairs(free) if not holds_numbers(table[pair[0]])]
            shown = [own for pair in pairs for own in pair]
        if shown and _looks(table, shown, layout) <= MOST_LOOKS:
            layout.item_columns = shown
            layout.other_guesses.append(f"Read rows as one item where they agree in {listed(shown)}.")


def _a_column_a_question(table: pd.DataFrame, layout: Layout) -> bool:
    """As a survey tool exports: a row for each person, and columns that differ only by a number."""
    if len(layout.choices) < _FEWEST_QUESTIONS or {"prompt", "model_a"} & set(layout.sided()):
        return False
    raters = as_text(table[layout.columns["rater"]])
    unnumbered = {re.sub(r"\d+", "", names.key(column)) for column in layout.choices.values()}
    if len(unnumbered) == 1:
        return not names.named(layout.free(table), names.synonyms("item"))
    return (
        len(raters) > 1
        and raters.nunique() > 0.9 * len(raters)
        and not any(map(names.is_quality, layout.choices))
    )


def _item_id(table: pd.DataFrame, layout: Layout) -> str | None:
    shown = {
        name: as_text(table[own])
        for name, own in layout.sided().items()
        if name in ("prompt", "model_a", "model_b") and own in table
    }
    if "model_a" in shown and "model_b" in shown:
        a, b = shown["model_a"], shown["model_b"]
        shown["model_a"], shown["model_b"] = a.where(a < b, b), b.where(a < b, a)
    likely = names.named(layout.free(table), names.synonyms("item"))
    if layout.kind == "ratings":
        likely += names.named(layout.free(table), ("response_id", "message_id", "completion_id"))
    raters = as_text(table[layout.columns["rater"]]).array
    for column in likely + names.named(layout.free(table), names.WEAK_ITEMS):
        ids = pd.DataFrame({"id": as_text(table[column]).array})
        contents = ids.assign(**{name: cells.array for name, cells in shown.items()}).drop_duplicates()
        if contents["id"].duplicated().any():
            continue
        if column in likely:
            return column
        if (looks := _looks(table, [column], layout)) > MOST_LOOKS:
            layout.warnings.append(
                f'"{column}" is named like an item\'s id, but each rater has each of its values about {looks:,.0f} '
                f"times, so it was not read as one. If another column names the item, add {flag('item', 'COLUMN')}."
            )
        elif ids.assign(rater=raters).drop_duplicates()["id"].duplicated().any():
            return column
    return None


def _looks(table: pd.DataFrame, columns: list[str], layout: Layout) -> float:
    """How many rows a rater has for the usual item, if these columns tell the items apart."""
    keys = [own for name, own in layout.columns.items() if name in ("rater", "dimension") and own in table]
    cells = pd.DataFrame({own: as_text(table[own]).array for own in (*keys, *columns)})
    return float(cells.value_counts().median())
