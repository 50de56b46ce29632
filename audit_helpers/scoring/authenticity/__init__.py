"""A rule-based score of how directly and personally a response meets a feeling. See docs/authenticity.md."""

from audit_helpers.scoring.authenticity.matching import FAMILIES
from audit_helpers.scoring.authenticity.scoring import (
    AGREEMENT,
    VALIDITY,
    Phrase,
    mark_phrases,
    measure_authenticity,
    score_authenticity,
)
