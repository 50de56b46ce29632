"""Text files: their encoding, the rows of a CSV or TSV file, and a table's header among titles and remarks.

The csv module reads the rows, as pandas and Arrow let a stray quote swallow some in silence.
"""

import codecs
import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from operator import length_hint
from pathlib import Path
from typing import IO

import chardet
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import MISSING, BadCell, cell_text
from audit_helpers.settings import Settings

_GZIP = b"\x1f\x8b"
_PACKED = (_GZIP, *b"PAR1 PK\x03\x04 BZh9 \xfd7zXZ \x28\xb5\x2f\xfd 7z\xbc\xaf Rar!".split())
_BYTES_TO_GUESS_FROM = 8 * limits.MB
_TOO_LONG = f"it is over the limit of {limits.RECORD_CHARACTERS:,} characters or {limits.COLUMNS:,} columns."
HEADER_WITHIN = 50
Cells = Sequence[object]
Numbered = tuple[int, Cells]
_FOOTER = re.compile(r"#|```|(grand )?totals?\b|sum\b|generated\b|exported\b|end of\b|\(?\d+ rows?\b", re.I)
_TIME = re.compile(r"\d{9}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d")
_UNIT = re.compile(r"-?|[(\[][a-z%]{1,12}[)\]]")
_SPREADSHEET_ENDS = (65_536, 1_048_576)


class TextFile:
    """`declared` is the encoding of those of a log's files that are not plainly Unicode."""

    def __init__(self, path: Path, declared: str | None = None) -> None:
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == _GZIP else open
        self._bytes: Callable[[], IO[bytes]] = partial(opener, path, "rb")  # type: ignore[assignment]
        limit = min(max(50 * limits.MB, 200 * path.stat().st_size), limits.FILE_BYTES)
        with self._bytes() as content:
            sample = content.read(_BYTES_TO_GUESS_FROM)
            content.seek(limit)
            if content.read(1):
                what = f"it expands to over {limit // limits.MB:,} MB, for a gzip file of its size"
                raise limits.exceeded(what, "If it is a real log, unpack it first.")
        if sample.startswith(_PACKED):
            raise InputError("packed in a way that cannot be read.", "Unpack it first.", code="packed_file")
        self.encoding = _guess(sample)
        if not self.encoding.startswith("utf"):
            self.encoding = declared or self.encoding.replace("ascii", "utf-8")
        guess = f"{path.name} is not UTF-8 and was read as {self.encoding}. If wrong, add --encoding."
        self.guesses = () if declared or self.encoding.startswith("utf") else (guess,)
        self.start = sample[:200_000].decode(self.encoding, "replace").lstrip("\ufeff")
        # Where the user vouches for the encoding, bytes that do not fit it are damage.
        self._errors = "replace" if declared else "strict"

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        try:
            with io.TextIOWrapper(self._bytes(), self.encoding, self._errors, newline="") as file:
                yield file
        except UnicodeDecodeError as error:
            raise InputError(
                f"it begins as {self.encoding}, but some later bytes are not.",
                "If it was cut short, export it again. Otherwise name its encoding with --encoding.",
                code="bad_encoding",
                readings=[{"encoding": name} for name in (_guess(error.object), self.encoding)],
            ) from None


def read_text(path: Path) -> str:
    with TextFile(path).open() as file:
        return file.read().removeprefix("\ufeff")


def _guess(sample: bytes) -> str:
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(sample) + 1)
    return codecs.lookup(found["encoding"] or "utf-8").name


def find_separator(start: str, settings: Settings) -> str:
    """The one that gives the best header."""

    def fit(separator: str) -> tuple[int, int]:
        top: list[list[str]] = []
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
            top.extend(islice(reader, HEADER_WITHIN))
        header = top[find_header(top, settings)] if top else []
        return names.header_score(header, settings), len(header)

    return max(",;\t|", key=fit)


def _is_unquoted(start: str) -> bool:
    """Many programs write TSV with no quoting, so that a text may open with a quotation mark."""
    lines = [line for line in start.split("\n")[:-1] if line.strip()]
    opened = (cell.strip() for line in lines for cell in line.split("\t") if cell.lstrip().startswith('"'))
    even = len({line.count("\t") for line in lines}) == 1
    return even and not all(re.fullmatch(r'"([^"]|"")*+"', cell) for cell in opened)


def delimited_rows(text: TextFile, separator: str) -> Iterator[list[str]]:
    # The limit is global to the csv module, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.FIELD_CHARACTERS))
    unquoted = separator == "\t" and _is_unquoted(text.start)
    row, room = 1, limits.RECORD_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        with text.open() as file:
            while line := file.readline(room + 1):
                room -= len(line)
                if room < 0 or (len(line) > limits.MB and line.count(separator) > limits.MB):
                    raise BadCell(row, _TOO_LONG, code="over_limit")
                yield line.lstrip("\ufeff").rstrip("\x1a")

    quote = None if unquoted else '"'
    reader = csv.reader(lines(), delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield cells
            row, room = row + 1, limits.RECORD_CHARACTERS
    except csv.Error as error:
        if limits.RECORD_CHARACTERS - room > limits.FIELD_CHARACTERS:
            problem = f"a field is over the limit of {limits.FIELD_CHARACTERS // limits.MB} MB"
            raise BadCell(row, f"{problem}, or a quote is not closed.", code="over_limit") from None
        cause = f"a quote is not closed or not doubled ({error})."
        remedy = 'Inside quotes, write " as "". In the last row, the file was cut short: export it again.'
        raise BadCell(row, cause, remedy, code="open_quote") from None


def find_header(rows: Sequence[Cells], settings: Settings) -> int:
    """The first of the rows with the most known column names; failing that, the first full row."""
    # An answer such as "Response A" is spelled like a name, but recurs.
    counts = Counter(chain(*set(map(tuple, rows))))
    scores = [names.header_score([cell for cell in row if counts[cell] < 3], settings) for row in rows]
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


def under_header(
    rows: Iterable[Cells], settings: Settings, warnings: list[str], text: bool
) -> Iterator[pd.DataFrame]:
    """Batches of the rows below the header. In `text`, unlike a worksheet, a stray separator shifts cells."""
    numbered = ((at, row) for at, row in enumerate(rows, 1) if any(map(_filled, row)))
    top = list(next(_batched(numbered, HEADER_WITHIN), {}).items())
    if not top:
        return
    top = top[find_header([row for _, row in top], settings) :]
    first = [row for _, row in top]
    if _holds_values(first, settings):
        remedy = "Add a first row that names the columns, such as rater,time,choice."
        raise BadCell(top[0][0], "it holds values, so the file has no header.", remedy, code="no_header")
    headers = first[: _header_rows(first, settings)]
    columns = unique_names(headers[0])
    body = _body(chain(top[len(headers) :], numbered), headers, warnings, text)
    for batch in _batched(body, min(limits.BATCH_ROWS, limits.BATCH_CELLS // len(columns))):
        frame = pd.DataFrame(list(batch.values()), list(batch), columns, "str" if text else object)
        batch.clear()  # so that the next batch is read without this one in memory
        yield frame


def _batched(rows: Iterable[Numbered], most: int) -> Iterator[dict[int, Cells]]:
    """`most` rows at a time, or fewer if they are long."""
    batch, size = {}, 0
    for at, row in rows:
        batch[at] = row
        size += sum(map(length_hint, row))
        if len(batch) == most or size > limits.BATCH_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _holds_values(top: list[Cells], settings: Settings) -> bool:
    """A column's name is no time, and does not recur below it as an id or an answer does."""
    below = {cell for row in top[2:] if row != top[0] for cell in enumerate(row)}
    values = 0
    for place, cell in enumerate(top[0]):
        text = cell_text(cell).strip()
        recurs = text and not text.isdigit() and (place, cell) in below
        values += bool(recurs or _TIME.match(text))
    known = names.header_score(top[0], settings)
    return known < min(2, values)


def _header_rows(top: Sequence[Cells], settings: Settings) -> int:
    """Under the names may stand units, or a survey's wording and under that Qualtrics' import ids."""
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
    rows: Iterable[Numbered], headers: list[Cells], warnings: list[str], text: bool
) -> Iterator[Numbered]:
    """Rows as wide as the header, without repeated headers or a closing remark."""
    width, named = len(headers[0]), set(filter(_filled, headers[0]))
    openings = named | {header[0] for header in headers}
    widths = Counter[int]()
    last = last_width = 0
    for at, row in rows:
        if _is_remark(row) or (row[0] in openings and row in headers):
            continue
        # Files that were pasted together repeat their header, and their columns may differ.
        if row[0] in openings and len(named.intersection(row)) > max(2, width / 2):
            cause = "it is a second header, whose columns differ from the first."
            remedy = "Save the rows from here on as a file of their own, and give both files."
            raise BadCell(at, cause, remedy, code="second_header")
        if text and len(row) > width and any(map(_filled, row[width:])):
            cause = f"it has {len(row)} fields but the header has {width}."
            raise BadCell(at, cause, "Put quotes around texts that hold the separator.", code="extra_fields")
        last, last_width = at, min(len(row), width)
        widths[last_width] += 1
        yield at, row if len(row) == width else [*row, *[""] * width][:width]
    if text and len(widths) > 1 and last_width == min(widths) and widths[last_width] == 1:
        warnings.append(f"the last row ({last}) is cut short, so more rows may be missing: export it again.")
    if last in _SPREADSHEET_ENDS:
        warnings.append(f"the rows end at {last:,}, where a spreadsheet cuts a file off: export it again.")


def _filled(cell: object) -> bool:
    return cell is not None and not (isinstance(cell, str) and (not cell or cell.isspace()))


def _is_remark(row: Cells) -> bool:
    if not isinstance(row[0], str) or not _FOOTER.match(row[0]):
        return False
    rest = [cell for cell in row[1:] if _filled(cell)]
    if row[0].lower().strip(" :") in ("total", "totals", "grand total", "sum"):
        return all(re.fullmatch(r"[-\d., ]+", cell_text(cell)) for cell in rest)
    return not rest
