"""Read files batch by batch, then join the batches of all files into one table of judgments."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import duplicates, formats, limits, names
from audit_helpers.reading.answers import find_answers, find_roles, is_asked, match_dimension
from audit_helpers.reading.cells import BadCell, as_text, has_text, with_their_type
from audit_helpers.reading.choices import grades, place_on_scales
from audit_helpers.reading.contents import ROLES
from audit_helpers.reading.files import RawFile
from audit_helpers.reading.files.json_records import missing_pages
from audit_helpers.reading.formats import PLAIN, prodigy
from audit_helpers.reading.formats.base import IDENTITY, REASON, UNMOVED, Flat, Format
from audit_helpers.reading.layout import Layout, add_by_name, find_layout, listed, own_inputs
from audit_helpers.reading.result import (
    EXACT,
    HASHED,
    OVERALL,
    OWN,
    ROWS_A_FILE,
    RaterNames,
    Reading,
    Source,
    reworded,
)
from audit_helpers.reading.rows import LABELS, NAMES, SCORES, Tally, plain_rows
from audit_helpers.reading.sense import doubts, refuse_inversion, refuse_regrouping
from audit_helpers.reading.shapes import Step, find_steps
from audit_helpers.reading.shown import find_shown, find_swapped
from audit_helpers.reading.state import State
from audit_helpers.reading.times import add_times, drop_false_times
from audit_helpers.settings import Settings

Measure = Callable[[pd.DataFrame], pd.DataFrame]
_WORKING = ("started", "shift", "timezone")
_OPTIONAL = {"time", "utc_offset", "duration", "attention_check", "rationale", "score_a", "score_b"}
_OPTIONAL |= {*ROLES, *SCORES, *LABELS, *NAMES, *names.MEASURES}
_TEXTS = {"time", "started", "rationale", IDENTITY, UNMOVED, *LABELS, *NAMES, *names.TEXTS}
_RANKINGS_TO_JUDGE = 5
_WIDE = 60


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
                count += len(batch)
                flat = export = self._flat(format, batch)
                if layout is None:
                    flat, steps = find_steps(flat, self.settings)
                else:
                    flat = reduce(lambda flat, step: step(flat), steps, flat)
                self._account_for(flat, is_first=layout is None)
                if flat.table.empty or (layout is None and flat.is_all_set_aside):
                    continue
                if layout is None:
                    layout = _find_layout(flat, export, self.settings)
                    layout.decimal_comma = file.decimal_comma
                    self.layouts.append(layout)
                add_by_name(own_inputs(flat, layout), layout)
                find_roles(flat.table, layout)
                rows = plain_rows(flat.table, layout, self.tally, self.measure is None)
                rows["row"] = count - len(batch) + batch.index.get_indexer(rows.index)
                if not file.sha256:  # this stands for a DataFrame's bytes; texts count through their hashes
                    texts = (*names.TEXTS, *layout.long)
                    rest = rows[[name for name in rows if name not in texts and not name.endswith(EXACT)]]
                    digest.update(json.dumps(list(rest.columns)).encode())
                    digest.update(pd.util.hash_pandas_object(rest).to_numpy().tobytes())
                if len(rows):
                    yield rows, format
        except InputError as error:
            raise file.locate(error) from None
        except RecursionError:
            raise file.locate(limits.exceeded(f"a cell is over {limits.NESTING} levels deep")) from None
        kind = file.container
        if format is not None and format is not PLAIN:
            self.formats.append(format.name)
            kind = f"{format.name} ({file.container})"
        self.sources.append(Source(file.name, file.sha256 or digest.hexdigest(), kind, count))

    def _flat(self, format: Format, batch: pd.DataFrame) -> Flat:
        """A mapped name in `elsewhere` may be absent, as the state file has it."""
        flat = format.flatten(batch, self.settings)
        kept = [own for own, means in self.settings.choices.items() if means == "keep"]
        if kept and REASON in flat.table:
            flat.table[REASON] = flat.table[REASON].mask(flat.table[REASON].isin(kept), "")
        mapped = self.settings.columns
        absent = [n for n in self.elsewhere if mapped.get(n) and not names.find(flat.table, mapped[n])]
        return replace(flat, given={name: path for name, path in mapped.items() if name not in absent})

    def _account_for(self, flat: Flat, is_first: bool) -> None:
        self._count += len(flat.table)
        limits.check_judgments(self._count)
        self.guesses += flat.guesses
        self.notes += flat.notes
        self.warnings += flat.warnings
        self.sides_recorded &= flat.sides_recorded
        if is_first and flat.is_all_set_aside:  # it does not show which columns hold the answers
            self.tally.counts.update((None, reason) for reason in flat.table[REASON])
            named = names.named(flat.table.columns, names.RATERS)
            for column in {flat.columns.get("rater"), *named} & set(flat.table.columns):
                self.tally.raters.update(as_text(flat.table[column]))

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


def _find_layout(flat: Flat, export: Flat, settings: Settings) -> Layout:
    """Name the columns of a table that was reshaped from `export`."""
    layout = find_layout(flat, settings)
    find_answers(flat, layout)
    find_roles(flat.table, layout)
    if layout.kind == "pairs" and flat.sides_recorded:
        find_swapped(flat.table, layout)
    find_shown(own_inputs(flat, layout), layout)
    if len(flat.table) != len(export.table) or flat.guesses or flat.questions != export.questions:
        layout.reshaped = {name for name, own in layout.columns.items() if own not in export.table}
        layout.reshaped |= {"choice", "rating", "item", "response_a", "response_b", "model_a", "model_b"}
    return layout


def join(gathered: Gathered, state: State | None, paths: list[str]) -> Reading:
    """`paths` tells the files apart in the column `file`."""
    settings, layouts = gathered.settings, gathered.layouts
    guesses, notes, warnings = gathered.guesses, gathered.notes, gathered.warnings
    try:
        rows = _concatenate(gathered)
        kind, spelled = layouts[0].kind, _unify_spellings(rows, gathered)
        duplicates.join_resaved_ids(rows, guesses)
        duplicates.link_planned_raters(rows, guesses)
        duplicates.settle_machines(rows, settings)
        if state is not None:
            state.add_roster(rows)
        if "time" in rows:
            columns = {name: own for layout in layouts for name, own in layout.columns.items()}
            add_times(rows, columns, settings, guesses, notes)
        sizes = rows["dimension"].value_counts(sort=False).to_dict()
        primary, scales = _primary_dimension(sizes, spelled, gathered), {}
        if kind == "ratings":
            scales = place_on_scales(rows, primary, settings)
            rows["_strength"] = rows["rating"]
            rows = _without(rows, rows["rating"].isna(), "no answer", gathered)
        rows = _without(rows, duplicates.copies_in(rows, gathered.tally.rejected), "duplicate", gathered)
        _check_rankings(rows, gathered)
        audited = rows[rows["dimension"] == primary] if len(sizes) > 1 else rows
        refuse_regrouping(audited, layouts)
        refuse_inversion(audited, layouts[0], primary)
    except BadCell as error:
        place, row = divmod(int(rows["_row"].iloc[error.row]), ROWS_A_FILE)
        error.row = str(row)
        raise gathered.files[place].locate(error) from None
    except InputError as error:
        raise error.at(error.file or listed(file.name for file in gathered.files), error.row) from None
    if "time" in rows:
        warnings += drop_false_times(rows, notes)
    _drop_useless(rows, layouts)
    if state is not None:
        state.add_measures(rows, guesses, notes)
    sides_recorded = kind == "pairs" and gathered.sides_recorded and not settings.sides_unknown
    if kind == "pairs" and not sides_recorded:
        notes.append("The log does not record which response was shown first, so the side is not tested.")
    if len(sizes) > 1 and any(len(layout.choices) > 1 for layout in layouts):
        guesses.append(f"Read a dimension from each of {listed(sizes)}; {primary} is the primary one.")
    if scales and settings.scale is None:
        guesses += [f"Read ratings on a scale from {low:g} to {high:g}." for low, high in scales.values()]
    for number, file in enumerate(gathered.files, 1):  # files are numbered, as a name may be a rater's
        called = f"file {number}" if len(gathered.files) > 1 else "the file"
        warnings += [f"In {called}, {warning}" for warning in file.warnings]
    warnings += missing_pages([page for file in gathered.files for page in file.pages])
    warnings += [warning for layout in layouts for warning in layout.warnings]
    if prodigy.FORMAT.name in gathered.formats:
        warnings += prodigy.rater_warnings(rows["rater"].unique())
    audited = rows if len(sizes) == 1 else rows[rows["dimension"] == primary]
    if "machine" in rows and not audited["machine"].all():
        audited = audited[~audited["machine"]]
    set_aside = gathered.tally.by_dimension(sizes, spelled)
    warnings += doubts(audited, layouts, sides_recorded, set_aside[primary].get("no rater", 0))
    reading = Reading(
        judgments=_finish(rows, paths),
        primary=primary,
        set_aside=set_aside,
        sources=(*gathered.sources, *([state.source] if state else [])),
        columns=dict(settings.columns) | _agreed_columns(layouts, primary),
        sides_recorded=sides_recorded,
        kind=kind,
        scales=scales,
        rater_names=RaterNames(tuple(sorted(gathered.tally.raters))),
    )
    return _with_account(reading, gathered)


def _concatenate(gathered: Gathered) -> pd.DataFrame:
    parts, layouts = gathered.parts, gathered.layouts
    if not parts:
        raise _empty(gathered)
    if len({layout.kind for layout in layouts}) > 1:
        cause = "some of the files hold choices between two responses, and others ratings of one."
        raise InputError(cause, "Audit the two kinds apart.", code="mixed_kinds")
    for name, absent in layouts[0].missing.items():
        if all(name in layout.missing for layout in layouts):
            raise absent
    first: dict[str, str] = {}
    for at, part in enumerate(parts):  # Category in one file is category in another
        spelled = {first.setdefault(names.key(own), own): own for own in part if own.startswith(OWN)}
        parts[at] = part.rename(columns={own: name for name, own in spelled.items() if name not in part})
    rows = pd.concat(parts, ignore_index=True)
    parts.clear()
    for name in rows.columns:
        if gathered.measure is not None and any(name in layout.long for layout in layouts):
            del rows[name]  # it showed itself long only in a later batch
        elif name.startswith(OWN):
            rows[name] = with_their_type(rows[name], all(layout.decimal_comma for layout in layouts))
        elif name in _TEXTS or name.endswith(EXACT):
            rows[name] = rows[name].fillna("")
        elif name == "swapped":
            rows[name] = rows[name].fillna(False).astype(bool)
    # Raters who put off their close calls would seem to tie more as they tire.
    if skips := [skip for skip in gathered.tally.skips if skip[1]]:
        rows["skipped_before"] = pd.MultiIndex.from_frame(rows[["rater", "_item"]]).isin(skips)
    # pandas warns of a frame that has been put together from over a hundred separate columns.
    return rows.copy() if len(rows.columns) > _WIDE else rows


def _empty(gathered: Gathered) -> InputError:
    aside = Counter(reason for _, reason in gathered.tally.counts.elements())
    why = "; set aside: " + ", ".join(f"{n:,} {reason}" for reason, n in aside.items()) if aside else ""
    return InputError(f"the log is empty. It holds no judgments{why}.", "Check the export.", code="empty_log")


def _without(rows: pd.DataFrame, aside: pd.Series, reason: str, gathered: Gathered) -> pd.DataFrame:
    gathered.tally.counts.update((name, reason) for name in rows["dimension"][aside])
    if aside.all():
        raise _empty(gathered)
    return rows[~aside].reset_index(drop=True) if aside.any() else rows


def _primary_dimension(sizes: Mapping[str, int], spelled: dict[str, str], gathered: Gathered) -> str:
    """--dimension, else the mapped column of answers, else the one named overall, else the largest."""
    if (asked := gathered.settings.dimension) is not None:
        if found := match_dimension(asked, sizes):
            return found
        cause = f'there is no dimension "{asked}". It must be one of: {listed(sizes)}.'
        raise InputError(cause, code="no_dimension", readings=[{"dimension": name} for name in sizes])
    for layout in gathered.layouts:
        mapped = [layout.columns.get(answer) for answer in ("choice", "rating") if layout.is_given(answer)]
        for name, column in layout.choices.items():
            if column in mapped and spelled.get(names.fold(name)) in sizes:
                return spelled[names.fold(name)]
    return max(sizes, key=lambda name: (name.lower() == OVERALL, OVERALL in names.words(name), sizes[name]))


def _with_account(reading: Reading, gathered: Gathered) -> Reading:
    """Add how it was read, with numbers for the files, columns and dimensions whose names could give a rater away."""
    raters, files = reading.rater_names, tuple(source.name for source in reading.sources)
    # Several logs are numbered, as a search for ids could miss one.
    is_named = [len(gathered.files) == 1 and not raters.appear_in(name) for name in files]
    shared = [name if is_named[at] else f"file {at + 1}" for at, name in enumerate(files)]
    private = dict(zip(files, shared, strict=True))
    guesses, notes, unused = list[str](), gathered.notes, list[str]()
    for layout in gathered.layouts:
        guessed = [name for name in layout.columns if name in layout.guessed]
        guesses += [f'Read "{layout.columns[name]}" as {name}.' for name in guessed] + layout.other_guesses
        notes += layout.notes
        # A column that was empty at first may have found a use in a later batch.
        used = {*layout.columns.values(), *layout.roles.values()}
        unused += [own for own in layout.unused if own not in used]
        columns = dict.fromkeys([*layout.unused, *layout.columns.values(), *layout.item_columns])
        for number, column in enumerate(columns, 1):
            if raters.name_a_column(column):
                private.setdefault(column, f"unnamed column {number}")
    dimensions = {name: name for name in reading.set_aside}
    for number, name in enumerate(reading.set_aside, 1):
        if name != OVERALL and raters.name_a_column(name) and not is_asked(name, gathered.settings):
            dimensions[name] = private.setdefault(name, f"dimension {number}")
            reading.judgments["dimension"] = reading.judgments["dimension"].replace(name, dimensions[name])
    return replace(
        reading,
        primary=dimensions[reading.primary],
        set_aside={dimensions[name]: reasons for name, reasons in reading.set_aside.items()},
        scales={dimensions[name]: scale for name, scale in reading.scales.items()},
        sources=tuple(replace(own, name=name) for own, name in zip(reading.sources, shared, strict=True)),
        file_names=files,
        guesses=reworded(guesses + gathered.guesses, private),
        notes=reworded(notes, private),
        warnings=reworded(gathered.warnings, private),
        unused_columns=tuple(dict.fromkeys(private.get(own, own) for own in unused)),
    )


def _drop_useless(rows: pd.DataFrame, layouts: list[Layout]) -> None:
    """Empty columns, a lone side, and a session_id that names the conversation, as in many a chat log."""
    guessed = [layout for layout in layouts if "session" in layout.columns and "session" in layout.guessed]
    is_timed = bool(guessed) and "time" in rows and rows["time"].notna().any()
    if is_timed and rows.duplicated(["rater", "session", "dimension"]).mean() < 0.2:
        rows[OWN + guessed[0].columns["session"]] = rows.pop("session")
        for layout in guessed:
            layout.ignore("session", "changes with nearly every judgment")
    for name in _OPTIONAL & set(rows.columns):
        if (rows[name].isna() | (rows[name] == "")).all():
            del rows[name]
    for name in ("model", "authenticity", "style", "score"):
        sides = [f"{name}_{side}" for side in "ab" if f"{name}_{side}" in rows]
        if "choice" in rows and len(sides) == 1:
            del rows[sides[0]]


def _agreed_columns(layouts: list[Layout], primary: str) -> dict[str, str]:
    """The columns on which all files agree: mapping any other would fail on one of them."""
    each = []
    for layout in layouts:
        answer = {"rating" if layout.kind == "ratings" else "choice": layout.choices.get(primary, "")}
        columns = (answer | layout.columns).items()
        each.append({name: own for name, own in columns if own and name not in layout.reshaped})
    return {name: own for name, own in each[0].items() if all(other.get(name) == own for other in each)}


def _unify_spellings(rows: pd.DataFrame, gathered: Gathered) -> dict[str, str]:
    """Give names that differ only in letter case one spelling. Returns the dimensions' spellings."""
    for name in [n for n in ("rater", "team", "group", "session", "language", "dimension") if n in rows]:
        found = rows[name].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        # Where two exports were joined, one may have made numbers of the ids.
        fold = names.fold if name == "dimension" else lambda own: names.fold(own).removesuffix(".0")
        spelled = {fold(own): own for own in found[::-1]}
        if len(spelled) < len(found):
            gathered.guesses.append(f"Values of {name} that differ only in case or typing were read as one.")
        if name == "dimension":
            spelled |= {names.fold(own): own for own in (OVERALL, *gathered.settings.dimensions)}
            # A file's only dimension is the overall one, unless something else names it.
            named = [OVERALL] if gathered.settings.dimension is None else []
            named += chain(*(each.choices for each in gathered.layouts if len(each.choices) > 1))
            for own in chain(*(each.choices for each in gathered.layouts if "dimension" not in each.columns)):
                if not is_asked(own, gathered.settings) and not any(match_dimension(n, [own]) for n in named):
                    spelled[names.fold(own)] = OVERALL
        if any(spelled[fold(own)] != own for own in found):
            rows[name] = rows[name].map({own: spelled[fold(own)] for own in found})
    return spelled


def _check_rankings(rows: pd.DataFrame, gathered: Gathered) -> None:
    if UNMOVED not in rows or gathered.settings.sides_unknown:
        return
    rankings = rows[rows[UNMOVED] != ""].drop_duplicates(["rater", "_row", "dimension"])[UNMOVED]
    unmoved = int((rankings == "true").sum())
    if unmoved == len(rankings) >= _RANKINGS_TO_JUDGE:
        raise InputError(
            f"all {unmoved:,} rankings are the order in which the responses were shown. "
            "The export has lost the ranks, or the ranker was submitted untouched, or the responses are stored "
            "best first.",
            "Export the ranks, and the order shown.",
            code="lost_ranks",
            readings=[] if gathered.formats else [{"sides_unknown": True}],
        )
    if unmoved:
        how_many = f"{unmoved:,} of {len(rankings):,} rankings"
        gathered.notes.append(f"{how_many} are the order shown, as an untouched one would be. They are kept.")


def _finish(rows: pd.DataFrame, paths: list[str]) -> pd.DataFrame:
    codes, distinct = pd.factorize(pd.Series(paths, dtype="str"))
    rows["file"] = pd.Categorical.from_codes(codes[rows["_row"] // ROWS_A_FILE], distinct)
    if (answers := duplicates.answer_ids(rows)) is not None:
        rows["answer"] = answers
    if "choice" in rows and (grade := grades(rows["_strength"])) is not None:
        rows["grade"] = grade
    if "attention_check" in rows:
        rows["attention_check"] = rows["attention_check"].fillna(0) != 0
    first = [name for name in ("rater", "choice", "rating", "place", "dimension") if name in rows]
    last = [*(name for name in rows.columns if name.startswith(OWN)), "file", "row"]
    rest = [name for name in rows.columns if name not in {*first, *last, *_WORKING} and name[0] != "_"]
    return rows[first + rest + last]
