"""The datasets of a comparison: what each is called, where its run goes, and what came of it."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Place, is_inside
from audit_helpers.storage.config import CONFIG_NAME
from audit_helpers.storage.log_folders import SUFFIXES

FOLDER = "datasets"
_ENDING = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})?(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    log: Place
    name: str
    named_after: tuple[str, ...]
    """The names in the log's path that `name` was made from."""
    neutral_name: str
    """For use if one of those turns out to hold a rater's id."""


@dataclass(frozen=True)
class Job:
    """All that is needed to audit one dataset. Paths are absolute."""

    dataset: Dataset
    out: Place
    options: Mapping[str, Any]
    configs: Place | None = None
    notebooks: Path | None = None

    def own_config(self) -> Place | None:
        log = self.dataset.log
        name = f"{_stem(log)}.toml"
        candidates = [self.configs / name] if self.configs else []
        candidates += [log.parent / name, *([log / CONFIG_NAME] if log.is_dir() else [])]
        return next((config for config in candidates if config.is_file()), None)


@dataclass(frozen=True)
class Outcome:
    name: str
    digest: str | None = None
    """None if the audit failed."""
    config: str | None = None
    message: str = ""
    """The whole error, for the terminal."""
    cause: str = ""
    """What the index may say of it."""
    bad_input: bool = False


def name_datasets(logs: Sequence[Place], out: Place) -> list[Dataset]:
    """Each is called after its file or folder; where that is not enough, also after its parent, then its number."""
    logs = [Path(os.path.abspath(log)) if isinstance(log, Path) else log for log in logs]
    for log, times in Counter(log.resolve() if isinstance(log, Path) else log for log in logs).items():
        if times > 1:
            raise InputError(f"{log} is given {times} times. Give each dataset once.")
        if is_inside(out, log):
            raise InputError(
                f"{out} is inside the dataset {log}, and would be read with it. Give another --out."
            )
        if is_inside(log, out / FOLDER):
            raise InputError(f"{log} is inside {out / FOLDER}, where the audits go. Give another --out.")
    stems = Counter(_folder_name(_stem(log)).casefold() for log in logs)
    taken: set[str] = set()
    neutral = [_free(f"dataset-{number}", taken) for number in range(1, len(logs) + 1)]
    datasets = []
    for log, neutral_name in zip(logs, neutral, strict=True):
        is_shared = stems[_folder_name(_stem(log)).casefold()] > 1
        parents = [log.parent.name] if is_shared else []
        name = _folder_name("-".join([*parents, _stem(log)])) or neutral_name
        name = name if name == neutral_name else _free(name, taken)
        datasets.append(Dataset(log, name, (*parents, log.name), neutral_name))
    return datasets


def _stem(log: Place) -> str:
    return _ENDING.sub("", log.name)


def _folder_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)[:60].strip(".-")


def _free(name: str, taken: set[str]) -> str:
    """Some file systems ignore case."""
    free, number = name, 1
    while free.casefold() in taken:
        number += 1
        free = f"{name}-{number}"
    taken.add(free.casefold())
    return free
