"""Results as HTML for a notebook's cells. Each returns None when there is nothing to show."""

from audit_helpers.views.data import (
    agreement,
    examples,
    judges,
    label_quality,
    overview,
    provenance,
    score_quality,
)
from audit_helpers.views.elements import note, table
from audit_helpers.views.findings import balance, changes, checks, lead, method, shared_states, size
from audit_helpers.views.first_screen import actions, headline, summary, verdicts

__all__ = [
    "actions",
    "agreement",
    "balance",
    "changes",
    "checks",
    "examples",
    "headline",
    "judges",
    "label_quality",
    "lead",
    "method",
    "note",
    "overview",
    "provenance",
    "score_quality",
    "shared_states",
    "size",
    "summary",
    "table",
    "verdicts",
]
