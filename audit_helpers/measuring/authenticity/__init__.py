"""A rule-based score of how directly and personally a response meets a feeling. See docs/authenticity.md."""

import lazy_loader

from audit_helpers.measuring.authenticity.agreement import AGREEMENT, VALIDITY, Agreement
from audit_helpers.measuring.authenticity.features import FAMILIES
from audit_helpers.measuring.authenticity.marking import Phrase, mark_phrases
from audit_helpers.measuring.authenticity.scoring import measure_authenticity, score_authenticity

# These were released from here. They build on the score, so they are imported only when asked for.
__getattr__, _, _ = lazy_loader.attach(
    "audit_helpers.measuring.styles",
    submod_attrs={"score_check": ["ScoreFit", "fit_to_ratings"], "sampling": ["sample_for_rating"]},
)
