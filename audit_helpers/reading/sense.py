"""Check a whole reading for sense, where a column may not mean what it was taken for.

A doubt that would regroup the answers, and that the log itself points to, is a refusal. The rest are warnings.
"""

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.layout import MOST_DIMENSIONS, Layout, each_as, flag
from audit_helpers.reading.result import OWN
from audit_helpers.reading.shown import MOST_LOOKS
from audit_helpers.settings import Settings

FEWEST_ROWS = 20
"""Below this, a pattern in the rows may be chance."""
CLOCK_SAMPLE = 100_000
"""Times are checked on about this many judgments at most."""
_NOTICEABLE, _MOST = 0.05, 0.8
_FEWEST_SECOND_LOOKS = 5
_SLACK_SECONDS = 60


def doubts(rows: pd.DataFrame, layouts: list[Layout], settings: Settings, sides_recorded: bool) -> list[str]:
    """`rows` is the primary dimension's judgments, still with their working columns."""
    columns = {name: own for layout in layouts for name, own in layout.columns.items()}
    raters = pd.Series(pd.factorize(rows["rater"])[0], index=rows.index)
    found = (
        _raters_who_are_nobody(rows, columns),
        None if layouts[0].is_paged else _a_rater_a_row(rows, raters, columns),
        _items_judged_many_times(rows, raters, columns),
        _a_rating_as_a_choice(rows, layouts[0]),
        _times_of_the_items(rows, raters, layouts),
        _items_that_nobody_shares(rows, raters, layouts),
        _durations_beyond_the_clock(rows, raters, columns, settings),
        _empty_prompts(rows, layouts),
        _one_side_always_wins(rows, sides_recorded),
    )
    return [warning for warning in found if warning]


def _raters_who_are_nobody(rows: pd.DataFrame, columns: dict[str, str]) -> str | None:
    counts = rows["rater"].value_counts()
    nobody = counts[counts.index.str.lower().isin(names.NOBODY)]
    if nobody.sum() < _NOTICEABLE * len(rows):
        return None
    return (
        f'In {nobody.sum() / len(rows):.0%} of judgments, "{columns["rater"]}" is "{nobody.index[0].lower()}", which '
        f"was read as one person. If another column says who judged, add {flag('rater', 'COLUMN')}."
    )


def rows_without_a_rater(set_aside: dict[str, int], kept: int) -> list[str]:
    nameless = set_aside.get("no rater", 0)
    if nameless <= _NOTICEABLE * (kept + nameless):
        return []
    return [
        f"{nameless / (kept + nameless):.0%} of the answers name no rater, and were set aside. If a name stands "
        "only in a rater's first row, as in merged cells, fill it down."
    ]


def refuse_regrouping(rows: pd.DataFrame, layouts: list[Layout]) -> None:
    """`rows` is the primary dimension's judgments, still with their working columns."""
    if rows["rater"].iloc[:1_000].str.fullmatch(r"\d[.,]\d{1,5}E\+\d\d").any():
        raise InputError(
            "a spreadsheet has rounded the raters' ids, as in 1.23457E+17, so several people may share one.",
            "Export them again, as text.",
            code="rounded_ids",
        )
    if all(layout.is_open("dimension") for layout in layouts):
        looks = _looks(rows, rows["rater"])
        if looks.duplicated().sum() > len(looks) / 5 and (column := _column_of_questions(rows, looks)):
            raise InputError(
                f'raters judge an item once for each value of "{column}", which may say what was asked.',
                code="dimension_in_doubt",
                readings=each_as("dimension", (column, "")),
            )


def _a_rater_a_row(rows: pd.DataFrame, raters: pd.Series, columns: dict[str, str]) -> str | None:
    if raters.max() + 1 < FEWEST_ROWS or raters.max() + 1 < rows["_row"].nunique():
        return None
    return (
        f'Every row has a different "{columns["rater"]}", so it may name the row and not the person. '
        f"If another column says who judged, add {flag('rater', 'COLUMN')}."
    )


def _a_rating_as_a_choice(rows: pd.DataFrame, layout: Layout) -> str | None:
    """With --choice 1=a and so on, one response's rating would pass for a vote."""
    responses = names.named(layout.unused, ("response", "completion", "output", "reply"))
    if layout.kind == "ratings" or rows["_has_texts"].any() or layout.pairs(layout.unused) or not responses:
        return None
    choice = next(iter(layout.choices.values()))
    return (
        f'"{choice}" was read as a choice between two responses, but only one was found, in "{responses[0]}". '
        f"If the log rates that one, use {flag('rating', choice)} and no --choice."
    )


def _looks(rows: pd.DataFrame, raters: pd.Series) -> pd.DataFrame:
    """Who saw what, without attention checks, which recur by design."""
    known = rows["_item"] != 0
    if "attention_check" in rows:
        known &= rows["attention_check"].fillna(0) == 0
    return pd.DataFrame({"rater": raters, "item": rows["_item"]})[known]


def _items_judged_many_times(rows: pd.DataFrame, raters: pd.Series, columns: dict[str, str]) -> str | None:
    looks = _looks(rows, raters)
    again = looks.duplicated().sum()
    if again <= len(looks) / 3:
        return None
    counts = looks.value_counts()
    many = counts[counts > MOST_LOOKS]
    if many.sum() <= len(looks) / 2:
        return None
    if rows["_has_texts"].any():
        remedy = (
            f"If the rows differ in what was asked, add {flag('dimension', 'COLUMN')}; "
            f"if in the prompt, {flag('prompt', 'COLUMN')}."
        )
    else:
        suspect = f'"{columns["item"]}" may name a batch and not an item. ' if "item" in columns else ""
        remedy = f"{suspect}If another column names the item, add {flag('item', 'COLUMN')}."
    return f"Raters seem to judge the same item about {many.median():,.0f} times each. {remedy}"


def _column_of_questions(rows: pd.DataFrame, looks: pd.DataFrame) -> str | None:
    """A column of a few labels that tells apart a rater's judgments of one item."""
    for name, cells in rows.items():
        is_labels = str(name).startswith(OWN) and isinstance(cells.dtype, pd.StringDtype)
        few = is_labels and cells.nunique() <= min(MOST_DIMENSIONS, len(cells) / 4)
        if few and looks.assign(asked=cells).duplicated().mean() < _NOTICEABLE:
            return str(name).removeprefix(OWN)
    return None


def times_belong_to_items(looks: pd.DataFrame) -> bool:
    """Whether an item's raters share one time. `looks` has `rater`, `time` and a whole number for `item`.

    Raters who work in step share dates, most whole minutes, and any tick that covers several judgments.
    """
    sample = looks[looks["item"] % (len(looks) // CLOCK_SAMPLE + 1) == 0].dropna()
    sample = sample.drop_duplicates(["item", "rater"])
    second_looks, shared = sample.duplicated("item").sum(), sample.duplicated(["item", "time"]).sum()
    if second_looks < _FEWEST_SECOND_LOOKS or shared < _MOST * second_looks:
        return False
    times = looks["time"].dropna()
    if times.drop_duplicates().sort_values().diff().min() >= pd.Timedelta(hours=23):
        return False
    is_coarse = times.eq(times.dt.floor("min")).all()
    return not is_coarse or (shared == second_looks and not _come_in_batches(looks))


def _come_in_batches(looks: pd.DataFrame) -> bool:
    return bool(looks.duplicated(["rater", "time"]).mean() > 0.5)


def _times_of_the_items(rows: pd.DataFrame, raters: pd.Series, layouts: list[Layout]) -> str | None:
    """A time that all raters of an item share says when the item was made, or last changed."""
    column = next((layout.columns["time"] for layout in layouts if "time" in layout.columns), None)
    if column is None or "time" not in rows:
        return None
    looks = pd.DataFrame({"item": rows["_item"], "time": rows["time"], "rater": raters})
    looks = looks[looks["item"] != 0]
    if not times_belong_to_items(looks):
        return None
    others = [own for own in layouts[0].unused if ("", *names.words(own))[-1] in ("at", "timestamp")]
    if not others and "duration" in rows and _come_in_batches(looks):
        return None  # Everyone's work was uploaded at once, and the durations give the minutes.
    remedy = f"add {' or '.join(flag('time', own) for own in others[:3])}"
    if not others:
        remedy = f"export when each judgment was submitted, or leave the column out with {flag('time', '')}"
    return (
        f'The raters of an item have the same "{column}", so it may be the time of the item and not of the '
        f"judgment. If so, {remedy}."
    )


def _items_that_nobody_shares(rows: pd.DataFrame, raters: pd.Series, layouts: list[Layout]) -> str | None:
    """Texts leave no doubt about an item. An id may be the row's, and hide the overlap between raters."""
    if rows["_has_texts"].any() or len(rows) < FEWEST_ROWS or raters.max() == 0:
        return None
    known = rows["_item"] != 0
    if _share_of_second_looks(rows["_item"][known], raters[known]) > 0:
        return None
    for name in rows.columns:
        column = name.removeprefix(OWN)
        if name != column and column not in layouts[0].prose and _could_name_items(rows[name], raters):
            return (
                f'No two raters were found to share an item, yet they share values of "{column}". '
                f"If that names the item, add {flag('item', column)}."
            )
    if layouts[0].kind == "ratings" or any(
        "item" in layout.off or "item" in layout.given for layout in layouts
    ):
        return None
    return (
        "No two raters were found to share a pair, so none are compared on one. "
        f"If some did, name the column that tells the pair with {flag('item', 'COLUMN')}."
    )


def _share_of_second_looks(items: pd.Series, raters: pd.Series) -> float:
    looks = pd.DataFrame({"item": items, "rater": raters}).drop_duplicates()
    return float(looks["item"].duplicated().mean()) if len(looks) else 0.0


def _could_name_items(cells: pd.Series, raters: pd.Series) -> bool:
    """A count such as 1, 2, 3 is shared by all raters too, so numbers must be called an id."""
    is_id = "id" in names.words(str(cells.name)) or isinstance(cells.dtype, pd.StringDtype)
    if not is_id or cells.isna().any():
        return False
    again = pd.DataFrame({"item": cells, "rater": raters}).duplicated().mean()
    return again < _NOTICEABLE and _share_of_second_looks(cells, raters) > _NOTICEABLE


def _durations_beyond_the_clock(
    rows: pd.DataFrame, raters: pd.Series, columns: dict[str, str], settings: Settings
) -> str | None:
    """Compares each stretch of a rater's work with the time that its usual duration would have taken."""
    if "duration" not in columns or "duration" not in rows or "time" not in rows:
        return None
    seconds = (rows["time"] - rows["time"].min()).dt.total_seconds()
    # The items of one page share its time and duration.
    pages = (
        pd.DataFrame({"rater": raters, "end": seconds, "took": rows["duration"]}).dropna().drop_duplicates()
    )
    pages = pages.iloc[np.lexsort([pages["end"], pages["rater"]])]
    opens = (pages["rater"].diff() != 0) | (pages["end"].diff() > 60 * settings.session_gap)
    stretches = pages.groupby(opens.cumsum()).agg(
        start=("end", "min"), end=("end", "max"), usual=("took", "median"), pages=("took", "size")
    )
    steps, clock = stretches["pages"] - 1, stretches["end"] - stretches["start"]
    too_long = steps * stretches["usual"] > 3 * clock + _SLACK_SECONDS
    if steps[too_long].sum() <= max(steps.sum() / 2, 2):
        return None
    took, apart = stretches["usual"][too_long].median(), (clock / steps)[too_long].median()
    column = columns["duration"]
    return (
        f'"{column}" says that a judgment took about {took:,.0f} seconds, yet they came about {apart:,.0f} seconds '
        "apart. Either the times are those of an upload, or the durations are not each judgment's seconds. "
        f'If they are milliseconds, name the column "duration_ms"; to leave it out, add {flag("duration", "")}.'
    )


def _empty_prompts(rows: pd.DataFrame, layouts: list[Layout]) -> str | None:
    empty = rows["_no_prompt"][rows["_has_texts"]]
    if (
        not empty.any()
        or empty.mean() < _NOTICEABLE
        or any("prompt" in layout.turned_off for layout in layouts)
    ):
        return None
    if empty.all():
        # A log may well have no prompts. The doubt is about one that has a column for them.
        unused = [column for layout in layouts for column in layout.unused]
        texts = [column for layout in layouts for column in layout.unused if column in layout.prose]
        suspects = texts + names.named(unused, (*names.synonyms("prompt"), *names.CONVERSATIONS))
        if not suspects and not any("prompt" in layout.columns for layout in layouts):
            return None
    return (
        f"The prompt is empty in {empty.mean():.0%} of judgments. "
        f"If another column holds it, add {flag('prompt', 'COLUMN')}; if there is none, {flag('prompt', '')}."
    )


def _one_side_always_wins(rows: pd.DataFrame, sides_recorded: bool) -> str | None:
    if "choice" not in rows or "swapped" in rows or not sides_recorded:
        return None
    votes = rows["_strength"][rows["_strength"] != 0]
    if len(votes) < FEWEST_ROWS or np.sign(votes).nunique() > 1:
        return None
    return (
        f"Response {'a' if votes.iloc[0] > 0 else 'b'} wins every time, so the pairs may be stored by their "
        "winner and not as they were shown. If so, add --sides-unknown."
    )
