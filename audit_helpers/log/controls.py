"""Until the last caller imports these from `measures`."""

from audit_helpers.log.measures import CONTROLS, controls_for

__all__ = ["CONTROLS", "controls_for"]
