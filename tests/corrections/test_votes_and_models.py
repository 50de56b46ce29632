"""P4 and P5: when each is measured, and what stands beside it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import audit_helpers as ah
from audit_helpers.findings.reward import fit_bradley_terry, leave_folds_out

STYLE = "authenticity"


def panels(raters, items=3000, sorted_queue=False, seed=0):
    """A log with `raters` an item and one careless judgment in five, and the true shift in a majority of three."""
    rng = np.random.default_rng(seed)
    count = raters * items
    position = np.arange(count) % 40
    # In a sorted queue an item's raters meet it at much the same point, and the later items are odd ones.
    item = np.argsort(np.argsort(position * sorted_queue + rng.normal(0, 12, count))) // raters
    gap, merit = rng.normal(0, [[1], [1.5]], (2, items))
    merit += sorted_queue * 2 * gap * (np.arange(items) / items - 0.5)

    def chance(lateness, rows=slice(None)):
        return 0.1 + 0.8 * expit(merit[rows] + (0.9 - lateness) * gap[rows])

    frame = pd.DataFrame(
        {
            "rater": np.arange(count) // 40 % 45,
            "session": np.arange(count) // 40,
            "order": position,
            "item": item,
            "choice": np.where(rng.random(count) < chance(position / 32, item), "a", "b"),
            "authenticity_a": gap[item] / 2,
            "authenticity_b": -gap[item] / 2,
        }
    )
    fresh, late = (p**2 * (3 - 2 * p) for p in (chance(0.11), chance(1.11)))
    return ah.load(frame), 100 * (late - fresh) @ gap / (gap @ gap)


def vote(log):
    return ah.aggregate_shift(log, ah.estimate_shift(log, STYLE), STYLE)


def test_p4_is_measured_on_real_panels_with_its_own_interval():
    log, truth = panels(3)
    found, p2 = vote(log), ah.judge(log, "P2", robustness=False)
    p4 = ah.judge(log, "P4", following=p2, using=found)
    assert (found.basis, p4.verdict) == ("measured", "supported")
    assert p4.ci[0] < truth < p4.ci[1]
    assert p4.p > 2 * p2.p
    assert "projected" not in p4.summary


def test_p4_is_projected_where_the_queue_is_sorted_unless_each_pair_has_two_panels():
    log, _ = panels(3, sorted_queue=True)
    assert "projected" in ah.judge(log, "P4").summary
    log, truth = panels(6, items=1500, sorted_queue=True)
    found = vote(log)
    assert (found.basis, found.raters) == ("measured", 3)
    assert found.effect.interval()[0] < truth < found.effect.interval()[1]


def test_a_declared_random_order_lets_p5_use_every_rater_s_thirds():
    log, _ = panels(1, items=6000)
    assert ah.judge(log, "P5").verdict == "not_testable"
    log = replace(log, settings=replace(log.settings, random_order=True))
    shift = ah.estimate_shift(log, STYLE)
    models = ah.train_reward_models(log, shift, STYLE)
    assert not models.same_items
    assert models.effect.estimate == pytest.approx(shift.effects[STYLE].estimate, rel=0.3)


def test_p5_shows_a_text_only_model_and_a_placebo_that_can_overrule_it(tired_bias):
    log = tired_bias.log
    scores = pd.concat(
        [
            log.tested.groupby("pair_key")[f"{STYLE}_{side}"]
            .first()
            .reindex(log.pairs["pair_key"])
            .set_axis(log.pairs[side])
            for side in ("first", "second")
        ]
    )
    # The text gives the style away, and nothing else.
    models = ah.train_reward_models(
        log, ah.estimate_shift(log, STYLE), STYLE, embed=lambda texts: scores[texts].to_numpy()[:, None]
    )
    main, text_only, placebo = (row for _, row in models.comparisons().iterrows())
    assert text_only["estimate"] == pytest.approx(main["estimate"], rel=0.3)
    assert main["high"] < 0 < placebo["high"]
    assert placebo["low"] < 0
    assert ah.judge(log, "P5", using=models).supported
    assert not ah.judge(log, "P5", using=replace(models, placebo=models.effect)).supported


def test_ratings_are_combined_by_a_mean_and_told_in_their_own_words(tired_ratings):
    log = tired_ratings[2]
    found = ah.audit(log, ["P2", "P4", "P5"]).predictions
    assert "the mean of 3 late raters" in found["P4"].summary
    assert "late ratings scores" in found["P5"].summary
    for name in ("P4", "P5"):
        assert found[name].estimate == pytest.approx(found["P2"].estimate, rel=0.4)


def test_one_newton_step_matches_refitting_without_the_fold():
    rng = np.random.default_rng(0)
    gaps, fold = rng.normal(size=(3000, 4)), np.arange(3000) % 5
    labels = (rng.random(3000) < expit(gaps @ [1, 0.5, 0, -0.5])).astype(float)
    fitted = fit_bradley_terry(gaps, labels, np.zeros(4))[0]
    refitted = [sm.Logit(labels[fold != k], gaps[fold != k]).fit(disp=0).params for k in range(5)]
    # The folds differ by about 0.03, and a step's error is about the square of that.
    assert leave_folds_out(gaps, labels, np.zeros(4), fitted, fold, 5) == pytest.approx(
        np.array(refitted), abs=0.005
    )
