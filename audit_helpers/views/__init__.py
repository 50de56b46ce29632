"""Results as HTML for a notebook's cells. Each returns None when there is nothing to show."""

from audit_helpers.views.change_table import changes, lead
from audit_helpers.views.data import agreement, overview, provenance
from audit_helpers.views.elements import note, table
from audit_helpers.views.findings import (
    actions,
    answers,
    balance,
    enable_views,
    headline,
    method,
    pace,
    shared_states,
    sizes,
    trained_models,
    verdicts,
)
from audit_helpers.views.first_screen import summary
from audit_helpers.views.score import examples, score_quality

__all__ = [
    "actions",
    "agreement",
    "answers",
    "balance",
    "changes",
    "enable_views",
    "examples",
    "headline",
    "lead",
    "method",
    "note",
    "overview",
    "pace",
    "provenance",
    "score_quality",
    "shared_states",
    "sizes",
    "summary",
    "table",
    "trained_models",
    "verdicts",
]
