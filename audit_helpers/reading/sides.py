"""Put each pair the way round that the rater saw it."""

import numpy as np
import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_number, as_text, refuse_first, sample
from audit_helpers.reading.layout import SIDED, Layout, flag
from audit_helpers.reading.own_columns import style_columns
from audit_helpers.reading.result import EXACT, OWN
from audit_helpers.settings import Settings

HASHED = " hash"
"""Ends the name of the column that holds a text column's hashes."""
_FLAG_WORDS = names.words("swap swapped switch switched flip flipped reversed reverse inverted shuffled")
_ORDER_NAMES = (
    *("shown_first", "first_shown", "display_order", "presentation_order", "shown_order", "b_first"),
    *("a_position", "position_a", "a_side", "shown_left", "left_is"),
)


def find_swapped(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    """Only a column named swapped is taken on trust: with any other, true may mean something else."""
    if layout.is_open("swapped"):
        _find_flag(table, layout, settings)
    answers = set(map(str.lower, sample(table[next(iter(layout.choices.values()))])))
    stored_by_place = set(names.words(layout.columns.get("response_a", ""))) & {"left", "first"}
    if "swapped" in layout.columns and not stored_by_place and answers & {"left", "first"}:
        layout.warnings.append(
            'An answer such as "left" was read as a vote for response a, even where b was shown first. '
            "If it means the side of the screen, exchange the answers in those rows."
        )


def _find_flag(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    for column in layout.free(table):
        values = set(map(str.lower, sample(table[column])))
        is_flag = values <= {"true", "false", "yes", "no", "y", "n", "1", "0"}
        if is_flag and names.stem(column) == "swapped":
            return layout.guess("swapped", column)
        if settings.sides_unknown or len(values) < 2:
            continue
        if is_flag and (set(names.words(column)) & set(_FLAG_WORDS) or names.stem(column) == "bfirst"):
            layout.warnings.append(
                f'"{column}" may say which pairs were shown the other way round, but response a was read as '
                f"always shown first. If it is true where the rater saw b first, add {flag('swapped', column)}. "
                f"If a and b are already as shown, add {flag('swapped', '')}."
            )
        elif names.named([column], ("swapped", *_ORDER_NAMES)) or set(map(names.key, values)) == {"ab", "ba"}:
            layout.warnings.append(
                f'"{column}" suggests that sides were shuffled, but response a was read as always shown first. '
                f"If it was, add {flag('swapped', '')}; if not, add --sides-unknown."
            )


def as_flags(cells: pd.Series) -> pd.Series:
    numbers = as_number(cells).fillna(0)
    refuse_first(~numbers.isin([0, 1]), cells, "but must be true where the rater saw b first, else false.")
    return numbers == 1


def paired_columns(rows: pd.DataFrame, layout: Layout, settings: Settings) -> dict[tuple[str, str], str]:
    """Each two columns of plain rows that hold something for each response, to their name for a lone one."""
    pairs = {(f"{name}_a", f"{name}_b"): f"{name}_a" for name in (*SIDED, "score")}
    pairs |= {(f"response_a{end}", f"response_b{end}"): f"response_a{end}" for end in (EXACT, HASHED)}
    own = [name.removeprefix(OWN) for name in rows.columns if name.startswith(OWN)]
    pairs |= {(OWN + a, OWN + b): OWN + shared for (a, b), shared in layout.pairs(own).items()}
    pairs |= {(OWN + two[0], OWN + two[1]): OWN + two[0] for two in style_columns(settings) if len(two) == 2}
    return {pair: name for pair, name in pairs.items() if pair[0] in rows and pair[1] in rows}


def as_seen(rows: pd.DataFrame, layout: Layout, settings: Settings) -> pd.DataFrame:
    """The rows with a and b exchanged where `swapped` is true."""
    swapped = rows["swapped"].to_numpy()
    turned: dict[str, pd.Series] = {"_strength": rows["_strength"] * np.where(swapped, -1, 1)}
    for name in rows.columns.intersection(["choice", "gold", "prelabel", "review"]):
        turned[name] = rows[name].mask(swapped, rows[name].replace({"a": "b", "b": "a"}).array)
    for name_a, name_b in paired_columns(rows, layout, settings):
        a, b = rows[name_a], rows[name_b]
        if a.dtype != b.dtype:
            a, b = (
                (as_text(a), as_text(b)) if name_a.startswith(OWN) else (a.astype(object), b.astype(object))
            )
        turned[name_a], turned[name_b] = a.mask(swapped, b.array), b.mask(swapped, a.array)
    return rows.assign(**turned)


def one_side(rows: pd.DataFrame, side: int, layout: Layout, settings: Settings) -> pd.DataFrame:
    """The rows as if they showed only the first response (0) or the second (1)."""
    pairs = paired_columns(rows, layout, settings)
    alone = {name: rows[pair[side]] for pair, name in pairs.items()}
    rest = rows.drop(columns=[name for pair in pairs for name in pair])
    return rest.assign(**{name: cells for name, cells in alone.items() if name not in rest})
