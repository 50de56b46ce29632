"""Altair charts of aggregated results. Each returns None when there is nothing to draw."""

from audit_helpers.charts.curves import finish, picked_by_best_of_n, words
from audit_helpers.charts.intervals import effects, groups, robustness
from audit_helpers.charts.overview import choices, sessions, summary

__all__ = [
    "choices",
    "effects",
    "finish",
    "groups",
    "picked_by_best_of_n",
    "robustness",
    "sessions",
    "summary",
    "words",
]
