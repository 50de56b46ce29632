"""Until the last caller imports this from `measures`."""

from audit_helpers.log.measures import FEWEST_FOR_SPREAD

__all__ = ["FEWEST_FOR_SPREAD"]
