"""The files that the given paths stand for, and those in a folder that are left out."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from audit_helpers.errors import InputError
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.log_folders import SUFFIXES, files_in, logs_beside_reports, logs_in

Given: TypeAlias = str | os.PathLike | Address
_NO_DATA = re.compile(
    r"^(readme|licen[cs]e|notice|makefile|thumbs\.db)|\.(txt|md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|svg"
    r"|py|r|sh|ipynb|toml|ya?ml|ini|cfg|lock|md5|sha256|crc)$|^_success$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LeftOut:
    """The files in the given folders that are not read."""

    files: tuple[str, ...] = ()
    """Their paths. These may name a rater, so they are not for a report."""
    warnings: tuple[str, ...] = ()
    """About those that could hold judgments, by number and kind only."""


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
            raise InputError(
                "this folder holds no log.",
                f"Logs end in {', '.join(SUFFIXES)} or .gz. Unpack any archive first.",
                code="no_log",
                file=str(path),
            )
    return files


def left_out(sources: Given | Sequence[Given], settings: Settings) -> LeftOut:
    """What the given folders hold besides their logs and the run's other inputs."""
    folders = [path for path in _places(sources) if _is_folder(path)]
    if not folders:
        return LeftOut()
    used = _other_inputs(settings) | set(map(_identity, list_files(sources, settings)))
    unread = [file for folder in folders for file in files_in(folder) if _identity(file) not in used]
    beside = [
        file for folder in folders for file in logs_beside_reports(folder) if _identity(file) not in used
    ]
    warnings = []
    if doubtful := [file for file in unread if not _NO_DATA.search(file.name)]:
        # An ending such as the ".smith" of "week1.smith" could be a name.
        endings = {file.suffix.lower() if 2 < len(file.suffix) <= 4 else "other" for file in doubtful}
        warnings.append(
            f"{len(doubtful):,} of the folder's files could hold judgments but cannot be read "
            f"({', '.join(sorted(endings))}): unpack them, or save them as CSV."
        )
    if beside:
        warnings.append(
            f"{len(beside):,} of the folder's tables lie beside a report.html and were not read: "
            "if they are logs, give their folders too."
        )
    return LeftOut(tuple(map(str, unread + beside)), tuple(warnings))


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
