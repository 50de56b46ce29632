"""The list of what the last run wrote in a folder. Only that tells a run's file from a file of the user's."""

import json
from collections.abc import Iterable
from pathlib import Path

from audit_helpers.storage.addresses import Place

MANIFEST = ".rater-audit.json"
RECORD = "integrity.json"
SCHEMA = 1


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
