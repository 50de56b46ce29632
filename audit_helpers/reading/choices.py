"""What a rater's answer means: a side and its strength, or a rating and its place on a scale."""

import re
import shlex
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, BadCell, Readings, is_missing, quoted, refuse_first
from audit_helpers.settings import Settings
from audit_helpers.storage.config import as_flags

# A meaning is a side with a strength ("a1" slightly, "a2" plainly, "a3" strongly), "tie", "skip",
# "blank" or "apart" (not compared).
STRENGTHS = {"tie": 0, "a1": 1, "a2": 2, "a3": 3, "b1": -1, "b2": -2, "b3": -3}
_MEANINGS = (*STRENGTHS, "skip", "blank", "apart")
_DECLARED = {"much-a": "a3", "a": "a2", "slightly-a": "a1", "much-b": "b3", "b": "b2", "slightly-b": "b1"}
_OTHERS = ("tie", "skip", "keep")
_YAML = {"true": ("yes", "on"), "false": ("no", "off")}
UNCOMPARED = "(not compared)"
"""Stands for the choice between two responses that an answer left unranked."""
_SIDES = {"a": "a", "left": "a", "first": "a", "b": "b", "right": "b", "second": "b"}
_NOUNS = {*names.words("model response answer option text completion output summary assistant reply")}
_NOUNS |= {"candidate", "system", "choice"}
_FILLERS = _NOUNS | set(names.words("is was the i better best prefer preferred wins win won side vote"))
_STRENGTHS = {
    **dict.fromkeys(names.words("slightly slight somewhat marginally weakly"), 1),
    "moderately": 2,
    **dict.fromkeys(names.words("clearly much strongly significantly definitely far strong"), 3),
}
_MORE_STRENGTHS = {"weak": 1, "small": 1, "low": 1, "moderate": 2, "medium": 2, "large": 3, "high": 3}
_TIES = names.words(
    "tie tied tievote draw equal same both neither tiebothbad bothbad bothbadvote bothgood botharebad "
    "botharegood equallygood equallybad aboutthesame aboutequal nopreference nodifference neutral"
)
_SKIPS = names.words("skip skipped ignore ignored cancelled canceled")
_SYMBOLS = {"a>b": "a2", "a>>b": "a3", "b>a": "b2", "b>>a": "b3", "a<b": "b2", "a=b": "tie", "=": "tie"}
Scale = tuple[float, float]

CUSTOMARY = ((0, 1), (-1, 1), (0, 4), (1, 5), (1, 7), (0, 10), (1, 10), (-2, 2), (-3, 3))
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


class Spellings:
    """The user's patterns, then the built-in spellings. A bare number has no built-in meaning."""

    def __init__(self, patterns: Mapping[str, str], response_columns: tuple[str, str] | None = None) -> None:
        given = [(_plain(pattern), _DECLARED.get(means, means)) for pattern, means in patterns.items()]
        # YAML, as in papermill -y, turns the patterns Yes and No into true and false.
        words = [(word, meaning) for pattern, meaning in given for word in _YAML.get(pattern, ())]
        self._patterns = given + [(word, meaning) for word, meaning in words if word not in dict(given)]
        self.numbers = {float(means) for means in patterns.values() if means not in (*_DECLARED, *_OTHERS)}
        """The steps of a scale that the user gave to words or faces."""
        self.meaning = lru_cache(self._meaning)
        self._columns = {}
        self._numbered = {"1": "a", "2": "b"}
        if response_columns:
            a, b = map(names.stem, response_columns)
            if not {a, b} & {"a", "b", ""} and not a.isdigit():
                self._columns = {a: "a2", b: "b2"}
            if a.endswith("0"):
                self._numbered = {"0": "a", "1": "b"}

    def _meaning(self, answer: str) -> str | None:
        text = _plain(answer)
        # A lone * catches only what nothing else knows.
        catch_all = next((meaning for pattern, meaning in self._patterns if not pattern.strip("*")), None)
        meanings = (self.declared(text), self._built_in(text), catch_all)
        return next((meaning for meaning in meanings if meaning in _MEANINGS), None)

    def _built_in(self, text: str) -> str | None:
        if text in (*MISSING, "-99", "-999"):
            return "blank"
        if text == UNCOMPARED:
            return "apart"
        if len(text) > 60:
            return None
        words = names.words(re.sub(r" than (\w+ )?[ab12]$", "", text))
        joined = "".join(words)
        if re.search("[<>=?/&+!]|^-|-$", text):
            return _SYMBOLS.get(text.replace(" ", ""))
        if joined in _TIES or joined in _SKIPS:
            return "tie" if joined in _TIES else "skip"
        if joined in self._columns:
            return self._columns[joined]
        sides = _SIDES | self._numbered if _NOUNS & set(words) else _SIDES
        rest = [word for word in words if word not in _FILLERS and word not in _STRENGTHS]
        if len(rest) == 1 and rest[0] in sides:
            return sides[rest[0]] + str(next((_STRENGTHS[word] for word in words if word in _STRENGTHS), 2))
        return {"leftvote": "a2", "rightvote": "b2", "modela": "a2", "modelb": "b2"}.get(joined)

    def declared(self, answer: str) -> str | None:
        """The meaning of the user's pattern that matches with the most characters of its own."""
        text = _plain(answer)
        matches = [
            (len(pattern.replace("*", "")), meaning)
            for pattern, meaning in self._patterns
            if text and pattern.strip("*") and fnmatchcase(text, re.sub(r"([\[?])", r"[\1]", pattern))
        ]
        best = {meaning for length, meaning in matches if length == max(matches)[0]}
        if len(best) > 1:
            cause = f"{quoted(text)} matches --choice patterns with different meanings."
            raise InputError(cause, "Make them stricter, for instance by taking off a leading *.")
        return best.pop() if best else None

    def meanings(self, answers: pd.Series) -> pd.Series:
        """Each answer's meaning; missing where it is unknown."""
        codes, distinct = answers.factorize(use_na_sentinel=False)
        meanings = pd.array([self.meaning(answer) for answer in distinct], dtype="str")
        return pd.Series(meanings.take(codes), index=answers.index, name=answers.name)


def _plain(answer: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", answer).casefold().replace("−", "-").split())
    return re.sub(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", text)


def strength_of(answer: str) -> int | None:
    """1 to 3, for an answer to "How much better?" such as "slightly better" or 3."""
    if re.fullmatch(r"-?[123]", text := _plain(answer)):
        return abs(int(text))
    words = [word for word in names.words(text) if word not in _FILLERS]
    if not words and "better" in text:
        return 2
    return (_STRENGTHS | _MORE_STRENGTHS).get(words[0]) if len(words) == 1 else None


def named_side(answers: pd.Series, shown: pd.DataFrame, kind: str) -> pd.Series:
    """The meaning of each answer that is one of its row's two models, or texts."""
    lower = answers.str.lower().array
    a, b = (np.asarray(lower == shown[f"{kind}_{side}"].str.lower().array, dtype=bool) for side in "ab")
    is_name = ~answers.str.fullmatch(r"[-\d.]*").to_numpy(dtype=bool)
    named = np.select([is_name & a & ~b, is_name & b & ~a], ["a2", "b2"], "")
    return pd.Series(named, index=answers.index, dtype="str").replace("", None)


def kind_of_winner(
    answers: pd.Series, meaning: pd.Series, shown: pd.DataFrame, spellings: Spellings, by_name: bool
) -> str | None:
    """Whether every answer names one of its row's models or texts. Then "Model A" is a name, and not a side."""
    votes = (~meaning.isin(["tie", "skip", "blank", "apart"])).to_numpy()
    if not votes.any() or any(map(spellings.declared, answers[votes].unique())):
        return None
    for kind in [kind for kind in ("model", "response") if f"{kind}_a" in shown]:
        a, b = shown[f"{kind}_a"][votes], shown[f"{kind}_b"][votes]
        named = named_side(answers[votes], shown[[f"{kind}_a", f"{kind}_b"]][votes], kind)
        if (named.isna() & (a != b).to_numpy()).any():
            continue
        if meaning.isna().any() or by_name:
            return kind
        as_written = (answers[votes].array == a.array) | (answers[votes].array == b.array)
        if kind == "model" and as_written.all() and (named.dropna() != meaning[votes][named.notna()]).any():
            sides = {answer: (spellings.meaning(answer) or "")[:1] for answer in answers[votes].unique()}
            cause = f'the answers in "{answers.name}" could be the names of the winning models, or sides.'
            readings: Readings = [{"columns": {"best": str(answers.name)}}, {"choices": sides}]
            raise InputError(cause, code="names_or_sides", readings=readings)
    return None


def unknown_choice(answers: pd.Series, unknown: pd.Series, maybe_rating: bool) -> BadCell:
    """The error for answers with no meaning. Numbers may run from a to b, or from b to a."""
    strange = answers[unknown.to_numpy()]
    readings: list[dict[str, object]] = [{"columns": {"rating": str(answers.name)}}] if maybe_rating else []
    if unknown.equals(~is_missing(answers)) and (steps := _as_scale(set(map(_plain, strange.unique()[:50])))):
        remedy = "A number may mean either side."
        forms = ["much-{}", "{}", "slightly-{}"][len(steps) < 6 :][: len(steps) // 2]
        a, b = ([form.format(side) for form in forms] for side in "ab")
        meanings = a + ["tie"] * (len(steps) % 2) + b[::-1]
        readings += [{"choices": dict(zip(own, meanings, strict=True))} for own in (steps, steps[::-1])]
    else:
        unread = {}
        for answer in strange.unique()[:7]:
            opening = " ".join(answer.split()[:2])[:25].rstrip(".,;:") + "*"
            unread[quoted(answer if len(answer) <= 25 else opening)[1:-1]] = "MEANING"
        flags = shlex.join(as_flags({"choices": unread}))
        remedy = f"Add {flags}, where MEANING is a, b, tie or skip and * is a wildcard."
        remedy += " Or say so under [choices] in audit.toml."
    cause = f"{answers.name} is {quoted(strange.iloc[0])}, which is none of a, b, tie."
    return BadCell(strange.index[0], cause, remedy, code="unknown_choice", readings=readings)


def _as_scale(values: set[str]) -> list[str]:
    """The answers in order, if they are the steps of a scale from one side to the other."""
    if not all(re.fullmatch(r"-?\d", value) for value in values):
        return []
    low, high = min(map(int, values)), max(map(int, values))
    if -3 <= low < 0 < high <= 3:
        return list(map(str, range(min(low, -high), max(high, -low) + 1)))
    # In 0, 1, 2 or 1, 2, 3, the tie is often first or last.
    is_whole = low in (0, 1) and len(values) == high - low + 1 and len(values) in (2, 4, 5, 6, 7)
    return sorted(values) if is_whole else []


def grades(strength: pd.Series) -> pd.Series | None:
    """Signed strengths as even steps from +1 to -1; None if the log uses only one strength."""
    levels = sorted(set(strength.abs().unique()) - {0})
    if len(levels) < 2:
        return None
    steps = {sign * level: sign * at / len(levels) for at, level in enumerate(levels, 1) for sign in (1, -1)}
    return strength.map(steps | {0: 0.0}).astype(float)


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
    spellings = Spellings(settings.choices)
    written = rows[rows.columns.intersection(["rating", "prelabel", "review"])].fillna("")
    numbers = pd.DataFrame(np.nan, index=rows.index, columns=written.columns)
    scales, tops = {}, {}
    for dimension, texts in written.groupby(rows["dimension"], sort=False):
        distinct = pd.concat([texts[name].drop_duplicates() for name in texts])
        values, scale = _numbered(distinct.tolist(), str(dimension), spellings, settings)
        numbers.loc[texts.index] = texts.apply(lambda cells, values=values: cells.map(values)).astype(float)
        out_of = re.findall(r"(?m)(?:/ ?| out of )(\d+)$", "\n".join(values))
        tops[dimension] = max(map(float, out_of), default=0)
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
            ratings, (low, high) = rows["rating"][rows["dimension"] == dimension].dropna(), settings.scale
            off = ratings[~ratings.between(low, high)]
            raise BadCell(
                off.index[0],
                f"the rating of {dimension} is {off.iloc[0]:g}, which is outside --scale {low:g}:{high:g}.",
                "Correct the scale, or say that the number stands for no answer.",
                code="off_the_scale",
                readings=[{"choices": {f"{code:g}": "skip" for code in off.unique()[:3]}}],
            )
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
        may_be_numbers = {0, 1} if first == 0 else set()
        if set(words.values()) <= set(steps_of_words) and set(numbers.values()) <= may_be_numbers:
            worded = {text: float(steps_of_words[word]) for text, word in words.items()}
            return numbers | worded, (float(first), float(max(steps_of_words.values())))
    cause = f"the ratings of {dimension} are not on one known scale: {', '.join(sorted(words))}."
    raise InputError(cause, "Give each a number with --choice ANSWER=NUMBER.", code="unknown_scale")


def _scale_in_doubt(dimension: str, ends: Scale, ratings: pd.Series, top: float) -> InputError:
    """The ratings may fill their scale or not, and the lowest or the highest may be a code for no answer."""
    used = sorted(ratings.dropna().unique())
    low, high = used[0], max(used[-1], top)
    fitting = [scale for scale in (*CUSTOMARY, (0, 100)) if scale[0] <= low and high <= scale[1]]
    narrowest = sorted(fitting, key=lambda scale: scale[1] - scale[0])[:1]
    scales = [(low, high), *narrowest] if low < high else narrowest
    readings: list[dict[str, object]] = [{"scale": f"{first:g}:{last:g}"} for first, last in scales]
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
