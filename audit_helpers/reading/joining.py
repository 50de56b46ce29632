"""Join the batches of all files into one table of judgments."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import formats, names
from audit_helpers.reading.answers import lone_columns, match_dimension, primary_dimension
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.choices import grades
from audit_helpers.reading.clock import add_times, drop_false_times
from audit_helpers.reading.duplicates import join_resaved_ids, without_duplicates
from audit_helpers.reading.files import file_warnings
from audit_helpers.reading.formats.base import IDENTITY, UNMOVED
from audit_helpers.reading.gather import ROWS_A_FILE, Gathered
from audit_helpers.reading.keys import answer_ids
from audit_helpers.reading.layout import listed
from audit_helpers.reading.own_columns import with_one_spelling, with_their_type
from audit_helpers.reading.planned_raters import link_planned_raters
from audit_helpers.reading.privacy import RaterNames, reworded, shared_names
from audit_helpers.reading.rating_scales import place_on_scales
from audit_helpers.reading.result import EXACT, OVERALL, OWN, Kind, Reading
from audit_helpers.reading.roles import ROLES, settle_machines
from audit_helpers.reading.rows import LABELS, SCORES
from audit_helpers.reading.sense import doubts, refuse_regrouping, rows_without_a_rater
from audit_helpers.reading.state import State

_WORKING = ("started", "shift", "timezone")
_OPTIONAL = (
    *("time", "utc_offset", "duration", *ROLES, "attention_check", "rationale", "score_a", "score_b"),
    *SCORES,
    *LABELS,
    *names.MEASURES,
)
_RANKINGS_TO_JUDGE = 5
_WIDE = 60


def join(gathered: Gathered, state: State | None, paths: list[str]) -> Reading:
    """`paths` tells the files apart in the column `file`."""
    settings, layouts = gathered.settings, gathered.layouts
    guesses, notes, warnings = gathered.guesses, gathered.notes, gathered.warnings
    rows, kind = _concatenate(gathered), _kind(gathered)
    for name, absent in layouts[0].missing.items():
        if all(name in layout.missing for layout in layouts):
            raise absent.at(gathered.files[0].name)
    _mark_skipped_before(rows, gathered.tally.skips)
    spelled = _unify_spellings(rows, gathered, guesses)
    join_resaved_ids(rows, guesses)
    link_planned_raters(rows, rows["_row"] // ROWS_A_FILE, guesses)
    settle_machines(rows, settings)
    if state is not None:
        state.add_roster(rows)
    scales = {}
    try:
        if "time" in rows:
            columns = {name: own for layout in layouts for name, own in layout.columns.items()}
            add_times(rows, columns, settings, guesses, notes)
        sizes = rows["dimension"].value_counts(sort=False).to_dict()
        primary = primary_dimension(sizes, spelled.get(names.fold(_mapped_dimension(gathered))), settings)
        if kind == "ratings":
            scales = place_on_scales(rows, primary, settings)
            coded = rows["rating"].isna()
            gathered.tally.counts.update((name, "no answer") for name in rows["dimension"][coded])
            rows = rows.assign(_strength=rows["rating"])[~coded].reset_index(drop=True)
        rows = without_duplicates(rows, gathered)
        _check_rankings(rows, gathered)
        refuse_regrouping(rows[rows["dimension"] == primary] if len(sizes) > 1 else rows, layouts)
    except BadCell as error:
        place, row = divmod(int(rows["_row"].iloc[error.row]), ROWS_A_FILE)
        error.row = row
        raise gathered.files[place].locate(error) from None
    except InputError as error:
        raise error.at(error.file or listed(file.name for file in gathered.files), error.row) from None
    if "time" in rows:
        warnings += drop_false_times(rows, notes)
        _drop_false_sessions(rows, gathered)
    _drop_empty(rows, kind)
    if state is not None:
        state.add_measures(rows, guesses, notes)
    sides_recorded = kind == "pairs" and gathered.sides_recorded and not settings.sides_unknown
    if kind == "pairs" and not sides_recorded:
        notes.append("The log does not record which response was shown first, so the side is not tested.")
    guesses = [guess for layout in layouts for guess in layout.guesses()] + guesses
    if len(sizes) > 1 and any(len(layout.choices) > 1 for layout in layouts):
        guesses.append(
            f"Read a dimension from each of the columns {listed(sizes)}; {primary} is the primary one."
        )
    if scales and settings.scale is None:
        guesses += [f"Read ratings on a scale from {low:g} to {high:g}." for low, high in scales.values()]
    warnings += file_warnings(gathered.files) + [warning for layout in layouts for warning in layout.warnings]
    warnings += formats.rater_warnings(gathered.formats, rows["rater"].unique())
    audited = rows if len(sizes) == 1 else rows[rows["dimension"] == primary]
    if "machine" in rows and not audited["machine"].all():
        audited = audited[~audited["machine"]]
    warnings += doubts(audited, layouts, settings, sides_recorded)
    set_aside = _set_aside(gathered, list(sizes), spelled)
    warnings += rows_without_a_rater(set_aside[primary], len(audited))
    sources = (*gathered.sources, *([state.source] if state else []))
    reading = Reading(
        judgments=_finish(rows, kind, paths),
        primary=primary,
        set_aside=set_aside,
        sources=sources,
        columns=_columns(gathered, primary),
        guesses=tuple(guesses),
        notes=(*notes, *(note for layout in layouts for note in layout.notes)),
        sides_recorded=sides_recorded,
        kind=kind,
        scales=scales,
        warnings=tuple(warnings),
        unused_columns=tuple(own for layout in layouts for own in layout.unused_columns()),
        file_names=tuple(source.name for source in sources),
        rater_names=RaterNames(tuple(sorted(gathered.tally.raters))),
    )
    return _fit_to_share(reading, gathered)


def _concatenate(gathered: Gathered) -> pd.DataFrame:
    if not gathered.parts:
        aside = Counter[str]()
        for (_, reason), count in gathered.tally.counts.items():
            aside[reason] += count
        why = "; set aside: " + ", ".join(f"{n:,} {reason}" for reason, n in aside.items()) if aside else ""
        files = listed(file.name for file in gathered.files)
        raise InputError(
            f"the log is empty. It holds no judgments{why}.",
            "Check the export.",
            code="empty_log",
            file=files,
        )
    parts = with_one_spelling(gathered.parts) if len(gathered.files) > 1 else gathered.parts
    rows = pd.concat(parts, ignore_index=True)
    parts.clear()
    gathered.parts.clear()
    long = {name for layout in gathered.layouts for name in layout.long}
    decimal_comma = all(layout.decimal_comma for layout in gathered.layouts)
    for name in rows.columns:
        if name in long and gathered.measure is not None:  # it showed itself long only in a later batch
            del rows[name]
        elif name.startswith(OWN):
            rows[name] = with_their_type(rows[name], decimal_comma)
        elif name in (
            "time",
            "started",
            "rationale",
            IDENTITY,
            UNMOVED,
            *LABELS,
            *names.TEXTS,
        ) or name.endswith(EXACT):
            rows[name] = rows[name].fillna("")
        elif name == "swapped":
            rows[name] = rows[name].fillna(False).astype(bool)
    # pandas warns of a frame that has been put together from over a hundred separate columns.
    return rows.copy() if len(rows.columns) > _WIDE else rows


def _kind(gathered: Gathered) -> Kind:
    kinds = {layout.kind for layout in gathered.layouts}
    if len(kinds) > 1:
        raise InputError(
            "some of the files hold choices between two responses, and others ratings of one.",
            "Audit the two kinds apart.",
            code="mixed_kinds",
            file=listed(file.name for file in gathered.files),
        )
    return kinds.pop()


def _mark_skipped_before(rows: pd.DataFrame, skips: set[tuple[str, int]]) -> None:
    """Raters who put off their close calls would seem to tie more as they tire."""
    if known := [skip for skip in skips if skip[1]]:
        rows["skipped_before"] = pd.MultiIndex.from_frame(rows[["rater", "_item"]]).isin(known)


def _fit_to_share(reading: Reading, gathered: Gathered) -> Reading:
    """The reading with numbers in place of the names of files, columns and dimensions that could give a rater away."""
    raters = reading.rater_names
    shared = shared_names(reading.file_names, len(gathered.files), raters)
    replacements = dict(zip(reading.file_names, shared, strict=True))
    for layout in gathered.layouts:
        for number, column in enumerate(
            dict.fromkeys([*layout.unused, *layout.columns.values(), *layout.item_columns]), 1
        ):
            if raters.name_a_column(column):
                replacements.setdefault(column, f"unnamed column {number}")
    asked = [name for name in (gathered.settings.dimension, *gathered.settings.dimensions) if name]
    dimensions = {
        name: replacements.setdefault(name, f"dimension {number}")
        for number, name in enumerate(reading.set_aside, 1)
        if name != OVERALL
        and raters.name_a_column(name)
        and not any(match_dimension(own, [name]) for own in asked)
    }
    if dimensions:
        reading.judgments["dimension"] = reading.judgments["dimension"].replace(dimensions)
    return replace(
        reading,
        primary=dimensions.get(reading.primary, reading.primary),
        set_aside={dimensions.get(name, name): reasons for name, reasons in reading.set_aside.items()},
        scales={dimensions.get(name, name): scale for name, scale in reading.scales.items()},
        sources=tuple(
            replace(source, name=name) for source, name in zip(reading.sources, shared, strict=True)
        ),
        guesses=reworded(reading.guesses, replacements),
        notes=reworded(reading.notes, replacements),
        warnings=reworded(reading.warnings, replacements),
        unused_columns=tuple(dict.fromkeys(replacements.get(own, own) for own in reading.unused_columns)),
    )


def _unify_spellings(rows: pd.DataFrame, gathered: Gathered, guesses: list[str]) -> dict[str, str]:
    """Give names that differ only in letter case one spelling. Returns the dimensions' spellings."""
    for name in [n for n in ("rater", "team", "group", "session", "language", "dimension") if n in rows]:
        found = rows[name].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        # Where two exports were joined, one may have made numbers of the ids.
        fold = names.fold if name == "dimension" else lambda own: names.fold(own).removesuffix(".0")
        spelled = {fold(own): own for own in found[::-1]}
        if len(spelled) < len(found):
            guesses.append(f"Values of {name} that differ only in case or typing were read as one.")
        if name == "dimension":
            spelled |= {names.fold(own): own for own in (OVERALL, *gathered.settings.dimensions)}
            spelled |= {names.fold(own): OVERALL for own in lone_columns(gathered.layouts, gathered.settings)}
        if any(spelled[fold(own)] != own for own in found):
            rows[name] = rows[name].map({own: spelled[fold(own)] for own in found})
    return spelled


def _drop_false_sessions(rows: pd.DataFrame, gathered: Gathered) -> None:
    """In chat logs, session_id often names the conversation that was judged."""
    guessed = [
        layout for layout in gathered.layouts if "session" in layout.columns and "session" in layout.guessed
    ]
    if (
        guessed
        and rows["time"].notna().any()
        and rows.duplicated(["rater", "session", "dimension"]).mean() < 0.2
    ):
        rows[OWN + guessed[0].columns["session"]] = rows.pop("session")
        for layout in guessed:
            layout.ignore("session", "changes with nearly every judgment")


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
        gathered.notes.append(
            f"{unmoved:,} of {len(rankings):,} rankings are the order shown, "
            "as an untouched one would be. They are kept."
        )


def _mapped_dimension(gathered: Gathered) -> str:
    for layout in gathered.layouts:
        mapped = [
            layout.columns[name]
            for name in ("choice", "rating")
            if name in layout.given & set(layout.columns)
        ]
        for name, column in layout.choices.items():
            if column in mapped:
                return name
    return ""


def _drop_empty(rows: pd.DataFrame, kind: Kind) -> None:
    for name in set(_OPTIONAL) & set(rows.columns):
        if (rows[name].isna() | (rows[name] == "")).all():
            del rows[name]
    for name in ("model", "authenticity", "style", "score"):
        sides = [f"{name}_{side}" for side in "ab" if f"{name}_{side}" in rows]
        if kind == "pairs" and len(sides) == 1:
            del rows[sides[0]]


def _finish(rows: pd.DataFrame, kind: Kind, paths: list[str]) -> pd.DataFrame:
    codes, distinct = pd.factorize(pd.Series(paths, dtype="str"))
    rows["file"] = pd.Categorical.from_codes(codes[rows["_row"] // ROWS_A_FILE], distinct)
    if kind == "pairs" and (answers := answer_ids(rows)) is not None:
        rows["answer"] = answers
    if kind == "pairs" and (grade := grades(rows["_strength"])) is not None:
        rows["grade"] = grade
    if "attention_check" in rows:
        rows["attention_check"] = rows["attention_check"].fillna(0) != 0
    first = [name for name in ("rater", "choice", "rating", "place", "dimension") if name in rows]
    last = [*(name for name in rows.columns if name.startswith(OWN)), "file", "row"]
    rest = [name for name in rows.columns if name not in {*first, *last, *_WORKING} and name[0] != "_"]
    return rows[first + rest + last]


def _set_aside(
    gathered: Gathered, dimensions: list[str], spelled: dict[str, str]
) -> dict[str, dict[str, int]]:
    aside = {name: Counter[str]() for name in dimensions}
    for (name, reason), count in sorted(gathered.tally.counts.items(), key=lambda entry: entry[0][0] is None):
        for dimension in list(aside) if name is None else [spelled.get(names.fold(name), name)]:
            aside.setdefault(dimension, Counter())[reason] += count
    return {name: dict(sorted(reasons.items())) for name, reasons in aside.items()}


def _columns(gathered: Gathered, primary: str) -> dict[str, str]:
    """The columns on which all files agree: mapping any other would fail on one of them."""
    each = []
    for layout in gathered.layouts:
        answer = {
            "rating" if layout.kind == "ratings" else "choice": own
            for name, own in layout.choices.items()
            if name == primary
        }
        each.append(
            {name: own for name, own in (answer | layout.columns).items() if name not in layout.reshaped}
        )
    agreed = {name: own for name, own in each[0].items() if all(other.get(name) == own for other in each)}
    return dict(gathered.settings.columns) | agreed
