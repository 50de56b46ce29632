"""Worlds in which the way that the work is organised could fool an audit. docs/calibration.md describes them."""

from dataclasses import replace

from audit_helpers.simulating.workflows_calendar import (
    Away,
    Breaks,
    Crunch,
    Curved,
    DailySurvey,
    GuidelineChange,
    ModelChange,
    RisingDailySurvey,
    Teams,
    Turnover,
)
from audit_helpers.simulating.workflows_clocks import BatchedUploads, TwoTabs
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
    SortedBatches,
    ThinOverlap,
)
from audit_helpers.simulating.world import World

_THIN = World(raters_per_item=1, workflows=(ThinOverlap(), NamedModels()))
_SINGLE = World(raters_per_item=1, workflows=(NamedModels(),))
_GOLD = World(raters_per_item=1, workflows=(GoldPairs(),))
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
