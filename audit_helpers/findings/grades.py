"""A taste counts a graded choice by its direction, so it can shift unseen in the grades alone."""

from audit_helpers.design.shift import estimate_shift
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, measure_named
from audit_helpers.model.effect import FOUND, Effect

BY_DIRECTION = Reason("by_direction", "For a taste, that is about which response wins, and not by how much.")


def is_graded_taste(log: Log, measure: str) -> bool:
    is_graded = "grade" in log.tested and bool(log.tested["grade"].notna().any())
    return is_graded and measure_named(log, measure).kind is Kind.TASTE


def shift_in_grades(log: Log, effect: Effect, limit: float) -> Reason | None:
    """Set where the same taste clearly shifts, and perhaps by `limit`, once each choice counts by its signed grade."""
    if not is_graded_taste(log, effect.measure):
        return None
    graded = estimate_shift(_by_grade(log), effect.measure, effect.state).effects.get(effect.measure)
    if graded is None or graded.p >= FOUND or max(map(abs, graded.interval())) < limit:
        return None
    return Reason(
        "grades_shift",
        f"The grades show a {'rise' if graded.estimate > 0 else 'fall'} in "
        f"{measure_named(log, effect.measure).label}, which does not show in which response wins.",
        "If you train on grades, compare the fresh and the late ones first.",
    )


@once_per_log
def _by_grade(log: Log) -> Log:
    judgments = log.judgments
    first = (0.5 + judgments["side"] * judgments["grade"] / 2).fillna(judgments["first"])
    return log.with_answers(judgments.assign(first=first))
