"""Every world that `simulate` knows, by name. docs/simulator.md describes them."""

from dataclasses import replace
from functools import partial
from typing import Any

from audit_helpers.simulating import calendars, choices, queues, vendor
from audit_helpers.simulating.world import Workflow, World


def _with(*workflows: Workflow, **changes: Any) -> World:
    return World(workflows=workflows, **changes)


COMBINED = World(
    long_session_taste=True,
    busy_taste=True,
    queue=True,
    practice=True,
    guessing=True,
    tired_short=True,
    tired_side=True,
)

WORLDS = {
    "clean": World(),
    "long-session-taste": World(long_session_taste=True),
    "queue": World(queue=True),
    "taste-and-queue": World(long_session_taste=True, queue=True),
    "practice": World(practice=True),
    "guessing": World(guessing=True),
    "tired-short": World(tired_short=True),
    "tired-side": World(tired_side=True),
    "tired-ties": World(tired_ties=True),
    "long-session-careless": World(long_session_careless=True),
    "weak-agreement-guessing": World(merit=0.15, guessing=True),
    "one-session": World(one_session=True, raters=120),
    "quitting": World(quitting=True),
    "slow-choices": World(slow_choices=True),
    "team-shock": World(team_shock=True),
    "busy-taste": World(busy_taste=True),
    "combined": COMBINED,
    "shift": World(shift=-7),
    "shift-low-agreement": World(shift=-7, merit=1.0),
    "shift-strong-taste": World(shift=-7, taste=1.8),
    "shift-in-favour": World(shift=7),
    "shared-shift": World(shift=-7, shared_conditions=True),
    "combined-and-shift": replace(COMBINED, shift=-7),
    "stress": World(stress_effect=-10),
    "afternoon": World(afternoon_shift=-7),
}

_THIN = _with(queues.ThinOverlap(), queues.NamedModels(), raters_per_item=1)
_SINGLE = _with(queues.NamedModels(), raters_per_item=1)
_GOLD = _with(queues.GoldPairs(), raters_per_item=1)
_ONE_QUEUE = _with(calendars.Crunch(), queues.SameMinute(), queue=True)
_RISING_SURVEY = calendars.DailySurvey(first=2.5, last=7.5, sd=0.8)
_NEW_MODEL = queues.SameDay(), calendars.ModelChange()
# Large enough that a verdict of "refuted" is within reach, and so can be wrong.
_large = partial(_with, judgments=24_000, shift=-8)

WORKFLOW_WORLDS = {
    "guideline-change": _with(calendars.Crunch(), calendars.GuidelineChange()),
    "guideline-change-daily-survey": _with(_RISING_SURVEY, calendars.GuidelineChange()),
    "model-change": _with(calendars.Crunch(), *_THIN.workflows, *_NEW_MODEL, raters_per_item=1),
    "turnover": _with(calendars.Turnover(), queues.SameDay()),
    "tie-breaker": _with(queues.ExtraLook()),
    "tie-breaker-at-random": _with(queues.ExtraLook(first=False)),
    "tie-breaker-and-shift": _with(queues.ExtraLook(), shift=-8),
    "second-look-after-a-tie": _with(queues.ExtraLook(after="a tie", looks=1, share=0.08)),
    "second-look-after-a-flag": _with(queues.ExtraLook(after="a surprise", looks=1)),
    "flagged-first": _with(queues.FlaggedFirst(), raters_per_item=2),
    "random-audit": _with(queues.ExtraLook(after="nothing")),
    "replacement": _with(queues.Replacement()),
    "rework": _with(queues.Rework()),
    "put-off": _with(queues.PutOff()),
    "put-off-with-skips": _with(queues.PutOff(logged=True)),
    "one-queue": _ONE_QUEUE,
    "one-queue-and-shift": replace(_ONE_QUEUE, shift=-10),
    "gold-first": _with(queues.GoldPairs(first=True)),
    "easy-first": _with(queues.SortedBatches(by="ease")),
    "category-blocks": _with(queues.CategoryBlocks()),
    "prefilled": _with(queues.Prefilled()),
    "review": _with(queues.Reviewers(), raters_per_item=2),
    "review-and-shift": _large(queues.Reviewers(), raters_per_item=2),
    "peer-review-and-shift": _large(queues.Reviewers(reviewers=0), raters_per_item=2),
    "uploads-and-shift": _large(calendars.BatchedUploads()),
    "uploads-untimed-and-shift": _large(calendars.BatchedUploads(durations=False)),
    "two-tabs-and-shift": _with(calendars.TwoTabs(), shift=-7),
    "breaks-and-shift": _large(calendars.Breaks()),
    "away": _with(calendars.Away(), judgments=24_000),
    "away-and-shift": _large(calendars.Away()),
    "warm-up": _large(calendars.Curved("warm-up"), shift=10),
    "slump": _large(calendars.Curved("slump")),
    "cliff": _large(calendars.Curved("cliff")),
    "opposite-teams": _large(calendars.Teams()),
    "opposite-raters": _large(calendars.Teams(logged=False)),
    "daily-survey": _with(calendars.DailySurvey()),
    "daily-survey-and-stress": _with(calendars.DailySurvey(), stress_effect=-10),
    "thin": _THIN,
    "thin-guessing": replace(_THIN, guessing=True),
    "thin-and-shift": replace(_THIN, shift=-8),
    "thin-sorted": _with(*_THIN.workflows, queues.SortedBatches(), raters_per_item=1),
    "single": _SINGLE,
    "single-guessing": replace(_SINGLE, guessing=True),
    "single-and-shift": replace(_SINGLE, shift=-8),
    "single-sorted": _with(*_SINGLE.workflows, queues.SortedBatches(), raters_per_item=1),
    "gold": _GOLD,
    "gold-and-shift": replace(_GOLD, shift=-8),
}

DEMO = World(
    shift=-9,
    stress_effect=-9,
    judgments=15_000,
    shuffled_sides=True,
    categories=True,
    workflows=(vendor.Sites(late_pace=0.5), vendor.SevenGrades()),
)


def _vendor(late_pace: float = 1.0, strength_shift: float = 0.0) -> World:
    queue = vendor.Sites(late_pace), queues.ThinOverlap(), queues.NamedModels(), queues.GoldPairs()
    answers = vendor.SevenGrades(strength_shift), vendor.OwnScores(), vendor.Rationales()
    team = _with(*queue, *answers, judgments=14_000, raters_per_item=1, shuffled_sides=True)
    return replace(team, emotional_share=0.1, manners=True, categories=True)


VENDOR_WORLDS = {
    "vendor": replace(_vendor(late_pace=0.5, strength_shift=-25), flattery_shift=22),
    "vendor-clean": _vendor(),
    "vendor-unnamed-taste": replace(_vendor(), sales_pitch_shift=22),
}

# Weaker pulls than in a pair, or most ratings would sit at the ends of the scale.
_RATINGS = World(kind="ratings", tie_rate=0, merit=0.7, taste=0.5)
RATINGS_WORLDS = {
    "ratings-clean": _RATINGS,
    "ratings-shift": replace(_RATINGS, shift=-7),
    "ratings-squeeze": replace(_RATINGS, workflows=(choices.Squeeze(),)),
    "ratings-lenient": replace(_RATINGS, workflows=(choices.Lenient(),)),
}

_RANKINGS = World(responses=3, judgments=4_000, tie_rate=0)
_JUDGED_ONCE = _with(queues.NamedModels(), vendor.Judge(both_ways=False), raters_per_item=1)
_RUBBER_STAMPS = vendor.Prelabels(fresh=0.1, late=0.9)
DELIVERY_WORLDS = {
    "careless": _with(queues.GoldPairs(), careless=0.2),
    "careless-and-shift": _with(queues.GoldPairs(), careless=0.2, shift=-7),
    "rankings-clean": _RANKINGS,
    "rankings-shift": replace(_RANKINGS, shift=-7),
    "rankings-of-four": replace(_RANKINGS, responses=4, judgments=2_000),
    "judge": _with(vendor.Judge()),
    "judge-and-shift": _with(vendor.Judge(), shift=-7),
    "judge-steps": _with(vendor.Judge(step=2)),
    "single-judge": _JUDGED_ONCE,
    "single-judge-and-shift": replace(_JUDGED_ONCE, shift=-8),
    "single-judge-sorted": _with(queues.SortedBatches(), *_JUDGED_ONCE.workflows, raters_per_item=1),
    "prelabel": _with(queues.GoldPairs(), vendor.Prelabels()),
    "prelabel-and-shift": _with(queues.GoldPairs(), vendor.Prelabels(), shift=-10),
    "rubber-stamping": _with(queues.GoldPairs(), _RUBBER_STAMPS),
    "rubber-stamping-cold": _with(queues.GoldPairs(), replace(_RUBBER_STAMPS, warmth=-2)),
    "copied": _with(vendor.CopiedRationales()),
    "copied-late": _with(vendor.CopiedRationales(late=0.25)),
    "overturned": _with(vendor.Overturned()),
    "overturned-late": _with(vendor.Overturned(late=0.28)),
}

EVERY_WORLD = {"demo": DEMO} | WORLDS | VENDOR_WORLDS | RATINGS_WORLDS | WORKFLOW_WORLDS | DELIVERY_WORLDS
