import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from trials import draw_trial

import audit_helpers as ah
from audit_helpers.findings.verdict import as_finding, decide
from audit_helpers.model.effect import Effect
from audit_helpers.model.uncertainty import Uncertainty
from audit_helpers.settings import Settings
from audit_helpers.simulating.world import World


@pytest.fixture(scope="module")
def small():
    return ah.simulate("clean", raters=8, judgments=600).judgments.drop(columns="workload")


@pytest.mark.parametrize(
    ("estimate", "se", "changes", "validity", "verdict"),
    [
        (-7, 2, {}, 1, "supported"),
        (7, 2, {}, 1, "supported"),
        (2.5, 0.8, {}, 1, "inconclusive"),
        (1, 0.3, {}, 1, "refuted"),
        (0, 1.5, {}, 1, "refuted"),
        (0, 1.5, {}, 0.4, "inconclusive"),
        (2, 0.4, {}, 0.4, "supported"),
        (0.4, 0.05, {}, 0.05, "inconclusive"),
        (0, 2, {}, 1, "inconclusive"),
        (-7, 2, {"allowance": (0, 5)}, 1, "inconclusive"),
        (-7, 1, {"obstacle": "queue"}, 1, "inconclusive"),
        (0, 0.1, {"obstacle": "queue"}, 1, "inconclusive"),
    ],
)
def test_the_verdict_rule(estimate, se, changes, validity, verdict):
    effect = Effect(
        "authenticity", "minutes", estimate, Uncertainty(se, 39, 40), "within_item", 1000, 0, 100, **changes
    )
    assert decide(effect, effect.p, 3, validity) == verdict


def test_a_declared_validity_replaces_the_built_in_one(small):
    def validity(table, style="authenticity", **settings):
        return ah.judge(ah.load(table, **settings), "P2", style=style, robustness=False).lead.validity

    assert 0 < validity(small) < validity(small, "length") == 1
    own = small.assign(authenticity_a=small["response_a"].str.len() % 7, authenticity_b=0.0)
    assert validity(own, styles={"authenticity": {"validity": 0.83}}) == 0.83
    assert validity(own) == 1


DEGENERATE = {
    "one rater": (lambda table: table.assign(rater="only"), "1 rater"),
    "all ties": (lambda table: table.assign(choice="tie"), 'Every choice is "tie"'),
    "all a": (lambda table: table.assign(choice="a"), 'Every choice is "a"'),
    "no times": (lambda table: table.drop(columns=["time", "duration"]), "time or order"),
    "one row": (lambda table: table.head(1), ""),
    "identical responses": (lambda table: table.assign(response_b=table["response_a"]), "identical"),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_a_log_that_cannot_be_tested_says_why(small, name):
    change, reason = DEGENERATE[name]
    results = json.loads(json.dumps(ah.audit(ah.load(change(small))).to_dict(), allow_nan=False))
    assert {found["verdict"] for found in results["predictions"].values()} == {"not_testable"}
    assert {found["estimate"] for found in results["predictions"].values()} == {None}
    assert reason in results["predictions"]["P1"]["summary"]
    assert not results["conclusion"]["shift"]


@pytest.mark.parametrize(
    ("measure", "columns"), [("seconds", {"duration": 0}), ("consistency", {"score_a": 3, "score_b": 3})]
)
def test_a_measure_without_values_says_so(small, measure, columns):
    reason = ah.estimate_shift(ah.load(small.assign(**columns)), measure).missing[measure]
    assert "(0) give a value" in reason.cause


def test_one_judgment_a_day_is_not_blamed_on_coarse_times(small):
    daily = small.assign(time=small["time"].min() + pd.to_timedelta(small.index, unit="D"))
    assert ah.judge(ah.load(daily), "P1").reason.code == "lone_answers"


def test_text_without_feeling_or_not_in_english_is_never_a_quiet_zero(small):
    number = small.groupby("response_a").ngroup().astype(str)
    for text, reason in (
        ("The total is ", "emotional content"),
        ("Lo siento mucho, eso debe ser muy difícil para ti y para tu familia ", "English"),
    ):
        found = ah.audit(
            ah.load(small.assign(response_a=text + number, response_b=text + number + " 1"))
        ).predictions["P2"]
        assert found.verdict == "not_testable"
        assert reason in found.summary


def test_the_proxy_for_workload_carries_no_verdict(small):
    day = (small["time"] - small["time"].min()).dt.days
    crowded = small.assign(time=small["time"] - pd.to_timedelta(day * 23, unit="h"))
    found = ah.audit(ah.load(crowded), ["P3"]).predictions["P3"]
    assert (found.verdict, found.state) == ("inconclusive", "earlier_work")
    assert "proxy" in found.summary


def test_different_pairs_need_a_declared_random_order_that_checks_out():
    world = World(shift=-25, raters_per_item=1, judgments=5000)
    undeclared, declared = (draw_trial(world, 0, Settings(random_order=flag)).log for flag in (False, True))
    assert ah.judge(undeclared, "P2", robustness=False).verdict == "inconclusive"
    found = ah.judge(declared, "P2", robustness=False)
    assert (found.verdict, found.design) == ("supported", "between_item")
    judgments = declared.judgments
    queued = declared.with_answers(
        judgments.assign(prompt_length=judgments["prompt_length"] + judgments["minutes"] / 100),
    )
    found = ah.judge(queued, "P2", robustness=False)
    assert found.verdict == "inconclusive"
    assert "prompt length" in found.summary


def test_an_afternoon_shift_is_put_down_to_the_hour():
    result = ah.audit(draw_trial(World(afternoon_shift=-15), 0).log, ["P1", "P2"])
    assert not result.predictions["P2"].supported
    assert result.conclusion.shift
    assert "later in the day" in result.conclusion.headline


def test_a_shift_that_rests_on_the_warm_up_says_so():
    log = draw_trial(World(judgments=6000, raters=100), 0).log
    judgments = log.judgments
    warming_up = (judgments["position"] < 3) & (np.arange(len(judgments)) % 3 > 0)
    found = ah.judge(log.with_answers(judgments.assign(first=judgments["first"].mask(warming_up, 0.5))), "P1")
    assert (found.verdict, found.measure) == ("supported", "ties")
    assert "does not survive dropping each session's warm-up" in found.summary
    assert ah.Finding.from_dict(json.loads(json.dumps(asdict(found)))) == found


def test_a_shift_in_another_dimension_is_named():
    clean, shifted = (
        ah.simulate("clean", seed=1, judgments=2400, raters=12, shift=points).judgments for points in (0, -28)
    )
    result = ah.audit(
        ah.load(pd.concat([clean.assign(dimension="overall"), shifted.assign(dimension="tone")])),
        ["P1", "P2", "P3"],
    )
    assert not result.predictions["P2"].supported
    assert result.to_dict()["by_dimension"]["tone"]["predictions"]["P2"]["verdict"] == "supported"
    assert result.conclusion.shift
    assert "tone" in result.conclusion.headline


def test_misuse_is_refused(small):
    with pytest.raises(ah.InputError, match="P1, P2"):
        ah.audit(ah.load(small), ["P6"])
    with pytest.raises(ah.InputError, match="load"):
        ah.audit(small)


@pytest.fixture(scope="module")
def shifted():
    """Scores of its own and no texts, so that it loads quickly."""
    trial = draw_trial(World(shift=-15, stress_effect=-15), 0)
    columns = trial.log.judgments[["rater", "item", "time", "choice", "stress", "career"]].rename(
        columns={"career": "order"}
    )
    return columns.assign(authenticity_a=trial.work["authenticity"], authenticity_b=0.0)


def verdict(table, name):
    return ah.judge(ah.load(table), name, robustness=False)


def test_an_order_without_sessions_refutes_nothing(shifted):
    found = ah.audit(
        ah.load(shifted.drop(columns="time"), smallest_effect=30), ["P1", "P2", "P4"]
    ).predictions
    assert {finding.verdict for finding in found.values()} == {"inconclusive"}
    assert "does not mark where sessions begin" in found["P2"].summary


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y-%m-%d 12:00"])
def test_dates_and_an_order_give_sessions(shifted, spelling):
    found = verdict(shifted.assign(time=shifted["time"].dt.strftime(spelling)), "P2")
    assert (found.verdict, found.state) == ("supported", "position")


@pytest.mark.parametrize(("column", "name"), [("stress", "P3"), ("authenticity_a", "P2")])
def test_a_code_for_no_answer_does_not_flatten_an_effect(shifted, column, name):
    coded = shifted.assign(**{column: shifted[column].mask(shifted["item"] % 30 == 0, -99)})
    assert verdict(coded, name).estimate == pytest.approx(verdict(shifted, name).estimate, abs=2)
    assert "far outside" in ah.load(coded).reading.notes[-1]


def test_scores_on_a_few_pairs_leave_the_other_tests_whole(shifted):
    sparse = shifted.assign(authenticity_a=shifted["authenticity_a"].where(shifted["item"] % 20 == 0))
    side = next(member for member in verdict(sparse, "P1").members if member.measure == "side")
    assert side.ci[1] - side.ci[0] < 15


def test_stress_that_only_tracks_a_curved_session_effect_is_not_blamed(shifted):
    rng, minutes = np.random.default_rng(0), ah.load(shifted).judgments["minutes"]
    worn = 1 - np.exp(-minutes / 15)
    for_a = 0.5 + 0.3 * (0.5 - worn) * shifted["authenticity_a"].clip(-1.5, 1.5)
    table = shifted.assign(
        stress=worn + rng.normal(0, 0.1, len(worn)), choice=np.where(rng.random(len(worn)) < for_a, "a", "b")
    )
    assert verdict(table, "P2").supported
    assert not verdict(table, "P3").supported


def test_a_subset_draws_no_conclusion(shifted):
    assert "conclusion" not in ah.audit(ah.load(shifted), ["P4"]).to_dict()


def test_a_rough_score_lowers_the_threshold_and_implies_no_larger_shift(small):
    effect = Effect("authenticity", "minutes", -2, Uncertainty(0.4, 39, 40), "within_item", 1000, 0, 100)
    log = ah.load(small)
    finding = as_finding("P2", log, [effect], 3, "authenticity")
    assert finding.supported
    assert finding.threshold == 3 * log.styles["authenticity"].validity
    assert "implies" not in finding.summary
