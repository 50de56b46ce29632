"""Excel workbooks."""

import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.files.header import HEADER_WITHIN, Cells, table
from audit_helpers.reading.files.sheets import choose_sheets, spelled_alike
from audit_helpers.settings import Settings

ROWS_A_SHEET = 2_000_000
"""Where several sheets are read, a row's label is its sheet's place times this, plus its row number."""
_EXCEL_ROWS = 1_048_576


def batches(path: Path, settings: Settings, warnings: list[str]) -> Iterator[pd.DataFrame]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    room = limits.repeated_characters(path.stat().st_size)

    def rows(sheet: Any) -> Iterator[Cells]:
        nonlocal room
        sheet.reset_dimensions()  # some programs record a wrong size
        for at, row in enumerate(sheet.iter_rows(values_only=True), 1):
            # A lone cell in a far column costs as much as a full row.
            room -= 20 * len(row) + sum([len(cell) for cell in row if type(cell) is str])
            if at > _EXCEL_ROWS or room < 0:
                raise _too_large()
            yield [unescape(cell) if type(cell) is str and "_x" in cell else cell for cell in row]

    with path.open("rb") as file:
        # zipfile never reads past a member's declared size.
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.workbook_bytes(
            path.stat().st_size
        ):
            raise _too_large()
        with catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        tops = {sheet.title: list(itertools.islice(rows(sheet), HEADER_WITHIN)) for sheet in book.worksheets}
        chosen = choose_sheets(tops, settings, warnings)
        spelled: dict[str, str] = {}
        for title in chosen:
            place = list(tops).index(title) + 1 if len(chosen) > 1 else 0
            for batch in table(rows(book[title]), settings, warnings, text=False):
                if place:
                    batch = spelled_alike(batch, spelled, place)
                yield batch.set_axis(batch.index + place * ROWS_A_SHEET)


def _too_large() -> InputError:
    return InputError(
        "it expands past the limit for a workbook of its size.", "Save it as CSV.", code="over_limit"
    )
