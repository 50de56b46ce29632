"""Read files batch by batch, into plain rows."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import formats, limits, names
from audit_helpers.reading.answers import add_roles, find_answers
from audit_helpers.reading.cells import as_text, has_text
from audit_helpers.reading.files import RawFile
from audit_helpers.reading.flat import REASON, Flat, Step
from audit_helpers.reading.formats.base import Format
from audit_helpers.reading.layout import Layout, add_by_name, find_layout
from audit_helpers.reading.result import EXACT, HASHED, OWN, ROWS_A_FILE, Source
from audit_helpers.reading.rows import Tally, plain_rows
from audit_helpers.reading.shapes import find_steps
from audit_helpers.reading.shown import find_shown
from audit_helpers.reading.state import StateFile
from audit_helpers.settings import Settings

Measure = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass
class Gathered:
    """The rows of the files that have been read so far, and what was learnt of each file."""

    settings: Settings
    measure: Measure | None
    elsewhere: Iterable[str]
    """The plain names that the state file has, so that a log need not."""
    state: StateFile | None = None
    paths: list[str] = field(default_factory=list)
    """Tells the files apart in the column `file`."""
    parts: list[pd.DataFrame] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    files: list[RawFile] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    layouts: list[Layout] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)
    sides_recorded: bool = True
    _texts: set[str] = field(default_factory=set)
    _count: int = 0

    def add(self, file: RawFile) -> None:
        self.files.append(replace(file, batches=iter(())))
        self.guesses += file.guesses
        for rows, format in self._batches(file):
            rows = rows.assign(_reimports=format.reimports, _utc=format.naive_is_utc)
            self.parts.append(self._measured(rows))

    def merge(self, other: "Gathered") -> None:
        """Take on files that were read apart, as if they had been added here."""
        self.parts += [part.assign(_row=part["_row"] + len(self.files) * ROWS_A_FILE) for part in other.parts]
        for name in ("files", "sources", "layouts", "guesses", "notes", "warnings", "formats"):
            getattr(self, name).extend(getattr(other, name))
        self.tally.update(other.tally)
        self.sides_recorded &= other.sides_recorded
        self._count += other._count
        limits.check_judgments(self._count)

    def _batches(self, file: RawFile) -> Iterator[tuple[pd.DataFrame, Format]]:
        """A generator, so that a fault in `measure` is not taken for a fault in the file."""
        format, layout, count, digest = None, None, 0, hashlib.sha256()
        steps: list[Step] = []
        try:
            for batch in file.batches:
                format = format or formats.recognise(batch)
                export = self._flat(format, batch)
                if layout is None:
                    flat, steps = find_steps(export)
                else:
                    flat = reduce(lambda flat, step: step(flat), steps, export)
                if flat.spans_rows:
                    batch = pd.concat([batch, *file.batches])
                    flat, steps = find_steps(self._flat(format, batch))
                count += len(batch)
                self._account_for(flat, is_first=layout is None)
                if flat.table.empty or (layout is None and flat.is_all_set_aside):
                    continue
                if layout is None:
                    layout = _find_layout(flat, export)
                    layout.decimal_comma = file.decimal_comma
                    self.layouts.append(layout)
                add_by_name(flat, layout)
                add_roles(flat, layout)
                rows = plain_rows(flat.table, layout, self.tally, self.measure is None)
                rows["row"] = count - len(batch) + batch.index.get_indexer(rows.index)
                if not file.sha256:
                    digest.update(_content(rows, layout))
                if len(rows):
                    yield rows, format
        except InputError as error:
            raise file.locate(error) from None
        except RecursionError:
            raise file.locate(limits.exceeded(f"a cell is over {limits.NESTING} levels deep")) from None
        kind = file.container
        if format is not None and format is not formats.PLAIN:
            self.formats.append(format.name)
            kind = f"{format.name} ({file.container})"
        self.sources.append(Source(file.name, file.sha256 or digest.hexdigest(), kind, count))

    def _flat(self, format: Format, batch: pd.DataFrame) -> Flat:
        flat = format.flatten(batch, self.settings)
        kept = [status for status, means in self.settings.choices.items() if means == "keep"]
        if kept and REASON in flat.table:
            flat.table[REASON] = flat.table[REASON].replace(kept, "")
        given = dict(self.settings.columns)
        for name in self.elsewhere:
            if given.get(name) and not names.find(flat.table, given[name]):
                del given[name]
        return replace(flat, settings=self.settings, given=given)

    def _account_for(self, flat: Flat, is_first: bool) -> None:
        self._count += len(flat.table)
        limits.check_judgments(self._count)
        self.guesses += flat.guesses
        self.notes += flat.notes
        self.warnings += flat.warnings
        self.sides_recorded &= flat.sides_recorded
        if is_first and flat.is_all_set_aside:  # it does not show which columns hold the answers
            self.tally.counts.update((None, reason) for reason in flat.table[REASON])
            for column in flat.columns_for("rater") + flat.called(*names.RATERS):
                self.tally.raters.update(as_text(column.cells))

    def _measured(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows["_row"] = rows.index.to_numpy(dtype=np.int64) + (len(self.files) - 1) * ROWS_A_FILE
        rows = rows.reset_index(drop=True)
        filled = {name: has_text(rows[name]) for name in names.TEXTS if name in rows}
        nowhere = np.zeros(len(rows), dtype=bool)
        rows["_has_texts"] = filled.get("response_a", nowhere) | filled.get("response_b", nowhere)
        rows["_no_prompt"] = ~filled.get("prompt", nowhere)
        self._texts |= {name for name in filled if filled[name].any()}
        if self._texts & {"response_a", "response_b"}:
            self._texts |= {"response_a", "response_b"}
        rows = rows.drop(columns=list(set(names.TEXTS) - self._texts), errors="ignore")
        hashes = [name for name in rows.columns if name.endswith(HASHED)]
        if self.measure is None:
            return rows.drop(columns=hashes)
        # Times are parsed once the whole log is known: its last date may show whether days come first.
        held = [name for name in rows.columns if name.startswith(("_", OWN)) or name in ("time", "started")]
        measured = self.measure(rows.drop(columns=held)).drop(columns=hashes, errors="ignore")
        return pd.concat([measured, rows[held]], axis=1)


def _find_layout(flat: Flat, export: Flat) -> Layout:
    """Name the columns of a table that was reshaped from `export`."""
    layout = find_layout(flat)
    find_answers(flat, layout)
    add_roles(flat, layout)
    find_shown(flat, layout)
    if len(flat.table) != len(export.table) or flat.guesses or flat.questions != export.questions:
        layout.reshaped = {name for name, column in layout.columns.items() if column not in export.table}
        layout.reshaped |= {"choice", "rating", "item", "response_a", "response_b", "model_a", "model_b"}
    return layout


def _content(rows: pd.DataFrame, layout: Layout) -> bytes:
    """What stands for a DataFrame's bytes in its hash. Texts count through their own hashes."""
    texts = [*names.TEXTS, *layout.long, *rows.filter(regex=f"{EXACT}$")]
    rest = rows.drop(columns=texts, errors="ignore")
    return json.dumps(list(rest.columns)).encode() + pd.util.hash_pandas_object(rest).to_numpy().tobytes()
