"""Check a whole reading for sense, where a column may not mean what it was taken for.

A doubt that would regroup the answers, and that the log itself points to, is a refusal. The rest are warnings.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError, Overrides, each_as
from audit_helpers.reading import names
from audit_helpers.reading.flat import UNMOVED
from audit_helpers.reading.layout import MOST_DIMENSIONS, Layout
from audit_helpers.reading.result import OWN, Reading
from audit_helpers.reading.shown import MOST_LOOKS, NAME_THE_ITEM

Advice = Callable[[Sequence[Overrides]], str]
"""Tries some readings, and gives the flags of those that work, or ""."""

FEWEST_ROWS = 20
"""Below this, a pattern in the rows may be chance."""
CLOCK_SAMPLE = 100_000
"""Times are checked on about this many judgments at most."""
_NOTICEABLE, _MOST = 0.05, 0.8
_FEWEST_SECOND_LOOKS = 5
_SLACK_SECONDS = 60
_RANKINGS_TO_JUDGE = 5


class Doubts:
    """Gives the warnings about people's judgments in the primary dimension. They still have their working columns."""

    def __init__(self, reading: Reading, layouts: list[Layout], advice: Advice) -> None:
        rows = reading.judgments
        if len(reading.set_aside) > 1:
            rows = rows[rows["dimension"] == reading.primary]
        if "machine" in rows and not rows["machine"].all():
            rows = rows[~rows["machine"]]
        self.rows, self.reading, self.advice = rows, reading, advice
        self.layouts, self.layout = layouts, layouts[0]
        self.columns = {name: column for layout in layouts for name, column in layout.columns.items()}
        self.raters = pd.Series(pd.factorize(rows["rater"])[0], index=rows.index)

    def __iter__(self) -> Iterator[str]:
        yield from self._about_raters()
        yield from self._about_repeats()
        yield from self._about_overlap()
        if "time" in self.rows and "time" in self.columns:
            yield from self._about_times()
        if "time" in self.rows and "duration" in self.rows and "duration" in self.columns:
            yield from self._about_durations()
        yield from self._about_responses()
        yield from self._about_prompts()
        if self.reading.sides_recorded and "swapped" not in self.rows:
            votes = self.rows["choice"][self.rows["_strength"] != 0]
            if len(votes) >= FEWEST_ROWS and votes.nunique() == 1:
                yield (
                    f"Response {votes.iloc[0]} wins every time, so the pairs may be stored by their winner and "
                    "not as they were shown. If so, add --sides-unknown."
                )

    def _about_raters(self) -> Iterator[str]:
        column, counts = self.columns["rater"], self.rows["rater"].value_counts()
        remedy = "If another column says who judged, add --map rater=COLUMN."
        nobody = counts[counts.index.str.lower().isin(names.NOBODY)]
        if (share := nobody.sum() / len(self.rows)) >= _NOTICEABLE:
            name = nobody.index[0].lower()
            yield f'In {share:.0%} of judgments, "{column}" is "{name}", which was read as one person. {remedy}'
        has_one_each = len(counts) >= max(FEWEST_ROWS, self.rows["_row"].nunique())
        if has_one_each and not self.layout.is_paged:
            yield f'Every row has a different "{column}", so it may name the row and not the person. {remedy}'
        nameless = self.reading.set_aside[self.reading.primary].get("no rater", 0)
        if (share := nameless / (len(self.rows) + nameless)) > _NOTICEABLE:
            remedy = "If a name stands only in a rater's first row, as in merged cells, fill it down."
            yield f"{share:.0%} of the answers name no rater, and were set aside. {remedy}"

    def _about_repeats(self) -> Iterator[str]:
        looks = _looks(self.rows, self.raters)
        if looks.duplicated().sum() <= len(looks) / 3:
            return
        counts = looks.value_counts()
        many, remedy = counts[counts > MOST_LOOKS], NAME_THE_ITEM
        if self.rows["_has_texts"].any():
            remedy = "If the rows differ in what was asked, name that column as the dimension or the prompt."
        elif "item" in self.columns:
            remedy = f'"{self.columns["item"]}" may name a batch and not an item. {remedy}'
        if many.sum() > len(looks) / 2:
            yield f"Raters seem to judge the same item about {many.median():,.0f} times each. {remedy}"

    def _about_overlap(self) -> Iterator[str]:
        """Texts leave no doubt about an item. An id may be the row's, and hide the overlap between raters."""
        rows, raters = self.rows, self.raters
        if rows["_has_texts"].any() or len(rows) < FEWEST_ROWS or raters.max() == 0:
            return
        seen = pd.DataFrame({"item": rows["_item"], "rater": raters})[rows["_item"] != 0]
        if seen.drop_duplicates().duplicated("item").any():
            return
        for name, cells in _own_columns(rows):
            # A count such as 1, 2, 3 is shared by all raters too, so numbers must be called an id.
            is_id = "id" in names.words(name) or isinstance(cells.dtype, pd.StringDtype)
            if is_id and name not in self.layout.prose and cells.notna().all():
                again = pd.DataFrame({"item": cells, "rater": raters}).duplicated()
                is_shared = again.mean() < _NOTICEABLE < cells[~again].duplicated().mean()
                if is_shared and (flags := self.advice(each_as("item", [name]))):
                    doubt = f'No two raters were found to share an item, yet they share values of "{name}".'
                    yield f"{doubt} If that names the item, add {flags}."
                    return
        if self.layout.kind == "pairs" and "item" not in self.layout.settings.columns:
            yield f"No two raters were found to share a pair, so none are compared on one. {NAME_THE_ITEM}"

    def _about_times(self) -> Iterator[str]:
        """A time that all raters of an item share says when the item was made, or last changed."""
        rows = self.rows
        looks = rows[["_item", "time"]].rename(columns={"_item": "item"}).assign(rater=self.raters)
        looks = looks[looks["item"] != 0]
        others = [name for name in self.layout.unused if names.words(name)[-1:] in (["at"], ["timestamp"])]
        # If everyone's work was uploaded at once, the durations give the minutes.
        if times_belong_to_items(looks) and (others or "duration" not in rows or not _come_in_batches(looks)):
            flags = self.advice(each_as("time", others[:3]))
            remedy = f"add {flags}" if flags else "export when each judgment was submitted"
            yield (
                f'The raters of an item have the same "{self.columns["time"]}", so it may be the time of the item '
                f"and not of the judgment. If so, {remedy}."
            )

    def _about_durations(self) -> Iterator[str]:
        """Compares each stretch of a rater's work with the time that its usual duration would have taken."""
        seconds = (self.rows["time"] - self.rows["time"].min()).dt.total_seconds()
        pages = pd.DataFrame({"rater": self.raters, "end": seconds, "took": self.rows["duration"]}).dropna()
        pages = pages.drop_duplicates()  # the items of one page share its time and duration
        pages = pages.iloc[np.lexsort([pages["end"], pages["rater"]])]
        opens = (pages["rater"].diff() != 0) | (pages["end"].diff() > 60 * self.layout.settings.session_gap)
        stretches = pages.groupby(opens.cumsum()).agg(
            start=("end", "min"), end=("end", "max"), usual=("took", "median"), pages=("took", "size")
        )
        steps, clock = stretches["pages"] - 1, stretches["end"] - stretches["start"]
        too_long = steps * stretches["usual"] > 3 * clock + _SLACK_SECONDS
        if steps[too_long].sum() > max(steps.sum() / 2, 2):
            took, apart = stretches["usual"][too_long].median(), (clock / steps)[too_long].median()
            yield (
                f'"{self.columns["duration"]}" says that a judgment took about {took:,.0f} seconds, yet they came '
                f"about {apart:,.0f} seconds apart. Either the times are those of an upload, or the durations are not "
                'each judgment\'s seconds. If they are milliseconds, name the column "duration_ms"; if neither, '
                "leave it out."
            )

    def _about_responses(self) -> Iterator[str]:
        layout = self.layout
        if "response_a" in layout.sided or {"response_a", "response"} & set(layout.settings.columns):
            return
        prose = [name for name in layout.unused if name in layout.prose]
        readings = each_as("response", prose)
        if layout.kind == "pairs":
            readings = [{"columns": {"response_a": a, "response_b": b}} for a, b in layout.pairs(prose)]
        if flags := self.advice(readings[:3]):
            yield f"No column was read as a response, so no style can be scored. If that is wrong, add {flags}."
        # With --choice 1=a and so on, one response's rating would pass for a vote.
        lone = names.named(layout.unused, ("response", "completion", "output", "reply"))
        if layout.kind == "pairs" and lone and not layout.pairs(layout.unused):
            choice = layout.answers[0]
            flags = self.advice([{"columns": {"choice": "", "rating": choice}}])
            doubt = f'"{choice}" was read as a choice between two responses, but only one was found, in "{lone[0]}".'
            yield f"{doubt} If the log rates that one, use {flags} and no --choice." if flags else doubt

    def _about_prompts(self) -> Iterator[str]:
        """A log may well have no prompts. The doubt is about one that has a column for them."""
        empty = self.rows["_no_prompt"][self.rows["_has_texts"]].mean()
        unused = [name for layout in self.layouts for name in layout.unused]
        has_column = "prompt" in self.columns or any(layout.prose for layout in self.layouts)
        may_hold_it = names.named(unused, names.synonyms("prompt") + names.CONVERSATIONS)
        may_have = empty < 1 or has_column or may_hold_it
        if empty >= _NOTICEABLE and may_have and self.layout.settings.columns.get("prompt") != "":
            remedy = "If another column holds it, add --map prompt=COLUMN; if there is none, --map prompt=."
            yield f"The prompt is empty in {empty:.0%} of judgments. {remedy}"


def unmoved_rankings(rows: pd.DataFrame, layout: Layout, is_an_export: bool) -> list[str]:
    """A note on the rankings that are the order shown, or a refusal if all of them are."""
    rankings = rows[rows[UNMOVED] != ""].drop_duplicates(["rater", "_row", "dimension"])[UNMOVED]
    unmoved = int((rankings == "true").sum())
    if unmoved == len(rankings) >= _RANKINGS_TO_JUDGE:
        scores = [name.removesuffix("_a") for own in layout.dimensions.values() for name in own.scores[:1]]
        raise InputError(
            f"all {unmoved:,} rankings are the order in which the responses were shown. "
            "The export has lost the ranks, or the ranker was submitted untouched, or the responses are stored "
            "best first.",
            "Export the ranks, and the order shown.",
            code="lost_ranks",
            readings=[] if is_an_export else [{"sides_unknown": True}, *each_as("rating", scores)],
        )
    note = f"{unmoved:,} of {len(rankings):,} rankings are the order shown, as an untouched one would be."
    return [f"{note} They are kept."] if unmoved else []


def refuse_inversion(rows: pd.DataFrame, layout: Layout) -> None:
    """Choices that go against the raters' scores or the gold, mostly and beyond chance, may be the wrong way round."""
    if "choice" not in rows:
        return
    witnesses = []
    if "score_a" in rows:
        witnesses.append(("with the lower score", ["score_a", "score_b"], rows["score_a"] - rows["score_b"]))
    if "gold" in rows:
        witnesses.append(("that is not the gold", ["gold"], rows["gold"].map({"a": 1.0, "b": -1.0})))
    for loser, plain, lead in witnesses:
        for name, agreement in np.sign(rows["_strength"] * lead).groupby(rows["dimension"], sort=False):
            along, against = int((agreement > 0).sum()), int((agreement < 0).sum())
            if against > 2 * along and against - along > 3 * np.sqrt(against + along):
                column = layout.dimensions[name].answers if name in layout.dimensions else layout.answers[0]
                raise InputError(
                    f'in {against:,} of {against + along:,} pairs, "{column}" prefers the response {loser}.',
                    "Map it as worst if it runs from worst to best. If it is right, leave the other columns out.",
                    code="direction",
                    readings=[*each_as("worst", [column]), {"columns": dict.fromkeys(plain, "")}],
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
    for name, cells in _own_columns(rows) if looks.duplicated().sum() > len(looks) / 5 else ():
        most = min(MOST_DIMENSIONS, len(cells) / 4)
        is_labels = isinstance(cells.dtype, pd.StringDtype) and cells.nunique() <= most
        if is_labels and looks.assign(asked=cells).duplicated().mean() < _NOTICEABLE:
            cause = f'raters judge an item once for each value of "{name}", which may say what was asked.'
            raise InputError(cause, code="dimension_in_doubt", readings=each_as("dimension", (name, "")))


def _own_columns(rows: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    return [(name.removeprefix(OWN), rows[name]) for name in rows.columns if name.startswith(OWN)]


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
