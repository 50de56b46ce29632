"""Every world that `simulate` knows, by name. docs/simulator.md describes them."""

from dataclasses import replace

from audit_helpers.simulating.choices import Lenient, Squeeze
from audit_helpers.simulating.vendor import (
    CopiedRationales,
    Judge,
    Overturned,
    OwnScores,
    Prelabels,
    Rationales,
    SevenGrades,
    Sites,
)
from audit_helpers.simulating.workflows_calendar import (
    Away,
    BatchedUploads,
    Breaks,
    Crunch,
    Curved,
    DailySurvey,
    GuidelineChange,
    ModelChange,
    RisingDailySurvey,
    Teams,
    Turnover,
    TwoTabs,
)
from audit_helpers.simulating.workflows_queues import (
    CategoryBlocks,
    ExtraLook,
    FlaggedFirst,
    GoldPairs,
    NamedModels,
    Prefilled,
    PutOff,
    Replacement,
    Review,
    Rework,
    SameDay,
    SameMinute,
    SortedBatches,
    ThinOverlap,
)
from audit_helpers.simulating.world import WORLDS, World

_THIN = World(raters_per_item=1, workflows=(ThinOverlap(), NamedModels()))
_SINGLE = World(raters_per_item=1, workflows=(NamedModels(),))
_GOLD = World(raters_per_item=1, workflows=(GoldPairs(),))
_ONE_QUEUE = World(queue=True, workflows=(Crunch(), SameMinute()))
# Large enough that a verdict of "refuted" is within reach, and so can be wrong.
_LARGE = World(judgments=24_000, shift=-8)

WORKFLOW_WORLDS = {
    "guideline-change": World(workflows=(Crunch(), GuidelineChange())),
    "guideline-change-daily-survey": World(workflows=(RisingDailySurvey(), GuidelineChange())),
    "model-change": replace(_THIN, workflows=(Crunch(), *_THIN.workflows, SameDay(), ModelChange())),
    "turnover": World(workflows=(Turnover(), SameDay())),
    "tie-breaker": World(workflows=(ExtraLook(),)),
    "tie-breaker-at-random": World(workflows=(ExtraLook(first=False),)),
    "tie-breaker-and-shift": World(shift=-8, workflows=(ExtraLook(),)),
    "second-look-after-a-tie": World(workflows=(ExtraLook(after="a tie", looks=1, share=0.08),)),
    "second-look-after-a-flag": World(workflows=(ExtraLook(after="a surprise", looks=1),)),
    "flagged-first": World(raters_per_item=2, workflows=(FlaggedFirst(),)),
    "random-audit": World(workflows=(ExtraLook(after="nothing"),)),
    "replacement": World(workflows=(Replacement(),)),
    "rework": World(workflows=(Rework(),)),
    "put-off": World(workflows=(PutOff(),)),
    "put-off-with-skips": World(workflows=(PutOff(logged=True),)),
    "one-queue": _ONE_QUEUE,
    "one-queue-and-shift": replace(_ONE_QUEUE, shift=-10),
    "gold-first": World(workflows=(GoldPairs(first=True),)),
    "easy-first": World(workflows=(SortedBatches(by="ease"),)),
    "category-blocks": World(workflows=(CategoryBlocks(),)),
    "prefilled": World(workflows=(Prefilled(),)),
    "review": World(raters_per_item=2, workflows=(Review(),)),
    "review-and-shift": replace(_LARGE, raters_per_item=2, workflows=(Review(),)),
    "peer-review-and-shift": replace(_LARGE, raters_per_item=2, workflows=(Review(reviewers=0),)),
    "uploads-and-shift": replace(_LARGE, workflows=(BatchedUploads(),)),
    "uploads-untimed-and-shift": replace(_LARGE, workflows=(BatchedUploads(durations=False),)),
    "two-tabs-and-shift": World(shift=-7, workflows=(TwoTabs(),)),
    "breaks-and-shift": replace(_LARGE, workflows=(Breaks(),)),
    "away": World(judgments=24_000, workflows=(Away(),)),
    "away-and-shift": replace(_LARGE, workflows=(Away(),)),
    "warm-up": replace(_LARGE, shift=10, workflows=(Curved("warm-up"),)),
    "slump": replace(_LARGE, workflows=(Curved("slump"),)),
    "cliff": replace(_LARGE, workflows=(Curved("cliff"),)),
    "opposite-teams": replace(_LARGE, workflows=(Teams(),)),
    "opposite-raters": replace(_LARGE, workflows=(Teams(logged=False),)),
    "daily-survey": World(workflows=(DailySurvey(),)),
    "daily-survey-and-stress": World(stress_effect=-10, workflows=(DailySurvey(),)),
    "thin": _THIN,
    "thin-guessing": replace(_THIN, guessing=True),
    "thin-and-shift": replace(_THIN, shift=-8),
    "thin-sorted": replace(_THIN, workflows=(*_THIN.workflows, SortedBatches())),
    "single": _SINGLE,
    "single-guessing": replace(_SINGLE, guessing=True),
    "single-and-shift": replace(_SINGLE, shift=-8),
    "single-sorted": replace(_SINGLE, workflows=(*_SINGLE.workflows, SortedBatches())),
    "gold": _GOLD,
    "gold-and-shift": replace(_GOLD, shift=-8),
}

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
