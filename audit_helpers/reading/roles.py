"""Whose answer it is: a person's or a machine's, and beside it the gold, a pre-label or a reviewer's."""

import re
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text
from audit_helpers.settings import Settings

ROLES = ("gold", "prelabel", "review")
_ROLE_WORDS = {
    "gold": r"gold(en)?|ground truth|expected|correct",
    "prelabel": r"pre ?(label(l?ed)?|annotat(ion|ed)|fill(ed)?|selected)s?|suggest(ed|ions?)",
    "review": r"review(s|er|ed)?|qa|qc|adjudicat(ed|ion|or)",
}
_BY_A_MODEL = {"ai", "llm", "auto", "corrected"}
_NO_ANSWERS = {
    "model",
    "reviewer",
    "reviewed",
    "adjudicator",
    "adjudicated",
    "qa",
    "qc",
    "correct",
    "expected",
}
"""Last words of a name, as in prelabel.model, that make it a name or a flag."""
_VERDICT_WORDS = {"verdict", "status", "decision", "outcome", "result"}
APPROVALS = names.words("approved approve accepted accept agree agreed confirmed upheld ok passed")
_MACHINES = (
    r"(.*[ _-])?(llm|ai|model|machine|bot|auto|automatic|automated|autorater|code|eval|synthetic)([ _-].*)?"
)
_SAYS_WHO_JUDGED = r".*(judge|eval|grader|rater|annotator).*"
_KINDS = [
    f"{who}_{kind}"
    for who in ("annotator", "rater", "judge", "labeler", "labeller", "evaluator", "grader", "worker")
    for kind in ("kind", "type")
]
_SOURCES = ("source", "source_type", "label_source", "annotation_source", "feedback_source", "score_source")
KINDS_OF_RATER = (*_KINDS, *_SOURCES)
"""Columns that may say whether a person or a model answered."""


@lru_cache(maxsize=8192)
def role_of(column: str) -> tuple[str, list[str]] | None:
    """The role that a column's name gives it, and its other words: ("review", ["tone"]) for review.tone_rating."""
    spaced = " ".join(names.words(column[:200]))
    for role, pattern in _ROLE_WORDS.items():
        if found := re.search(rf"\b({pattern})\b", spaced):
            rest = (spaced[: found.start()] + spaced[found.end() :]).split()
            return role, [word for word in rest if word not in (*names.ANSWER_WORDS, *_BY_A_MODEL)]
    return None


def answer_of(column: str) -> tuple[str, str] | None:
    """The role of a column that may hold an answer, and what it is about. reviewer_id or qa_score holds none."""
    found, words = role_of(column), names.words(column)
    if (
        found is None
        or words[-1] in _NO_ANSWERS
        or words[0] == "is"
        or ("score" in words and {"qa", "qc"} & set(words))
    ):
        return None
    if words[-1] in ("id", "index", "order") and words[-2] not in names.ANSWER_WORDS:
        return None
    return found[0], "".join(found[1])


def inside_a_role(columns: Iterable[str], rater: str) -> list[str]:
    """The keys of an object such as review, whose time and model are not the rater's. Unless it holds the rater."""
    own = names.steps(rater)[:-1]
    return [
        column
        for column in columns
        if (outer := names.steps(column)[:-1]) != own and any(map(role_of, outer))
    ]


def approved(table: pd.DataFrame, review: str) -> pd.Series:
    """The rows whose reviewer gave no answer of their own, but let the rater's stand."""
    given = as_text(table[review])
    stands = given.str.lower().isin(APPROVALS)
    for column in table.columns:
        role, rest = role_of(column) or ("", [])
        if role == "review" and rest and _VERDICT_WORDS.issuperset(rest):
            stands |= as_text(table[column]).str.lower().isin(APPROVALS) & (given == "")
    return stands


def machine_marks(cells: pd.Series) -> pd.DataFrame:
    """`machine`, and `_unsure` where a source such as "model" might say what wrote the response instead."""
    codes, texts = as_text(cells).str.lower().factorize()
    says_yes = texts.isin(["true", "yes", "y", "1"])
    if "human" in names.words(str(cells.name)):
        says_yes = texts.isin(["false", "no", "n", "0"])
    is_source = bool(names.named([str(cells.name)], _SOURCES))
    marks = (texts.str.fullmatch(_MACHINES) & ~texts.str.contains("human")) | (says_yes & (not is_source))
    unsure = marks & ~texts.str.fullmatch(_SAYS_WHO_JUDGED) & (names.stem(str(cells.name)) == "source")
    return pd.DataFrame({"machine": marks[codes], "_unsure": unsure[codes]}, index=cells.index)


def settle_machines(rows: pd.DataFrame, settings: Settings) -> None:
    """Leave `machine` in the whole log's rows if any answer is a model's."""
    marks = rows.reindex(columns=["machine", "_unsure"]).eq(True)
    machine, unsure, raters = marks["machine"], marks["_unsure"], rows["rater"]
    if unsure.any():
        # A source that changes within a rater's work, or is the same for everyone, is the responses'.
        suspects = raters[unsure].unique()
        if raters[~machine].isin(suspects).any() or (machine.all() and len(suspects) > 1):
            machine &= ~unsure
    if settings.machine:
        patterns = "|".join(re.escape(name).replace(r"\*", ".*") for name in settings.machine)
        machine |= raters.isin([own for own in raters.unique() if re.fullmatch(patterns, own, re.I | re.S)])
    rows["machine"] = machine
    if not machine.any():
        del rows["machine"]
