"""Check a whole reading for sense, where a column may not mean what it was taken for.

A doubt that would regroup the answers, and that the log itself points to, is a refusal. The rest are warnings.
"""

from collections.abc import Iterator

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


def doubts(rows: pd.DataFrame, layouts: list[Layout], sides_recorded: bool, nameless: int) -> Iterator[str]:
    """`rows` is the primary dimension's judgments, with their working columns. `nameless` more had no rater."""
    columns = {name: own for layout in layouts for name, own in layout.columns.items()}
    raters = pd.Series(pd.factorize(rows["rater"])[0], index=rows.index)
    yield from _about_raters(rows, columns["rater"], nameless, layouts[0].is_paged)
    yield from _about_items(rows, raters, columns.get("item"), layouts[0])
    if "time" in rows and "time" in columns:
        yield from _about_times(rows, raters, columns["time"], layouts[0])
    if "time" in rows and "duration" in rows and "duration" in columns:
        yield from _about_durations(rows, raters, columns["duration"], layouts[0].settings)
    yield from _about_texts(rows, layouts)
    if sides_recorded and "swapped" not in rows:
        votes = np.sign(rows["_strength"][rows["_strength"] != 0])
        if len(votes) >= FEWEST_ROWS and votes.nunique() == 1:
            yield (
                f"Response {'a' if votes.iloc[0] > 0 else 'b'} wins every time, so the pairs may be stored by "
                "their winner and not as they were shown. If so, add --sides-unknown."
            )


def _about_raters(rows: pd.DataFrame, column: str, nameless: int, is_paged: bool) -> Iterator[str]:
    counts = rows["rater"].value_counts()
    remedy = "If another column says who judged, add --map rater=COLUMN."
    nobody = counts[counts.index.str.lower().isin(names.NOBODY)]
    if (share := nobody.sum() / len(rows)) >= _NOTICEABLE:
        name = nobody.index[0].lower()
        yield f'In {share:.0%} of judgments, "{column}" is "{name}", which was read as one person. {remedy}'
    if not is_paged and len(counts) >= FEWEST_ROWS and len(counts) >= rows["_row"].nunique():
        yield f'Every row has a different "{column}", so it may name the row and not the person. {remedy}'
    if (share := nameless / (len(rows) + nameless)) > _NOTICEABLE:
        remedy = "If a name stands only in a rater's first row, as in merged cells, fill it down."
        yield f"{share:.0%} of the answers name no rater, and were set aside. {remedy}"


def _about_items(rows: pd.DataFrame, raters: pd.Series, item: str | None, layout: Layout) -> Iterator[str]:
    looks, has_texts = _looks(rows, raters), rows["_has_texts"].any()
    remedy = "If another column names the item, add --map item=COLUMN."
    counts = looks.value_counts() if looks.duplicated().sum() > len(looks) / 3 else raters[:0]
    if (many := counts[counts > MOST_LOOKS]).sum() > len(looks) / 2:
        advice = f'"{item}" may name a batch and not an item. {remedy}' if item else remedy
        if has_texts:
            advice = "If the rows differ in what was asked, name that column as the dimension or the prompt."
        yield f"Raters seem to judge the same item about {many.median():,.0f} times each. {advice}"
    # Texts leave no doubt about an item. An id may be the row's, and hide the overlap between raters.
    if has_texts or len(rows) < FEWEST_ROWS or raters.max() == 0:
        return
    seen = pd.DataFrame({"item": rows["_item"], "rater": raters})[rows["_item"] != 0]
    if seen.drop_duplicates()["item"].duplicated().any():
        return
    for name, cells in rows.items():
        column = str(name).removeprefix(OWN)
        # A count such as 1, 2, 3 is shared by all raters too, so numbers must be called an id.
        is_id = "id" in names.words(column) or isinstance(cells.dtype, pd.StringDtype)
        if name != column and column not in layout.prose and is_id and cells.notna().all():
            again = pd.DataFrame({"item": cells, "rater": raters}).duplicated()
            if again.mean() < _NOTICEABLE < cells[~again].duplicated().mean():
                remedy = f"If that names the item, add {flag('item', column)}."
                yield f'No two raters were found to share an item, yet they share values of "{column}". {remedy}'
                return
    if layout.kind == "pairs" and "item" not in layout.settings.columns:
        yield f"No two raters were found to share a pair, so none are compared on one. {remedy}"


def _about_times(rows: pd.DataFrame, raters: pd.Series, column: str, layout: Layout) -> Iterator[str]:
    """A time that all raters of an item share says when the item was made, or last changed."""
    looks = pd.DataFrame({"item": rows["_item"], "time": rows["time"], "rater": raters})[rows["_item"] != 0]
    others = [own for own in layout.unused if ("", *names.words(own))[-1] in ("at", "timestamp")]
    # If everyone's work was uploaded at once, the durations give the minutes.
    if times_belong_to_items(looks) and (others or "duration" not in rows or not _come_in_batches(looks)):
        flags = " or ".join(flag("time", own) for own in others[:3])
        remedy = f"add {flags}" if others else "export when each judgment was submitted"
        yield (
            f'The raters of an item have the same "{column}", so it may be the time of the item and not of the '
            f"judgment. If so, {remedy}."
        )


def _about_texts(rows: pd.DataFrame, layouts: list[Layout]) -> Iterator[str]:
    layout, unused = layouts[0], [column for layout in layouts for column in layout.unused]
    # With --choice 1=a and so on, one response's rating would pass for a vote.
    responses = names.named(layout.unused, ("response", "completion", "output", "reply"))
    has_two = rows["_has_texts"].any() or layout.pairs(layout.unused)
    if layout.kind == "pairs" and responses and not has_two:
        choice = next(iter(layout.choices.values()))
        yield (
            f'"{choice}" was read as a choice between two responses, but only one was found, in "{responses[0]}". '
            f"If the log rates that one, use {flag('rating', choice)} and no --choice."
        )
    empty = rows["_no_prompt"][rows["_has_texts"]].mean()
    # A log may well have no prompts. The doubt is about one that has a column for them.
    has_column = any("prompt" in each.columns or each.prose & each.unused.keys() for each in layouts)
    may_have = empty < 1 or has_column or names.named(unused, names.synonyms("prompt") + names.CONVERSATIONS)
    if empty >= _NOTICEABLE and may_have and layout.settings.columns.get("prompt") != "":
        remedy = "If another column holds it, add --map prompt=COLUMN; if there is none, --map prompt=."
        yield f"The prompt is empty in {empty:.0%} of judgments. {remedy}"


def refuse_inversion(rows: pd.DataFrame, layout: Layout, primary: str) -> None:
    """Choices that go against the raters' own scores, mostly and beyond chance, may be the wrong way round."""
    if "score_a" not in rows or "choice" not in rows:
        return
    agreement = np.sign(rows["_strength"] * (rows["score_a"] - rows["score_b"]))
    along, against = int((agreement > 0).sum()), int((agreement < 0).sum())
    if against > 2 * along and against - along > 3 * np.sqrt(against + along):
        column = layout.choices.get(primary) or next(iter(layout.choices.values()))
        raise InputError(
            f'in {against:,} of {against + along:,} pairs, "{column}" prefers the response with the lower score.',
            "Map it as worst if it runs from worst to best, or map no scores if it is right as it is.",
            code="direction",
            readings=[*each_as("worst", [column]), {"columns": {"score_a": "", "score_b": ""}}],
        )


def refuse_regrouping(rows: pd.DataFrame, layouts: list[Layout]) -> None:
    """`rows` is the primary dimension's judgments, still with their working columns."""
    if rows["rater"].iloc[:1_000].str.fullmatch(r"\d[.,]\d{1,5}E\+\d\d").any():
        cause = "a spreadsheet has rounded the raters' ids, as in 1.23457E+17, so people may share one."
        raise InputError(cause, "Export them again, as text.", code="rounded_ids")
    if not all(layout.is_open("dimension") for layout in layouts):
        return
    looks = _looks(rows, rows["rater"])
    # A column of a few labels may tell apart a rater's judgments of one item.
    for name, cells in rows.items() if looks.duplicated().sum() > len(looks) / 5 else ():
        is_labels = str(name).startswith(OWN) and isinstance(cells.dtype, pd.StringDtype)
        few = is_labels and cells.nunique() <= min(MOST_DIMENSIONS, len(cells) / 4)
        if few and looks.assign(asked=cells).duplicated().mean() < _NOTICEABLE:
            column = str(name).removeprefix(OWN)
            cause = f'raters judge an item once for each value of "{column}", which may say what was asked.'
            raise InputError(cause, code="dimension_in_doubt", readings=each_as("dimension", (column, "")))


def _looks(rows: pd.DataFrame, raters: pd.Series) -> pd.DataFrame:
    """Who saw what, without attention checks, which recur by design."""
    known = rows["_item"] != 0
    if "attention_check" in rows:
        known &= rows["attention_check"].fillna(0) == 0
    return pd.DataFrame({"rater": raters, "item": rows["_item"]})[known]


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


def _about_durations(rows: pd.DataFrame, raters: pd.Series, column: str, settings: Settings) -> Iterator[str]:
    """Compares each stretch of a rater's work with the time that its usual duration would have taken."""
    seconds = (rows["time"] - rows["time"].min()).dt.total_seconds()
    pages = pd.DataFrame({"rater": raters, "end": seconds, "took": rows["duration"]}).dropna()
    pages = pages.drop_duplicates()  # the items of one page share its time and duration
    pages = pages.iloc[np.lexsort([pages["end"], pages["rater"]])]
    opens = (pages["rater"].diff() != 0) | (pages["end"].diff() > 60 * settings.session_gap)
    stretches = pages.groupby(opens.cumsum()).agg(
        start=("end", "min"), end=("end", "max"), usual=("took", "median"), pages=("took", "size")
    )
    steps, clock = stretches["pages"] - 1, stretches["end"] - stretches["start"]
    too_long = steps * stretches["usual"] > 3 * clock + _SLACK_SECONDS
    if steps[too_long].sum() > max(steps.sum() / 2, 2):
        took, apart = stretches["usual"][too_long].median(), (clock / steps)[too_long].median()
        yield (
            f'"{column}" says that a judgment took about {took:,.0f} seconds, yet they came about {apart:,.0f} '
            "seconds apart. Either the times are those of an upload, or the durations are not each judgment's "
            'seconds. If they are milliseconds, name the column "duration_ms"; if neither, leave it out.'
        )
