"""Files as batches of raw rows. Each batch's index is the row numbers that a user would look up."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.files import delimited, header, json_records, parquet, text, workbook
from audit_helpers.reading.files.folders import left_out, list_files
from audit_helpers.reading.files.pages import Page, missing_pages
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Address, Place, place

__all__ = ["Excerpt", "RawFile", "Sources", "left_out", "list_files", "open_file", "open_files"]


@dataclass(frozen=True)
class RawFile:
    name: str
    sha256: str
    container: str
    batches: Iterator[pd.DataFrame]
    row_word: str = "row"
    guesses: tuple[str, ...] = ()
    decimal_comma: bool = False
    """Settles a number such as 1,234: a file has semicolons because its commas mark decimals."""
    warnings: list[str] = field(default_factory=list)
    """Doubts about the reading, each to follow "In the file, ". Complete once `batches` is used up."""
    pages: list[Page] = field(default_factory=list)
    """The API answers that it holds. Complete once `batches` is used up."""

    def locate(self, error: InputError) -> InputError:
        """The error, with this file's name and the row."""
        if not isinstance(error, BadCell):
            return error.at(self.name, error.row)
        if self.container == "xlsx" and int(str(error.row)) > workbook.ROWS_A_SHEET:
            sheet, row = divmod(int(str(error.row)), workbook.ROWS_A_SHEET)
            return error.at(self.name, f"sheet {sheet}, row {row}")
        return error.at(self.name, f"{self.row_word} {error.row}")


class Excerpt:
    """A log's first rows, which are opened once and may then be read in many ways."""

    ROWS = 5_000

    def __init__(self, sources: "Sources") -> None:
        self.is_cut = False
        """Whether the log goes on. Known once it has been opened."""
        self._sources = sources
        self._opened: dict[object, list[tuple[RawFile, list[pd.DataFrame]]]] = {}

    def files(self, settings: Settings) -> list[RawFile]:
        key = (settings.sheet, settings.encoding)
        if key not in self._opened:
            self._opened[key] = list(self._first_batches(settings))
        return [
            replace(file, batches=(batch.copy(deep=False) for batch in batches))
            for file, batches in self._opened[key]
        ]

    def _first_batches(self, settings: Settings) -> Iterator[tuple[RawFile, list[pd.DataFrame]]]:
        room = self.ROWS
        for file in open_files(self._sources, settings):
            batches = []
            for batch in file.batches:
                batches.append(batch.iloc[:room])
                room -= len(batch)
                if room <= 0:
                    break
            yield file, batches
            if room <= 0:
                self.is_cut = True
                return


Sources: TypeAlias = str | os.PathLike | Sequence[str | os.PathLike] | pd.DataFrame | Excerpt


def open_files(sources: Sources, settings: Settings) -> Iterable[RawFile]:
    if isinstance(sources, pd.DataFrame):
        return [open_frame(sources)]
    if isinstance(sources, Excerpt):
        return sources.files(settings)
    return (open_file(file, settings) for file in list_files(sources, settings))


def file_warnings(files: Sequence[RawFile]) -> list[str]:
    """The doubts about a log's files, once they are read. Files are numbered, as a name may be a rater's."""
    warnings = [
        f"In {f'file {number}' if len(files) > 1 else 'the file'}, {warning}"
        for number, file in enumerate(files, 1)
        for warning in file.warnings
    ]
    return warnings + missing_pages(page for file in files for page in file.pages)


def open_file(path: Place, settings: Settings) -> RawFile:
    """Open a file by what it holds, whatever its name says."""
    file = place(path)
    return _open_copy(file, settings) if isinstance(file, Address) else _open_local(file, settings, str(file))


def _open_copy(address: Address, settings: Settings) -> RawFile:
    """The copy lasts until its batches have been read, or are let go."""
    with ExitStack() as cleanup:
        folder = tempfile.TemporaryDirectory(prefix="rater-audit-", ignore_cleanup_errors=True)
        copy = Path(cleanup.enter_context(folder), address.name)
        address.download(copy)
        file = _open_local(copy, settings, str(address))
        return replace(file, name=address.name, batches=_then_closing(file.batches, cleanup.pop_all()))


def _then_closing(batches: Iterator[pd.DataFrame], cleanup: ExitStack) -> Iterator[pd.DataFrame]:
    with cleanup:
        yield from batches


def _open_local(path: Path, settings: Settings, shown: str) -> RawFile:
    try:
        if not path.exists():
            raise InputError("no such file.", "Check the path.", code="no_file")
        if not path.is_file():
            raise InputError("not a regular file.", code="no_file")
        if path.stat().st_size > limits.FILE_BYTES:
            raise InputError(
                f"over the limit of {limits.FILE_BYTES // 10**9} GB a file.", "Split it.", code="over_limit"
            )
        return _open(path, settings)
    except InputError as error:
        raise error.at(shown) from None
    except (OSError, EOFError, zlib.error, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot be read ({reason}).", "Check it, or export it again.", code="unreadable_file", file=shown
        ) from None


def _open(path: Path, settings: Settings) -> RawFile:
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == bytes(4):
            raise InputError("not a text, Parquet or xlsx file.", "Export it again.", code="unreadable_file")
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    warnings: list[str] = []
    opened = partial(RawFile, path.name, sha256, warnings=warnings)
    if magic == b"PAR1":
        return opened("Parquet", _or_unreadable(parquet.batches(path), "Parquet file", "Export it again."))
    if magic == b"PK\x03\x04":
        remedy = "Save it again; if it is a zip archive, unpack it."
        return opened(
            "xlsx", _or_unreadable(workbook.batches(path, settings, warnings), "xlsx workbook", remedy)
        )
    if magic == b"\xd0\xcf\x11\xe0":
        cause = "an old or password-protected Excel file."
        raise InputError(cause, "Save it as .xlsx with no password.", code="unreadable_file")
    content = text.text_file(path, settings.encoding)
    if container := json_records.container(content.start):
        pages: list[Page] = []
        return opened(
            container, json_records.batches(content, pages), "record", content.guesses(), pages=pages
        )
    separator = delimited.find_separator(content.start, settings)
    batches = header.table(delimited.rows(content, separator), settings, warnings, text=True)
    container = "TSV" if separator == "\t" else "CSV"
    return opened(container, batches, guesses=content.guesses(), decimal_comma=separator == ";")


def _or_unreadable(batches: Iterator[pd.DataFrame], kind: str, remedy: str) -> Iterator[pd.DataFrame]:
    try:
        yield from batches
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries let out whatever their zip, XML and Thrift parsers raise
        cause = f"not a readable {kind} ({type(error).__name__})."
        raise InputError(cause, remedy, code="unreadable_file") from None


def open_frame(frame: pd.DataFrame) -> RawFile:
    """A DataFrame as a file. Its hash is filled in from the judgments, once they are read."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis(header.unique_names(list(frame.columns)), axis=1)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    starts = range(0, len(frame), limits.BATCH_ROWS)
    return RawFile("DataFrame", "", "DataFrame", (frame.iloc[at : at + limits.BATCH_ROWS] for at in starts))
