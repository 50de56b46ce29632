"""CSV and TSV. The csv module reads them, as pandas and Arrow let a stray quote swallow rows in silence."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.files.header import HEADER_WITHIN, find_header
from audit_helpers.reading.files.text import TextFile
from audit_helpers.reading.names import header_score
from audit_helpers.settings import Settings

_TOO_LONG = (
    f"the row is over the limit of {limits.RECORD_CHARACTERS // limits.MB} MB or {limits.COLUMNS:,} columns."
)


def find_separator(start: str, settings: Settings) -> str:
    """The one that gives the best header."""

    def fit(separator: str) -> tuple[int, int]:
        top: list[list[str]] = []
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
            top.extend(itertools.islice(reader, HEADER_WITHIN))
        header = top[find_header(top, settings)] if top else []
        return header_score(header, settings), len(header)

    return max(",;\t|", key=fit)


def _is_unquoted_tsv(start: str) -> bool:
    """Many programs write TSV with no quoting, so that a text may open with a quotation mark."""
    lines = [line for line in start.split("\n")[:-1] if line.strip()]
    opened = (cell.strip() for line in lines for cell in line.split("\t") if cell.lstrip().startswith('"'))
    even = len({line.count("\t") for line in lines}) == 1
    return even and not all(re.fullmatch(r'"([^"]|"")*+"', cell) for cell in opened)


def rows(text: TextFile, separator: str) -> Iterator[list[str]]:
    # The limit is global to the csv module, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.FIELD_CHARACTERS))
    unquoted = separator == "\t" and _is_unquoted_tsv(text.start)
    row, room = 1, limits.RECORD_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        with text.open() as file:
            while line := file.readline(room + 1):
                room -= len(line)
                if room < 0 or (len(line) > limits.MB and line.count(separator) > limits.MB):
                    raise BadCell(row, _TOO_LONG, code="over_limit")
                yield line.lstrip("\ufeff").rstrip("\x1a")

    quoting: Literal[0, 3] = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
    try:
        for cells in csv.reader(
            lines(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
        ):
            yield cells
            row, room = row + 1, limits.RECORD_CHARACTERS
    except csv.Error as error:
        if limits.RECORD_CHARACTERS - room > limits.FIELD_CHARACTERS:
            problem = f"a field is over the limit of {limits.FIELD_CHARACTERS // limits.MB} MB"
            raise BadCell(row, f"{problem}, or a quote is not closed.", code="over_limit") from None
        raise BadCell(
            row,
            f"a quote is not closed or not doubled ({error}).",
            'Inside quotes, write " as "". If this is the last row, the file was cut short: export it again.',
            code="open_quote",
        ) from None
