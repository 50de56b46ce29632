"""A rule-based score of how directly and personally a response meets a feeling. See docs/authenticity.md."""

from audit_helpers.measuring.authenticity.agreement import AGREEMENT, VALIDITY, Agreement
from audit_helpers.measuring.authenticity.features import FAMILIES
from audit_helpers.measuring.authenticity.marking import Phrase, mark_phrases
from audit_helpers.measuring.authenticity.rating import ScoreFit, fit_to_ratings, sample_for_rating
from audit_helpers.measuring.authenticity.scoring import measure_authenticity, score_authenticity
