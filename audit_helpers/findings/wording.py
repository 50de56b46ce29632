"""Effects in words. A log is observational, so things change *with* a state."""

import math
from collections.abc import Sequence

from audit_helpers.findings.finding import Hypothesis, Verdict
from audit_helpers.log.measures import CONTROLS, Kind, described
from audit_helpers.log.states import ALONG_SESSION, state_named
from audit_helpers.model.effect import Shape
from audit_helpers.scoring.styles import STYLES, Style


def listed(phrases: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def measure_name(measure: str) -> str:
    record = described(measure)
    return record.label if record else measure


def label(member: Hypothesis) -> str:
    """What was measured, as in "a shift in …"."""
    return member.label or measure_name(member.measure)


def response_with_more(style: str) -> str:
    return "the first (left) response" if style == "side" else (STYLES.get(style) or Style.named(style)).more


def state_name(state: str) -> str:
    return state_named(state).label


def control_name(control: str) -> str:
    return CONTROLS.get(control) or measure_name(control)


def signed(value: float) -> str:
    return f"{value:+.1f}".replace("-", "−")


def clock(hour: float) -> str:
    minutes = round(hour * 4) * 15
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def interval_of_size(member: Hypothesis, shape: Shape | None = None) -> str:
    """The interval, or that of a `shape`, turned to match a sentence that has already said more or less."""
    low, high = shape.ci if shape else member.shown_interval
    if (shape or member).estimate < 0:
        low, high = -high, -low
    level = 90 if member.verdict is Verdict.REFUTED and not shape else 95
    return f"{level}% interval {low:z.1f} to {high:z.1f}".replace("-", "−")


def size(member: Hypothesis, shape: Shape | None = None) -> str:
    return f"{abs((shape or member).estimate):.1f} {unit_of_change(member.unit)}".strip()


def behaviour(member: Hypothesis) -> str:
    record = described(member.measure)
    return member.behaviour or (record.behaviour if record else f"chose {response_with_more(member.measure)}")


def unit_of_change(unit: str) -> str:
    return "points" if unit == "%" else unit


def amount(value: float, unit: str, digits: int = 0) -> str:
    """A level with its unit. A share from a straight line can stray outside 0 to 100, and is shown at the end."""
    if unit == "%":
        return f"{min(max(value, 0), 100):z.{digits}f}%"
    return f"{value:z,.{digits}f} {unit}".strip().replace("-", "−")


def levels(member: Hypothesis) -> tuple[str, str]:
    """From what to what, with decimals only where whole numbers would hide the change."""
    fresh = member.effect.level
    digits = 0 if abs(member.estimate) >= 3 else 1
    return amount(fresh, member.unit, digits), amount(fresh + member.estimate, member.unit, digits)


def row_name(member: Hypothesis) -> str:
    """What its two levels are of, for a row of a table."""
    did = behaviour(member)
    if member.unit == "%":
        return capitalised(did)
    if member.unit == "points" and member.kind is Kind.TASTE:
        return f"{capitalised(did)} above the rest (out of 100)"
    name = capitalised(label(member).removeprefix("the "))
    return f"{name} (out of 100)" if member.unit == "points" else name


def when_fresh_and_late(member: Hypothesis) -> tuple[str, str]:
    if member.state == "position":
        return "when fresh", f"by judgment {member.effect.late + 1:.0f} of a session"
    if member.state == "minutes":
        return "when fresh", f"by minute {member.effect.late:.0f} of a session"
    if member.state == "hour":
        return f"at {clock(member.effect.fresh)}", f"at {clock(member.effect.late)}"
    return f"when {state_name(member.state)} was low", "when it was high"


def when_late(state: str) -> str:
    if state in ALONG_SESSION:
        return "late in a session"
    return "later in the day" if state == "hour" else f"when {state_name(state)} was high"


def change(member: Hypothesis) -> str:
    """What raters did when fresh and when late, as a sentence without its full stop."""
    detail = f"({'up' if member.estimate > 0 else 'down'} {size(member)}; {interval_of_size(member)})"
    if math.isnan(member.effect.level):
        return f"{capitalised(label(member))} changed {when_late(member.state)} {detail}"
    (fresh, late), (then, now) = levels(member), when_fresh_and_late(member)
    did = behaviour(member)
    if member.unit == "%":
        did = f"{did} {fresh} of the time"
    elif member.unit == "points" and (word := {"level": "at", "spread": "by"}.get(member.measure)):
        did, late = f"{did} {word} {fresh} out of 100", f"{word} {late}"
    elif member.unit == "points":
        did = f"{did} {fresh} out of 100 above the rest"
    else:
        verb, _, rest = did.partition(" ")
        did = f"{verb} {fresh} {rest}"
    who = "Raters" if member.group is None else f"Where {member.by} is {member.group}, raters"
    return f"{who} {did} {then}, and {late} {now} {detail}"


def where(member: Hypothesis) -> str:
    return "" if member.group is None else f", where {member.by} is {member.group}"


def habit(member: Hypothesis, shape: Shape | None = None) -> str:
    """The direction alone, as in "raters called a tie more often late in a session"; or that of a `shape`."""
    rose, did = (shape or member).estimate > 0, behaviour(member)
    if member.unit == "%":
        what = f"raters {did} {'more' if rose else 'less'} often"
    elif member.unit == "points" and member.measure != "spread":
        what = f"raters {did} {'higher' if rose else 'lower'}"
    else:
        what = f"{label(member)} {'rose' if rose else 'fell'}"
    return f"{what} {shape.words if shape else when_late(member.state)}{where(member)}"
