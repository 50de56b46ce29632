"""Effects in words. A log is observational, so things change *with* a state."""

from collections.abc import Sequence

from audit_helpers.estimating.design import WITHIN_ITEM
from audit_helpers.predictions.finding import Member

MEASURES = {
    "side": "the side chosen",
    "ties": "ties",
    "agreement": "agreement with other raters",
    "length": "the taste for length",
    "authenticity": "the taste for authenticity",
    "formatting": "the taste for formatting",
    "custom": "the taste for your own style",
}
RESPONSES = {
    "authenticity": "the more emotionally authentic response",
    "length": "the longer response",
    "formatting": "the more heavily formatted response",
    "custom": "the response with more of your own style",
    "side": "the first (left) response",
}
STATES = {
    "minutes": "time in the session",
    "position": "position in the session",
    "hour": "the hour of day",
    "earlier_work": "work done in the previous 24 hours",
    "workload": "workload",
    "deadline": "deadline pressure",
    "stress": "reported stress",
    "fatigue": "reported fatigue",
}


def listed(phrases: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def measure_name(measure: str) -> str:
    return MEASURES.get(measure, measure)


def state_name(state: str) -> str:
    return STATES.get(state, state)


def signed(value: float) -> str:
    return f"{value:+.1f}".replace("-", "−")


def clock(hour: float) -> str:
    minutes = round(hour * 4) * 15
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def interval_of_size(member: Member) -> str:
    """The interval, turned to match a sentence that has already said more or less."""
    low, high = member.ci if member.estimate >= 0 else (-member.ci[1], -member.ci[0])
    return f"95% interval {low:.1f} to {high:.1f}".replace("-", "−")


def points_more_or_less(member: Member) -> str:
    return f"{abs(member.estimate):.1f} points {'more' if member.estimate > 0 else 'less'} often"


def behaviour(measure: str) -> str:
    rates = {"ties": "called a tie", "agreement": "agreed with other raters"}
    return rates.get(measure) or f"chose {RESPONSES.get(measure, f'the response with more {measure}')}"


def change(member: Member) -> str:
    """A sentence, without its full stop."""
    if member.state == "minutes":
        when, then = f"By minute {member.late:.0f} of a session", "fresh raters"
    elif member.state == "position":
        when, then = f"By judgment {member.late + 1:.0f} of a session", "fresh raters"
    elif member.state == "hour":
        when, then = f"At {clock(member.late)}", f"raters at {clock(member.fresh)}"
    else:
        when, then = f"When {state_name(member.state)} was high", "when it was low"
    same = ""
    if member.design == WITHIN_ITEM:
        same = " of the same pairs" if then == "fresh raters" else ", on the same pairs"
    return (
        f"{when}, raters {behaviour(member.measure)} {points_more_or_less(member)} than {then}{same} "
        f"({interval_of_size(member)})"
    )
