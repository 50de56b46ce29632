"""The test on sentinels, against other ways to the same numbers, and in a slice of its calibration."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sentinel_calibration import quick_findings, supported
from sentinel_worlds import WORLDS

from audit_helpers.model.sentinels import (
    Answers,
    Redraws,
    SentinelSlopes,
    Slope,
    Slots,
    added_up,
    e_value,
    estimate_slopes,
)

SIZE = 60


def sessions(count):
    return Slots(np.repeat(np.arange(count), SIZE), np.tile(np.linspace(0, 1.25, SIZE) ** 1.5, count))


def test_p_is_that_of_scipys_permutation_test_within_sessions():
    rng, slots = np.random.default_rng(0), sessions(40)
    slot = SIZE * np.arange(40) + rng.integers(SIZE, size=40)
    weights = rng.normal(size=40) - 0.9 * (slots.lateness[slot] - 0.5)
    held = np.zeros(len(slots.session))
    held[slot] = weights
    centred = slots.lateness[:SIZE] - slots.lateness.mean()
    theirs = stats.permutation_test(
        list(held.reshape(40, SIZE)),
        lambda *each, axis: sum(session @ centred for session in each),
        permutation_type="pairings",
        n_resamples=4_000,
        random_state=rng,
    )
    ours = Redraws(slots, slot, np.arange(40)).slope(weights)
    assert ours.estimate == pytest.approx(theirs.statistic)
    assert ours.se == pytest.approx(theirs.null_distribution.std(), rel=0.03)
    assert 0.01 < ours.p < 0.5 and ours.p == pytest.approx(theirs.pvalue, abs=0.02)


def test_raters_who_meet_a_pair_at_one_minute_count_as_one_draw():
    slots, weights = sessions(10), np.ones(10)
    slot = SIZE * np.arange(10) + 7
    together, apart = (
        Redraws(slots, slot, pair).slope(weights) for pair in (np.zeros(10, int), np.arange(10))
    )
    assert together.se == pytest.approx(apart.se * np.sqrt(10))


def test_the_shift_is_that_of_least_squares_with_noise_held_fixed():
    rng, slots = np.random.default_rng(1), sessions(500)
    slot = np.sort(rng.choice(len(slots.session), 6_000, replace=False))
    mirror, late = rng.random(6_000) < 0.5, slots.lateness[slot] - slots.lateness.mean()
    lean = np.where(mirror, -0.1, 0.3)
    won = (rng.random(6_000) < 0.5 + lean * (1 - 0.4 * late) - 0.1 * late).astype(float)
    pair, rater, side = np.arange(6_000), slots.session[slot] % 30, rng.integers(2, size=6_000)
    ours = estimate_slopes(slots, Answers(slot, pair, rater, side, mirror, won)).shift
    seen = np.where(mirror, won[mirror].mean(), won[~mirror].mean()) - 0.5
    theirs = sm.OLS(100 * won, np.column_stack([late, late * seen, mirror, ~mirror])).fit(cov_type="HC1")
    assert ours.estimate == pytest.approx(theirs.params[0], abs=0.3)
    assert ours.se == pytest.approx(theirs.bse[0], rel=0.05)


def test_the_e_value_is_a_likelihood_ratio_that_seldom_reaches_twenty_by_chance():
    weeks = [Slope(-9.0, 5.0), Slope(-3.0, 4.0)]
    ratios = [
        np.prod([stats.norm.pdf(w.estimate, bet, w.se) / stats.norm.pdf(w.estimate, 0, w.se) for w in weeks])
        for bet in (-16, -8, -4, 4, 8, 16)
    ]
    assert e_value(added_up([SentinelSlopes(w, w, w) for w in weeks]).shift) == pytest.approx(np.mean(ratios))
    means = np.random.default_rng(0).normal(0, 5, (400, 26)).cumsum(axis=1) / np.arange(1, 27)
    reached = [any(e_value(Slope(m, 5 / np.sqrt(n))) >= 20 for n, m in enumerate(run, 1)) for run in means]
    assert 0 < np.mean(reached) <= 0.05


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("a shift against", 11, 20),
        ("sorted, guessing, guideline and attrition", 0, 2),
        ("late raters overlook flaws", 0, 2),
        ("late raters punish flaws more", 0, 4),
    ],
)
def test_a_slice_of_the_calibration(name, least, most):
    assert least <= supported(quick_findings(WORLDS[name], range(20)), WORLDS[name]) <= most


@pytest.mark.parametrize(
    ("pure", "mirror", "borne_out", "by_themselves"),
    [(-14, -14, True, True), (-10, -17, True, False), (-5, -22, False, False), (10, 17, False, False)],
)
def test_a_shift_needs_the_pure_pairs(pure, mirror, borne_out, by_themselves):
    slopes = SentinelSlopes(Slope((pure + mirror) / 2, 5), Slope(pure, 7), Slope(mirror, 7))
    assert (slopes.borne_out, slopes.shows_in_pure_pairs) == (borne_out, by_themselves)
