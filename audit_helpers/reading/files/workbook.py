"""Excel workbooks, and which of their sheets hold the log."""

import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import cell_text
from audit_helpers.reading.files.header import HEADER_WITHIN, Cells, find_header, table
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


EVERY_SHEET = "*"
"""Excel allows no sheet this name."""


def choose_sheets(tops: dict[str, list[Cells]], settings: Settings, warnings: list[str]) -> list[str]:
    """`tops` holds each sheet's first rows."""
    if settings.sheet not in (None, EVERY_SHEET):
        wanted = cell_text(settings.sheet).strip().casefold()
        if found := [title for title in tops if title.strip().casefold() == wanted]:
            return found[:1]
        raise InputError(
            f'it has no sheet "{settings.sheet}".',
            f"Give --sheet one of: {', '.join(tops)}.",
            code="no_sheet",
        )
    headers = {
        title: [name for name in map(cell_text, top[find_header(top, settings)]) if name.strip()]
        if top
        else []
        for title, top in tops.items()
    }
    scores = {title: names.header_score(header, settings) for title, header in headers.items()}
    best = max(
        headers,
        key=lambda title: (_has_judgments(headers[title], settings), scores[title], len(headers[title])),
    )
    logs = [
        title
        for title in headers
        if title == best or _is_another_log(headers[title], headers[best], settings)
    ]
    if len(logs) > 1 and settings.sheet is None:
        raise InputError(
            f"several sheets look like logs: {', '.join(logs)}.",
            f'Name one with --sheet, or give it "{EVERY_SHEET}" to read them as one log.',
            code="several_sheets",
            readings=[{"sheet": title} for title in (EVERY_SHEET, *logs)],
        )
    for number, title in enumerate(headers, 1):
        if title in logs or not 2 < len(headers[title]) == len(headers[best]):
            continue
        if scores[title] < 2:
            warnings.append(
                f"sheet {number} is as wide as the log but has no header, and was not read: give it one."
            )
        elif any(figures := _figures(tops[title])) and figures == _figures(tops[best]):
            warnings.append(
                f"sheet {number} is laid out like the log under other names, and was not read: "
                "if it is part of the log, give it the same header."
            )
    return logs


def _figures(top: list[Cells]) -> list[bool]:
    """Which cells of the last row are numbers or times."""
    rows = [[text for text in map(cell_text, row) if text] for row in top]
    return [text[0].isdigit() for text in next(filter(None, reversed(rows)), [])]


def _has_judgments(header: list[str], settings: Settings) -> bool:
    def has(plain: tuple[str, ...], weak: tuple[str, ...]) -> bool:
        mapped = [names.stem(settings.columns[name]) for name in plain if settings.columns.get(name)]
        return bool(
            names.named(header, [*mapped, *weak, *(s for name in plain for s in names.synonyms(name))])
        )

    return has(("rater",), names.WEAK_RATERS) and has(("choice", "rating"), names.WEAK_CHOICES)


def _is_another_log(header: list[str], best: list[str], settings: Settings) -> bool:
    """A list of the raters or of the pairs shares some of the log's columns, but not nearly all."""
    shared = set(map(names.key, header)) & set(map(names.key, best))
    has_raters = names.named(header, (*names.synonyms("rater"), *names.WEAK_RATERS))
    alike = len(shared) >= max(2, 0.75 * len(best)) or (has_raters and len(shared) >= 4)
    return bool(alike) or _has_judgments(header, settings)


def spelled_alike(batch: pd.DataFrame, spelled: dict[str, str], sheet: int) -> pd.DataFrame:
    """The batch with the names of earlier sheets, which `spelled` collects. It may add columns or lack some."""
    keys = {column: names.key(column) for column in batch.columns}
    renamed = spelled.keys() - keys.values() and set(keys.values()) - spelled.keys()
    if renamed:
        raise InputError(
            f"sheet {sheet} names its columns otherwise than the sheets before it.",
            "Give them the same names, or save each sheet as a file of its own.",
            code="unlike_sheets",
        )
    known = {column: spelled[key] for column, key in keys.items() if spelled.get(key, column) not in keys}
    spelled |= {key: column for column, key in keys.items() if key not in spelled}
    return batch.rename(columns=known)
