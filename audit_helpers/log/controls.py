"""The controls: what an estimate holds fixed, so that it cannot pass for a shift."""

from collections.abc import Collection
from dataclasses import dataclass

from audit_helpers.log.log import Log
from audit_helpers.settings import require_one_of


@dataclass(frozen=True)
class Control:
    """Something held fixed. Each style is a control too, under its own name."""

    name: str
    label: str
    """Completes "it holds fixed …"."""
    by_default: bool = True


CONTROLS = {
    control.name: control
    for control in (
        Control("raters", "raters' own habits"),
        Control("side", "a drift toward one side or one end of the scale"),
        Control("practice", "practice"),
        Control("guessing", "guessing"),
        Control("session", "time in the session"),
        Control("hour", "the hour of day", by_default=False),
    )
}


def controls_for(log: Log, holding: str | Collection[str] | None = None) -> tuple[str, ...]:
    """The named controls in the registry's order; with None, every style of the log and the usual others."""
    known = ["raters", "side", *log.styles, *(name for name in CONTROLS if name not in ("raters", "side"))]
    if holding is None:
        return tuple(name for name in known if name not in CONTROLS or CONTROLS[name].by_default)
    asked = [holding] if isinstance(holding, str) else list(holding)
    for name in asked:
        require_one_of(name, known, "control")
    return tuple(name for name in known if name in asked)
