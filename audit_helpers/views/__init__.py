"""Results as HTML for a notebook's cells. Each returns None when there is nothing to show."""

from audit_helpers.views.data import agreement, overview, provenance
from audit_helpers.views.elements import note, table
from audit_helpers.views.findings import (
    actions,
    balance,
    changes,
    checks,
    headline,
    lead,
    method,
    shared_states,
    size,
    verdicts,
)
from audit_helpers.views.first_screen import summary
from audit_helpers.views.quality import judges, label_quality
from audit_helpers.views.score import examples, score_quality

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
