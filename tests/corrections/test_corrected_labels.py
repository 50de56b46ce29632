"""Labels against known truth, and against the audit itself."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

import audit_helpers as ah
from audit_helpers.corrections.bias import discounted
from audit_helpers.corrections.items import majority

# One log's estimate has a standard error of about a sixth of these shifts.
ONE_LOG = 0.35


def slope(frame, p_a, weight=1.0):
    gap = frame["authenticity_a"] - frame["authenticity_b"]
    return sm.WLS(p_a - 0.5, gap, weights=weight).fit().params.iloc[0]


def share_restored(frame, fresh, table):
    raw = slope(frame, frame["choice"].map({"a": 1, "tie": 0.5, "b": 0}))
    return (slope(frame, table["p_a"], table["weight"]) - raw) / (slope(frame, fresh) - raw)


@pytest.mark.parametrize("method", ["reweight", "normalise"])
def test_the_fresh_slope_is_restored(tired, tired_corrected, method):
    assert share_restored(*tired, tired_corrected(method)[0]) == pytest.approx(1, abs=ONE_LOG)


def test_an_audit_of_the_normalised_labels_finds_no_shift(textless, tired_bias, tired_corrected):
    table, _ = tired_corrected("normalise")
    drawn = np.where(np.random.default_rng(0).random(len(table)) < table["p_a"], "a", "b")
    redrawn = textless.assign(choice=np.where(table["choice"] == "tie", "tie", drawn))
    again = ah.audit(ah.load(redrawn), ["P2"]).predictions["P2"]
    assert tired_bias.members[0].member.estimate < -7
    assert abs(again.estimate) < 3
    assert not again.supported


def test_the_weights_remove_the_shift_within_items(tired_bias):
    labels, item = ah.corrections.reweight(tired_bias), tired_bias.log.tested["item"].to_numpy()

    def within_items(weight):
        columns = np.column_stack([labels.first, tired_bias.total])
        means = [np.bincount(item, weight * column) / np.bincount(item, weight) for column in columns.T]
        outcome, bias = (columns - np.transpose(means)[item]).T
        return sm.WLS(outcome, bias, weights=weight).fit().params[0]

    assert abs(within_items(labels.weight)) < 0.25 * within_items(np.ones(len(item)))
    assert labels.effective_share > 0.9


@pytest.mark.parametrize("method", ["reweight", "normalise"])
def test_ties_and_minute_zero_are_left_alone(tired_bias, method):
    judgments, labels = tired_bias.log.tested, getattr(ah.corrections, method)(tired_bias)
    alone = ((judgments["choice"] == "tie") | (judgments["minutes"] == 0)).to_numpy()
    assert (labels.weight[alone] == 1).all()
    assert (labels.first[alone] == judgments["first"][alone]).all()
    assert 0 <= labels.first.min() <= labels.first.max() <= 1


def test_one_cause_measured_twice_is_taken_out_once(stressed, correct):
    frame, fresh, _ = stressed
    table, said = correct(frame.assign(fatigue=frame["stress"] * 10))
    corrected = said.partition("Corrected the shift")[2]
    assert "reported stress" in corrected and "reported fatigue" in corrected
    assert share_restored(frame, fresh, table) == pytest.approx(1, abs=ONE_LOG)


def test_a_stray_low_state_does_not_set_the_baseline(stressed):
    frame, _, result = stressed
    stray = ah.load(frame.assign(stress=frame["stress"].mask(frame.index == 0, -99)))
    assert ah.corrections.measure_bias(stray, result.conclusion.found_shifts).exposure.max() <= 1.5


def test_a_step_at_lunch_leaves_the_morning_alone(after_lunch):
    bias = ah.corrections.measure_bias(after_lunch.log, after_lunch.to_correct)
    altered = ah.corrections.reweight(bias).weight != 1
    assert 13 <= bias.log.tested["hour"][altered].min() < 13.1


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
    result = ah.audit(
        ah.load(ah.simulate("clean", seed=16, raters=16, judgments=3000).judgments), ["P1", "P2", "P3"]
    )
    (scope,) = ah.corrections.choose_scopes(result)
    assert [shift.member.measure for shift in scope.supported] == ["refusal"]
    assert not ah.corrections.measure_bias(scope.log, scope.supported).total.any()
    assert (ah.corrections.consequences(result), ah.corrections.what_to_do(result)) == ((), "")
    assert "could be chance" in scope.caveats()[0]


def test_majority_matches_the_binomial():
    item = np.repeat([7, 3, 5], [5, 4, 2])
    won = majority(item, np.full(11, 0.3), item != 5)
    assert won[7] == pytest.approx(stats.binom.sf(2, 5, 0.3))
    assert won[3] == pytest.approx(stats.binom.sf(2, 4, 0.3) + stats.binom.pmf(2, 4, 0.3) / 2)
    assert won[5] == 0.5


def test_state_aware_labels_are_nearer_to_the_fresh_majority(tired, tired_bias):
    log, (frame, fresh) = tired_bias.log, tired
    items, looks = (
        ah.corrections.aggregate(log, ah.corrections.normalise(tired_bias)),
        log.tested[~log.tested["repeat"]],
    )
    margin = (looks["first"] - 0.5).groupby(looks["item"]).sum()
    assert (items["majority"] == (1 + np.sign(margin)) / 2).all()
    fresh = np.where(looks["side"] > 0, fresh[looks.index], 1 - fresh[looks.index])
    truth = majority(looks["item"].to_numpy(), fresh, (looks["choice"] != "tie").to_numpy())
    gap = (looks["authenticity_first"] - looks["authenticity_second"]).groupby(looks["item"]).first()
    assert abs(gap @ (items["state_aware"] - truth)) < 0.5 * abs(gap @ (items["majority"] - truth))
    assert len(items) == frame["item"].nunique()


@pytest.mark.parametrize("texts", [True, False])
def test_listed_labels_are_of_the_response_that_the_user_calls_a(tired, texts):
    frame = tired[0] if texts else tired[0].drop(columns=["prompt", "response_a", "response_b"])
    log = ah.load(frame)
    items = ah.corrections.aggregate(log, ah.corrections.normalise(ah.corrections.measure_bias(log, [])))
    listed = ah.corrections.name_items(log, items).set_index("item").sort_index()
    first_rows = frame.groupby("item").first()
    votes = frame.sort_values("time").drop_duplicates(["rater", "item"])
    same = votes["authenticity_a"] == votes["item"].map(first_rows["authenticity_a"])
    for_a = votes["choice"].map({"a": 1, "tie": 0, "b": -1}) * np.where(same, 1, -1)
    margin = for_a.groupby(votes["item"]).sum()
    assert listed["majority"].to_dict() == ((1 + np.sign(margin)) / 2).to_dict()
    if texts:
        assert listed["response_a"].tolist() == first_rows["response_a"].tolist()


def test_relabelling_keeps_to_its_budget_and_names_no_rater(tired_bias):
    items = ah.corrections.aggregate(tired_bias.log, ah.corrections.normalise(tired_bias))
    plan = ah.corrections.plan_relabelling(tired_bias.log, items, budget=300)
    assert 297 < plan.items["judgments"].sum() <= 300
    assert plan.covered / plan.changed > 4 * 300 / len(tired_bias.log.tested)
    assert "person-" not in plan.items.to_csv()
    assert ah.corrections.plan_relabelling(tired_bias.log, items, budget=0).items.empty
    with pytest.raises(ah.InputError, match="whole number"):
        ah.corrections.plan_relabelling(tired_bias.log, items, budget=-1)


def test_the_labels_to_redo_do_not_depend_on_the_unit_of_the_ratings(tired_ratings):
    frame, _, log = tired_ratings
    items = ah.corrections.aggregate(log, ah.corrections.normalise(ah.corrections.measure_bias(log, [])))
    items["state_aware"] += np.linspace(0, 10, len(items))
    in_hundredths = ah.load(frame.assign(rating=frame["rating"] / 100), scale=(0, 1))
    changed = ah.corrections.plan_relabelling(in_hundredths, items / 100, budget=100).changed
    assert ah.corrections.plan_relabelling(log, items, budget=100).changed == pytest.approx(changed)
