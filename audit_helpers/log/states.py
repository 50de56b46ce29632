"""The states: conditions that a rater may be in when a judgment begins."""

from dataclasses import dataclass
from enum import StrEnum


class StateKind(StrEnum):
    SESSION = "session"
    """How far into a session the judgment was."""
    CLOCK = "clock"
    REPORTED = "reported"
    """Given in the log or the state file. It may be a survey answer, so the five-person rule applies."""
    PROXY = "proxy"
    """A stand-in for workload, which can carry no verdict."""
    OWN = "own"
    """Any other numeric column of the user's."""


@dataclass(frozen=True)
class State:
    """A column of the log that says what state each judgment was made in."""

    name: str
    kind: StateKind
    label: str
    """Completes "it changes with …"."""
    unit: str = ""


STATES = {
    state.name: state
    for state in (
        State("minutes", StateKind.SESSION, "time in the session", "minutes"),
        State("position", StateKind.SESSION, "position in the session", "judgments"),
        State("since_pause", StateKind.SESSION, "time since a pause", "minutes"),
        State("hour", StateKind.CLOCK, "the hour of day", "hours"),
        State("earlier_work", StateKind.PROXY, "work done in the previous 24 hours", "judgments"),
        State("workload", StateKind.REPORTED, "workload"),
        State("deadline", StateKind.REPORTED, "deadline pressure"),
        State("stress", StateKind.REPORTED, "reported stress"),
        State("fatigue", StateKind.REPORTED, "reported fatigue"),
    )
}
SESSION = "session"
"""Asks for the best state along the session that a log has."""
ALONG_SESSION = tuple(name for name, state in STATES.items() if state.kind is StateKind.SESSION)
STATE_MEASURES = tuple(name for name, state in STATES.items() if state.kind is StateKind.REPORTED)


def state_named(name: str) -> State:
    """The registry's record, or one for a column of the user's."""
    return STATES.get(name) or State(name, StateKind.OWN, name)
