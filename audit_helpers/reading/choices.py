"""What a rater's answer means."""

import re
import shlex
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, BadCell, is_missing, quoted

# A meaning is a side with a strength ("a1" slightly, "a2" plainly, "a3" strongly), "tie", "skip",
# "blank" or "apart" (not compared).
STRENGTHS = {"tie": 0, "a1": 1, "a2": 2, "a3": 3, "b1": -1, "b2": -2, "b3": -3}
_DECLARED = {
    **{"much-a": "a3", "a": "a2", "slightly-a": "a1"},
    **{"much-b": "b3", "b": "b2", "slightly-b": "b1"},
    **{"tie": "tie", "skip": "skip", "keep": "keep"},
}
UNCOMPARED = "(not compared)"
"""Stands for the choice between two responses that an answer left unranked."""
_SIDES = {"a": "a", "left": "a", "first": "a", "b": "b", "right": "b", "second": "b"}
_NOUNS = set(
    names.words(
        "model response answer option text completion output summary assistant reply candidate system choice"
    )
)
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


class Spellings:
    """The user's patterns, then the built-in spellings. A bare number has no built-in meaning."""

    def __init__(self, patterns: Mapping[str, str], response_columns: tuple[str, str] | None = None) -> None:
        self._patterns = [
            (_plain(pattern), _DECLARED.get(means, means)) for pattern, means in patterns.items()
        ]
        self.numbers = {float(means) for means in patterns.values() if means not in _DECLARED}
        """The steps of a scale that the user gave to words or faces."""
        # YAML, as in papermill -y, turns the patterns Yes and No into true and false.
        written = {pattern for pattern, _ in self._patterns}
        self._patterns += [
            (word, meaning)
            for pattern, meaning in self._patterns
            for word in {"true": ("yes", "on"), "false": ("no", "off")}.get(pattern, ())
            if word not in written
        ]
        self._known: dict[str, str | None] = {}
        self._columns = {}
        self._numbered = {"1": "a", "2": "b"}
        if response_columns:
            a, b = map(names.stem, response_columns)
            if not {a, b} & {"a", "b", ""} and not a.isdigit():
                self._columns = {a: "a2", b: "b2"}
            if a.endswith("0"):
                self._numbered = {"0": "a", "1": "b"}

    def meaning(self, answer: str) -> str | None:
        if answer not in self._known:
            self._known[answer] = self._meaning(answer)
        return self._known[answer]

    def _meaning(self, answer: str) -> str | None:
        text = _plain(answer)
        # A lone * catches only what nothing else knows.
        catch_all = next((meaning for pattern, meaning in self._patterns if not pattern.strip("*")), None)
        meanings = (self.declared(text), self._built_in(text), catch_all)
        return next(
            (meaning for meaning in meanings if meaning in (*STRENGTHS, "skip", "blank", "apart")), None
        )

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
            raise InputError(
                f"{quoted(text)} matches --choice patterns with different meanings. "
                "Make them stricter, for instance by taking off a leading *."
            )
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
            raise InputError(
                f'the answers in "{answers.name}" could be the names of the winning models, or sides.',
                code="names_or_sides",
                readings=[{"columns": {"best": str(answers.name)}}, {"choices": sides}],
            )
    return None


def unknown_choice(answers: pd.Series, unknown: pd.Series, maybe_rating: bool = False) -> BadCell:
    """The error for answers with no meaning. Numbers may run from a to b, or from b to a."""
    strange = answers[unknown.to_numpy()]
    values = list(dict.fromkeys(map(_plain, strange.unique()[:50])))
    readings: list[dict[str, object]] = [{"columns": {"rating": str(answers.name)}}] if maybe_rating else []
    if unknown.equals(~is_missing(answers)) and (steps := _as_scale(values)):
        remedy = "A number may mean either side."
        readings += [{"choices": _graded(own)} for own in (steps, steps[::-1])]
    else:
        shown = dict.fromkeys(_pattern(value) for value in strange.unique()[:7])
        flags = " ".join(_choice_flag(value, "MEANING") for value in shown)
        remedy = f"Add {flags}, where MEANING is a, b, tie or skip and * is a wildcard."
        remedy += " Or say so under [choices] in audit.toml."
    cause = f"{answers.name} is {quoted(strange.iloc[0])}, which is none of a, b, tie."
    return BadCell(strange.index[0], cause, remedy, code="unknown_choice", readings=readings)


def _pattern(answer: str) -> str:
    if len(answer) <= 25:
        return quoted(answer)[1:-1]
    return quoted(" ".join(answer.split()[:2])[:25].rstrip(".,;:"))[1:-1] + "*"


def _as_scale(values: list[str]) -> list[int] | None:
    """The answers in order, if they are the steps of a scale from one side to the other."""
    if not all(re.fullmatch(r"-?\d{1,3}", value) for value in values):
        return None
    steps = sorted(map(int, values))
    if -3 <= steps[0] < 0 < steps[-1] <= 3:
        widest = max(-steps[0], steps[-1])
        return list(range(-widest, widest + 1))
    if not 2 <= len(steps) <= 7 or steps != list(range(steps[0], steps[-1] + 1)):
        return None
    # In 0, 1, 2 or 1, 2, 3, the tie is often first or last.
    return steps if steps[0] in (0, 1) and len(steps) != 3 else None


def _graded(steps: list[int]) -> dict[str, str]:
    forms = {1: ["{}"], 2: ["{}", "slightly-{}"], 3: ["much-{}", "{}", "slightly-{}"]}[len(steps) // 2]
    meanings = [form.format("a") for form in forms]
    if len(steps) % 2:
        meanings.append("tie")
    meanings += [form.format("b") for form in reversed(forms)]
    return dict(zip(map(str, steps), meanings, strict=True))


def _choice_flag(answer: str, meaning: str) -> str:
    # Without "=", argparse would take a negative number for a flag.
    return f"--choice{'=' if answer.startswith('-') else ' '}{shlex.quote(f'{answer}={meaning}')}"


def grades(strength: pd.Series) -> pd.Series | None:
    """Signed strengths as even steps from +1 to -1; None if the log uses only one strength."""
    levels = sorted(set(strength.abs().unique()) - {0})
    if len(levels) < 2:
        return None
    steps = {sign * level: sign * at / len(levels) for at, level in enumerate(levels, 1) for sign in (1, -1)}
    return strength.map(steps | {0: 0.0}).astype(float)
