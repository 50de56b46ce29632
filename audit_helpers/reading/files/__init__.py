"""Files and folders as batches of raw rows. Each batch's index is the row numbers that a user would look up."""

import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell, is_filled
from audit_helpers.reading.files import json_records, packed, text
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.log_folders import SUFFIXES, files_in, logs_beside_reports, logs_in

Given: TypeAlias = str | os.PathLike | Address
_unreadable = partial(InputError, code="unreadable_file")
_NO_DATA = re.compile(
    r"^(readme|licen[cs]e|notice|makefile|thumbs\.db)|\.(txt|md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|svg"
    r"|py|r|sh|ipynb|toml|ya?ml|ini|cfg|lock|md5|sha256|crc)$|^_success$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RawFile:
    name: str
    sha256: str
    container: str
    batches: Iterator[pd.DataFrame]
    guesses: tuple[str, ...] = ()
    decimal_comma: bool = False
    """Settles a number such as 1,234: a file has semicolons because its commas mark decimals."""
    warnings: list[str] = field(default_factory=list)
    """Doubts about the reading, each to follow "In the file, ". Complete once `batches` is used up."""
    pages: list[json_records.Page] = field(default_factory=list)
    """The API answers that it holds. Complete once `batches` is used up."""

    def locate(self, error: InputError) -> InputError:
        """The error, with this file's name and the row."""
        if not isinstance(error, BadCell):
            return error.at(self.name, error.row)
        sheet, row = divmod(int(str(error.row)), packed.ROWS_A_SHEET)
        if sheet and self.container == "xlsx":
            return error.at(self.name, f"sheet {sheet}, row {row}")
        return error.at(self.name, f"{'record' if 'JSON' in self.container else 'row'} {error.row}")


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
            room, opened = self.ROWS, []
            for file in open_files(self._sources, settings):
                batches = []
                while room > 0 and (batch := next(file.batches, None)) is not None:
                    batches.append(batch.iloc[:room])
                    room -= len(batch)
                opened.append((file, batches))
                if room <= 0:
                    break
            self._opened[key], self.is_cut = opened, room <= 0
        return [replace(file, batches=map(pd.DataFrame, batches)) for file, batches in self._opened[key]]


Sources: TypeAlias = str | os.PathLike | Sequence[str | os.PathLike] | pd.DataFrame | Excerpt


def open_file(path: Place, settings: Settings) -> RawFile:
    """Open a file by what it holds, whatever its name says."""
    given = place(path)
    with ExitStack() as cleanup:
        if isinstance(given, Address):
            folder = tempfile.TemporaryDirectory(prefix="rater-audit-", ignore_cleanup_errors=True)
            local = Path(cleanup.enter_context(folder), given.name)
            given.download(local)
        try:
            file = _open(local if isinstance(given, Address) else given, settings)
        except InputError as error:
            raise error.at(str(given)) from None
        except (OSError, EOFError, zlib.error, ValueError) as error:
            cause = f"cannot be read ({getattr(error, 'strerror', None) or error})."
            raise _unreadable(cause, "Check it, or export it again.", file=str(given)) from None
        return replace(file, batches=_guarded(file, cleanup.pop_all()))


def _guarded(file: RawFile, cleanup: ExitStack) -> Iterator[pd.DataFrame]:
    """A downloaded copy lasts until its batches have been read, or are let go."""
    try:
        with cleanup:
            yield from file.batches
    except Exception as error:  # the libraries let out whatever their zip, XML and Thrift parsers raise
        if isinstance(error, InputError | MemoryError) or file.container not in ("Parquet", "xlsx"):
            raise
        cause = f"not a readable {file.container} file ({type(error).__name__})."
        raise _unreadable(cause, "Export it again, or unpack it if it is an archive.") from None


@contextmanager
def whole_table(path: str | Path, settings: Settings) -> Iterator[tuple[pd.DataFrame, RawFile]]:
    """All of a small file. An InputError inside the block is placed in that file."""
    file = open_file(Path(path).expanduser(), settings)
    try:
        table = pd.concat(list(file.batches) or [pd.DataFrame()])
        # A separator at the end of each row makes a column with neither name nor cells.
        blank = [own for own in table.filter(regex=r"^column \d+$") if not is_filled(table[own])]
        yield table.drop(columns=blank), file
    except InputError as error:
        raise file.locate(error) from None


def open_files(sources: Sources, settings: Settings) -> Iterable[RawFile]:
    """A DataFrame is a file too. Its hash is filled in from the judgments, once they are read."""
    if isinstance(sources, Excerpt):
        return sources.files(settings)
    if not isinstance(sources, pd.DataFrame):
        return (open_file(file, settings) for file in list_files(sources, settings))
    frame = sources.reset_index(drop=not any(sources.index.names), allow_duplicates=True)
    frame.columns = text.unique_names(list(frame.columns))
    frame.index += 1
    starts = range(0, len(frame), limits.BATCH_ROWS)
    return [RawFile("DataFrame", "", "DataFrame", (frame.iloc[at : at + limits.BATCH_ROWS] for at in starts))]


def _open(path: Path, settings: Settings) -> RawFile:
    if not path.is_file():
        cause = "not a regular file." if path.exists() else "no such file."
        raise InputError(cause, "Check the path.", code="no_file")
    if path.stat().st_size > limits.FILE_BYTES:
        raise limits.exceeded(f"it is over {limits.FILE_BYTES // 10**9} GB", "Split it.")
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == bytes(4):
            raise _unreadable("not a text, Parquet or xlsx file.", "Export it again.")
        if magic == b"\xd0\xcf\x11\xe0":
            raise _unreadable("an old or password-protected Excel file.", "Save it as a plain .xlsx.")
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    warnings: list[str] = []
    opened = partial(RawFile, path.name, sha256, warnings=warnings)
    if magic == b"PAR1":
        return opened("Parquet", packed.parquet_batches(path))
    if magic == b"PK\x03\x04":
        return opened("xlsx", packed.workbook_batches(path, settings, warnings))
    content = text.TextFile(path, settings.encoding)
    if container := json_records.container(content.start):
        pages: list[json_records.Page] = []
        return opened(container, json_records.batches(content, pages), content.guesses, pages=pages)
    separator = text.find_separator(content.start, settings)
    batches = text.under_header(text.delimited_rows(content, separator), settings, warnings, text=True)
    return opened("TSV" if separator == "\t" else "CSV", batches, content.guesses, separator == ";")


class LeftOut(NamedTuple):
    files: list[str]
    """These may name a rater, so they are not for a report."""
    warnings: list[str]


def list_files(sources: Given | Sequence[Given], settings: Settings) -> list[Place]:
    """The given files, and the logs in the given folders and below."""
    others = _other_inputs(settings)
    files = []
    for path in _places(sources):
        if not _is_folder(path):
            files.append(path)
        elif found := [file for file in logs_in(path) if _identity(file) not in others]:
            files += found
        else:
            remedy = f"Logs end in {', '.join(SUFFIXES)} or .gz. Unpack any archive first."
            raise InputError("this folder holds no log.", remedy, code="no_log", file=str(path))
    return files


def left_out(sources: Given | Sequence[Given], settings: Settings) -> LeftOut:
    """What the given folders hold besides their logs and the run's other inputs."""
    folders = [path for path in _places(sources) if _is_folder(path)]
    used = _other_inputs(settings) | set(map(_identity, list_files(sources, settings) if folders else ()))
    unread = [file for folder in folders for file in files_in(folder) if _identity(file) not in used]
    beside = [file for file in chain(*map(logs_beside_reports, folders)) if _identity(file) not in used]
    warnings = []
    if doubtful := [file for file in unread if not _NO_DATA.search(file.name)]:
        # An ending such as the ".smith" of "week1.smith" could be a name.
        endings = {file.suffix.lower() if 2 < len(file.suffix) <= 4 else "other" for file in doubtful}
        warnings.append(
            f"{len(doubtful):,} of the folder's files could hold judgments but cannot be read "
            f"({', '.join(sorted(endings))}): unpack them, or save them as CSV."
        )
    if beside:
        lying = f"{len(beside):,} of the folder's tables lie beside a report.html and were not read"
        warnings.append(f"{lying}: if they are logs, give their folders too.")
    return LeftOut(list(map(str, unread + beside)), warnings)


def _places(sources: Given | Sequence[Given]) -> list[Place]:
    given: Sequence[object] = sources if isinstance(sources, list | tuple) else [sources]
    paths = [place(source) for source in given if isinstance(source, str | os.PathLike | Address)]
    if not paths or len(paths) < len(given):
        raise InputError("Give a log: a path, a list of paths or a DataFrame.", code="no_log")
    return paths


def _is_folder(path: Place) -> bool:
    return os.path.isdir(path) if isinstance(path, Path) else path.is_dir()


def _other_inputs(settings: Settings) -> set[str]:
    return {_identity(place(path)) for path in settings.files().values()}


def _identity(file: Place) -> str:
    return str(file.resolve() if isinstance(file, Path) else file)
