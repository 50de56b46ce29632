"""Excel workbooks."""

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.files.delimited import HEADER_WITHIN, table
from audit_helpers.reading.names import header_score
from audit_helpers.settings import Settings

_EXCEL_ROWS = 1_048_576


def batches(path: Path, settings: Settings) -> Iterator[pd.DataFrame]:
    yield from table(_rows(path, settings), settings, dtype=object)


def _rows(path: Path, settings: Settings) -> Iterator[list[Any]]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    room = limits.repeated_characters(path.stat().st_size)
    try:
        _refuse_huge(path)
        with path.open("rb") as file:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles and extensions, which are not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            for at, row in enumerate(_choose_sheet(book, settings).iter_rows(values_only=True), 1):
                # A lone cell in a far column costs as much as a full row.
                room -= 20 * len(row) + sum([len(cell) for cell in row if type(cell) is str])
                if at > _EXCEL_ROWS or room < 0:
                    raise BadCell(
                        at, "the sheet is over the limit for a workbook of this size. Save it as CSV."
                    )
                yield [unescape(cell) if type(cell) is str and "_x" in cell else cell for cell in row]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets out whatever its zip and XML parsers raise
        raise InputError(
            f"not a readable xlsx workbook ({type(error).__name__}). "
            "Save it again; if it is a zip archive, unpack it."
        ) from None


def _refuse_huge(path: Path) -> None:
    limit = limits.workbook_bytes(path.stat().st_size)
    with zipfile.ZipFile(path) as archive:
        # zipfile never reads past a member's declared size.
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise InputError(
                f"it expands to over {limit // limits.MB:,} MB, the limit for a workbook of its size. "
                "Save it as CSV."
            )


def _choose_sheet(book: Any, settings: Settings) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs record a wrong size
    if settings.sheet is not None:
        for title, sheet in sheets.items():
            if title.strip().casefold() == settings.sheet.strip().casefold():
                return sheet
        raise InputError(f'it has no sheet "{settings.sheet}". Give --sheet one of: {", ".join(sheets)}.')
    scores = {}
    for title, sheet in sheets.items():
        top = itertools.islice(sheet.iter_rows(values_only=True), HEADER_WITHIN)
        scores[title] = max((header_score(row, settings) for row in top), default=-1)
    likely = [title for title, score in scores.items() if score >= max(2, 0.75 * max(scores.values()))]
    if len(likely) > 1:
        raise InputError(f'several sheets look like logs: {", ".join(likely)}. Add --sheet "{likely[0]}".')
    return sheets[max(scores, key=scores.__getitem__)]
