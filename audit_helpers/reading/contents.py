"""What a column holds, by its name and a sample of its cells: choices, ratings or lists, and whose they are.

Beside a person's answer may stand the gold, a pre-label or a reviewer's, and the rater may be a machine.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import MISSING, as_text, first_cell, from_json, sample, share
from audit_helpers.reading.choices import UNANSWERED, Scale, Spellings, customary_scale, rating_of
from audit_helpers.settings import STYLES, Settings

_NOT_CHOICES = names.words(
    "true side position shown displayed order first swapped flipped confidence gpt llm model judge auto predicted "
    "prediction reward majority consensus variant condition arm batch group version"
)
"""Words in the name of a column of a and b that is not the rater's answer."""
NOT_SCORES = names.words(
    "gold golden expected gpt llm judge auto predicted prediction reward rm classifier mean avg average elo toxicity "
    "logprob prob probability id idx index number num no n count tokens words chars length turn turns round age year "
    "month week day hour time seconds ms latency seed temperature batch version step rank page task question item "
    "session confidence difficulty priority tier cohort wave group condition arm variant unnamed attempt position"
)
"""Words in the name of a number that a program gave, or that is no score at all."""
_HIGHEST_SCORE = 100
_CODES = (*UNANSWERED, -9, 97, 98, 99, 999)
"""Numbers that often stand for no answer."""
ROLES = ("gold", "prelabel", "review")
_ROLE_WORDS = {
    "gold": r"gold(en)?|ground truth|expected|correct",
    "prelabel": r"pre ?(label(l?ed)?|annotat(ion|ed)|fill(ed)?|selected)s?|suggest(ed|ions?)"
    r"|^ai (rank(s|ing)?|best|pick|choice|preference|winner)",
    "review": r"review(s|er|ed)?|qa|qc|adjudicat(ed|ion|or)",
}
_BY_A_MODEL = {"ai", "llm", "auto", "corrected"}
_NO_ANSWERS = names.words("model reviewer reviewed adjudicator adjudicated qa qc correct expected")
"""Last words of a name, as in prelabel.model, that make it a name or a flag."""
_VERDICT_WORDS = {"verdict", "status", "decision", "outcome", "result"}
APPROVALS = names.words("approved approve accepted accept agree agreed confirmed upheld ok passed")
_MACHINES = r"(.*[ _-])?(llm|ai|model|machine|bot|auto(matic|mated|rater)?|code|eval|synthetic)([ _-].*)?"
_SAYS_WHO_JUDGED = r".*(judge|eval|grader|rater|annotator).*"
_WHO = names.words("annotator rater judge labeler labeller evaluator grader worker")
_SOURCES = names.keys("source source_type label_source annotation_source feedback_source score_source")
KINDS_OF_RATER = (*(who + kind for who in _WHO for kind in ("kind", "type")), *_SOURCES)
"""Columns that may say whether a person or a model answered."""


def lists(table: pd.DataFrame) -> list[str]:
    firsts = {own: from_json(first_cell(table[own])) for own in table if table[own].dtype.kind == "O"}
    return [own for own, first in firsts.items() if isinstance(first, list) and first]


def holds_objects(cells: pd.Series) -> bool:
    return isinstance(from_json(first_cell(cells)), dict)


def holds_numbers(cells: pd.Series) -> bool:
    texts = [text for text in sample(cells) if text.lower() not in MISSING]
    return share(texts, re.compile(r"[-+]?(\d{0,20}[.,])?\d+([eE][-+]?\d+)?").fullmatch) > 0.8


def holds_answers(cells: pd.Series, spellings: Spellings) -> bool:
    """A column called response may hold the rater's."""
    texts = sample(cells, 50)
    short = [text for text in texts if len(text) <= 25]
    known = [text for text in short if spellings.meaning(text) or rating_of(text, spellings) is not None]
    return len(known) >= max(len(texts), 1) / 2


def strange_choices(cells: pd.Series, spellings: Spellings) -> set[str] | None:
    """The answers with no meaning, in a column of choices; None for any other column."""
    counts = Counter(sample(cells, 2_000))
    try:
        meanings = {answer: spellings.meaning(answer) for answer in counts}
    except InputError:
        return None
    given = [answer for answer in counts if meanings[answer] not in ("blank", "skip", "apart")]
    strange = [answer for answer in given if meanings[answer] is None]
    if not given or (strange and all(meanings[answer] in (None, "tie") for answer in given)):
        return None
    share_strange = sum(counts[answer] for answer in strange) / sum(counts[answer] for answer in given)
    if share_strange > (0.1 if len(strange) > 3 else 0.8):
        return None
    return {answer.casefold() for answer in strange}


def may_be_a_raters(name: str) -> bool:
    """Whether a column of choices may be the rater's own, by its name."""
    first, *rest = names.words(name) or [""]
    words = {first, *rest} - ({"model", "order"} if names.is_placing(name) and first != "model" else set())
    return words.isdisjoint(_NOT_CHOICES) and role_of(name) is None


def choice_columns(table: pd.DataFrame, spellings: Spellings) -> list[str]:
    likely = filter(may_be_a_raters, table.columns)
    return [own for own in likely if strange_choices(table[own], spellings) is not None]


def ratings_in(cells: pd.Series, spellings: Spellings) -> list[float | str]:
    """The different ratings in a column, without codes for no answer. None if it holds something else."""
    counts = Counter(sample(cells, 5_000))
    texts = [text for text in counts if text.lower() not in MISSING]
    if share(texts[:50], lambda text: len(text) > 80) > 0.5:
        return []
    ratings = {text: rating_of(text, spellings) for text in texts}
    strange = [text for text in texts if ratings[text] is None and spellings.meaning(text) != "skip"]
    if sum(map(counts.__getitem__, strange)) > 0.2 * sum(map(counts.__getitem__, texts)):
        return []
    found = [rating for rating in ratings.values() if rating is not None]
    rest = [rating for rating in found if rating not in _CODES]
    return rest if all(isinstance(rating, str) or abs(rating) <= 10 for rating in rest) else found


def from_a_person(ratings: list[float | str]) -> bool:
    """People give small, round scores. Many different fractions come from a program."""
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    fractions = sum(number != round(number, 2) for number in numbers)
    return fractions <= 10 and sum(abs(number) > _HIGHEST_SCORE for number in numbers) <= 1


def scale_of(ratings: list[float | str], settings: Settings) -> Scale | None:
    """The scale that a column's ratings fill, if any."""
    numbers = [rating for rating in ratings if isinstance(rating, float)]
    if not numbers:
        return (0, len(set(ratings)) - 1)
    low, high = min(numbers), max(numbers)
    if settings.scale:
        bottom, top = settings.scale
        if bottom <= low and high <= top and high - low > (top - bottom) / 2:
            return settings.scale
    return customary_scale(low, high)


def is_a_style(name: str, settings: Settings) -> bool:
    return names.stem(name) in set(map(names.key, (*STYLES, "style", *settings.styles, settings.style)))


def may_name_a_score(name: str, settings: Settings) -> bool:
    """A quality's name outweighs a word such as task, as in task_completeness, but not one such as gpt."""
    words = set(names.words(name))
    if names.is_quality(name):
        words -= {"task", "question", "item", "turn", "session"}
    return words.isdisjoint(NOT_SCORES) and not is_a_style(name, settings)


def is_a_score(cells: pd.Series, settings: Settings, any_name: bool = False) -> bool:
    """Whether a person gave these ratings. With `any_name`, any column that fills a scale will do."""
    name = str(cells.name)
    is_named = not set(names.words(name)).isdisjoint(names.RATINGS) or names.is_quality(name)
    if not may_name_a_score(name, settings) or not (is_named or any_name):
        return False
    ratings = ratings_in(cells, Spellings(settings.choices))
    if not ratings or not (is_named or scale_of(ratings, settings) not in (None, (0, 0), (0, 1))):
        return False
    return name == "score" or from_a_person(ratings)


@lru_cache(maxsize=8192)
def role_of(column: str) -> tuple[str, list[str]] | None:
    """The role that a column's name gives it, and its other words: ("review", ["tone"]) for review.tone_rating."""
    spaced = " ".join(names.words(column[:200]))
    for role, pattern in _ROLE_WORDS.items():
        if found := re.search(rf"\b({pattern})\b", spaced):
            rest = (spaced[: found.start()] + spaced[found.end() :]).split()
            return role, [word for word in rest if word not in (*names.ANSWER_WORDS, *_BY_A_MODEL)]
    return None


def rejects(cells: pd.Series) -> bool:
    """Whether the column is a reviewer's verdict, such as review.verdict, that turns down some of the work."""
    role, words = role_of(str(cells.name)) or ("", [])
    is_verdict = role == "review" and _VERDICT_WORDS.issuperset(words)
    return is_verdict and bool(as_text(cells).str.lower().isin(["rejected", "reject"]).any())


def answer_of(column: str) -> tuple[str, str] | None:
    """The role of a column that may hold an answer, and what it is about. reviewer_id or qa_score holds none."""
    found, words = role_of(column), names.words(column)
    if found is None or words[-1] in _NO_ANSWERS or words[0] == "is":
        return None
    is_a_mark = "score" in words and {"qa", "qc"} & set(words)
    is_an_id = words[-1] in ("id", "index", "order") and words[-2] not in names.ANSWER_WORDS
    return None if is_a_mark or is_an_id else (found[0], "".join(found[1]))


def inside_a_role(columns: Iterable[str], rater: str) -> list[str]:
    """The keys of an object such as review, whose time and model are not the rater's. Unless it holds the rater."""
    outer = {column: names.steps(column)[:-1] for column in columns}
    return [own for own in outer if outer[own] != names.steps(rater)[:-1] and any(map(role_of, outer[own]))]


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


def holds_prose(cells: pd.Series) -> bool:
    """Whether the cells are varied sentences, and not labels or ids."""
    texts = sample(cells, 50)
    return len(set(texts)) > 1 and sum(text.count(" ") for text in texts) >= 3 * len(texts)
