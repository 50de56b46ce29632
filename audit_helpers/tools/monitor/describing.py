"""What is watched, and its effects, in the words that the audit uses."""

from audit_helpers.findings import wording
from audit_helpers.findings.finding import Member, Verdict
from audit_helpers.model.effect import Effect
from audit_helpers.tools.monitor.fitting import Series
from audit_helpers.tools.monitor.periods import Periods


def series_name(series: Series, main: Series, periods: Periods) -> str:
    """Completes "a shift in …"."""
    words = [periods.measure(series.measure).label]
    if series.along == "hour":
        words.append("over the day")
    if series.dimension != main.dimension:
        words.append(f"on {series.dimension}")
    if series.team in periods.groups:
        words.append(periods.groups[series.team].place)
    return " ".join(words)


def change_in_words(effect: Effect, periods: Periods) -> str:
    """From what to what, as a sentence."""
    return f"{wording.change(as_member(effect, periods))}."


def as_member(effect: Effect, periods: Periods) -> Member:
    """The form that the audit's wording takes. It has no verdict."""
    measure = periods.measure(effect.measure)
    return Member(
        effect,
        Verdict.INCONCLUSIVE,
        effect.p,
        effect.interval(),
        kind=measure.kind,
        label=measure.label,
        behaviour=measure.behaviour,
    )
