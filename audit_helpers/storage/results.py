"""The one writer of a notebook's results: results.json, tables/ and the findings that notebooks pass on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from audit_helpers.storage.whole_files import writing_whole

if TYPE_CHECKING:
    import pandas as pd

RESULTS = "results.json"
TABLES = "tables"
WORKING_FOLDER = "findings"
"""What is in it is never published."""
_MADE_FROM = f"{WORKING_FOLDER}/made_from"


@dataclass(frozen=True)
class ResultsFolder:
    """A notebook's `out_dir`. Each file is written whole or not at all."""

    path: Path
    fingerprint: str | None = None
    """Of the log. It is noted beside each file, so that no file outlives the log that made it."""

    def write_json(self, content: object, name: str = RESULTS) -> None:
        self.write_text(json.dumps(content, indent=1, allow_nan=False), name)

    def write_text(self, text: str, name: str) -> None:
        self._note(name)
        with writing_whole(self.path / name) as partial:
            partial.write_text(text, encoding="utf-8")

    def write_table(self, name: str, table: "pd.DataFrame | None", suffix: str = ".csv") -> None:
        """Write tables/NAME.csv, without the index. None takes away the table of an earlier run."""
        from audit_helpers.storage.table_files import write_table

        file = f"{TABLES}/{name}{suffix}"
        if table is None:
            self._remove(file)
        else:
            self._note(file)
            write_table(table, self.path / file)

    def remove_other_logs_files(self) -> None:
        """Call on opening a log. A file that no notebook wrote is left alone."""
        notes = self.path / _MADE_FROM
        for note in list(notes.rglob("*.txt")):
            if note.read_text(encoding="utf-8") != self.fingerprint:
                self._remove(note.relative_to(notes).as_posix().removesuffix(".txt"))

    def _note(self, name: str) -> None:
        if self.fingerprint:
            with writing_whole(self._note_of(name)) as partial:
                partial.write_text(self.fingerprint, encoding="utf-8")

    def _remove(self, name: str) -> None:
        if self._note_of(name).exists():
            (self.path / name).unlink(missing_ok=True)
            self._note_of(name).unlink(missing_ok=True)

    def _note_of(self, name: str) -> Path:
        return self.path / _MADE_FROM / f"{name}.txt"
