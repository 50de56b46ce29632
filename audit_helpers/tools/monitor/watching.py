"""Follow folders, and hand over each log once it has stopped growing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from audit_helpers.errors import InputError
from audit_helpers.reading.files import list_files
from audit_helpers.settings import Settings

SECONDS_BETWEEN_LOOKS, STILL_LOOKS = 1.0, 3


def arrivals(
    folders: Sequence[Path], settings: Settings, wait: Callable[[float], None] = time.sleep
) -> Iterator[list[Path]]:
    """For ever, the files that are new or changed, and whose size and time have since held still."""
    still: dict[Path, tuple[tuple[int, int], int]] = {}
    while True:
        stamps = _stamps(folders, settings)
        still = {
            path: (stamp, still[path][1] + 1 if path in still and still[path][0] == stamp else 0)
            for path, stamp in stamps.items()
        }
        if ready := [path for path, ((size, _), looks) in still.items() if looks == STILL_LOOKS and size]:
            yield ready
        wait(SECONDS_BETWEEN_LOOKS)


def _stamps(folders: Sequence[Path], settings: Settings) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for folder in folders:
        with suppress(InputError):  # It holds no log yet.
            for path in (Path(str(file)) for file in list_files(folder, settings)):
                with suppress(OSError):  # It has just been moved away.
                    found = path.stat()
                    stamps[path] = found.st_size, found.st_mtime_ns
    return stamps
