"""The checks that keep a verdict right in real workflows, on linear worlds that owe nothing to the simulator."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special
from sklearn.linear_model import Ridge
from statsmodels.stats.meta_analysis import combine_effects

import audit_helpers as ah
from audit_helpers.design.curve import profile_of
from audit_helpers.findings.verdict import adjusted_p
from audit_helpers.model import absorbing, panel
from audit_helpers.model.effect import Confirmation, Effect
from audit_helpers.model.uncertainty import Clusters, Uncertainty

EXACT = 1e-6  # the same algebra, solved another way
ITERATED = 1e-3  # conjugate gradients stop a little short

pytestmark = pytest.mark.filterwarnings("ignore:.*rank-deficient")


def schedule(raters=20, days=8, length=60, looks=3.0, seed=0):
    """A session a day for each rater, a judgment a minute. `late` runs from 0 to 1 through it."""
    rng = np.random.default_rng(seed)
    rater, day, minute = np.indices((raters, days, length)).reshape(3, -1)
    item = (rng.permutation(len(rater)) / looks).astype(int)
    start = pd.Timestamp("2026-01-05 08:00") + pd.to_timedelta(day * 1440 + rater * 23 % 400, "min")
    table = pd.DataFrame({"rater": rater, "day": day, "minute": minute, "item": item})
    table = table.assign(time=start + pd.to_timedelta(minute, "min"), late=minute / (length - 1))
    gap, merit = rng.choice([-1.0, 1.0], (2, item.max() + 1))[:, item]
    return table.assign(gap=gap, merit=0.15 * merit).drop_duplicates(["rater", "item"], ignore_index=True)


def answered(table, taste=0.0, seed=0, **settings):
    """The log of a schedule, and each answer less a half. `taste` is the pull of the gap, as a share."""
    for_a = np.random.default_rng(seed).random(len(table)) < 0.5 + table["merit"] + taste * table["gap"]
    plain = table.filter(["rater", "item", "time", "stress", "team", "model_a", "model_b", "session"]).assign(
        choice=np.where(for_a, "a", "b"), authenticity_a=table["gap"], authenticity_b=0.0
    )
    return ah.load(plain, **settings), for_a - 0.5


def p2(log, **keywords):
    return ah.judge(log, "P2", robustness=False, **keywords)


def least_squares(table, outcome, columns, groups=("rater",)):
    """Each column times the gap and the side, with dummies for each of `groups` times the same. Net of the item."""
    terms = [table["gap"].to_numpy(), np.ones(len(table))]
    dummies = [pd.get_dummies(table[name]).to_numpy(float) for name in groups]
    x = np.column_stack(
        [
            np.asarray(each).reshape(len(table), -1) * term[:, None]
            for each in (*columns, *dummies)
            for term in terms
        ]
    )
    both = pd.DataFrame(np.column_stack([outcome, x]))
    both = (both - both.groupby(table["item"].to_numpy()).transform("mean")).to_numpy()
    return 100 * sm.OLS(both[:, 0], both[:, 1:]).fit().params


def fresh_to_late(values):
    return values / np.ptp(np.quantile(values, [0.1, 0.9]))


@pytest.fixture(scope="module")
def table():
    return schedule()


@pytest.fixture(scope="module")
def thin():
    return schedule(looks=1.12)


def with_stress(table, own):
    """Stress that climbs through the project. `own` is how much raters differ on one day."""
    noise = np.random.default_rng(1).normal(size=(21, 8))
    return table.assign(
        stress=table["day"] + noise[20, table["day"]] + own * noise[table["rater"], table["day"]]
    )


@pytest.mark.parametrize(("dense_limit", "tolerance"), [(400, EXACT), (0, ITERATED)])
def test_a_guideline_change_is_no_stress_effect_and_matches_day_dummies(
    table, monkeypatch, dense_limit, tolerance
):
    monkeypatch.setattr(absorbing, "DENSE_LIMIT", dense_limit)
    table = with_stress(table, own=2)
    log, outcome = answered(table, taste=-0.2 * (table["day"] >= 5))
    shift = ah.estimate_shift(log, "authenticity", "stress", holding=["raters", "side"])
    stress = [fresh_to_late(table["stress"])]
    assert least_squares(table, outcome, stress)[0] < -10
    reference = least_squares(table, outcome, stress, ("rater", "day"))[0]
    assert shift.effects["authenticity"].estimate == pytest.approx(reference, abs=tolerance)
    assert shift.effects["authenticity"].p > 0.05


def test_a_guideline_change_does_not_reach_the_session_through_practice(table):
    log, outcome = answered(table, taste=-0.25 * (table["day"] >= 2))
    effect = ah.estimate_shift(log, "authenticity", holding=["raters", "side", "practice"]).effects[
        "authenticity"
    ]
    columns = [fresh_to_late(log.table()["minutes"]), np.log1p(log.tested["career"])]
    assert least_squares(table, outcome, columns)[0] > effect.estimate + 2
    assert effect.estimate == pytest.approx(
        least_squares(table, outcome, columns, ("rater", "day"))[0], abs=EXACT
    )


def test_a_daily_survey_allows_for_a_step_and_says_so(table):
    table = with_stress(table, own=0)
    log, _ = answered(table, taste=-0.25 * (table["day"] >= 5))
    finding = ah.judge(log, "P3", robustness=False)
    assert not finding.supported
    assert [caveat.code for caveat in finding.caveats] == ["dated_change"]
    few_days = log.where(table["day"] < 4)
    assert ah.judge(few_days, "P3").reason.code == "few_days"


def test_the_second_looks_alone_give_the_estimate_within_items(thin):
    sorted_queue = thin.groupby("item")["late"].transform("mean") * thin["gap"]
    log, outcome = answered(thin.assign(merit=thin["merit"] - 0.33 * sorted_queue))
    effect = ah.estimate_shift(log, "authenticity", holding=["side"]).effects["authenticity"]
    minutes = fresh_to_late(log.table()["minutes"])
    assert effect.design == "within_item"
    assert effect.estimate == pytest.approx(least_squares(thin, outcome, [minutes], ())[0], abs=EXACT)


def test_a_wrongly_declared_order_is_caught_by_the_second_looks(thin):
    merit = thin["merit"] - 0.33 * thin.groupby("item")["late"].transform("mean") * thin["gap"]
    finding = p2(answered(thin.assign(merit=merit), random_order=True)[0])
    assert finding.verdict == "inconclusive"
    assert finding.caveats[0].code in ("biased_queue", "not_borne_out")


def test_a_shift_with_thin_overlap_is_measured_on_every_judgment(thin):
    finding = p2(answered(thin, taste=-0.25 * (thin["late"] - 0.5))[0])
    assert (finding.verdict, finding.design) == ("supported", "between_item")
    assert finding.ci[0] < -20 < finding.ci[1] < finding.ci[0] + 8


def test_model_names_tell_guessing_from_a_penalty_with_one_rater_a_pair():
    table = schedule(looks=1)
    models = {
        "model_a": np.where(table["merit"] > 0, "x", "y"),
        "model_b": np.where(table["merit"] > 0, "y", "x"),
    }
    attentive = 1 - 0.7 * table["late"]
    guessing = table.assign(**models, merit=2 * table["merit"] * attentive)
    log, _ = answered(guessing, taste=0.2 * attentive, random_order=True)
    assert p2(log, holding=["raters", "side"]).supported
    finding = p2(log)
    assert ah.shift_behind(log, finding).models["authenticity"].guessing == "anchored"
    assert finding.ci[0] < 0 < finding.ci[1] < finding.ci[0] + 10
    assert [caveat.code for caveat in finding.caveats] == ["rests_on_order"]


def test_the_anchor_is_ridge_fitted_on_other_raters():
    rng = np.random.default_rng(0)
    features, rest, rater = rng.choice([-1.0, 0, 1], (300, 4)), rng.normal(size=300), np.arange(300) % 10
    own = rater % panel.FOLDS == 2
    reference = (
        Ridge(panel.SHRINKAGE, fit_intercept=False).fit(features[~own], rest[~own]).predict(features[own])
    )
    assert panel.from_features(sparse.csr_array(features), rest, rater)[own] == pytest.approx(reference)


def test_shifts_that_need_confirming_share_their_false_alarms():
    def effect(confirmed_at):
        confirmation = Confirmation(pooled_p=1e-6, p=confirmed_at)
        return Effect("ties", "minutes", 9, Uncertainty(1, 39, 40), "", 0, 0, 1, confirmation=confirmation)

    assert adjusted_p([effect(0.04)])[0] < 1e-6
    assert adjusted_p([effect(0.04), effect(0.4)])[0] == pytest.approx(0.08)


def test_a_slump_is_reported_and_never_refuted(table):
    slump = (table["late"] - 0.5).abs() < 1 / 6
    assert p2(answered(table)[0], smallest_effect=6).verdict == "refuted"
    log, _ = answered(table, taste=-0.15 * slump)
    finding = p2(log, smallest_effect=6)
    assert (finding.verdict, finding.reason.code) == ("inconclusive", "shape")
    assert finding.lead.shape.ci[0] < -15 < finding.lead.shape.ci[1]
    assert ah.Finding.from_dict(finding.to_dict()).lead.shape.name == finding.lead.shape.name
    assert ah.Finding.from_dict(asdict(finding)) == finding


def test_a_warm_up_beside_a_line_matches_least_squares(table):
    warm_up = table["minute"] < 10
    log, outcome = answered(table, taste=0.2 * warm_up + 0.2 * (table["late"] - 0.5))
    shape = ah.estimate_shift(log, "authenticity", holding=["raters"]).effects["authenticity"].shape
    minutes = log.table()["minutes"]
    centred = [fresh_to_late(minutes), minutes < 10]
    x = np.column_stack([*centred, pd.get_dummies(table["rater"])]).astype(float) * table[["gap"]].to_numpy()
    both = pd.DataFrame(np.column_stack([outcome, x]))
    both = (both - both.groupby(table["item"]).transform("mean")).to_numpy()
    line, size = 100 * sm.OLS(both[:, 0], both[:, 1:]).fit().params[:2]
    assert (shape.name, shape.line, shape.estimate) == ("warm_up", pytest.approx(line), pytest.approx(size))


def test_after_a_warm_up_alone_the_settled_judgments_are_left_as_they_are(table):
    log, _ = answered(table, taste=0.2 * (table["minute"] < 10))
    effect = ah.estimate_shift(log, "authenticity").effects["authenticity"]
    profile, warm_up = profile_of(log, effect), log.table()["minutes"] < 10
    assert (profile[~warm_up] == 0).all()
    assert profile[warm_up].mean() == pytest.approx(20, abs=4)


@pytest.mark.parametrize(("columns", "code"), [(["team"], "groups_diverge"), ([], "raters_diverge")])
def test_opposite_shifts_are_never_refuted(table, columns, code):
    north = table["rater"] % 2 == 0
    teams = table.assign(**dict.fromkeys(columns, np.where(north, "north", "south")))
    log, _ = answered(teams, taste=np.where(north, 0.3, -0.3) * (table["late"] - 0.5))
    assert p2(log, smallest_effect=15).reason.code == code


def test_the_spread_of_raters_shifts_matches_a_meta_analysis():
    table = schedule(looks=1)
    log, outcome = answered(
        table, np.where(table["rater"] % 2, 0.2, -0.2) * (table["late"] - 0.5), random_order=True
    )
    effect = ah.estimate_shift(log, "authenticity", holding=["raters"]).effects["authenticity"]
    x = np.column_stack([fresh_to_late(table["minute"]) * table["gap"], table["gap"]])
    fits = [
        sm.OLS(100 * np.asarray(outcome)[rows], x[rows]).fit()
        for rows in table.groupby("rater").indices.values()
    ]
    pooled = combine_effects(*np.array([(fit.params[0], fit.bse[0] ** 2) for fit in fits]).T, method_re="dl")
    # The two estimate each rater's noise differently.
    assert effect.divergence.size == pytest.approx(
        np.hypot(pooled.mean_effect_fe, pooled.tau2**0.5), rel=0.03
    )


def test_ties_only_at_the_end_of_each_session_may_be_put_off_calls(table):
    last = 20 + table["rater"] * 7 % 40 - table["day"]
    table = table[table["minute"] <= last]
    rng = np.random.default_rng(0)
    tie = rng.random(len(table)) < np.where(table["minute"] > 0.85 * last[table.index], 0.5, 0.05)
    choice = np.where(tie, "tie", rng.choice(["a", "b"], len(table)))
    finding = ah.judge(ah.load(table[["rater", "item", "time"]].assign(choice=choice)), "P1")
    assert (finding.verdict, finding.measure, finding.reason.code) == (
        "inconclusive",
        "ties",
        "end_of_session",
    )
    assert finding.p < 0.001


def test_two_items_give_no_interval_without_width():
    item, rater = np.arange(200) // 100, np.arange(200) % 100
    influence, weights = np.tile([0.01, -0.01], 100), np.ones(200)
    # Each item's influence sums to zero, and so does each rater's.
    assert Clusters(item, rater, {}, within_item=False)(influence * (1 - 2 * item), weights).se > 0.1


def test_lenient_ratings_that_meet_the_ceiling_are_no_penalty(table):
    style = np.random.default_rng(0).exponential(size=table["item"].max() + 1)[table["item"]] - 1
    place = special.expit(0.6 * style + 4 * table["merit"] + 0.8 * table["late"])
    ratings = table[["rater", "item", "time"]].assign(rating=100 * place, authenticity=style)
    effect = ah.estimate_shift(ah.load(ratings, scale=(0, 100)), "authenticity").effects["authenticity"]
    assert effect.estimate < -3 * effect.uncertainty.se
    assert effect.p > 0.05


@pytest.mark.parametrize("named", [False, True])
def test_raters_who_leave_for_other_work_and_keep_tiring_are_not_refuted(table, named):
    stint = table["minute"] // 12
    away = table.assign(time=table["time"] + pd.to_timedelta(40 * stint, "min"))
    if named:
        away["session"] = away["day"] * 10 + stint
    assert p2(answered(away)[0], smallest_effect=8).verdict == "refuted"
    finding = p2(answered(away, taste=-0.04 * (stint - 2))[0], smallest_effect=8)
    assert (finding.verdict, finding.reason.code) == ("inconclusive", "longer_sessions")
    assert "--session-gap 90" in finding.summary


def test_the_pairs_of_a_ranking_get_the_error_that_is_clustered_by_task():
    rng = np.random.default_rng(0)
    task, rater = np.arange(2400) // 6, np.arange(2400) // 6 % 40
    outcome, weights = rng.normal(size=400)[task] + rng.normal(size=2400), np.full(2400, 1 / 2400)
    outcome -= (np.bincount(rater, outcome) / 60)[rater]  # So that raters add nothing to the error.
    clustered = sm.OLS(outcome, np.ones(2400)).fit(cov_type="cluster", cov_kwds={"groups": task}).bse[0]
    found = Clusters(np.arange(2400), rater, {}, within_item=False, task=task)(weights * outcome, weights)
    assert found.se == pytest.approx(clustered, rel=0.01)


def test_pairs_that_share_a_response_are_not_counted_as_independent():
    table = schedule(looks=1, days=2)
    # Ten pairs have the same response a, at the same minute, and it settles them all.
    task = table["day"] * 1000 + table["minute"] * 2 + table["rater"] // 10
    wins = pd.Series(np.random.default_rng(0).random(2000) < 0.5)[task].to_numpy()
    plain = table[["rater", "time"]].assign(
        choice=np.where(wins, "a", "b"), prompt="Task " + task.astype(str)
    )
    plain["response_b"] = "Reply " + table["item"].astype(str)

    def error(response_a):
        log = ah.load(plain.assign(response_a=response_a), random_order=True)
        return ah.estimate_shift(log, "side", holding=[]).effects["side"].uncertainty.se

    assert error("The same") > 2.5 * error("Another " + table["item"].astype(str))
