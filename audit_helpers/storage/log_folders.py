"""Which files of a folder are its log, and which a run wrote. Only the manifest tells those from the user's."""

import csv
import gzip
import json
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Place

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
_PERHAPS_TABLES = (".txt", ".tab", ".psv", ".dat", ".log")
_USUAL_NAME = 30
"""Most of a header's names are no longer than this; most clauses of a sentence are."""
REPORT = "report.html"
MANIFEST = ".rater-audit.json"
RECORD = "integrity.json"
SCHEMA = 1


def logs_in(folder: Place) -> list[Place]:
    """In the order in which they are read: by name, a folder's own files before its subfolders."""
    return [file for file in files_in(folder) if _is_log(file)]


def files_of(inputs: Iterable[Place]) -> list[Place]:
    """Each input, or its logs if it is a folder."""
    return [file for given in inputs for file in (logs_in(given) if given.is_dir() else [given])]


def files_in(folder: Place) -> list[Place]:
    """All but hidden files, a tool's own folders, and the output of earlier runs."""
    return [file for file, beside_report in _unpublished(folder) if not beside_report]


def logs_beside_reports(folder: Place) -> list[Place]:
    """Those that no run wrote, but that are left out as they lie in a subfolder with a report."""
    return [file for file, beside_report in _unpublished(folder) if beside_report and _is_log(file)]


def _unpublished(folder: Place) -> Iterator[tuple[Place, bool]]:
    """Each file that is neither hidden nor a run's, and whether it is in or below a subfolder with a report."""
    names = _walked(folder) if isinstance(folder, Path) else folder.files()
    files = sorted(map(PurePosixPath, names), key=lambda file: (file.parent.parts, file.name))
    outputs = {file.parent for file in files if file.name == REPORT} | {PurePosixPath()}
    published: set[PurePosixPath] = set()
    for out in outputs:
        published.update(out / name for name in published_names(folder / str(out) if out.parts else folder))
    for file in files:
        above = file.parents[:-1]
        hidden = file.name.startswith((".", "~$")) or any(_is_hidden(parent.name) for parent in above)
        if not hidden and file not in published:
            yield folder / str(file), not outputs.isdisjoint(above)


def _walked(folder: Path) -> Iterator[str]:
    """Paths within the folder. A link to a folder elsewhere is followed, once."""
    top, followed = folder.resolve(), set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        here, within = Path(parent).resolve(), Path(parent).relative_to(folder)
        leads_back = here != top / within and (here.is_relative_to(top) or top.is_relative_to(here))
        if leads_back or here in followed:
            folders.clear()
            continue
        followed.add(here)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from ((within / name).as_posix() for name in names)


def _refuse(error: OSError) -> None:
    if isinstance(error, PermissionError) and Path(error.filename).name != "lost+found":
        remedy = "Allow it to be read, or name the logs one by one."
        raise InputError("this folder cannot be opened.", remedy, code="unreadable_file", file=error.filename)


def _is_hidden(folder_name: str) -> bool:
    return folder_name.startswith((".", "__"))


def _is_log(file: Place) -> bool:
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    # Label Studio's storage export names each file by a bare number.
    return suffix in SUFFIXES or file.name.isdigit() or (suffix in _PERHAPS_TABLES and _holds_records(file))


def _holds_records(file: Place) -> bool:
    """Tells an export saved as .txt from the notes beside it."""
    if not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            content = gzip.GzipFile(fileobj=stream) if file.name.lower().endswith(".gz") else stream
            start = content.read(100_000)
    except (OSError, EOFError, zlib.error):
        return True  # Reading it will say what is wrong.
    # Separators are the same bytes in every usual encoding, but for the zeros of UTF-16.
    text = start.replace(b"\0", b"").decode("ascii", "ignore")
    if "".join(text[:200].split()).startswith(('{"', '[{"')):
        return True
    for separator in "\t,;|":
        rows = [row for row in csv.reader(text.splitlines(), delimiter=separator) if row]
        for width, count in Counter(map(len, rows)).most_common(1):
            header = next(row for row in rows if len(row) == width)
            if width > 2 and count > 1 and sorted(map(len, header))[width // 2] <= _USUAL_NAME:
                return True
    return False


def write_manifest(file: Path, names: Iterable[str]) -> None:
    file.write_text(json.dumps({"schema": SCHEMA, "files": sorted(names)}, indent=1) + "\n", encoding="utf-8")


def published_names(out: Place) -> list[str]:
    """Paths relative to `out`. Knowing of none is safe: none is then replaced or deleted."""
    try:
        if (out / MANIFEST).is_file():
            manifest = json.loads((out / MANIFEST).read_bytes())
            names = manifest["files"] if manifest["schema"] == SCHEMA else []
        elif (out / RECORD).is_file():  # A copy of the folder may have lost its hidden files.
            record = json.loads((out / RECORD).read_bytes())
            names = [*record["outputs"].keys(), RECORD] if record["format"] == 1 else []
        else:
            return []
        return [name for name in names if not Path(name).anchor and ".." not in Path(name).parts]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []
