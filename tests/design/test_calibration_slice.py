"""A short seeded slice of benchmarks/calibrate.py."""

import numpy as np
import pandas as pd
import pytest
from calibrate import run_trial, summarise
from trials import draw_trial

import audit_helpers as ah
from audit_helpers.simulating.catalogue import WORLDS
from audit_helpers.simulating.world import World


def rates(row, logs, names):
    records = [record for seed in range(logs) for record in run_trial(row, seed, names)]
    return summarise(pd.DataFrame(records)).loc[row]


def test_confounds_fool_the_t_test_and_not_the_audit():
    found = rates("combined", 12, ["P2", "P4"])
    assert found.loc["t-test", "supported"] >= 90
    # At a true 5%, three or more of 12 would come 2% of the time.
    assert found.loc[["P2", "P4"], "supported"].max() <= 17
    assert found.loc["P2", "covered"] >= 83


def test_a_shift_is_found_and_followed():
    found = rates("shift", 6, ["P2", "P3", "P4", "P5"])
    assert found.loc[["P2", "P4"], "supported"].min() >= 80
    assert found.loc["P5", "supported"] >= 50
    assert found.loc["P3", "supported"] <= 17
    assert abs(found.loc["P2", "error"]) < 2


def without_noise(world):
    """Each choice is replaced by its expectation, so that what is left in an estimate is bias."""
    trial = draw_trial(world, seed=0)
    judgments, for_a = trial.log.judgments, trial.raters.chances() @ [1, 0.5, 0]
    return trial.log.with_answers(judgments.assign(first=np.where(judgments["side"] > 0, for_a, 1 - for_a)))


@pytest.mark.parametrize(
    ("control", "world"),
    [
        ("raters", "long-session-taste"),
        ("practice", "practice"),
        ("guessing", "guessing"),
        ("length", "tired-short"),
        ("side", "tired-side"),
    ],
)
def test_each_control_removes_a_bias_that_shows_without_it(control, world):
    log = without_noise(WORLDS[world])
    held = ah.estimate_shift(log, ["authenticity"]).effects["authenticity"].estimate
    others = [name for name in ah.estimate_shift(log, []).holding if name != control]
    dropped = ah.estimate_shift(log, ["authenticity"], holding=others).effects["authenticity"].estimate
    assert abs(held) < 0.8
    assert abs(dropped) > 1.3


def test_holding_the_item_removes_the_queue():
    within, between = (without_noise(World(queue=True, raters_per_item=count)) for count in (3, 1))
    assert abs(ah.estimate_shift(within, ["authenticity"]).effects["authenticity"].estimate) < 0.8
    confounded = ah.estimate_shift(between, ["authenticity"]).effects["authenticity"]
    assert confounded.estimate < -5
    assert confounded.obstacle


def uncertainty(world):
    return ah.estimate_shift(draw_trial(WORLDS[world], 3).log, ["ties"]).effects["ties"].uncertainty


def test_few_days_cap_the_degrees_of_freedom_only_where_raters_work_in_step():
    in_step, staggered = uncertainty("team-shock"), uncertainty("clean")
    assert in_step.df < 12 < in_step.uncapped_df
    assert staggered.uncapped_df is None and staggered.df > 12
