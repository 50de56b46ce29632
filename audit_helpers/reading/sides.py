"""Put each pair the way round that the rater saw it."""

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_number, as_text, refuse_first, sample
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.layout import SIDED, Layout, each_as
from audit_helpers.reading.own_columns import style_columns
from audit_helpers.reading.result import EXACT, OWN
from audit_helpers.settings import Settings

HASHED = " hash"
"""Ends the name of the column that holds a text column's hashes."""
_FLAG_WORDS = names.words("swap swapped switch switched flip flipped reversed reverse inverted shuffled")
_ORDER_NAMES = (
    *("shown_first", "first_shown", "b_first", "a_position", "position_a", "a_side", "shown_left", "left_is"),
    *names.DISPLAY_ORDERS,
)


def find_swapped(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    """Only a column named swapped is taken on trust: with any other, true may mean something else."""
    for column in layout.free(table):
        values = set(map(names.key, sample(table[column])))
        is_flag = values <= {"true", "false", "yes", "no", "y", "n", "1", "0"}
        if is_flag and names.stem(column) == "swapped" and layout.is_open("swapped"):
            layout.guess("swapped", column)
        if not layout.is_open("swapped") or settings.sides_unknown or len(values) < 2:
            continue
        is_named = set(names.words(column)) & set(_FLAG_WORDS) and is_flag
        if is_named or names.named([column], ("swapped", *_ORDER_NAMES)) or values == {"ab", "ba"}:
            raise InputError(
                f'"{column}" may say which pairs were shown the other way round.',
                "Map it as swapped if it tells where the rater saw b first, or map none if a and b are as shown.",
                code="swapped_in_doubt",
                readings=[*each_as("swapped", (column, "")), {"sides_unknown": True}],
            )
    column, spellings = next(iter(layout.choices.values())), Spellings(settings.choices)
    by_place = [own for own in ("left", "first") if own in map(str.lower, sample(table[column]))]
    stored_by_place = set(names.words(layout.columns.get("response_a", ""))) & {"left", "first"}
    if (
        "swapped" in layout.columns
        and by_place
        and not stored_by_place
        and not spellings.declared(by_place[0])
    ):
        raise InputError(
            f'an answer of "{by_place[0]}" may mean response a, or the side of the screen, where b was shown first.',
            "If it means the screen, exchange the answers in the swapped rows.",
            code="swapped_in_doubt",
            readings=[{"choices": {by_place[0]: "a"}}, *each_as("swapped", [""])],
        )


def as_flags(cells: pd.Series) -> pd.Series:
    """True, or the order shown, as in "b" or "BA"."""
    texts = as_text(cells).str.replace(r"[^\w.-]", "", regex=True)
    numbers = as_number(texts, words={"a": 0, "ab": 0, "b": 1, "ba": 1}).fillna(0)
    refuse_first(~numbers.isin([0, 1]), cells, "but must be true where the rater saw b first, else false.")
    return numbers == 1


def _paired_columns(rows: pd.DataFrame, layout: Layout, settings: Settings) -> list[tuple[str, str]]:
    """Each two columns of plain rows that hold something for each response."""
    pairs = [(f"{name}_a", f"{name}_b") for name in (*SIDED, "score")]
    pairs += [(f"response_a{end}", f"response_b{end}") for end in (EXACT, HASHED)]
    own = layout.pairs(name.removeprefix(OWN) for name in rows.columns if name.startswith(OWN))
    pairs += [(OWN + two[0], OWN + two[1]) for two in (*own, *style_columns(settings)) if len(two) == 2]
    return [pair for pair in dict.fromkeys(pairs) if pair[0] in rows and pair[1] in rows]


def as_seen(rows: pd.DataFrame, layout: Layout, settings: Settings) -> pd.DataFrame:
    """The rows with a and b exchanged where `swapped` is true."""
    swapped = rows["swapped"].to_numpy()
    turned: dict[str, pd.Series] = {"_strength": rows["_strength"] * np.where(swapped, -1, 1)}
    for name in rows.columns.intersection(["choice", "gold", "prelabel", "review"]):
        turned[name] = rows[name].mask(swapped, rows[name].replace({"a": "b", "b": "a"}).array)
    for name_a, name_b in _paired_columns(rows, layout, settings):
        a, b = rows[name_a], rows[name_b]
        if a.dtype != b.dtype:
            a, b = (
                (as_text(a), as_text(b)) if name_a.startswith(OWN) else (a.astype(object), b.astype(object))
            )
        turned[name_a], turned[name_b] = a.mask(swapped, b.array), b.mask(swapped, a.array)
    return rows.assign(**turned)
