"""Labels against known truth, and against the audit itself."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

from audit_helpers import audit, corrections, load, simulate
from audit_helpers.corrections.bias import course_of, discounted
from audit_helpers.corrections.labels import (
    METHODS,
    aggregate,
    majority,
    name_items,
    normalise,
    plan_relabelling,
    reweight,
)
from audit_helpers.corrections.writing import corrected_table
from audit_helpers.design.curve import step_hour
from audit_helpers.errors import InputError

# One log's estimate has a standard error of about a sixth of these shifts.
ONE_LOG = 0.35


def slope(frame, p_a, weight=1.0):
    gap = frame["authenticity_a"] - frame["authenticity_b"]
    return sm.WLS(p_a - 0.5, gap, weights=weight).fit().params.iloc[0]


def share_restored(frame, fresh, bias, method):
    table = corrected_table(frame, [(bias.log, METHODS[method](bias))])
    raw = slope(frame, frame["choice"].map({"a": 1, "tie": 0.5, "b": 0}))
    return (slope(frame, table["p_a"], table["weight"]) - raw) / (slope(frame, fresh) - raw)


@pytest.mark.parametrize("method", METHODS)
def test_the_fresh_slope_is_restored(tired, tired_bias, method):
    assert share_restored(*tired, tired_bias, method) == pytest.approx(1, abs=ONE_LOG)


def test_an_audit_of_the_normalised_labels_finds_no_shift(tired, tired_bias):
    table = corrected_table(tired[0], [(tired_bias.log, normalise(tired_bias))])
    drawn = np.where(np.random.default_rng(0).random(len(table)) < table["p_a"], "a", "b")
    redrawn = tired[0].assign(choice=np.where(table["choice"] == "tie", "tie", drawn))
    again = audit(load(redrawn), ["P2"]).predictions["P2"]
    assert tired_bias.members[0].member.estimate < -7
    assert abs(again.estimate) < 3
    assert not again.supported


def test_the_weights_remove_the_shift_within_items(tired_bias):
    labels, item = reweight(tired_bias), tired_bias.log.tested["item"].to_numpy()

    def within_items(weight):
        columns = np.column_stack([labels.first, tired_bias.total])
        means = [np.bincount(item, weight * column) / np.bincount(item, weight) for column in columns.T]
        outcome, bias = (columns - np.transpose(means)[item]).T
        return sm.WLS(outcome, bias, weights=weight).fit().params[0]

    assert abs(within_items(labels.weight)) < 0.25 * within_items(np.ones(len(item)))
    assert labels.effective_share > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_ties_and_minute_zero_are_left_alone(tired_bias, method):
    judgments, labels = tired_bias.log.tested, METHODS[method](tired_bias)
    alone = ((judgments["choice"] == "tie") | (judgments["minutes"] == 0)).to_numpy()
    assert (labels.weight[alone] == 1).all()
    assert (labels.first[alone] == judgments["first"][alone]).all()
    assert 0 <= labels.first.min() <= labels.first.max() <= 1


def test_one_cause_measured_twice_is_taken_out_once(make_log, bias_of):
    frame, fresh = make_log(along=lambda work: -0.14 * (work["stress"] - 1))
    bias = bias_of(frame.assign(fatigue=frame["stress"] * 10))
    assert {course.member.state for course in bias.members} == {"stress", "fatigue"}
    assert share_restored(frame, fresh, bias, "reweight") == pytest.approx(1, abs=ONE_LOG)


def test_a_stray_low_state_does_not_set_the_baseline(make_log, scope_of):
    frame, _ = make_log(along=lambda work: -0.14 * (work["stress"] - 1))
    shift = scope_of(frame).to_correct[0]
    stray = load(frame.assign(stress=frame["stress"].mask(frame.index == 0, -99)))
    assert course_of(stray, shift).exposure.max() <= 1.5


def test_a_step_at_lunch_leaves_the_morning_alone(make_log, bias_of):
    frame, _ = make_log(along=lambda work: -0.9 * (work["hour"] >= 13))
    bias = bias_of(frame)
    assert step_hour(bias.log, "authenticity") == 13
    assert (reweight(bias).weight[bias.log.tested["hour"] < 13] == 1).all()


@pytest.mark.parametrize(("z", "z_to_pass"), [(2.6, 2.5), (-3.4, 2.9), (6.0, 3.0)])
def test_the_discount_is_the_mean_of_the_likelihood_given_that_the_shift_was_found(z, z_to_pass):
    def likelihood(truth):
        return stats.norm.pdf(z, truth) / (
            stats.norm.sf(z_to_pass, truth) + stats.norm.cdf(-z_to_pass, truth)
        )

    mean = integrate.quad(lambda t: t * likelihood(t), -15, 15)[0] / integrate.quad(likelihood, -15, 15)[0]
    assert discounted(z, z_to_pass) == pytest.approx(mean * z**2 / (z**2 + 1), rel=1e-4)


@pytest.mark.parametrize("truth", [1.5, 2, 3, 5])
def test_shifts_that_are_found_are_taken_out_about_once(truth):
    found = stats.truncnorm.ppf((np.arange(200) + 0.5) / 200, 2.6 - truth, np.inf, truth)
    assert 0.75 < np.mean([discounted(z, 2.6) for z in found]) / truth < 1.25


def test_a_chance_result_in_a_rare_style_alters_nothing():
    result = audit(load(simulate("clean", seed=16, raters=16, judgments=3000).judgments), ["P1", "P2", "P3"])
    (scope,) = corrections.choose_scopes(result)
    assert [shift.member.measure for shift in scope.supported] == ["refusal"]
    assert not corrections.measure_bias(scope.log, scope.supported).total.any()
    assert (corrections.consequences(result), corrections.what_to_do(result)) == ((), "")
    assert "could be chance" in scope.caveats()[0]


def test_majority_matches_the_binomial():
    item = np.repeat([7, 3, 5], [5, 4, 2])
    won = majority(item, np.full(11, 0.3), item != 5)
    assert won[7] == pytest.approx(stats.binom.sf(2, 5, 0.3))
    assert won[3] == pytest.approx(stats.binom.sf(2, 4, 0.3) + stats.binom.pmf(2, 4, 0.3) / 2)
    assert won[5] == 0.5


def test_state_aware_labels_are_nearer_to_the_fresh_majority(tired, tired_bias):
    log, (frame, fresh) = tired_bias.log, tired
    items, looks = aggregate(log, normalise(tired_bias)), log.tested[~log.tested["repeat"]]
    margin = (looks["first"] - 0.5).groupby(looks["item"]).sum()
    assert (items["majority"] == (1 + np.sign(margin)) / 2).all()
    fresh = np.where(looks["side"] > 0, fresh[looks.index], 1 - fresh[looks.index])
    truth = majority(looks["item"].to_numpy(), fresh, (looks["choice"] != "tie").to_numpy())
    gap = (looks["authenticity_first"] - looks["authenticity_second"]).groupby(looks["item"]).first()
    assert abs(gap @ (items["state_aware"] - truth)) < 0.5 * abs(gap @ (items["majority"] - truth))
    assert len(items) == frame["item"].nunique()


@pytest.mark.parametrize("texts", [True, False])
def test_listed_labels_are_of_the_response_that_the_user_calls_a(tired, bias_of, tired_bias, texts):
    frame = tired[0] if texts else tired[0].drop(columns=["prompt", "response_a", "response_b"])
    bias = tired_bias if texts else bias_of(frame)
    listed = name_items(bias.log, aggregate(bias.log, normalise(bias))).set_index("item")
    votes = frame.sort_values("time").drop_duplicates(["rater", "item"])
    if texts:
        same = votes["response_a"] == votes["item"].map(listed["response_a"])
    else:
        same = votes["authenticity_a"] == votes["item"].map(frame.groupby("item")["authenticity_a"].first())
    margin = (
        (votes["choice"].map({"a": 1, "tie": 0, "b": -1}) * np.where(same, 1, -1))
        .groupby(votes["item"])
        .sum()
    )
    pd.testing.assert_series_equal(
        listed["majority"].sort_index(), (1 + np.sign(margin)) / 2, check_names=False
    )


def test_relabelling_keeps_to_its_budget_and_names_no_rater(tired_bias):
    items = aggregate(tired_bias.log, normalise(tired_bias))
    plan = plan_relabelling(tired_bias.log, items, budget=300)
    assert 297 < plan.items["judgments"].sum() <= 300
    assert plan.covered / plan.changed > 4 * 300 / len(tired_bias.log.tested)
    assert "person-" not in plan.items.to_csv()
    assert plan_relabelling(tired_bias.log, items, budget=0).items.empty
    with pytest.raises(InputError, match="whole number"):
        plan_relabelling(tired_bias.log, items, budget=-1)


def test_the_labels_to_redo_do_not_depend_on_the_unit_of_the_ratings(tired_ratings):
    frame, _, log = tired_ratings
    items = aggregate(log, normalise(corrections.measure_bias(log, [])))
    items["state_aware"] += np.linspace(0, 10, len(items))
    in_hundredths = load(frame.assign(rating=frame["rating"] / 100), scale=(0, 1))
    changed = plan_relabelling(in_hundredths, items / 100, budget=100).changed
    assert plan_relabelling(log, items, budget=100).changed == pytest.approx(changed)
