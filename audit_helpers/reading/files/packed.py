"""Parquet files and Excel workbooks, both of which may expand far beyond their size."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from operator import length_hint
from pathlib import Path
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


def _room(path: Path) -> int:
    """The most text that the file may give. Both kinds store a repeated text once."""
    return min(max(1_000 * limits.MB, 2_000 * path.stat().st_size), limits.FILE_BYTES)


def _require(fits: bool) -> None:
    if not fits:
        cause = "it expands past the limit for a file of its size."
        raise InputError(cause, "If it is a real log, save it as CSV.", code="over_limit")


def parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    room, metadata = _room(path), pq.read_metadata(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    stored = sum(group.total_byte_size for group in groups)
    _require(metadata.num_rows <= limits.JUDGMENTS and max(stored, 8 * values) <= room)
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
                _require(room >= 0)
                step = max(1, len(batch) // (1 + size // limits.BATCH_CHARACTERS))
                for part in pa.table(batch).to_batches(step):
                    frame = pd.DataFrame(dict(zip(columns, map(_series, part.columns), strict=True)))
                    yield frame.set_axis(frame.index + first)
                    first += len(frame)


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


def workbook_batches(path: Path, settings: Settings, warnings: list[str]) -> Iterator[pd.DataFrame]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    room = _room(path)

    def rows(title: str) -> Iterator[Cells]:
        nonlocal room
        book[title].reset_dimensions()  # some programs record a wrong size
        for at, row in enumerate(book[title].values):
            # A lone cell in a far column costs as much as a full row.
            room -= 20 * len(row) + sum(map(length_hint, row))
            _require(room >= 0 and at < _EXCEL_ROWS)
            yield [unescape(cell) if type(cell) is str and "_x" in cell else cell for cell in row]

    with path.open("rb") as file:
        # Parsed XML takes far more memory than text. zipfile never reads past a member's declared size.
        most = min(max(10 * limits.MB, 100 * path.stat().st_size), 4_000 * limits.MB)
        _require(sum(part.file_size for part in zipfile.ZipFile(file).infolist()) <= most)
        with catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        headers = {sheet.title: _header(rows(sheet.title), settings) for sheet in book.worksheets}
        chosen = _choose_sheets(headers, settings, warnings)
        spelled: dict[str, str] = {}
        for title in chosen:
            place = list(headers).index(title) + 1 if len(chosen) > 1 else 0
            for batch in under_header(rows(title), settings, warnings, text=False):
                yield _like_the_others(batch, place, spelled) if place else batch


def _like_the_others(batch: pd.DataFrame, place: int, spelled: dict[str, str]) -> pd.DataFrame:
    """A sheet may add columns to those of earlier sheets or lack some, but not both."""
    own = {names.key(column): column for column in batch}
    if spelled.keys() - own and own.keys() - spelled:
        cause = f"sheet {place} names its columns otherwise than the sheets before it."
        remedy = "Give them the same names, or save each sheet as a file of its own."
        raise InputError(cause, remedy, code="unlike_sheets")
    renamed = {column: spelled.setdefault(key, column) for key, column in own.items()}
    columns = unique_names([renamed.get(column, column) for column in batch])
    return batch.set_axis(columns, axis=1).set_axis(batch.index + place * ROWS_A_SHEET)


def _header(rows: Iterator[Cells], settings: Settings) -> list[str]:
    top = list(islice(rows, HEADER_WITHIN)) or [[]]
    return [name for name in map(cell_text, top[find_header(top, settings)]) if name.strip()]


def _choose_sheets(headers: dict[str, list[str]], settings: Settings, warnings: list[str]) -> list[str]:
    if settings.sheet not in (None, EVERY_SHEET):
        wanted = cell_text(settings.sheet).strip().casefold()
        if found := [title for title in headers if title.strip().casefold() == wanted]:
            return found[:1]
        cause = f'it has no sheet "{settings.sheet}". Its sheets are: {", ".join(headers)}.'
        raise InputError(cause, code="no_sheet", readings=[{"sheet": title} for title in headers])

    def fit(header: list[str]) -> tuple[bool, int, int]:
        return _has_judgments(header, settings), names.header_score(header, settings), len(header)

    best = max(headers.values(), key=fit)
    logs = []
    for number, (title, header) in enumerate(headers.items(), 1):
        # A list of the raters or of the pairs shares some of the log's columns, but not nearly all.
        shared = len(set(map(names.key, header)) & set(map(names.key, best)))
        alike = shared >= max(2, 0.75 * len(best)) or (shared >= 4 and names.named(header, names.PEOPLE))
        if header is best or alike or _has_judgments(header, settings):
            logs.append(title)
        elif 2 < len(header) == len(best):
            doubt = f"sheet {number} is laid out like the log"
            warnings.append(f"{doubt}, but lacks its header and was not read.")
    if len(logs) > 1 and settings.sheet is None:
        cause = f"several sheets look like logs: {', '.join(logs)}."
        readings = [{"sheet": title} for title in (EVERY_SHEET, *logs)]
        raise InputError(cause, code="several_sheets", readings=readings)
    return logs


def _has_judgments(header: list[str], settings: Settings) -> bool:
    mapped = {name: names.stem(own) for name, own in settings.columns.items() if own}
    stems, answers = set(map(names.stem, header)), {mapped.get("choice"), mapped.get("rating"), *names.VOTES}
    return bool(stems & {mapped.get("rater"), *names.PEOPLE} and stems & answers)
