"""What a choice means: a side and its strength."""

import re
import shlex
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError, Overrides
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, BadCell, is_missing, quoted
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
_SCALES_OF_SIDES = {
    2: "a b",
    3: "a tie b",
    4: "a slightly-a slightly-b b",
    5: "a slightly-a tie slightly-b b",
    6: "much-a a slightly-a slightly-b b much-b",
    7: "much-a a slightly-a tie slightly-b b much-b",
}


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
    """0 to 3, for an answer to "How much better?" such as "slightly better" or 3."""
    if re.fullmatch(r"-?[0-3]", text := _plain(answer)):
        return abs(int(text))
    words = [word for word in names.words(text) if word not in _FILLERS]
    if not words and "better" in text:
        return 2
    return (_STRENGTHS | _MORE_STRENGTHS).get(words[0]) if len(words) == 1 else None


def named_side(answers: pd.Series, a: pd.Series, b: pd.Series) -> pd.Series:
    """The meaning of each answer that is just one of its row's two models, or texts."""
    lower = answers.str.lower().mask(answers.str.fullmatch(r"[-\d.]*"))
    is_a, is_b = lower == a.str.lower(), lower == b.str.lower()
    return is_a.map({True: "a2", False: "b2"}).where(is_a != is_b)


def names_the_winner(answers: pd.Series, a: pd.Series, b: pd.Series, spelled: Spellings, told: bool) -> bool:
    """Whether every vote names its row's `a` or `b`, as the user may have `told`. Then "Model A" is no side."""
    meaning = spelled.meanings(answers)
    votes = ~meaning.isin(["tie", "skip", "blank", "apart"])
    named = named_side(answers, a, b)
    if not votes.any() or any(map(spelled.declared, answers[votes].unique())):
        return False
    if (named.isna() & (a != b))[votes].any():
        return False
    if told or meaning.isna().any():
        return True
    as_written = ((answers == a) | (answers == b))[votes].all()
    if a.name == "model_a" and as_written and (named.notna() & (named != meaning))[votes].any():
        sides = {answer: str(spelled.meaning(answer))[0] for answer in answers[votes].unique()}
        cause = f'the answers in "{answers.name}" could be the names of the winning models, or sides.'
        readings: list[Overrides] = [{"columns": {"best": str(answers.name)}}, {"choices": sides}]
        raise InputError(cause, code="names_or_sides", readings=readings)
    return False


def unknown_choice(answers: pd.Series, unknown: pd.Series, maybe_rating: bool) -> BadCell:
    """The error for answers with no meaning. Numbers may run from a to b, or from b to a."""
    strange = answers[unknown.to_numpy()]
    readings: list[Overrides] = [{"columns": {"rating": str(answers.name)}}] if maybe_rating else []
    steps = _as_scale(set(map(_plain, strange.unique()[:50])))
    if steps and unknown.equals(~is_missing(answers)):
        remedy = "A number may mean either side."
        for order in (steps, steps[::-1]):
            readings.append({"choices": dict(zip(order, _SCALES_OF_SIDES[len(steps)].split(), strict=True))})
    else:
        patterns = dict.fromkeys(map(_pattern, strange.unique()[:7]), "MEANING")
        flags = shlex.join(as_flags({"choices": patterns}))
        remedy = f"Add {flags}, where MEANING is a, b, tie or skip and * is a wildcard."
        remedy += " Or say so under [choices] in audit.toml."
    cause = f"{answers.name} is {quoted(strange.iloc[0])}, which is none of a, b, tie."
    return BadCell(strange.index[0], cause, remedy, code="unknown_choice", readings=readings)


def _pattern(answer: str) -> str:
    """A long answer goes by its first two words."""
    if len(answer) > 25:
        answer = " ".join(answer.split()[:2])[:25].rstrip(".,;:") + "*"
    return quoted(answer)[1:-1]


def _as_scale(values: set[str]) -> list[str]:
    """The answers in order, if they are the steps of a scale from one side to the other."""
    if values in ({"true", "false"}, {"yes", "no"}):
        return sorted(values, reverse=True)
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
    return np.sign(strength) * np.searchsorted(levels, strength.abs(), side="right") / len(levels)
