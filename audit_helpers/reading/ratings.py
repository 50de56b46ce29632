"""What a rating means: its number, and its place on a scale."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError, Overrides
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, BadCell, refuse_first
from audit_helpers.reading.choices import Spellings
from audit_helpers.settings import Settings

Scale = tuple[float, float]

CUSTOMARY: tuple[Scale, ...] = ((0, 1), (-1, 1), (0, 4), (1, 5), (1, 7), (0, 10), (1, 10), (-2, 2), (-3, 3))
"""Ratings that reach both ends of one of these need no --scale. 1 to 4 may be 1 to 5 with no 5 given."""
UNANSWERED = (-99, -999, -9999)
"""What survey tools write for a question that was seen and left empty."""
_DOWN = (
    "👎 down thumbsdown thumbdown downvote dislike disliked bad negative no false unhelpful nothelpful fail"
)
_UP = "👍 up thumbsup thumbup upvote like liked good positive yes true helpful pass"
_WORDED_SCALES = (
    (0, f"{_DOWN}, {_UP}"),
    (-1, f"{_DOWN}, neutral ok okay, {_UP}"),
    (1, "stronglydisagree, disagree, neutral neitheragreenordisagree, agree, stronglyagree"),
    (1, "verydissatisfied, dissatisfied, neutral, satisfied, verysatisfied"),
    (1, "poor, fair, good, excellent"),
    (1, "poor, fair, good, verygood, excellent"),
    (1, "verybad verypoor terrible, bad poor, neutral ok okay fair average, good, verygood excellent"),
)
"""The number of each scale's first step, and the words for each step."""
_IN_WORDS = [
    (first, {word: step for step, words in enumerate(steps.split(","), first) for word in words.split()})
    for first, steps in _WORDED_SCALES
]
_WORDS = {word for _, steps in _IN_WORDS for word in steps}
_NUMBER = re.compile(
    r"([-+]?(?:\d{1,6}(?:[.,]\d+)?|\.\d+)(?:e[-+]?0?\d)?)(?: ?/ ?\d+| out of \d+| ?%| stars?| ?[-–:=(.] ?\D{1,60})?"
)


@lru_cache(maxsize=4096)
def _parse(text: str) -> float | str | None:
    """The number in 4, "4/5", "4 - Good" or "Good (4)"; the word, for one such as "thumbs up"; else None."""
    if number := _NUMBER.fullmatch(text.lower().replace("−", "-")):
        return float(number[1].replace(",", "."))
    if labelled := re.fullmatch(r"[^\d()]+\((-?\d{1,3})\)", text):
        return float(labelled[1])
    if re.fullmatch("[★⭐\ufe0f]+☆*", text):
        return float(text.count("★") + text.count("⭐"))
    word = text[0] if text[0] in "👍👎" else re.sub("(reply|response|answer|quality)$", "", names.key(text))
    return word if word in _WORDS else None


def rating_of(text: str, spellings: Spellings) -> float | str | None:
    """A number, or a word of a known scale. The user's --choice comes first."""
    declared = spellings.declared(text)
    if declared and (number := _parse(declared)) is not None:
        return number
    return _parse(text) if declared != "skip" and 0 < len(text) <= 80 else None


def read_ratings(texts: pd.Series, spellings: Spellings) -> pd.DataFrame:
    """`rating`, still as text since a word's number depends on the whole log, and the `reason` why a cell is none."""
    ratings = {text: rating_of(text, spellings) for text in texts.unique()}
    blank = [text for text in ratings if text.lower() in (*MISSING, "none") and not spellings.declared(text)]
    skips = [text for text in ratings if ratings[text] is None and spellings.meaning(text) == "skip"]
    reasons = dict.fromkeys(skips, "skipped") | dict.fromkeys(blank, "no answer")
    if strays := [text for text in ratings if ratings[text] is None and text not in reasons]:
        # Among numbers, a word or two may stand for no answer. Among words, they are steps of the scale.
        may_be_skips = len(strays) <= 2 and any(isinstance(rating, float) for rating in ratings.values())
        readings = [{"choices": dict.fromkeys(strays, "skip")}] if may_be_skips else []
        remedy = "Give each such answer a number with --choice ANSWER=NUMBER, or none with ANSWER=skip."
        problem = "which is not a rating."
        refuse_first(texts == strays[0], texts, problem, remedy, code="unknown_rating", readings=readings)
    reason = texts.map(reasons).astype("str")
    return pd.DataFrame({"rating": texts.mask(reason.notna(), ""), "reason": reason})


def customary_scale(low: float, high: float) -> Scale | None:
    """The scale whose ends these are, if there is no doubt. A slider's last few points may go unused."""
    for top in (1, 100):
        if 0 <= low <= 0.05 * top and 0.95 * top <= high <= top:
            return (0, top)
    return (low, high) if (low, high) in CUSTOMARY else None


def place_on_scales(rows: pd.DataFrame, primary: str, settings: Settings) -> dict[str, Scale]:
    """Turn the whole log's ratings into numbers, add `place` from 0 to 1, and return each dimension's scale.

    A code for no answer leaves both empty. A BadCell's row is its label in `rows`.
    """
    written = rows.filter(["rating", *names.ROLES]).fillna("")
    rows[written.columns] = np.nan
    worded, tops = {}, {}
    for dimension, texts in written.groupby(rows["dimension"], sort=False):
        numbers, worded[dimension] = _numbered(list(pd.unique(texts.stack())), dimension, settings)
        for name, cells in texts.items():
            rows.loc[cells.index, name] = cells.map(numbers).astype(float)
        out_of = re.findall(r"(?m)(?:/ ?| out of )(\d+)$", "\n".join(numbers))
        tops[dimension] = max(map(float, out_of), default=0)
    in_numbers = rows["rating"][rows["dimension"].map(worded).isna()]
    rows["place"], scales = np.nan, {}
    for dimension, ratings in rows["rating"].groupby(rows["dimension"], sort=False):
        given = ratings.dropna().rename(dimension)
        if in_words := worded[dimension]:
            low, high = in_words
        elif given.empty:
            continue
        elif settings.scale:
            low, high = _declared_scale(given, settings.scale, dimension == primary)
        else:
            low, high = _plain_scale(given, in_numbers, tops[dimension])
        scales[dimension] = (float(low), float(high))
        rows.loc[ratings.index, "place"] = (ratings - low) / (high - low)
    return scales


def _declared_scale(ratings: pd.Series, scale: Scale, is_primary: bool) -> Scale:
    """`ratings` is named for its dimension. Any but the primary one may have a scale of its own."""
    off = ratings[~ratings.between(*scale)]
    if off.empty:
        return scale
    if not is_primary and (customary := customary_scale(ratings.min(), ratings.max())):
        return customary
    raise BadCell(
        off.index[0],
        f"the rating of {ratings.name} is {off.iloc[0]:g}, which is outside --scale {scale[0]:g}:{scale[1]:g}.",
        "Correct the scale, or say that the number stands for no answer.",
        code="off_the_scale",
        readings=[{"choices": {f"{code:g}": "skip" for code in off.unique()[:3]}}],
    )


def _plain_scale(ratings: pd.Series, every: pd.Series, top: float) -> Scale:
    """The scale that a dimension's ratings fill, or else that those of `every` dimension do."""
    low, high = ratings.min(), ratings.max()
    scale = customary_scale(low, high) or customary_scale(every.min(), every.max())
    # 1/10 to 5/10 is no scale of 1 to 5, and 1 to 5 with a 99 is no slider.
    has_a_gap = 90 < high < 100 and not every.between(10, 90, inclusive="neither").any()
    if scale and top <= scale[1] and not has_a_gap:
        return scale
    raise InputError(
        f"the ratings of {ratings.name} run from {low:g} to {high:g}, which may not be the ends of the scale.",
        "Give its ends with --scale LOW:HIGH. If the numbers are a choice between two responses, "
        "say what each means with --choice instead.",
        code="scale_in_doubt",
        readings=_likely_scales(sorted(every.dropna().unique()), top),
    )


def _likely_scales(used: list[float], top: float) -> list[Overrides]:
    """The ratings may fill their scale or not, and the lowest or the highest may be a code for no answer."""
    low, high = used[0], max(used[-1], top)
    fitting = [(bottom, end) for bottom, end in (*CUSTOMARY, (0, 100)) if bottom <= low and high <= end]
    scales: list[Scale] = sorted(fitting, key=lambda scale: scale[1] - scale[0])[:1]
    if low < high:
        scales.insert(0, (low, high))
    readings: list[Overrides] = [{"scale": f"{bottom:g}:{end:g}"} for bottom, end in scales]
    if len(used) > 3 and (low <= 0 or high > 2 * used[-2]):
        code = used.pop(-1 if used[-1] > 2 * used[-2] else 0)
        without = {"scale": f"{used[0]:g}:{used[-1]:g}", "choices": {f"{code:g}": "skip"}}
        readings.insert(0 if code else len(readings), without)
    return readings


def _numbered(texts: list[str], dimension: str, settings: Settings) -> tuple[dict[str, float], Scale | None]:
    """The number for each of a dimension's ratings, and their scale if words show it."""
    spellings = Spellings(settings.choices)
    ratings = {text: rating_of(text, spellings) for text in texts}
    numbers = {text: rating for text, rating in ratings.items() if isinstance(rating, float)}
    words = {text: rating for text, rating in ratings.items() if isinstance(rating, str)}
    lowest = min({*numbers.values(), *(settings.scale or ()), 0}.difference(UNANSWERED))
    if lowest >= -10:  # on a scale that goes far below 0, -99 may be a rating
        numbers = {text: number for text, number in numbers.items() if number not in UNANSWERED}
    if not words:
        steps = spellings.numbers
        is_worded = len(steps) > 1 and not settings.scale and all(map(spellings.declared, numbers))
        return numbers, (min(steps), max(steps)) if is_worded else None
    for first, steps_of_words in _IN_WORDS:
        # A spreadsheet may have saved true and false as 1 and 0 in some of the files.
        may_be_numbers = {0, 1} if first == 0 else set()
        if set(words.values()) <= set(steps_of_words) and set(numbers.values()) <= may_be_numbers:
            worded = {text: float(steps_of_words[word]) for text, word in words.items()}
            return numbers | worded, (float(first), float(max(steps_of_words.values())))
    cause = f"the ratings of {dimension} are not on one known scale: {', '.join(sorted(words))}."
    raise InputError(cause, "Give each a number with --choice ANSWER=NUMBER.", code="unknown_scale")
