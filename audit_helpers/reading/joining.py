"""Join the batches of all files into one table of judgments, and give the account of it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import duplicates, names, sense
from audit_helpers.reading.answers import is_asked, match_dimension
from audit_helpers.reading.cells import BadCell, listed, with_their_type
from audit_helpers.reading.choices import grades
from audit_helpers.reading.files.json_records import missing_pages
from audit_helpers.reading.flat import IDENTITY, UNMOVED
from audit_helpers.reading.formats import prodigy
from audit_helpers.reading.gather import Gathered
from audit_helpers.reading.layout import Layout
from audit_helpers.reading.machines import settle_machines
from audit_helpers.reading.ratings import place_on_scales
from audit_helpers.reading.result import EXACT, OVERALL, OWN, ROWS_A_FILE, RaterNames, Reading, reworded
from audit_helpers.reading.rows import LABELS, NAMES, SCORES
from audit_helpers.reading.times import add_times, drop_false_times

_WORKING = ("started", "shift", "timezone")
_OPTIONAL = {"time", "utc_offset", "duration", "attention_check", "rationale", "score_a", "score_b"}
_OPTIONAL |= {*names.ROLES, *SCORES, *LABELS, *NAMES, *names.MEASURES}
_TEXTS = {"time", "started", "rationale", IDENTITY, UNMOVED, *LABELS, *NAMES, *names.TEXTS}
_WIDE = 60
_NO_SIDES = "The log does not record which response was shown first, so the side is not tested."


def join(gathered: Gathered, advice: sense.Advice) -> Reading:
    """`advice` tries what a warning would suggest."""
    try:
        reading = _settled(gathered)
    except InputError as error:
        raise error.at(error.file or listed(file.name for file in gathered.files), error.row) from None
    rows, layouts, state = reading.judgments, gathered.layouts, gathered.state
    if "time" in rows:
        gathered.warnings += drop_false_times(rows, gathered.notes)
    _drop_useless(rows, layouts)
    if state is not None:
        state.add_measures(rows, gathered.guesses, gathered.notes)
    for number, file in enumerate(gathered.files, 1):  # files are numbered, as a name may be a rater's
        called = f"file {number}" if len(gathered.files) > 1 else "the file"
        gathered.warnings += [f"In {called}, {warning}" for warning in file.warnings]
    gathered.warnings += missing_pages([page for file in gathered.files for page in file.pages])
    gathered.warnings += [warning for layout in layouts for warning in layout.warnings]
    if prodigy.FORMAT.name in gathered.formats:
        gathered.warnings += prodigy.rater_warnings(rows["rater"].unique())
    gathered.warnings += sense.Doubts(reading, layouts, advice)
    reading = replace(
        reading,
        judgments=_finish(rows, gathered.paths),
        sources=(*gathered.sources, *([state.source] if state else [])),
        columns=dict(gathered.settings.columns) | _agreed_columns(layouts, reading.primary),
    )
    return _with_account(reading, gathered)


def _settled(gathered: Gathered) -> Reading:
    """With all that takes the whole log to tell: ids, times, scales and duplicates. Working columns remain."""
    settings, layouts, guesses = gathered.settings, gathered.layouts, gathered.guesses
    rows = _concatenate(gathered)
    spelled = _unify_spellings(rows, gathered)
    duplicates.join_resaved_ids(rows, guesses)
    duplicates.link_planned_raters(rows, guesses)
    settle_machines(rows, settings)
    sizes = rows["dimension"].value_counts(sort=False).to_dict()
    primary, kind = _primary_dimension(sizes, spelled, gathered), layouts[0].kind
    try:
        if gathered.state is not None:
            gathered.state.add_roster(rows)
        if "time" in rows:
            columns = {name: column for layout in layouts for name, column in layout.columns.items()}
            add_times(rows, columns, settings, guesses, gathered.notes)
        scales = place_on_scales(rows, primary, settings) if kind == "ratings" else {}
    except BadCell as error:
        place, row = divmod(int(rows["_row"].iloc[int(str(error.row))]), ROWS_A_FILE)
        error.row = str(row)
        raise gathered.files[place].locate(error) from None
    if kind == "ratings":
        rows["_strength"] = rows["rating"]
        rows = _without(rows, rows["rating"].isna(), "no answer", gathered)
    rows = _without(rows, duplicates.copies_in(rows, gathered.tally.rejected), "duplicate", gathered)
    if UNMOVED in rows and not settings.sides_unknown:
        gathered.notes += sense.unmoved_rankings(rows, layouts[0], is_an_export=bool(gathered.formats))
    sense.refuse_regrouping(rows[rows["dimension"] == primary] if len(sizes) > 1 else rows, layouts)
    sense.refuse_inversion(rows, layouts[0])
    sides_recorded = kind == "pairs" and gathered.sides_recorded and not settings.sides_unknown
    if kind == "pairs" and not sides_recorded:
        gathered.notes.append(_NO_SIDES)
    if len(sizes) > 1 and any(len(layout.dimensions) > 1 for layout in layouts):
        guesses.append(f"Read a dimension from each of {listed(sizes)}; {primary} is the primary one.")
    if settings.scale is None:
        guesses += [f"Read ratings on a scale from {low:g} to {high:g}." for low, high in scales.values()]
    set_aside = gathered.tally.by_dimension(sizes, spelled)
    return Reading(rows, primary, set_aside, sides_recorded=sides_recorded, kind=kind, scales=scales)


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
        for name, dimension in layout.dimensions.items():
            if dimension.answers in mapped and spelled.get(names.fold(name)) in sizes:
                return spelled[names.fold(name)]
    return max(sizes, key=lambda name: (name.lower() == OVERALL, OVERALL in names.words(name), sizes[name]))


def _with_account(reading: Reading, gathered: Gathered) -> Reading:
    """Add how it was read, with numbers for the files, columns and dimensions whose names could give a rater away."""
    raters = RaterNames(tuple(sorted(gathered.tally.raters)))
    sources, private = [], {}
    for number, source in enumerate(reading.sources, 1):
        # Several logs are numbered, as a search for ids could miss one.
        if len(gathered.files) > 1 or raters.appear_in(source.name):
            private[source.name] = f"file {number}"
        sources.append(replace(source, name=private.get(source.name, source.name)))
    guesses, notes, unused = list[str](), gathered.notes, list[str]()
    for layout in gathered.layouts:
        guessed = [name for name in layout.columns if name in layout.guessed]
        guesses += [f'Read "{layout.columns[name]}" as {name}.' for name in guessed] + layout.guesses
        notes += layout.notes
        # A column that was empty at first may have found a use in a later batch.
        taken = layout.taken
        unused += [column for column in layout.unused if column not in taken]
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
        sources=tuple(sources),
        file_names=tuple(source.name for source in reading.sources),
        rater_names=raters,
        guesses=reworded(guesses + gathered.guesses, private),
        notes=reworded(notes, private),
        warnings=reworded(gathered.warnings, private),
        unused_columns=tuple(dict.fromkeys(private.get(column, column) for column in unused)),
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
        columns = dict(layout.columns)
        if primary in layout.dimensions:
            answer = "rating" if layout.kind == "ratings" else "choice"
            columns.setdefault(answer, layout.dimensions[primary].answers)
        each.append({name: column for name, column in columns.items() if name not in layout.reshaped})
    return dict(entry for entry in each[0].items() if all(entry in other.items() for other in each))


def _unify_spellings(rows: pd.DataFrame, gathered: Gathered) -> dict[str, str]:
    """Give names that differ only in letter case one spelling. Returns the dimensions' spellings."""
    for name in filter(rows.__contains__, ("rater", "team", "group", "session", "language", "dimension")):
        found = rows[name].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        # Where two exports were joined, one may have made numbers of the ids.
        ending = "" if name == "dimension" else ".0"
        folded = {value: names.fold(value).removesuffix(ending) for value in found}
        spelled = {folded[value]: value for value in reversed(found)}
        if len(spelled) < len(found):
            gathered.guesses.append(f"Values of {name} that differ only in case or typing were read as one.")
        if name == "dimension":
            spelled |= {names.fold(known): known for known in (OVERALL, *gathered.settings.dimensions)}
            spelled |= dict.fromkeys(map(names.fold, _lone_dimensions(gathered)), OVERALL)
        if any(spelled[folded[value]] != value for value in found):
            rows[name] = rows[name].map({value: spelled[folded[value]] for value in found})
    return spelled


def _lone_dimensions(gathered: Gathered) -> list[str]:
    """A file's only dimension is the overall one, unless the settings or another file's several name it."""
    layouts, named = gathered.layouts, [OVERALL] if gathered.settings.dimension is None else []
    named += [name for layout in layouts if len(layout.dimensions) > 1 for name in layout.dimensions]
    found = [name for layout in layouts if "dimension" not in layout.columns for name in layout.dimensions]
    found = [name for name in found if not is_asked(name, gathered.settings)]
    return [name for name in found if not any(match_dimension(other, [name]) for other in named)]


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
