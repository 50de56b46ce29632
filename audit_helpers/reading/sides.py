"""Put each pair the way round that the rater saw it, and find the rater's score for each side."""

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_number, as_text, refuse_first, sample
from audit_helpers.reading.dimensions import answer_columns, holds_numbers, is_generic
from audit_helpers.reading.formats.base import Flat
from audit_helpers.reading.layout import SIDED, Layout, flag
from audit_helpers.reading.own_columns import asked_columns, is_a_style, style_columns
from audit_helpers.reading.result import EXACT, OVERALL, OWN
from audit_helpers.settings import Settings

HASHED = " hash"
"""Ends the name of the column that holds a text column's hashes."""
NOT_A_RATERS = names.words(
    "gold golden expected gpt llm judge auto predicted prediction reward rm classifier mean avg average "
    "elo toxicity logprob prob probability"
)
"""Words in the name of a score that no rater gave."""
_FLAG_WORDS = names.words("swap swapped switch switched flip flipped reversed reverse inverted shuffled")
_ORDER_NAMES = ("shown_first", "first_shown", "display_order", "presentation_order", "shown_order", "b_first")
_FILLERS = {*names.lone_names("response"), *names.words("score scores rating ratings stars model human is")}
_GOOD_OR_BAD = names.words("acceptable satisf useful interest engag natural verbos grade likert thumb")


def find_swapped(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    """Only a column named swapped is taken on trust: with any other, true may mean something else."""
    if not layout.is_open("swapped"):
        return
    for column in layout.free(table):
        values = set(sample(table[column]).str.lower())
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
        elif names.named([column], ("swapped", *_ORDER_NAMES)):
            layout.warnings.append(
                f'"{column}" suggests that sides were shuffled, but response a was read as always shown first. '
                f"If it was, add {flag('swapped', '')}; if not, add --sides-unknown."
            )


def as_flags(cells: pd.Series) -> pd.Series:
    numbers = as_number(cells).fillna(0)
    refuse_first(~numbers.isin([0, 1]), cells, "but must be true where the rater saw b first, else false.")
    return numbers == 1


def score_pairs(flat: Flat, layout: Layout, settings: Settings) -> dict[str, tuple[str, str]]:
    """The columns in which raters seem to score each response, by the quality that they score."""
    if ("score_a" in layout.columns) != ("score_b" in layout.columns):
        raise InputError("only one of score_a and score_b is mapped.", "Map both.", code="one_side")
    if "score_a" in layout.columns:
        return {OVERALL: (layout.columns["score_a"], layout.columns["score_b"])}
    if not layout.is_open("score_a") or not layout.is_open("score_b"):
        return {}
    free, found = answer_columns(flat, layout), {}
    asked = asked_columns(free, settings)
    for pair, shared in layout.pairs(free).items():
        words = names.words(shared)
        quality = "_".join(word for word in words if word not in _FILLERS)
        if set(words) & set(NOT_A_RATERS) or set(pair) & set(asked) or is_a_style(quality, settings):
            continue
        named = not set(words).isdisjoint(names.RATINGS) or is_rated_quality(quality)
        if named and all(holds_numbers(flat.table[own]) for own in pair):
            # People give round scores. Many different fractions come from a program.
            values = pd.concat([sample(flat.table[own]) for own in pair]).drop_duplicates()
            if shared == "score" or values.str.contains(r"[.,]\d\d*[1-9]").sum() <= 10:
                found.setdefault(quality or OVERALL, pair)
    return found


def is_rated_quality(name: str) -> bool:
    return names.is_quality(name) or any(word in names.key(name) for word in _GOOD_OR_BAD)


def find_scores(flat: Flat, layout: Layout, settings: Settings) -> None:
    """Give each dimension of choices the scores of its own name, and the overall one the likeliest."""
    pairs = score_pairs(flat, layout, settings)
    for dimension, column in layout.choices.items():
        own = [quality for quality in pairs if names.key(quality) in names.key(dimension)]
        if not own and (len(layout.choices) == 1 or OVERALL in names.words(dimension)):
            own = [quality for quality in pairs if OVERALL in quality or quality == "quality"]
            if is_generic(column) or not names.is_quality(column):
                own = own or sorted(pairs, key=lambda quality: "help" not in quality)
        if own:
            a, b = layout.scores[dimension] = pairs[own[0]]
            if (a, b) != ("score_a", "score_b") and "score_a" not in layout.columns:
                layout.other_guesses.append(
                    f'Read "{a}" and "{b}" as the rater\'s own scores for {dimension}.'
                )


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
    for name in rows.columns.intersection(["choice", "gold"]):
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
