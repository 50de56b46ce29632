"""Audit preference data for rater state shift.

What `__all__` names keeps working in later releases. Imports are deferred so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from audit_helpers import _aliases

if TYPE_CHECKING:
    from audit_helpers.errors import InputError
    from audit_helpers.measuring.authenticity import score_authenticity
    from audit_helpers.measuring.loading import load
    from audit_helpers.predictions.auditing import audit
    from audit_helpers.simulating.simulation import simulate

__all__ = ["InputError", "audit", "load", "score_authenticity", "simulate"]

_aliases.install()

_MODULES = {
    "InputError": "errors",
    "audit": "predictions.auditing",
    "load": "measuring.loading",
    "score_authenticity": "measuring.authenticity",
    "simulate": "simulating.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
