"""Every world that `simulate` knows, by name."""

from dataclasses import replace

from audit_helpers.simulating.ratings import Lenient, Squeeze
from audit_helpers.simulating.reviewing import Judge, Overturned, Prelabels
from audit_helpers.simulating.vendor import CopiedRationales, OwnScores, Rationales, SevenGrades, Sites
from audit_helpers.simulating.workflows import WORKFLOW_WORLDS
from audit_helpers.simulating.workflows_queues import GoldPairs, NamedModels, SortedBatches, ThinOverlap
from audit_helpers.simulating.world import WORLDS, World

DEMO = World(
    shift=-9,
    stress_effect=-9,
    judgments=15_000,
    shuffled_sides=True,
    categories=True,
    workflows=(Sites(late_pace=0.5), SevenGrades()),
)


def _vendor(sites: Sites, grades: SevenGrades) -> World:
    return World(
        judgments=14_000,
        raters_per_item=1,
        shuffled_sides=True,
        emotional_share=0.1,
        manners=True,
        categories=True,
        workflows=(sites, ThinOverlap(), NamedModels(), GoldPairs(), grades, OwnScores(), Rationales()),
    )


_CLEAN_VENDOR = _vendor(Sites(), SevenGrades())
VENDOR_WORLDS = {
    "vendor": replace(_vendor(Sites(late_pace=0.5), SevenGrades(strength_shift=-25)), flattery_shift=22),
    "vendor-clean": _CLEAN_VENDOR,
    "vendor-unnamed-taste": replace(_CLEAN_VENDOR, sales_pitch_shift=22),
}

# Weaker pulls than in a pair, or most ratings would sit at the ends of the scale.
_RATINGS = World(kind="ratings", tie_rate=0, merit=0.7, taste=0.5)
RATINGS_WORLDS = {
    "ratings-clean": _RATINGS,
    "ratings-shift": replace(_RATINGS, shift=-7),
    "ratings-squeeze": replace(_RATINGS, workflows=(Squeeze(),)),
    "ratings-lenient": replace(_RATINGS, workflows=(Lenient(),)),
}

_RANKINGS = World(responses=3, judgments=4_000, tie_rate=0)
_JUDGED_ONCE = World(raters_per_item=1, workflows=(NamedModels(), Judge(both_ways=False)))
_RUBBER_STAMPS = Prelabels(fresh=0.1, late=0.9)
DELIVERY_WORLDS = {
    "careless": World(careless=0.2, workflows=(GoldPairs(),)),
    "careless-and-shift": World(careless=0.2, shift=-7, workflows=(GoldPairs(),)),
    "rankings-clean": _RANKINGS,
    "rankings-shift": replace(_RANKINGS, shift=-7),
    "rankings-of-four": replace(_RANKINGS, responses=4, judgments=2_000),
    "judge": World(workflows=(Judge(),)),
    "judge-and-shift": World(shift=-7, workflows=(Judge(),)),
    "judge-steps": World(workflows=(Judge(step=2),)),
    "single-judge": _JUDGED_ONCE,
    "single-judge-and-shift": replace(_JUDGED_ONCE, shift=-8),
    "single-judge-sorted": replace(_JUDGED_ONCE, workflows=(SortedBatches(), *_JUDGED_ONCE.workflows)),
    "prelabel": World(workflows=(GoldPairs(), Prelabels())),
    "prelabel-and-shift": World(shift=-10, workflows=(GoldPairs(), Prelabels())),
    "rubber-stamping": World(workflows=(GoldPairs(), _RUBBER_STAMPS)),
    "rubber-stamping-cold": World(workflows=(GoldPairs(), replace(_RUBBER_STAMPS, warmth=-2))),
    "copied": World(workflows=(CopiedRationales(),)),
    "copied-late": World(workflows=(CopiedRationales(late=0.25),)),
    "overturned": World(workflows=(Overturned(),)),
    "overturned-late": World(workflows=(Overturned(late=0.28),)),
}

EVERY_WORLD = {"demo": DEMO} | WORLDS | VENDOR_WORLDS | RATINGS_WORLDS | WORKFLOW_WORLDS | DELIVERY_WORLDS
