"""Each statistic that is written here, against an independent implementation or a published value."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.multitest import multipletests

import audit_helpers as ah
from audit_helpers.design.panel import build_panel
from audit_helpers.design.question import ask
from audit_helpers.findings.aggregation import amplification
from audit_helpers.findings.reward import PairFeatures, best_of_n, candidates_of, fit_bradley_terry
from audit_helpers.findings.verdict import holm
from audit_helpers.model import absorbing
from audit_helpers.model.agreement import intraclass_correlation, measure_agreement
from audit_helpers.model.guessing import Population
from audit_helpers.model.panel import Fit
from audit_helpers.model.uncertainty import Clusters

EXACT = 1e-6  # the same algebra, solved another way
SAMPLED = 0.03  # the noise of a Monte Carlo reference


def plain_log(items=400, raters=12, each=4, guessing=0.0, shift=-0.1, seed=0):
    """A linear world that owes nothing to the project's simulator."""
    rng = np.random.default_rng(seed)
    item = np.repeat(np.arange(items), each)
    rater = np.concatenate([rng.choice(raters, each, replace=False) for _ in range(items)])
    order = pd.Series(rng.random(len(item))).groupby(rater).rank().to_numpy()
    gap, lean, late = rng.normal(size=items)[item], rng.choice([-0.4, 0.4], items)[item], order / order.max()
    chance = 0.5 + (1 - guessing * late) * (lean + 0.04 * gap) + shift * (late - 0.5) * gap
    choice = np.where(rng.random(len(item)) < chance, "a", "b").astype(object)
    choice[rng.random(len(item)) < 0.1] = "tie"
    columns = {"rater": rater, "item": item, "order": order, "choice": choice}
    return pd.DataFrame(columns | {"authenticity_a": gap, "authenticity_b": 0.0})


def by_dummies(table, outcome, terms, item_effects=True):
    state = table["order"] / np.subtract(*np.quantile(table["order"], [0.9, 0.1]))
    raters = pd.get_dummies(table["rater"]).to_numpy(float)
    items = [pd.get_dummies(table["item"]).to_numpy(float)] * item_effects
    columns = [*(state * term for term in terms), *(raters * term[:, None] for term in terms), *items]
    return sm.OLS(np.asarray(outcome, float), np.column_stack(columns))


def terms_of(table):
    gap = table["authenticity_a"].to_numpy()
    return [gap / np.sqrt((gap**2).mean()), np.ones(len(table))]


def share_for_a(table):
    return table["choice"].map({"a": 0.5, "tie": 0.0, "b": -0.5})


@pytest.mark.filterwarnings("ignore:.*rank-deficient")
@pytest.mark.parametrize("dense_limit", [400, 0])
def test_tastes_and_ties_match_least_squares_on_dummies(monkeypatch, dense_limit):
    monkeypatch.setattr(absorbing, "DENSE_LIMIT", dense_limit)
    table = plain_log(items=200)
    effects = ah.estimate_shift(
        ah.load(table), ["authenticity", "side", "ties"], holding=["raters", "side", "authenticity"]
    ).effects
    tastes = by_dummies(table, share_for_a(table), terms_of(table)).fit().params
    ties = by_dummies(table, table["choice"] == "tie", [np.ones(len(table))]).fit().params
    found = [effects[name].estimate for name in ("authenticity", "side", "ties")]
    assert found == pytest.approx(100 * np.array([tastes[0], tastes[1], ties[0]]), abs=EXACT)


def test_between_items_matches_least_squares_and_is_no_surer_than_clustered_errors():
    table = plain_log(items=1500, raters=30, each=1)
    effect = ah.estimate_shift(ah.load(table), ["authenticity"], holding=["raters", "side"]).effects[
        "authenticity"
    ]
    model = by_dummies(table, share_for_a(table), terms_of(table), item_effects=False)
    robust = 100 * model.fit(cov_type="HC1").bse[0]
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": table["rater"]})
    assert effect.design == "between_item"
    assert effect.estimate == pytest.approx(100 * clustered.params[0], abs=EXACT)
    assert effect.uncertainty.se == pytest.approx(max(robust, 100 * clustered.bse[0]), rel=0.03)


def test_a_shock_that_a_group_shares_gives_the_clustered_error():
    rng = np.random.default_rng(1)
    rater = np.repeat(np.arange(50), 40)
    outcome = rng.normal(size=50)[rater] + rng.normal(size=len(rater))
    weights = np.full(len(rater), 1 / len(rater))
    reference = (
        sm.OLS(outcome, np.ones(len(rater))).fit(cov_type="cluster", cov_kwds={"groups": rater}).bse[0]
    )
    item, influence = np.arange(len(rater)), weights * (outcome - outcome.mean())
    by_rater = Clusters(item, rater, {}, within_item=False)(influence, weights)
    by_day = Clusters(item, item % 97, {"day": rater}, within_item=False)(influence, weights)
    assert [by_rater.se, by_day.se] == pytest.approx([reference, reference], rel=EXACT)
    assert by_rater.df == pytest.approx(49)


def test_the_closed_form_for_guessing_matches_two_stage_least_squares_on_every_two_judgments():
    log = ah.load(plain_log(items=3000, raters=30, guessing=0.5))
    panel = build_panel(*ask(log, "authenticity", "position", ["side", "guessing"]))[0]
    guessing = Population(Fit(panel)).guessing
    lean, own, rows = panel.outcome, panel.own_state(), []
    for members in pd.Series(panel.item).groupby(panel.item).indices.values():
        for j, k in combinations(members, 2):
            rest, apart = (
                lean[[m for m in members if m not in (j, k)]].mean(),
                panel.state[j] - panel.state[k],
            )
            tastes = [apart * term[j] for term in panel.terms.values()]
            rows.append(
                [lean[j] - lean[k], apart * (lean[j] + lean[k]) / 2, (own[j] - own[k]) * rest, *tastes]
            )
    pairs = np.array(rows)
    regressors, instruments = pairs[:, [1, 3, 4]], pairs[:, [2, 3, 4]]
    reference = np.linalg.solve(instruments.T @ regressors, instruments.T @ pairs[:, 0])
    assert guessing.method == "measured"
    # The two weigh the item's mean lean slightly differently.
    assert guessing.pull.value == pytest.approx(reference[0], abs=0.03)
    assert reference[0] < -0.3


def test_a_coefficient_beside_more_columns_is_that_of_the_larger_model():
    panel = build_panel(*ask(ah.load(plain_log(each=1)), "ties", "position", []))[0]
    more = np.random.default_rng(0).normal(size=(2, len(panel.state))) + panel.state
    fit = Fit(panel)
    net = fit.beside(fit.coefficient(("position", "ties")), list(more))
    columns = np.column_stack([panel.state, panel.terms["ties"], *more])
    larger = sm.OLS(panel.outcome, columns).fit(cov_type="HC0")
    assert net.value == pytest.approx(larger.params[0], abs=1e-8)
    assert np.linalg.norm(net.influence) == pytest.approx(larger.bse[0], abs=1e-8)


def test_holm_matches_statsmodels():
    p = [0.04, 0.001, 0.3, 0.012, 0.012, 0.9]
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_bradley_terry_matches_scikit_learn():
    rng = np.random.default_rng(2)
    gaps, weights = rng.normal(size=(800, 5)), rng.uniform(0.5, 2, 800)
    labels = (rng.random(800) < expit(gaps @ [1, -0.5, 0, 0.3, 2])).astype(float)
    reference = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(
        gaps, labels, sample_weight=weights
    )
    # Newton's method stops once its steps are small, a little short of the optimum.
    assert fit_bradley_terry(gaps, labels, np.full(5, 2.0), weights)[0] == pytest.approx(
        reference.coef_[0], abs=1e-3
    )


def test_best_of_n_matches_trying_every_draw():
    style, reward = np.array([0.0, 1.0, 5.0]), np.array([0.2, 0.9, 0.5])
    items = pd.DataFrame({"prompt": [0, 0], "first": [0, 1], "second": [1, 2]})
    features = PairFeatures(items, ("length",), style[:2, None], style[1:, None], np.zeros((2, 1)))
    picked = best_of_n(candidates_of(features, (reward[:2], reward[1:]), "length"), [3]).iloc[0, 0]
    every = [style[max(draw, key=lambda i: reward[i])] for draw in product(range(3), repeat=3)]
    assert picked == pytest.approx(np.mean(every) - style.mean())


def test_a_majority_amplifies_a_shift_as_drawn_panels_do():
    rng = np.random.default_rng(3)
    lean, (draw, tie) = rng.beta(1, 1, (300_000, 1)), rng.random((2, 300_000, 3))
    fresh, late = (np.sign(expit(logit(lean) + push) - draw) * (tie > 0.2) for push in (-0.2, 0.2))
    drawn = (np.sign(late.sum(axis=1)) - np.sign(fresh.sum(axis=1))).mean() / (late - fresh).mean()
    assert amplification(np.ones((1, 3)), likeness=1 / 3, tie_rate=0.2) == pytest.approx(drawn, abs=SAMPLED)


def test_alpha_matches_krippendorffs_binary_example():
    # Krippendorff 2011, "Computing Krippendorff's Alpha-Reliability", example A.
    table = pd.DataFrame(
        {
            "rater": ["x"] * 10 + ["y"] * 10,
            "item": [*range(10)] * 2,
            "choice": list("abaaaaaaba" + "bbbaabaaaa"),
        }
    )
    found = measure_agreement(ah.load(table).tested)
    assert (found.raw, found.alpha) == pytest.approx((0.6, 0.095), abs=5e-4)
    assert measure_agreement(ah.load(table.assign(choice="a")).tested).alpha is None


def test_the_intraclass_correlation_matches_shrout_and_fleiss():
    ratings = np.array(
        [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
    )
    assert intraclass_correlation(ratings.ravel(), np.repeat(np.arange(6), 4)) == pytest.approx(
        0.17, abs=0.005
    )
