"""CSV and TSV, with any of the usual separators, and the rules for rows that worksheets share."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell, cell_text
from audit_helpers.reading.files.text import open_text
from audit_helpers.reading.names import header_score
from audit_helpers.settings import Settings

HEADER_WITHIN = 50
_FOOTER = re.compile(r"#|```|(grand )?totals?\b|sum\b|generated\b|exported\b|end of\b|\(?\d+ rows?\b", re.I)


def batches(path: Path, encoding: str, dialect: dict[str, Any], settings: Settings) -> Iterator[pd.DataFrame]:
    # The limit is global to the csv module, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.FIELD_CHARACTERS))
    with open_text(path, encoding) as file:
        yield from table(_rows(file, dialect), settings, dtype="str")


def find_dialect(sample: str, settings: Settings) -> dict[str, Any]:
    def fit(delimiter: str) -> tuple[int, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
            rows.extend(itertools.islice(reader, HEADER_WITHIN))
        header = rows[find_header(rows, settings)] if rows else []
        return header_score(header, settings), len(header)

    delimiter = max(",;\t|", key=fit)
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
    if delimiter == "\t":
        # Many programs write TSV with no quoting, so that a text may open with a quotation mark.
        lines = [line for line in sample.split("\n")[:-1] if line.strip()]
        cells = (cell.strip() for line in lines for cell in line.split("\t"))
        even = len({line.count("\t") for line in lines}) == 1
        if even and not all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in cells if cell.startswith('"')):
            dialect["quoting"] = csv.QUOTE_NONE
    return dialect


def _rows(file: IO[str], dialect: dict[str, Any]) -> Iterator[list[str]]:
    row, room = 1, limits.RECORD_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        while line := file.readline(room + 1):
            room -= len(line)
            if room < 0 or (len(line) > limits.COLUMNS and line.count(dialect["delimiter"]) > limits.MB):
                raise BadCell(
                    row,
                    f"the row is over the limit of {limits.RECORD_CHARACTERS // limits.MB} MB "
                    f"or {limits.COLUMNS:,} columns.",
                )
            yield line.lstrip("\ufeff").rstrip("\x1a")

    try:
        for cells in csv.reader(lines(), **dialect):
            yield cells
            row, room = row + 1, limits.RECORD_CHARACTERS
    except csv.Error as error:
        if "field limit" in str(error):
            limit = limits.FIELD_CHARACTERS // limits.MB
            problem = f"a field is over the limit of {limit} MB, or a quote is not closed."
        else:
            problem = f'a quote is not closed or not doubled ({error}). Inside quotes, write " as "".'
        raise BadCell(row, problem) from None


def find_header(rows: Sequence[Sequence[Any]], settings: Settings) -> int:
    """The first of the rows with the most known column names; failing that, the first full row."""
    scores = [header_score(row, settings) for row in rows]
    widths = [sum(bool(cell_text(cell).strip()) for cell in row) for row in rows]
    wide = [at for at, width in enumerate(widths) if width >= max(widths) / 2]
    best = max(wide, key=scores.__getitem__)
    return best if scores[best] >= 2 else wide[0]


def unique_names(header: Sequence[Any]) -> list[str]:
    if len(header) > limits.COLUMNS:
        raise InputError(f"it has over {limits.COLUMNS:,} columns, which is the limit.")
    names, seen = [], Counter[str]()
    for at, cell in enumerate(header, 1):
        name = " ".join(cell_text(cell).split()) or f"column {at}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] = 1
        names.append(name)
    return names


def table(rows: Iterable[Sequence[Any]], settings: Settings, dtype: Any) -> Iterator[pd.DataFrame]:
    """Batches of the rows below the header, without empty rows, repeated headers or a closing remark."""
    numbered = ((at, row) for at, row in enumerate(rows, 1) if any(map(_filled, row)))
    top: list[tuple[int, Sequence[Any]]] = []
    for entry in numbered:
        top.append(entry)
        if len(top) == HEADER_WITHIN or sum(_size(row) for _, row in top) > limits.BATCH_CHARACTERS:
            break
    if not top:
        return
    start = find_header([row for _, row in top], settings)
    header = list(top[start][1])
    names = unique_names(header)
    width = len(names)
    kept: dict[int, Sequence[Any]] = {}
    size = 0
    for at, row in itertools.chain(top[start + 1 :], numbered):
        if len(row) != width:
            # A worksheet's cells stay in their columns; in text, an extra separator shifts them.
            if dtype == "str" and any(map(_filled, row[width:])):
                raise BadCell(
                    at,
                    f"it has {len(row)} fields but the header has {width}. "
                    "Put quotes around any text that holds the separator.",
                )
            row = [*row[:width], *[""] * (width - len(row))]
        if (row[0] == header[0] and list(row) == header) or _is_remark(row):
            continue
        kept[at] = row
        size += _size(row)
        if (
            len(kept) == limits.BATCH_ROWS
            or size > limits.BATCH_CHARACTERS
            or len(kept) * width > limits.BATCH_CELLS
        ):
            yield pd.DataFrame(list(kept.values()), index=list(kept), columns=names, dtype=dtype)
            kept, size = {}, 0
    if kept:
        yield pd.DataFrame(list(kept.values()), index=list(kept), columns=names, dtype=dtype)


def _filled(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and (not cell or cell.isspace()))


def _size(row: Sequence[Any]) -> int:
    return sum([len(cell) for cell in row if type(cell) is str])


def _is_remark(row: Sequence[Any]) -> bool:
    if not isinstance(row[0], str) or not _FOOTER.match(row[0]):
        return False
    rest = [cell for cell in row[1:] if _filled(cell)]
    if row[0].lower().strip(" :") in ("total", "totals", "grand total", "sum"):
        return all(re.fullmatch(r"[-\d., ]+", cell_text(cell)) for cell in rest)
    return not rest
