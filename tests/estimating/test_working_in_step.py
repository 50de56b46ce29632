"""A team that starts together has only its days as replicates."""

from audit_helpers.design.shift import estimate_shift
from audit_helpers.simulating.trials import draw_trial
from audit_helpers.simulating.world import WORLDS


def uncertainty(world):
    return estimate_shift(draw_trial(WORLDS[world], 3).log, ["ties"]).effects["ties"].uncertainty


def test_few_days_cap_the_degrees_of_freedom_only_where_raters_work_in_step():
    in_step, staggered = uncertainty("team-shock"), uncertainty("clean")
    assert in_step.df < 12 < in_step.uncapped_df
    assert staggered.uncapped_df is None and staggered.df > 12
