import math

import numpy as np
import pytest
from statsmodels.stats.power import NormalIndPower, TTestPower

from audit_helpers.model.power import Precision

# A shifted t stands in for the noncentral one, which is good to a point of power from 10 degrees of freedom.
T_TOLERANCE = 0.01


@pytest.mark.parametrize(("raters", "size"), [(12, 0.9), (40, 0.45), (200, 0.15)])
def test_power_is_that_of_a_t_test(raters, size):
    expected = TTestPower().power(size, raters, alpha=0.05)
    found = Precision(se=raters**-0.5, df=raters - 1).chance_of_support(size)
    assert found == pytest.approx(expected, abs=T_TOLERANCE)


def test_what_would_settle_it_is_the_textbook_sample_size():
    needed = NormalIndPower().solve_power(effect_size=0.2, alpha=0.05, power=0.8, ratio=0)
    assert Precision(1.0).times_the_data(0.2) == pytest.approx(needed, rel=1e-3)


@pytest.mark.parametrize(("allowance", "threshold"), [(0, 0), (1.5, 2), (0, 4.5)])
def test_that_much_more_data_gives_the_power_asked_for(allowance, threshold):
    precision = Precision(4.0, allowance=allowance)
    grown = precision.with_data(precision.times_the_data(5, 0.9, threshold))
    assert grown.chance_of_support(-5, threshold) == pytest.approx(0.9)
    assert grown.shift_found(0.9, threshold) == pytest.approx(5)


def test_a_shift_at_the_threshold_is_supported_half_the_time_at_best():
    assert Precision(0.01).chance_of_support(3, 3) == pytest.approx(0.5)
    assert Precision(0.01).times_the_data(3, 0.8, 3) == math.inf


def test_chance_of_refuting_matches_draws():
    estimates = np.random.default_rng(0).normal(0, 1.2, 100_000)
    drawn = np.mean(np.abs(estimates) + 1.645 * 1.2 < 3)
    assert Precision(1.2).chance_of_refuting(3) == pytest.approx(drawn, abs=0.01)
