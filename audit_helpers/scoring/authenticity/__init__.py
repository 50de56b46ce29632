"""A rule-based score of how directly and personally a response meets a feeling. See docs/authenticity.md."""

from audit_helpers.scoring.authenticity.agreement import AGREEMENT, VALIDITY, Agreement
from audit_helpers.scoring.authenticity.features import FAMILIES
from audit_helpers.scoring.authenticity.marking import Phrase, mark_phrases
from audit_helpers.scoring.authenticity.scoring import measure_authenticity, score_authenticity
