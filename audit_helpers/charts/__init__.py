"""Altair charts of aggregated results. Each returns None when there is nothing to draw."""

from audit_helpers.charts.curves import change_with_state, picked_by_best_of_n, shift_by_panel_size
from audit_helpers.charts.frame import finish, words
from audit_helpers.charts.intervals import effects, findings, robustness, sensitivity
from audit_helpers.charts.overview import choices, score_distribution, sessions
from audit_helpers.charts.small_multiples import groups

__all__ = [
    "change_with_state",
    "choices",
    "effects",
    "findings",
    "finish",
    "groups",
    "picked_by_best_of_n",
    "robustness",
    "score_distribution",
    "sensitivity",
    "sessions",
    "shift_by_panel_size",
    "words",
]
