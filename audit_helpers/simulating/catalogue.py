"""Every world that `simulate` knows, by name."""

from dataclasses import replace

from audit_helpers.simulating.ratings import Lenient, Squeeze
from audit_helpers.simulating.vendor import OwnScores, Rationales, SevenGrades, Sites
from audit_helpers.simulating.workflows import WORKFLOW_WORLDS
from audit_helpers.simulating.workflows_queues import GoldPairs, NamedModels, ThinOverlap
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

EVERY_WORLD = {"demo": DEMO} | WORLDS | VENDOR_WORLDS | RATINGS_WORLDS | WORKFLOW_WORLDS
