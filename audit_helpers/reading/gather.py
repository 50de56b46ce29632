"""Read files batch by batch, keeping what is needed to join them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import formats, limits, names
from audit_helpers.reading.answers import find_roles, find_strength, warn_of_a_reversed_question
from audit_helpers.reading.cells import as_text, has_text
from audit_helpers.reading.dimensions import find_choices
from audit_helpers.reading.files import RawFile
from audit_helpers.reading.formats.base import REASON, Flat, Format
from audit_helpers.reading.items import find_item
from audit_helpers.reading.layout import Layout, add_by_name, find_layout
from audit_helpers.reading.ratings import find_ratings, warn_of_a_lone_response
from audit_helpers.reading.result import EXACT, OWN, Source
from audit_helpers.reading.rows import Tally, plain_rows
from audit_helpers.reading.scores import find_scores
from audit_helpers.reading.sides import HASHED, find_swapped
from audit_helpers.reading.text_columns import (
    find_context,
    find_paired_chats,
    find_rationale,
    warn_of_undivided_chats,
    warn_of_unread_responses,
)
from audit_helpers.settings import Settings

Measure = Callable[[pd.DataFrame], pd.DataFrame]
ROWS_A_FILE = 10**10
"""A row's label is its file's place times this, plus its row number."""


@dataclass
class Gathered:
    settings: Settings
    measure: Measure | None
    elsewhere: Iterable[str]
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
            self.parts.append(
                self._measured(rows.assign(_reimports=format.reimports, _utc=format.naive_is_utc))
            )

    def merge(self, other: "Gathered") -> None:
        """Take on files that were read apart, as if they had been added here."""
        self.parts += [part.assign(_row=part["_row"] + len(self.files) * ROWS_A_FILE) for part in other.parts]
        for name in ("files", "sources", "layouts", "guesses", "notes", "warnings", "formats"):
            getattr(self, name).extend(getattr(other, name))
        self.tally.update(other.tally)
        self.sides_recorded &= other.sides_recorded
        self._count_judgments(other._count)

    def _count_judgments(self, more: int) -> None:
        self._count += more
        if self._count > limits.JUDGMENTS:
            raise InputError(
                f"the log is over the limit of {limits.JUDGMENTS:,} judgments. Audit it in parts."
            )

    def _batches(self, file: RawFile) -> Iterator[tuple[pd.DataFrame, Format]]:
        """A generator, so that a fault in `measure` is not taken for a fault in the file."""
        format, layout, count, digest = None, None, 0, hashlib.sha256()
        try:
            for batch in file.batches:
                format = format or formats.recognise(batch)
                count += len(batch)
                flat = format.flatten(batch, self.settings)
                self._count_judgments(len(flat.table))
                self.notes += flat.notes
                self.warnings += flat.warnings
                if flat.table.empty:
                    continue
                layout = self._layout(flat, layout)
                if layout is None:
                    continue
                rows = plain_rows(flat.table, layout, self.settings, self.tally, self.measure is None)
                rows["row"] = count - len(batch) + batch.index.get_indexer(rows.index)
                if not file.sha256:
                    digest.update(_content(rows, layout))
                if len(rows):
                    yield rows, format
        except InputError as error:
            raise file.locate(error) from None
        except RecursionError:
            raise InputError(
                f"{file.name}: a cell is nested over {limits.NESTING} levels deep, which is the limit."
            ) from None
        if layout is not None:
            self.layouts.append(layout)
        kind = file.container
        if format is not None and format.name != "plain":
            self.formats.append(format.name)
            kind = f"{format.name} ({file.container})"
        self.sources.append(Source(file.name, file.sha256 or digest.hexdigest(), kind, count))

    def _layout(self, flat: Flat, layout: Layout | None) -> Layout | None:
        self.sides_recorded &= flat.sides_recorded
        if layout is not None:
            add_by_name(flat.inputs, layout)
            return layout
        reasons = flat.table.get(REASON)
        if reasons is not None and reasons.fillna("").astype(bool).all():
            # Nothing here shows which columns hold the answers.
            self.tally.counts.update((None, reason) for reason in reasons)
            named = names.named(flat.table.columns, names.synonyms("rater"))
            for column in {flat.columns.get("rater"), *named} & set(flat.table.columns):
                self.tally.raters.update(as_text(flat.table[column]))
            return None
        layout = find_layout(flat, self.settings, self.elsewhere)
        layout.decimal_comma = self.files[-1].decimal_comma
        find_paired_chats(flat.inputs, layout)
        if not find_ratings(flat, layout, self.settings):
            find_choices(flat, layout, self.settings)
            find_scores(flat, layout, self.settings)
            find_strength(flat.table, layout)
            find_swapped(flat.table, layout, self.settings)
            warn_of_a_lone_response(flat, layout)
        find_roles(flat.table, layout, self.settings)
        find_context(flat.inputs, layout)
        find_rationale(flat.table, layout)
        find_item(flat, layout)
        warn_of_unread_responses(flat.inputs, layout)
        warn_of_undivided_chats(flat.inputs, layout)
        warn_of_a_reversed_question(layout, self.settings)
        return layout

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


def _content(rows: pd.DataFrame, layout: Layout) -> bytes:
    """What stands for a DataFrame's bytes. Texts count through their hashes."""
    texts = [name for name in rows.columns if name in (*names.TEXTS, *layout.long) or name.endswith(EXACT)]
    rest = rows.drop(columns=texts)
    return json.dumps(list(rest.columns)).encode() + pd.util.hash_pandas_object(rest).to_numpy().tobytes()
