"""Read a rating, and place it on its scale."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_text, is_missing, quoted
from audit_helpers.reading.choices import Spellings
from audit_helpers.settings import Settings

Scale = tuple[float, float]

CUSTOMARY = ((0, 1), (-1, 1), (0, 4), (1, 5), (1, 7), (0, 10), (1, 10), (-2, 2), (-3, 3))
"""Ratings that reach both ends of one of these need no --scale. 1 to 4 may be 1 to 5 with no 5 given."""
_DOWN = (
    "👎 down thumbsdown thumbdown downvote dislike disliked bad negative no false unhelpful nothelpful fail"
)
_UP = "👍 up thumbsup thumbup upvote like liked good positive yes true helpful pass"
_IN_WORDS = [
    (first, {word: first + step for step, words in enumerate(steps) for word in words.split()})
    for first, steps in (
        (0, (_DOWN, _UP)),
        (-1, (_DOWN, "neutral ok okay", _UP)),
        (1, ("stronglydisagree", "disagree", "neutral neitheragreenordisagree", "agree", "stronglyagree")),
        (1, ("verydissatisfied", "dissatisfied", "neutral", "satisfied", "verysatisfied")),
        (1, ("poor", "fair", "good", "excellent")),
        (1, ("poor", "fair", "good", "verygood", "excellent")),
        (
            1,
            (
                "verybad verypoor terrible",
                "bad poor",
                "neutral ok okay fair average",
                "good",
                "verygood excellent",
            ),
        ),
    )
]
_WORDS = {word for _, steps in _IN_WORDS for word in steps}
_NUMBER = re.compile(
    r"([-+]?(?:\d{1,6}(?:[.,]\d+)?|\.\d+)(?:e[-+]?0?\d)?)(?: ?/ ?\d+| out of \d+| ?%| stars?| ?[-–:=(.] ?\D{1,60})?"
)


@lru_cache(maxsize=4096)
def _parse(text: str) -> float | str | None:
    if number := _NUMBER.fullmatch(text.lower().replace("−", "-")):
        return float(number[1].replace(",", "."))
    if labelled := re.fullmatch(r"[^\d()]+\((-?\d{1,3})\)", text):
        return float(labelled[1])
    if re.fullmatch("[★⭐\ufe0f]+☆*", text):
        return float(text.count("★") + text.count("⭐"))
    word = text[0] if text[0] in "👍👎" else names.key(text)
    return word if word in _WORDS else None


def parse_rating(text: str) -> float | str | None:
    """The number in 4, "4/5", "4 - Good" or "Good (4)"; the word, for one such as "thumbs up"; else None."""
    return _parse(text) if 0 < len(text) <= 80 else None


def read_ratings(cells: pd.Series, spellings: Spellings) -> pd.DataFrame:
    """`rating` for numbers, `_out_of` for the 5 of 4/5, `_word` for words, and the `reason` why a cell is no rating."""
    texts = as_text(cells)
    distinct = pd.Series(texts.unique(), dtype="str")
    numbers, words, reasons = {}, {}, dict.fromkeys(distinct[is_missing(distinct)], "no answer")
    for text in distinct[~is_missing(distinct)]:
        rating = parse_rating(text)
        if spellings.declared(text) == "skip" or (rating is None and spellings.meaning(text) == "skip"):
            reasons[text] = "skipped"
        elif isinstance(rating, str):
            words[text] = rating
        elif rating is not None:
            numbers[text] = rating
        elif text.lower() == "none":
            reasons[text] = "no answer"
        else:
            raise BadCell(
                texts.index[np.argmax(texts == text)],
                f"{cells.name} is {quoted(text)}, which is not a rating.",
                f"Write ratings as numbers. If it means that none was given, add --choice {quoted(f'{text}=skip')}.",
                code="unknown_rating",
            )
    columns = {
        "rating": texts.map(numbers).astype(float),
        "_out_of": texts.map({text: _out_of(text) for text in numbers}).astype(float),
        "_word": texts.map(words).astype("str"),
        "reason": texts.map(reasons).astype("str"),
    }
    return pd.DataFrame(columns)


def _out_of(text: str) -> float:
    top = re.search(r"(?:/ ?| out of )(\d+)$", text)
    return float(top[1]) if top else np.nan


def customary_scale(low: float, high: float) -> Scale | None:
    """The scale whose ends these are, if there is no doubt. A slider's last few points may go unused."""
    if (low, high) in CUSTOMARY:
        return (low, high)
    for top in (1, 100):
        if 0 <= low <= 0.05 * top and 0.95 * top <= high <= top:
            return (0, top)
    return None


def number_the_words(rows: pd.DataFrame) -> dict[str, Scale]:
    """Give `rating` a number where it was a word. Returns the scales of the dimensions that have words."""
    scales: dict[str, Scale] = {}
    for dimension, words in rows["_word"].dropna().groupby(rows["dimension"], sort=False):
        used = set(words.unique())
        fitting = [(first, steps) for first, steps in _IN_WORDS if used <= set(steps)]
        numbers = rows["rating"][rows["dimension"] == dimension].dropna()
        # A spreadsheet may have saved true and false as 1 and 0 in some of the files.
        if not fitting or not (numbers.empty or (fitting[0][0] == 0 and numbers.isin([0, 1]).all())):
            raise InputError(
                f"the ratings of {dimension} are not on one known scale: {', '.join(sorted(used))}.",
                "Write them all as numbers.",
                code="unknown_scale",
            )
        first, steps = fitting[0]
        rows.loc[words.index, "rating"] = words.map(steps).astype(float)
        scales[str(dimension)] = (float(first), float(max(steps.values())))
    return scales


def place_on_scales(
    rows: pd.DataFrame, in_words: dict[str, Scale], primary: str, settings: Settings
) -> dict[str, Scale]:
    """Add `place`, from 0 to 1, and return each dimension's scale. A BadCell's row is its label in `rows`."""
    ranges = rows.groupby("dimension", sort=False)["rating"].agg(["min", "max"])
    numbered = ranges.drop(index=list(in_words), errors="ignore")
    pooled = customary_scale(numbered["min"].min(), numbered["max"].max())
    tops = rows.groupby("dimension", sort=False)["_out_of"].max()
    scales = {}
    for dimension, (low, high) in zip(ranges.index, ranges.to_numpy().tolist(), strict=True):
        own = customary_scale(low, high)
        if dimension in in_words:
            scale: Scale | None = in_words[dimension]
        elif settings.scale is None:
            scale = own or pooled
            if scale and tops[dimension] > scale[1]:  # 1/10 to 5/10 is no scale of 1 to 5
                scale = None
        elif min(settings.scale) <= low and high <= max(settings.scale):
            scale = settings.scale
        elif dimension != primary and own:
            scale = own
        else:
            raise _off_the_scale(rows["rating"][rows["dimension"] == dimension], dimension, settings.scale)
        if scale is None:
            raise InputError(
                f"the ratings of {dimension} run from {low:g} to {high:g}, which may not be the ends of the scale.",
                "Give its ends with --scale LOW:HIGH. If the numbers are a choice between two responses, "
                "say what each means with --choice instead.",
                code="scale_in_doubt",
            )
        scales[dimension] = (float(scale[0]), float(scale[1]))
    low, high = (rows["dimension"].map({name: ends[at] for name, ends in scales.items()}) for at in (0, 1))
    rows["place"] = (rows["rating"] - low) / (high - low)
    return scales


def _off_the_scale(ratings: pd.Series, dimension: str, scale: Scale) -> BadCell:
    off = ratings[~ratings.between(min(scale), max(scale))]
    return BadCell(
        off.index[0],
        f"the rating of {dimension} is {off.iloc[0]:g}, which is outside --scale {scale[0]:g}:{scale[1]:g}.",
        f"Correct the scale. Or, if that number means that no rating was given, add --choice={off.iloc[0]:g}=skip.",
        code="off_the_scale",
    )
