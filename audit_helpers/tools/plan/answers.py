"""The answers that a study offers, so that raters keep the scale that they know."""

from audit_helpers.log.log import Log
from audit_helpers.settings import Settings

# Each meaning, from left to right, in words that the reader knows with no flags.
_WORDS = {
    "much-a": "A is much better",
    "a": "A is better",
    "slightly-a": "A is slightly better",
    "tie": "Tie",
    "slightly-b": "B is slightly better",
    "b": "B is better",
    "much-b": "B is much better",
}
UNGRADED = {"A": "a", "Tie": "tie", "B": "b"}


def offered_answers(log: Log | None, settings: Settings) -> dict[str, str]:
    """Answer to meaning, from left to right: the user's own, else as many grades as the past log has."""
    own = {
        meaning: answer for answer, meaning in reversed(list(settings.choices.items())) if "*" not in answer
    }
    steps = 1
    if log is not None and "grade" in log.judgments:
        grades = log.judgments["grade"].abs()
        steps = grades[grades > 0].nunique()
    declared = [meaning for meaning in _WORDS if meaning in own]
    steps_on_each_side = [sum(meaning[-1] == side for meaning in declared) for side in "ab"]
    if min(steps_on_each_side) >= steps:
        meanings = [meaning for meaning in _WORDS if meaning in own or (meaning == "tie" and _has_ties(log))]
        return {own.get(meaning, _WORDS[meaning]): meaning for meaning in meanings}
    if steps == 1:
        answers = UNGRADED
    else:
        answers = {words: meaning for meaning, words in _WORDS.items() if steps > 2 or "much" not in meaning}
    return {answer: meaning for answer, meaning in answers.items() if meaning != "tie" or _has_ties(log)}


def _has_ties(log: Log | None) -> bool:
    return log is None or bool((log.judgments["choice"] == "tie").any())
