"""Shifts other than a straight line in the audited style: their costs, their correction and the advice."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah

# One log's estimate has a standard error of about a sixth of these shifts.
ONE_LOG = 0.35


def slope(frame, values, weight=None):
    gap = frame["authenticity_a"] - frame["authenticity_b"]
    return np.average(gap * (values - 0.5), weights=weight) / np.average(gap**2, weights=weight)


def cost_of(result, measure):
    return next(each for each in ah.corrections.consequences(result) if each.shift.member.measure == measure)


def moved_by_normalising(correct, frame):
    """For each row, the change in the chance of `a`; and what was said."""
    table, said = correct(frame, method="normalise")
    return table["p_a"] - frame["choice"].map({"a": 1, "tie": 0.5, "b": 0}), said


def test_a_warm_up_is_corrected_toward_the_settled_level(make_log, correct):
    frame, _ = make_log(along=lambda work: -1.5 * (work["minutes"] < 10))
    moved, warming_up = moved_by_normalising(correct, frame)[0], frame.index % 40 < 5
    assert (moved[~warming_up] == 0).all()
    assert slope(frame[warming_up], 0.5 + moved[warming_up]) > 0.1


def test_a_line_that_may_be_a_warm_up_is_not_corrected(tired_scope):
    shift = tired_scope.to_correct[0]
    in_doubt = replace(shift, member=replace(shift.member, effect=replace(shift.effect, settled_p=0.05)))
    scope = replace(tired_scope, supported=(in_doubt,))
    assert scope.to_correct == ()
    assert "may be only a warm-up" in scope.caveats()[0]


def test_teams_that_shift_opposite_ways_are_each_moved_back(make_log, correct):
    frame, _ = make_log(along=lambda work: 0.03 * (work["minutes"] - 60) * (-1) ** work["rater"], raters=50)
    rising = frame.index // 200 % 2 == 0
    frame["team"] = np.where(rising, "north", "south")
    moved, said = moved_by_normalising(correct, frame)
    moved += 0.5
    assert "where team is north" in said and "where team is south" in said
    assert slope(frame[rising], moved[rising]) < -0.03 < 0.03 < slope(frame[~rising], moved[~rising])


@pytest.mark.parametrize(("group", "corrected"), [("north", 1), ("south", 2)])
def test_twin_styles_are_one_shift_unless_they_are_in_different_groups(tired, tired_scope, group, corrected):
    frame = tired[0].assign(wit_a=tired[0]["authenticity_a"], wit_b=tired[0]["authenticity_b"])
    log = ah.load(frame, styles={"wit": {"columns": ["wit_a", "wit_b"]}})
    shift = tired_scope.to_correct[0]
    north = replace(shift.member, by="team", group="north")
    twin = replace(north, effect=replace(shift.effect, measure="wit"), group=group)
    scope = replace(
        tired_scope, log=log, supported=(replace(shift, member=north), replace(shift, member=twin))
    )
    assert len(scope.to_correct) == corrected


def test_a_strong_taste_is_not_followed_past_certainty(tired_bias):
    gap, share = np.abs(tired_bias.terms[:, 0]), tired_bias.saturation[:, 0]
    assert share[gap > 2.5].mean() < 0.9 * share[gap < 0.5].mean()


def test_the_bias_gives_the_shift_s_size_back(tired_bias):
    exposure, gap = tired_bias.exposure[:, 0], tired_bias.terms[:, 0]
    along = (exposure - np.average(exposure, weights=gap**2)) * gap
    found = 100 * along @ tired_bias.total / (along @ along)
    assert found == pytest.approx(tired_bias.members[0].size, rel=0.02)


def test_any_style_is_followed_to_a_vote_and_a_model_and_corrected(tired, audit_of):
    frame = tired[0].rename(columns={"authenticity_a": "wit_a", "authenticity_b": "wit_b"})
    result = audit_of(frame, styles={"wit": {"columns": ["wit_a", "wit_b"]}})
    (cost,) = ah.corrections.consequences(result)
    stored = cost.to_dict()
    assert (stored["measure"], cost.action) == ("wit", "correct")
    assert max(stored["vote"]["ci"][1], stored["model"]["ci"][1]) < 0
    assert "the response with more wit" in cost.sentence
    options = ah.corrections.weigh_options(result)
    assert [option.name for option in options] == ["correct", "relabel", "shorter sessions"]
    assert ah.corrections.what_to_do(result).startswith(
        "To undo the change in the taste for wit, correct the labels"
    )


@pytest.fixture(scope="module")
def tying(make_log, audit_of):
    """An audit in which only a second dimension gains ties, and the rows that became ties."""
    frame, _ = make_log(raters=15)
    became = (np.random.default_rng(0).random(len(frame)) < (frame.index % 40) / 120) & (
        frame["choice"] != "tie"
    )
    tone = frame.assign(dimension="tone", choice=frame["choice"].mask(became, "tie"))
    return audit_of(pd.concat([frame.assign(dimension="overall"), tone], ignore_index=True)), tone, became


def test_ties_cost_a_model_the_pairs_that_became_ties(tying):
    result, tone, became = tying
    cost = cost_of(result, "ties")
    assert (cost.shift.dimension, cost.action) == ("tone", "relabel")
    assert cost.lost == pytest.approx(
        100 * became.sum() / ((tone["choice"] != "tie") | became).sum(), rel=ONE_LOG
    )
    # Pairs on which raters disagree fill a short list.
    assert "repair the change in ties. A larger --budget lists them." in ah.corrections.what_to_do(result)
    result = replace(result, log=replace(result.log, settings=replace(result.log.settings, budget="25%")))
    redo = ah.corrections.redo_list(result)
    rows = redo.items.query("dimension == 'tone'")["row"] - len(tone)
    assert (tone["choice"][rows] == "tie").all()
    assert became[rows].mean() > 0.6
    assert f"redo the {len(redo.items):,} tasks" in ah.corrections.what_to_do(result)


def test_labels_given_under_stress_are_not_singled_out(stressed):
    result = stressed[2]
    assert [shift.member.state for shift in result.conclusion.found_shifts] == ["stress"]
    assert ah.corrections.redo_list(result).changed == 0


def test_a_fall_in_accuracy_is_told_as_the_share_of_guesses(make_log, audit_of):
    frame, _ = make_log(raters=15)
    rng, chosen = np.random.default_rng(1), frame["choice"].map({"a": 1, "tie": 0, "b": -1})
    guessed = rng.random(len(frame)) < (frame.index % 40) / 80
    choice = frame["choice"].mask(guessed & (chosen != 0), rng.choice(["a", "b"], len(frame)))
    result = audit_of(frame.assign(choice=choice, score_a=3 + chosen, score_b=3 - chosen))
    assert cost_of(result, "consistency").lost == pytest.approx(100 * guessed.mean(), rel=0.2)


def test_rushing_is_never_corrected(make_log, audit_of):
    frame, _ = make_log(raters=10)
    seconds = (100 - frame.index % 40 * 1.5) * np.random.default_rng(0).uniform(0.9, 1.1, len(frame))
    result = audit_of(frame.assign(duration=seconds))
    assert [member.measure for member in result.conclusion.effort] == ["seconds"]
    assert ah.corrections.choose_scopes(result)[0].to_correct == ()
    assert ah.corrections.what_to_do(result) == ""


@pytest.mark.parametrize("method", ["reweight", "normalise"])
def test_ratings_get_their_fresh_level_and_taste_back(tired_ratings, correct, method):
    frame, fresh, _ = tired_ratings
    table, _ = correct(frame, "--scale", "0:100", method=method)

    def fit(ratings, weight=1.0):
        return np.polyfit(frame["authenticity"], ratings, 1, w=np.sqrt(weight * np.ones(len(frame))))

    given = fit(frame["rating"])
    restored = (fit(table["corrected_rating"], table["weight"]) - given) / (fit(fresh) - given)
    assert restored == pytest.approx([1, 1], abs=ONE_LOG)
    assert table["rating"].tolist() == frame["rating"].tolist()
    assert table["corrected_rating"].between(0, 100).all()
