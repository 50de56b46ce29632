"""Turn cells of any type into text or numbers."""

import ast
import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from audit_helpers.errors import InputError, Overrides
from audit_helpers.reading import names
from audit_helpers.reading.text_bytes import as_bytes, to_arrow

Readings = Iterable[Overrides]
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "-", "--", "–", "—")
"""What stands for nothing in a column of choices, numbers or times. Texts and ids stay as they are."""

# 007 and a number too long for a float are ids.
_NUMBER = r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_WORDS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}
_NO_LITERAL = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)
_PYTHON_LITERAL = re.compile(r"""\s*[\[{][\s\[{(]{0,20}['"]""")
_RANGES = {"kss": (1, 9), "samnperelli": (1, 7), "nasatlx": (0, 100), "tlx": (0, 100), "pss4": (0, 16)}
_LEVELS = {"low": 1, "medium": 2, "moderate": 2, "high": 3}


class BadCell(InputError):
    """A fault in one row. Whoever knows the file adds its name."""

    def __init__(self, row: Hashable, problem: str, remedy: str = "", **details: Any) -> None:
        super().__init__(problem, remedy, **{"code": "bad_cell", **details})
        self.row = str(row)


def refuse_first(bad: ArrayLike, cells: pd.Series, problem: str, remedy: str = "", **details: Any) -> None:
    """Raise for the first bad cell. `problem` follows 'COLUMN is "VALUE", ', and `details` are BadCell's."""
    if np.any(bad):
        at = int(np.argmax(np.asarray(bad, dtype=bool)))
        cause = f"{cells.name} is {quoted(cells.iloc[at])}, {problem}"
        raise BadCell(cells.index[at], cause, remedy, **details)


def quoted(value: object) -> str:
    text = "".join(c if c.isprintable() else " " for c in cell_text(value)[:61])
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listed(columns: Iterable[str]) -> str:
    """Names for a message, cut short if they are many or long."""
    shown = [quoted(column)[1:-1] for column in columns]
    return ", ".join(shown[:40]) + (", ..." if len(shown) > 40 else "")


def cell_text(value: object) -> str:
    if type(value) in (str, int):
        return str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        return "" if math.isnan(number) else str(int(number)) if number.is_integer() else repr(number)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds()}s"
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, np.ndarray):
        return cell_text(value.tolist())
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=cell_text, skipkeys=True) if value else ""
    return str(value)


def as_text(cells: pd.Series) -> pd.Series:
    """Stripped text, empty where the cell is missing. 7.0 becomes "7"."""
    return as_given(cells).str.strip()


def texts_of(table: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """Those of the columns that the table has, as text."""
    return pd.DataFrame({own: as_text(table[own]).array for own in columns if own in table})


def as_given(cells: pd.Series) -> pd.Series:
    """Text with its surrounding spaces, empty where the cell is missing."""
    if cells.dtype.kind not in "iuM" and not isinstance(cells.dtype, pd.StringDtype):
        values = [value if type(value) is str else cell_text(value) for value in cells.tolist()]
        try:
            return pd.Series(values, index=cells.index, name=cells.name, dtype="str")
        except UnicodeEncodeError:  # half an emoji, left by a tool that cut the text short
            values = [text.encode("utf-8", "replace").decode() for text in values]
            return pd.Series(values, index=cells.index, name=cells.name, dtype="str")
    texts = cells.astype("str")
    return texts.fillna("") if to_arrow(texts).null_count else texts


def has_text(texts: pd.Series) -> np.ndarray:
    """Which of the strings are not empty, from their lengths alone."""
    return np.diff(as_bytes(to_arrow(texts))[1], prepend=0) > 0


def sample(cells: pd.Series, size: int = 500) -> list[str]:
    """The filled ones among evenly spaced cells, as text: enough to tell what a column holds.

    A list, since on a few cells each call to pandas costs more than the work, and a file may have many columns.
    """
    if len(cells) > size:
        cells = cells.dropna()
    values = cells.array[:: max(1, len(cells) // size)].tolist()
    return [text for value in values if (text := cell_text(value).strip())]


def share(texts: list[str], holds: Callable[[str], object]) -> float:
    """The share of the texts for which something holds; 0 if there are none."""
    return sum(count for text, count in Counter(texts).items() if holds(text)) / max(len(texts), 1)


def first_cell(cells: pd.Series) -> object:
    """The first that holds something, or None."""
    for whole in (False, True):  # most columns show it in their first cell
        for cell in cells.array[~is_blank(cells)] if whole else cells.array[:1]:
            if len(cell) if isinstance(cell, dict | list | np.ndarray) else cell_text(cell) not in ("", "[]"):
                return cell
    return None


def is_blank(cells: pd.Series) -> np.ndarray:
    if isinstance(cells.dtype, pd.StringDtype):
        return ~has_text(cells)
    blank = cells.isna().to_numpy()
    if cells.dtype == object:
        blank = blank | np.array([type(cell) is str and not cell for cell in cells.tolist()], dtype=bool)
    return blank


def is_filled(cells: pd.Series) -> bool:
    return len(sample(cells, 20)) > 0 or bool((as_text(cells) != "").any())


def hash_texts(texts: pd.Series) -> np.ndarray:
    """A number for each text, which is the same in every run. None may be missing."""
    if texts.iloc[:1_000].duplicated().mean() < 0.5:
        return pd.util.hash_array(texts.to_numpy(dtype=object), categorize=False)
    codes, distinct = texts.factorize(use_na_sentinel=False)
    return pd.util.hash_array(distinct.to_numpy(dtype=object), categorize=False)[codes]


def is_missing(texts: pd.Series) -> pd.Series:
    return texts.str.lower().isin(MISSING)


def as_number(cells: pd.Series, decimal_comma: bool = False, words: Mapping[str, int] = _WORDS) -> pd.Series:
    """Floats, with a decimal point or comma. Yes and no are 1 and 0."""
    if cells.infer_objects().dtype.kind in "iufb":
        numbers = cells.astype(float)
        refuse_first(np.isinf(numbers), cells, "which is not a finite number.")
        return numbers
    original = as_text(cells)
    if (plain := _plain_numbers(original)) is not None:
        return plain
    texts = original.str.normalize("NFKC").str.lower().str.replace("−", "-")
    texts = texts.str.replace("[ '’%]", "", regex=True)
    if texts.str.contains(",", regex=False).any():
        texts = _with_decimal_point(texts, original, decimal_comma)
    numbers = pd.to_numeric(texts.where(texts.str.len() < 40), errors="coerce").astype(float)
    numbers = numbers.fillna(texts.map({**_WORDS, **words}).astype(float))
    absent = is_missing(original) | (texts == "none")
    refuse_first(~np.isfinite(numbers) & ~absent, original, "which is not a number.")
    return numbers


def _plain_numbers(texts: pd.Series) -> pd.Series | None:
    """The quick way, for the usual column: every cell is empty or such as -12.5."""
    if not texts.str.fullmatch(r"(?:-?[0-9]{1,20}(?:\.[0-9]{1,18})?)?").all():
        return None
    numbers = to_arrow(texts.mask(texts == "")).cast(pa.float64())
    return pd.Series(numbers.to_numpy(zero_copy_only=False, writable=True), texts.index, name=texts.name)


def _with_decimal_point(texts: pd.Series, original: pd.Series, decimal_comma: bool) -> pd.Series:
    either_way = texts.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    plain = texts[~either_way]
    comma = plain.str.fullmatch(r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?").any()
    point = plain.str.fullmatch(r"[-+]?((\d*|\d{1,3}(,\d{3})+)\.\d+|\d{1,3}(,\d{3}){2,})").any()
    comma = comma or (decimal_comma and not point)
    if comma == point:
        problem = "in which the comma may mark decimals or thousands. Save the column with a decimal point."
        refuse_first(either_way & texts.str.contains(",", regex=False), original, problem)
    if point and not comma:
        return texts.str.replace(",", "")
    grouped = texts.str.contains(",", regex=False) | (either_way & (not point))
    return texts.mask(grouped, texts.str.replace(".", "").str.replace(",", "."))


def as_seconds(cells: pd.Series, unit: float, decimal_comma: bool) -> pd.Series:
    """Durations: numbers of `unit` seconds, clock readings such as 0:01:23, or numbers with a unit."""
    if cells.infer_objects().dtype.kind in "iufb":
        return as_number(cells) * unit
    texts = as_text(cells).str.lower()
    if (plain := _plain_numbers(texts)) is not None:
        return plain * unit
    clock = texts.str.fullmatch(r"(\d{1,4} days? )?(\d{1,4}:)?\d{1,4}:\d\d(\.\d{1,9})?")
    worded = texts.str.fullmatch(r"(\d{1,7}(\.\d{1,9})? ?(h|m|min|s|sec|seconds?|minutes?|ms) ?)+")
    seconds = as_number(texts.mask(clock | worded, ""), decimal_comma) * unit
    if (clock | worded).any():
        spelled = texts.mask(texts.str.count(":") == 1, "0:" + texts).where(clock | worded)
        seconds = seconds.mask(clock | worded, pd.to_timedelta(spelled, errors="coerce").dt.total_seconds())
    return seconds


def from_json(value: object) -> Any:
    """The list or object that a table's cell holds as JSON or as Python prints it; any other cell as it is."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, str) or value.lstrip()[:1] not in ("[", "{"):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    if _PYTHON_LITERAL.match(value):
        # NumPy prints an array's items a line each, with no commas.
        source = re.sub(r"(?<=[}\]'\"])\r?\n (?=[{\['\"])", ", ", value.strip())
        with suppress(*_NO_LITERAL), warnings.catch_warnings(action="ignore"):
            if isinstance(found := ast.literal_eval(source), list | dict):
                return found
    return value


def as_list(value: object) -> list[Any]:
    value = from_json(value)
    return list(value) if isinstance(value, list | tuple) else []


def as_object(value: object) -> dict[str, Any]:
    value = from_json(value)
    return value if isinstance(value, dict) else {}


def as_plain_numbers(name: str, cells: pd.Series, decimal_comma: bool) -> pd.Series:
    """A plain column's numbers. A measure must be on its scale, on which higher is worse."""
    if name in ("order", "respondents") and cells.infer_objects().dtype.kind not in "iufb":
        # These are whole, so the mark in 1.000 or 1,000 is for thousands.
        cells = as_text(cells)
        if cells.str.fullmatch(r"\d*|[1-9]\d{0,2}([.,]\d{3})+").all():
            cells = cells.str.replace("[.,]", "", regex=True)
    values = as_number(cells, decimal_comma, _LEVELS if name in names.MEASURES else {})
    if name in names.MEASURES and (scale := names.stem(str(cells.name))) in _RANGES:
        low, high = _RANGES[scale]
        refuse_first((values < low) | (values > high), cells, f"but that scale runs from {low} to {high}.")
    return values


def with_their_type(cells: pd.Series, decimal_comma: bool) -> pd.Series:
    """Numbers or booleans if every filled cell is one, however the file held them; else text."""
    if cells.dtype.kind in "iufbM":
        return cells
    texts = cells.fillna("") if isinstance(cells.dtype, pd.StringDtype) else as_text(cells)
    as_it_is = texts.mask(texts == "")
    first = {text.lower() for text in texts.array[:200].tolist()} - {*MISSING, "true", "false"}
    if not all(re.fullmatch(_NUMBER, text) for text in first):  # most columns of text show it at once
        return as_it_is
    if all(map(str.isdigit, first)) and texts.str.fullmatch("0|[1-9][0-9]{0,14}").all():
        return pd.Series(to_arrow(texts).cast(pa.int64()).to_numpy(), index=texts.index)
    lower, missing = texts.str.lower(), is_missing(texts)
    if not missing.all() and (lower.isin(["true", "false"]) | missing).all():
        return (lower == "true").astype("boolean").mask(missing) if missing.any() else lower == "true"
    if not missing.all() and (texts.str.fullmatch(_NUMBER) | missing).all():
        with suppress(BadCell):
            numbers = as_number(texts, decimal_comma)
            return numbers if missing.any() or texts.str.contains("[.,eE]").any() else numbers.astype("int64")
    return as_it_is
