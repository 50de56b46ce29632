"""Read a rating, and place it on its scale."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, BadCell, as_text, quoted
from audit_helpers.reading.choices import Spellings
from audit_helpers.settings import Settings

Scale = tuple[float, float]

CUSTOMARY = ((0, 1), (-1, 1), (0, 4), (1, 5), (1, 7), (0, 10), (1, 10), (-2, 2), (-3, 3))
"""Ratings that reach both ends of one of these need no --scale. 1 to 4 may be 1 to 5 with no 5 given."""
UNANSWERED = (-99, -999, -9999)
"""What survey tools write for a question that was seen and left empty."""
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
    word = text[0] if text[0] in "👍👎" else re.sub("(reply|response|answer|quality)$", "", names.key(text))
    return word if word in _WORDS else None


def parse_rating(text: str) -> float | str | None:
    """The number in 4, "4/5", "4 - Good" or "Good (4)"; the word, for one such as "thumbs up"; else None."""
    return _parse(text) if 0 < len(text) <= 80 else None


def rating_of(text: str, spellings: Spellings) -> float | str | None:
    """As `parse_rating`, but the user's --choice comes first."""
    declared = spellings.declared(text)
    if declared == "skip":
        return None
    number = parse_rating(declared or "")
    return parse_rating(text) if number is None else number


def read_ratings(cells: pd.Series, spellings: Spellings) -> pd.DataFrame:
    """`rating`, still as text since a word's number depends on the whole log, and the `reason` why a cell is none."""
    texts = as_text(cells)
    reasons = {}
    for text in texts.unique():
        if text.lower() in (*MISSING, "none") and not spellings.declared(text):
            reasons[text] = "no answer"
        elif rating_of(text, spellings) is None:
            if spellings.meaning(text) != "skip":
                raise BadCell(
                    texts.index[np.argmax(texts == text)],
                    f"{cells.name} is {quoted(text)}, which is not a rating.",
                    "Give each such answer a number with --choice ANSWER=NUMBER, or --choice ANSWER=skip for none.",
                    code="unknown_rating",
                    readings=_without_strays(texts, spellings),
                )
            reasons[text] = "skipped"
    reason = texts.map(reasons).astype("str")
    return pd.DataFrame({"rating": texts.mask(reason.notna(), ""), "reason": reason})


def _without_strays(texts: pd.Series, spellings: Spellings) -> list[dict[str, object]]:
    """Among numbers, a word or two may stand for no answer. Among words, they are steps of the scale."""
    ratings = {text: rating_of(text, spellings) for text in texts.unique() if text.lower() not in MISSING}
    strays = [text for text, rating in ratings.items() if rating is None]
    if len(strays) > 2 or not any(isinstance(rating, float) for rating in ratings.values()):
        return []
    return [{"choices": dict.fromkeys(strays, "skip")}]


def customary_scale(low: float, high: float) -> Scale | None:
    """The scale whose ends these are, if there is no doubt. A slider's last few points may go unused."""
    if (low, high) in CUSTOMARY:
        return (low, high)
    for top in (1, 100):
        if 0 <= low <= 0.05 * top and 0.95 * top <= high <= top:
            return (0, top)
    return None


def place_on_scales(rows: pd.DataFrame, primary: str, settings: Settings) -> dict[str, Scale]:
    """Turn the whole log's ratings into numbers, add `place` from 0 to 1, and return each dimension's scale.

    A code for no answer leaves both empty. A BadCell's row is its label in `rows`.
    """
    spellings = Spellings(settings.choices)
    written = rows[rows.columns.intersection(["rating", "prelabel", "review"])].fillna("")
    numbers = pd.DataFrame(np.nan, index=rows.index, columns=written.columns)
    scales, tops = {}, {}
    for dimension, texts in written.groupby(rows["dimension"], sort=False):
        distinct = pd.concat([texts[name].drop_duplicates() for name in texts])
        values, scale = _numbered(distinct.tolist(), str(dimension), spellings, settings)
        numbers.loc[texts.index] = texts.apply(lambda cells, values=values: cells.map(values)).astype(float)
        tops[dimension] = max(map(_out_of, values), default=0)
        if scale:
            scales[str(dimension)] = scale
    rows[numbers.columns] = numbers
    ranges = rows.groupby("dimension", sort=False)["rating"].agg(["min", "max"]).dropna()
    ranges = ranges.drop(index=list(scales), errors="ignore")
    lowest, highest = ranges["min"].min(), ranges["max"].max()
    for dimension, (low, high) in zip(ranges.index, ranges.to_numpy().tolist(), strict=True):
        own = customary_scale(low, high)
        if settings.scale is None:
            scale = own or customary_scale(lowest, highest)
            # 1/10 to 5/10 is no scale of 1 to 5, and 1 to 5 with a 99 is no slider.
            has_a_gap = high > 90 and not rows["rating"].between(10, 90, inclusive="neither").any()
            if scale is None or tops[dimension] > scale[1] or (has_a_gap and high < 100):
                raise _scale_in_doubt(dimension, (low, high), rows["rating"], tops[dimension])
        elif settings.scale[0] <= low and high <= settings.scale[1]:
            scale = settings.scale
        elif dimension != primary and own:
            scale = own
        else:
            raise _off_the_scale(rows["rating"][rows["dimension"] == dimension], dimension, settings.scale)
        scales[dimension] = (float(scale[0]), float(scale[1]))
    low, high = (rows["dimension"].map({name: ends[at] for name, ends in scales.items()}) for at in (0, 1))
    rows["place"] = (rows["rating"] - low) / (high - low)
    return {name: scales[name] for name in tops if name in scales}


def _numbered(
    texts: list[str], dimension: str, spellings: Spellings, settings: Settings
) -> tuple[dict[str, float], Scale | None]:
    """The number for each of a dimension's ratings, and their scale if words show it."""
    ratings = {text: rating_of(text, spellings) for text in texts}
    numbers = {text: rating for text, rating in ratings.items() if isinstance(rating, float)}
    words = {text: rating for text, rating in ratings.items() if isinstance(rating, str)}
    if min({*numbers.values(), *(settings.scale or ()), 0}.difference(UNANSWERED)) >= -10:
        numbers = {text: number for text, number in numbers.items() if number not in UNANSWERED}
    if not words:
        steps = spellings.numbers
        is_worded = len(steps) > 1 and not settings.scale and all(map(spellings.declared, numbers))
        return numbers, (min(steps), max(steps)) if is_worded else None
    for first, steps_of_words in _IN_WORDS:
        # A spreadsheet may have saved true and false as 1 and 0 in some of the files.
        if set(words.values()) <= set(steps_of_words) and set(numbers.values()) <= (
            {0, 1} if first == 0 else set()
        ):
            worded = {text: float(steps_of_words[word]) for text, word in words.items()}
            return numbers | worded, (float(first), float(max(steps_of_words.values())))
    raise InputError(
        f"the ratings of {dimension} are not on one known scale: {', '.join(sorted(set(words.values())))}.",
        "Give each a number with --choice ANSWER=NUMBER.",
        code="unknown_scale",
    )


def _out_of(text: str) -> float:
    top = re.search(r"(?:/ ?| out of )(\d+)$", text)
    return float(top[1]) if top else 0.0


def _scale_in_doubt(dimension: str, ends: Scale, ratings: pd.Series, top: float) -> InputError:
    """The ratings may fill their scale or not, and the lowest or the highest may be a code for no answer."""
    used = sorted(ratings.dropna().unique())
    low, high = used[0], max(used[-1], top)
    fitting = [scale for scale in (*CUSTOMARY, (0, 100)) if scale[0] <= low and high <= scale[1]]
    narrowest = sorted(fitting, key=lambda scale: scale[1] - scale[0])[:1]
    readings: list[dict[str, object]] = [
        {"scale": f"{first:g}:{last:g}"}
        for first, last in dict.fromkeys([(low, high), *narrowest])
        if first < last
    ]
    if len(used) > 3 and (low <= 0 or high > 2 * used[-2]):
        code, rest = (used[-1], used[:-1]) if used[-1] > 2 * used[-2] else (low, used[1:])
        without: dict[str, object] = {"scale": f"{rest[0]:g}:{rest[-1]:g}", "choices": {f"{code:g}": "skip"}}
        readings.insert(0 if code else len(readings), without)
    return InputError(
        f"the ratings of {dimension} run from {ends[0]:g} to {ends[1]:g}, which may not be the ends of the scale.",
        "Give its ends with --scale LOW:HIGH. If the numbers are a choice between two responses, "
        "say what each means with --choice instead.",
        code="scale_in_doubt",
        readings=readings,
    )


def _off_the_scale(ratings: pd.Series, dimension: str, scale: Scale) -> BadCell:
    off = ratings[~ratings.between(*scale) & ratings.notna()]
    return BadCell(
        off.index[0],
        f"the rating of {dimension} is {off.iloc[0]:g}, which is outside --scale {scale[0]:g}:{scale[1]:g}.",
        "Correct the scale, or say that the number stands for no answer.",
        code="off_the_scale",
        readings=[{"choices": {f"{code:g}": "skip" for code in off.unique()[:3]}}],
    )
