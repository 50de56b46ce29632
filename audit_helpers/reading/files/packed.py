"""Parquet files and Excel workbooks, both of which may expand far beyond their size."""

import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from audit_helpers.errors import InputError
from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import cell_text
from audit_helpers.reading.files.text import HEADER_WITHIN, Cells, find_header, under_header, unique_names
from audit_helpers.settings import Settings

ROWS_A_SHEET = 2_000_000
"""Where several sheets are read, a row's label is its sheet's place times this, plus its row number."""
EVERY_SHEET = "*"
"""Excel allows no sheet this name."""
_EXCEL_ROWS = 1_048_576


def parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    room = _most_text(path.stat().st_size)
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    if metadata.num_rows > limits.JUDGMENTS or max(sum(g.total_byte_size for g in groups), 8 * values) > room:
        raise _too_large("a Parquet file")
    # Texts stay in their dictionaries until their full size is known.
    texts = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
    nested = any("." in leaf for leaf in texts)
    first = 1
    with pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False, buffer_size=limits.MB) as file:
        columns = unique_names(file.schema_arrow.names)
        # Arrow cannot read nested dictionaries across row groups.
        for group in range(len(groups)):
            for batch in file.iter_batches(limits.BATCH_ROWS, row_groups=[group], use_threads=not nested):
                size = sum(map(_text_bytes, batch.columns))
                room -= size
                if room < 0:
                    raise _too_large("a Parquet file")
                step = max(1, len(batch) // (1 + size // limits.BATCH_CHARACTERS))
                for at in range(0, len(batch), step):
                    cells = dict(zip(columns, map(_series, batch.slice(at, step).columns), strict=True))
                    yield pd.DataFrame(cells).set_axis(pd.RangeIndex(len(batch))[at : at + step] + first)
                first += len(batch)


def _too_large(what: str) -> InputError:
    cause = f"it expands past the limit for {what} of its size."
    return InputError(cause, "If it is a real log, save it as CSV.", code="over_limit")


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        return _text_bytes(array.flatten())
    return 0


def _series(array: pa.Array) -> pd.Series:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type) or (pa.types.is_integer(array.type) and array.null_count):
        return pd.Series(array.to_pylist(), dtype=object)  # as floats, long ids would lose digits
    return array.to_pandas()


def _most_text(packed: int) -> int:
    """The most text that a Parquet or xlsx file of this size may hold, as both store a repeated text once."""
    return min(max(1_000 * limits.MB, 2_000 * packed), limits.FILE_BYTES)


def workbook_batches(path: Path, settings: Settings, warnings: list[str]) -> Iterator[pd.DataFrame]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    room = _most_text(path.stat().st_size)

    def rows(sheet: Any) -> Iterator[Cells]:
        nonlocal room
        sheet.reset_dimensions()  # some programs record a wrong size
        for at, row in enumerate(sheet.iter_rows(values_only=True), 1):
            # A lone cell in a far column costs as much as a full row.
            room -= 20 * len(row) + sum([len(cell) for cell in row if type(cell) is str])
            if at > _EXCEL_ROWS or room < 0:
                raise _too_large("a workbook")
            yield [unescape(cell) if type(cell) is str and "_x" in cell else cell for cell in row]

    with path.open("rb") as file:
        # Parsed XML takes far more memory than text. zipfile never reads past a member's declared size.
        most = min(max(10 * limits.MB, 100 * path.stat().st_size), 4_000 * limits.MB)
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > most:
            raise _too_large("a workbook")
        with catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        tops = {sheet.title: list(itertools.islice(rows(sheet), HEADER_WITHIN)) for sheet in book.worksheets}
        chosen = choose_sheets(tops, settings, warnings)
        spelled: dict[str, str] = {}
        for title in chosen:
            place = list(tops).index(title) + 1 if len(chosen) > 1 else 0
            for batch in under_header(rows(book[title]), settings, warnings, text=False):
                # A sheet may add columns to those of earlier sheets or lack some, but not both.
                keys = {column: names.key(column) for column in batch.columns if place}
                if spelled.keys() - keys.values() and set(keys.values()) - spelled.keys():
                    cause = f"sheet {place} names its columns otherwise than the sheets before it."
                    remedy = "Give them the same names, or save each sheet as a file of its own."
                    raise InputError(cause, remedy, code="unlike_sheets")
                known = {own: spelled[key] for own, key in keys.items() if spelled.get(key, own) not in keys}
                spelled |= {key: column for column, key in keys.items() if key not in spelled}
                yield batch.rename(columns=known).set_axis(batch.index + place * ROWS_A_SHEET)


def choose_sheets(tops: dict[str, list[Cells]], settings: Settings, warnings: list[str]) -> list[str]:
    """`tops` holds each sheet's first rows."""
    if settings.sheet not in (None, EVERY_SHEET):
        wanted = cell_text(settings.sheet).strip().casefold()
        if found := [title for title in tops if title.strip().casefold() == wanted]:
            return found[:1]
        cause = f'it has no sheet "{settings.sheet}". Its sheets are: {", ".join(tops)}.'
        raise InputError(cause, code="no_sheet", readings=[{"sheet": title} for title in tops])
    headers = {title: top[find_header(top, settings)] if top else [] for title, top in tops.items()}
    named = {title: [name for name in map(cell_text, own) if name.strip()] for title, own in headers.items()}
    fits = {
        title: (_has_judgments(own, settings), names.header_score(own, settings), len(own))
        for title, own in named.items()
    }
    best, logs = max(fits, key=fits.__getitem__), []
    for number, (title, (has_judgments, score, width)) in enumerate(fits.items(), 1):
        # A list of the raters or of the pairs shares some of the log's columns, but not nearly all.
        shared = len(set(map(names.key, named[title])) & set(map(names.key, named[best])))
        has_raters = names.named(named[title], names.PEOPLE)
        alike = shared >= max(2, 0.75 * len(named[best])) or (has_raters and shared >= 4)
        is_as_wide, figures = 2 < width == len(named[best]), _figures(tops[title])
        if title == best or alike or has_judgments:
            logs.append(title)
        elif is_as_wide and (score < 2 or (any(figures) and figures == _figures(tops[best]))):
            doubt = "is as wide as the log but has no header" if score < 2 else "is laid out like the log"
            warnings.append(f"sheet {number} {doubt}, and was not read: it needs the log's header.")
    if len(logs) > 1 and settings.sheet is None:
        readings = [{"sheet": title} for title in (EVERY_SHEET, *logs)]
        cause = f"several sheets look like logs: {', '.join(logs)}."
        raise InputError(cause, code="several_sheets", readings=readings)
    return logs


def _figures(top: list[Cells]) -> list[bool]:
    """Which cells of the last row are numbers or times."""
    rows = [[text for text in map(cell_text, row) if text] for row in top]
    return [text[0].isdigit() for text in next(filter(None, reversed(rows)), [])]


def _has_judgments(header: list[str], settings: Settings) -> bool:
    mapped = {name: names.stem(own) for name, own in settings.columns.items() if own}
    stems, answers = set(map(names.stem, header)), {mapped.get("choice"), mapped.get("rating"), *names.VOTES}
    return bool(stems & {mapped.get("rater"), *names.PEOPLE} and stems & answers)
