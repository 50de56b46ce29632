"""Find a table's header among titles and remarks, and the rows that belong under it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import length_hint
from typing import Any

import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import MISSING, BadCell, cell_text
from audit_helpers.settings import Settings

HEADER_WITHIN = 50
Cells = Sequence[Any]
_FOOTER = re.compile(r"#|```|(grand )?totals?\b|sum\b|generated\b|exported\b|end of\b|\(?\d+ rows?\b", re.I)
_TIME = re.compile(r"\d{9}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d")
_UNIT = re.compile(r"-?|[(\[][a-z%]{1,12}[)\]]")
_SPREADSHEET_ENDS = (65_536, 1_048_576)


def find_header(rows: Sequence[Cells], settings: Settings) -> int:
    """The first of the rows with the most known column names; failing that, the first full row."""
    scores = [names.header_score(row, settings) for row in rows]
    widths = [sum(map(_filled, row)) for row in rows]
    wide = [at for at, width in enumerate(widths) if width >= max(widths) / 2]
    best = max(wide, key=scores.__getitem__)
    return best if scores[best] >= 2 else wide[0]


def unique_names(header: Cells) -> list[str]:
    limits.check_columns(len(header))
    unique, seen = [], Counter[str]()
    for at, cell in enumerate(header, 1):
        name = " ".join(cell_text(cell).split()) or f"column {at}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] = 1
        unique.append(name)
    return unique


def table(
    rows: Iterable[Cells], settings: Settings, warnings: list[str], text: bool
) -> Iterator[pd.DataFrame]:
    """Batches of the rows below the header. In `text`, unlike a worksheet, a stray separator shifts cells."""
    numbered = ((at, row) for at, row in enumerate(rows, 1) if any(map(_filled, row)))
    top = next(limits.batched(numbered, _size, HEADER_WITHIN), [])
    if not top:
        return
    top = top[find_header([row for _, row in top], settings) :]
    _require_header(top, settings)
    headers = [list(row) for _, row in top[: _header_rows([row for _, row in top], settings)]]
    columns = unique_names(headers[0])
    body = _body(itertools.chain(top[len(headers) :], numbered), headers, warnings, text)
    batches = limits.batched(body, _size, min(limits.BATCH_ROWS, limits.BATCH_CELLS // len(columns)))
    yield from map(partial(_frame, columns=columns, text=text), batches)


def _require_header(top: list[tuple[int, Cells]], settings: Settings) -> None:
    """A column's name is no time, and does not recur below it as an id or an answer does."""
    (at, first), below = top[0], [row for _, row in top[2:] if row != top[0][1]]
    values = sum(
        bool(_TIME.match(text))
        or (not text.isdigit() and any(cell in row[place : place + 1] for row in below))
        for place, cell in enumerate(first)
        if (text := cell_text(cell).strip())
    )
    if values > (known := names.header_score(first, settings)) and known < 2:
        raise BadCell(
            at,
            "it holds values, so the file has no header.",
            "Add a first row that names the columns, such as rater,time,choice.",
            code="no_header",
        )


def _frame(batch: list[tuple[int, Cells]], columns: list[str], text: bool) -> pd.DataFrame:
    numbers, rows = [at for at, _ in batch], [row for _, row in batch]
    batch.clear()  # so that the next batch is read without this one in memory
    return pd.DataFrame(rows, index=numbers, columns=columns, dtype="str" if text else object)


def _header_rows(top: Sequence[Cells], settings: Settings) -> int:
    """Survey tools put the questions' wording under the names, and Qualtrics its import ids under that.

    Others put units there.
    """
    for at, row in enumerate(top[1:3], 2):
        if cell_text(row[0]).startswith('{"ImportId"'):
            return at
    if len(top) < 3:
        return 1
    if all(_UNIT.fullmatch(cell_text(cell)) for cell in top[1]):
        return 2
    # Wording stands where every later row has a time or a number.
    columns = [list(map(cell_text, column)) for column in zip(*top, strict=False)]
    above_numbers = [cells[1].strip() for cells in columns if all(cell[:1].isdigit() for cell in cells[2:])]
    worded = [cell.lower() not in MISSING and cell[0].isalpha() for cell in above_numbers]
    repeats_names = sum(names.key(cells[0]) == names.key(cells[1][:100]) != "" for cells in columns)
    return 2 if worded and all(worded) and names.header_score(top[1], settings) + repeats_names >= 2 else 1


def _body(
    rows: Iterable[tuple[int, Cells]], headers: list[list[Any]], warnings: list[str], text: bool
) -> Iterator[tuple[int, Cells]]:
    """Rows as wide as the header, without repeated headers or a closing remark."""
    width, openings = len(headers[0]), {header[0] for header in headers} | set(filter(_filled, headers[0]))
    widths = Counter[int]()
    last = last_width = 0
    for at, row in rows:
        if (row[0] in openings and _repeats_a_header(at, row, headers)) or _is_remark(row):
            continue
        if text and len(row) > width and any(map(_filled, row[width:])):
            raise BadCell(
                at,
                f"it has {len(row)} fields but the header has {width}.",
                "Put quotes around any text that holds the separator.",
                code="extra_fields",
            )
        last, last_width = at, min(len(row), width)
        widths[last_width] += 1
        yield at, row if len(row) == width else [*row[:width], *[""] * (width - last_width)]
    if text and len(widths) > 1 and last_width == min(widths) and widths[last_width] == 1:
        warnings.append(f"the last row ({last}) is cut short, so more rows may be missing: export it again.")
    if last in _SPREADSHEET_ENDS:
        warnings.append(f"the rows end at {last:,}, where a spreadsheet cuts a file off: export it again.")


def _repeats_a_header(at: int, row: Cells, headers: list[list[Any]]) -> bool:
    """Files that were pasted together repeat their header, and their columns may differ."""
    known = set(filter(_filled, row)) & set(headers[0])
    if list(row) not in headers and len(known) > max(2, len(headers[0]) / 2):
        raise BadCell(
            at,
            "it is a second header, whose columns differ from the first.",
            "Save the rows from here on as a file of their own, and give both files.",
            code="second_header",
        )
    return list(row) in headers


def _filled(cell: object) -> bool:
    return cell is not None and not (isinstance(cell, str) and (not cell or cell.isspace()))


def _size(numbered: tuple[int, Cells]) -> int:
    return sum(map(length_hint, numbered[1]))


def _is_remark(row: Cells) -> bool:
    if not isinstance(row[0], str) or not _FOOTER.match(row[0]):
        return False
    rest = [cell for cell in row[1:] if _filled(cell)]
    if row[0].lower().strip(" :") in ("total", "totals", "grand total", "sum"):
        return all(re.fullmatch(r"[-\d., ]+", cell_text(cell)) for cell in rest)
    return not rest
