"""Write a run into a staging folder, and move it into the output folder whole or not at all."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Place

REPORT = "report.html"
RESULTS = "results.json"
RECORD = "integrity.json"
OWN_FOLDERS = ("tables", "notebooks")
WORKING_FOLDER = "findings"
STAGING_PREFIX = ".staging-"
# Lists what the last run wrote. Only that tells a stale table from a file of the user's.
MANIFEST = ".rater-audit.json"
MANIFEST_SCHEMA = 1


@contextmanager
def staging_folder(out: Path) -> Iterator[Path]:
    """An empty folder inside `out`, so that files move by renaming. Afterwards nothing of it is left."""
    with ExitStack() as cleanup:
        try:
            for folder in reversed([out, *out.parents]):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    cleanup.callback(_remove_if_empty, folder)
            temporary = tempfile.TemporaryDirectory(
                prefix=STAGING_PREFIX, dir=out, ignore_cleanup_errors=True
            )
            staging = Path(cleanup.enter_context(temporary)).resolve() / "new"
            staging.mkdir()
        except OSError as error:
            raise InputError(
                f"Cannot write in {out}: {error.strerror}. Give --out another folder."
            ) from error
        yield staging


def refuse_to_overwrite(out: Path, names: Iterable[str], inputs: Sequence[Path]) -> None:
    """Raise if writing `names` under `out` would replace an input, or a file that no run wrote."""
    replaceable = {REPORT, RESULTS, RECORD, MANIFEST, *published_names(out)}
    for name in names:
        target = out / name
        if _is_input(target, inputs):
            raise InputError(
                f"{target} is an input of this run and would be overwritten. Give another --out."
            )
        if target.is_dir() or (target.exists() and name not in replaceable):
            raise InputError(
                f"{target} is not from an earlier run and would be overwritten. Give another --out."
            )


def publish(staging: Path, out: Path, inputs: Sequence[Path]) -> None:
    """Move the staged files into `out`, and take away what only the earlier run wrote."""
    names = staged_names(staging)
    refuse_to_overwrite(out, names, inputs)
    handed_out = [name for name in published_names(out) if _is_handed_out(name) and (out / name).exists()]
    if handed_out and not any(map(_is_handed_out, names)):
        raise InputError(
            f"{out} holds another command's output, such as {handed_out[0]}. Give another --out."
        )
    stale = [name for name in published_names(out) if name not in names and not _is_input(out / name, inputs)]
    manifest = {"schema": MANIFEST_SCHEMA, "files": names}
    (staging / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")

    arriving = [*names, MANIFEST]
    earlier = staging.with_name("earlier")
    moves = [(out / name, earlier / name) for name in [*stale, *arriving] if (out / name).is_file()]
    moves += [(staging / name, out / name) for name in arriving]
    try:
        _move_all_or_none(moves)
    except OSError as error:
        raise InputError(
            f"Cannot replace the files in {out} ({error}). Close any that are open, or give another --out."
        ) from error


def staged_names(staging: Path) -> list[str]:
    staged = (path.relative_to(staging) for path in staging.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in staged if path.parts[0] != WORKING_FOLDER)


def read_results(folder: Place) -> dict[str, Any]:
    """The folder's results.json. A series of the user's own notebooks need not write one."""
    path = folder / RESULTS
    return json.loads(path.read_bytes()) if path.is_file() else {}


def published_results(out: Place) -> dict[str, Any]:
    """The results of the last run into `out`, and never a file that was merely lying there."""
    return read_results(out) if RESULTS in published_names(out) else {}


def published_names(out: Place) -> list[str]:
    try:
        manifest = json.loads((out / MANIFEST).read_bytes())
        names = manifest["files"] if manifest["schema"] == MANIFEST_SCHEMA else []
        return [name for name in names if not Path(name).anchor and ".." not in Path(name).parts]
    except (OSError, ValueError, KeyError, TypeError):
        return []  # Knowing of no earlier files is safe: none is then deleted.


def _is_handed_out(name: str) -> bool:
    """Whether it is more than a report and its workings: a plan's schedule, say."""
    return name not in (REPORT, RESULTS, RECORD) and name.partition("/")[0] not in OWN_FOLDERS


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    """Whether `path` is an input itself, or a file of a log that was given as a folder."""
    present = [source for source in inputs if source.exists()]
    return path.exists() and any(path.samefile(source) or path.parent.samefile(source) for source in present)


def _move_all_or_none(moves: Sequence[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            # Registered before the move, so that an interrupt between the two cannot lose a file.
            undo.callback(_move_back, source, target)
            os.replace(source, target)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        os.replace(target, source)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
