import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from paradigm_worlds import SCENARIOS, as_log, simulate_panel

import audit_helpers as ah


def review(log, **declared):
    tables = {"overall": declared} if declared else log.settings.dimensions
    return ah.paradigms.review_log(replace(log, settings=replace(log.settings, dimensions=tables)))["overall"]


def find_camps(log):
    return review(log).camps


def plain_panel(accuracy, dissenters=0, contested=0.5, items=1200, per_item=3, seed=0):
    """Unlike the simulator's: fixed accuracies, no times, no sides. The first raters dissent on contested pairs."""
    rng = np.random.default_rng(seed)
    rater = rng.random((items, len(accuracy))).argsort(axis=1)[:, :per_item].ravel()
    item = np.repeat(np.arange(items), per_item)
    view = (rng.random(items) < 0.6)[item] ^ ((rng.random(items) < contested)[item] & (rater < dissenters))
    wrong = rng.random(len(item)) > np.asarray(accuracy)[rater]
    return pd.DataFrame({"rater": rater, "item": item, "choice": np.where(view ^ wrong, "a", "b")})


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_simulated_panel_raises_its_own_flag(name):
    scenario = SCENARIOS[name]
    found = review(as_log(*simulate_panel(scenario, seed=0, raters=70, each=200)))
    assert scenario.flag in found.flags if scenario.flag else found.flags == []


def test_a_simulated_panel_is_the_same_log_as_load_makes():
    table, declared = simulate_panel(SCENARIOS["extension, camps by team"], 2, raters=20, each=100)
    loaded, built = review(ah.load(table), **declared), review(as_log(table, declared))
    assert loaded.reliability == built.reliability
    assert loaded.flags == built.flags == ["evidence_as_extension"]


@pytest.mark.parametrize(
    "shape", [{"per_item": 2, "items": 3000}, {"per_item": 3}, {"per_item": 24, "items": 150}], ids=str
)
def test_camps_are_found_and_accuracy_is_not_taken_for_them(shape):
    camps = find_camps(ah.load(plain_panel([0.9] * 24, dissenters=9, **shape)))
    assert camps.raters == (9, 15)
    assert camps.likeness == pytest.approx(0, abs=0.25)  # half the pairs are contested
    # Right 90% of the time, two raters agree 82% of the time with one view and 18% with opposite ones.
    assert (camps.agreement_within, camps.agreement_across) == pytest.approx((0.82, 0.5), abs=0.06)
    assert camps.flipped > camps.flipped_by_chance
    uneven = plain_panel([0.55] * 12 + [0.98] * 12, **shape)
    assert find_camps(ah.load(uneven.assign(team=np.where(uneven["rater"] < 12, "new", "old")))) is None


def test_camps_that_always_oppose_each_other_are_found():
    assert find_camps(ah.load(plain_panel([0.85] * 20, dissenters=7, contested=1))).likeness < -0.8


def test_flipped_labels_are_those_where_the_smaller_team_is_outvoted():
    table = plain_panel([1.0] * 15, dissenters=5, per_item=15, items=100)
    camps = find_camps(ah.load(table.assign(language=np.where(table["rater"] < 5, "sw", "en"))))
    split = (table.groupby("item")["choice"].nunique() == 2).sum()
    assert (camps.column, camps.group, camps.flipped, camps.pairs) == ("language", "sw", split, 100)


def test_a_team_of_under_five_is_never_named_as_a_camp():
    table = plain_panel([0.95] * 16, dissenters=4, per_item=6)
    camps = find_camps(ah.load(table.assign(team=np.where(table["rater"] < 4, "night", "day"))))
    assert (camps.column, camps.group, camps.raters) == (None, None, None)


@pytest.fixture(scope="module")
def divided():
    return ah.load(plain_panel([0.9] * 20, dissenters=8))


@pytest.mark.parametrize(
    ("declared", "flags"),
    [
        ({"paradigm": "extension"}, ["evidence_as_extension"]),
        ({"aggregation": "majority"}, ["evidence_as_extension"]),
        ({"paradigm": "evidence", "aggregation": "majority"}, ["evidence_as_extension"]),
        ({"paradigm": "evidence", "aggregation": "gold"}, ["extension_as_evidence", "evidence_as_extension"]),
        (
            {"paradigm": "evidence", "removes_dissenters": True},
            ["extension_as_evidence", "evidence_as_extension"],
        ),
        ({"paradigm": "evidence", "held_to_gold": True}, ["extension_as_evidence"]),
        ({"paradigm": "evidence", "aggregation": "distribution"}, []),
        ({"paradigm": "authority", "aggregation": "vote"}, ["authority_without_representation"]),
        ({"reason": "undecided"}, []),
    ],
)
def test_what_camps_mean_depends_on_the_declaration(divided, declared, flags):
    results = json.loads(json.dumps(review(divided, **declared).to_dict(), allow_nan=False))
    assert results["flags"] == flags
    assert {sign["flag"] for sign in results["evidence"]} == set(flags)
    assert bool(ah.paradigms.flag_sentence({"overall": results})) == bool(flags)


def test_rising_agreement_in_a_fixed_queue_is_a_remark_not_a_flag():
    rng = np.random.default_rng(0)
    item, rater = np.repeat(np.arange(300), 10), np.tile(np.arange(10), 300)
    right = rng.random(3000) < 0.55 + 0.4 * item / 300  # the pairs get easier
    choice = np.where(right == (item % 2 == 0), "a", "b")
    found = review(
        ah.load(pd.DataFrame({"rater": rater, "item": item, "order": item, "choice": choice})),
        paradigm="evidence",
    )
    assert found.flags == []
    assert "later pairs may just be easier" in found.to_dict()["remarks"][0]


def test_the_sentence_names_dimensions_only_if_there_are_several():
    flagged, healthy = {"flags": ["evidence_as_extension"]}, {"flags": []}
    assert ah.paradigms.flag_sentence({"tone": flagged}).startswith("A stable disagreement")
    assert ah.paradigms.flag_sentence({"tone": flagged, "facts": healthy}).startswith("In tone, a stable")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"tone": {}}, r"\[dimensions.tone\].*no such dimension.*overall"),
        ({"overall": {}, "Overall": {}}, "already declares"),
        ({"overall": {"paradigm": "evidense"}}, "Did you mean evidence"),
        ({"overall": {"paradigm": ["evidence"]}}, "not a known paradigm"),
        ({"overall": {"aggregation": "mean"}}, "gold, majority, distribution, vote"),
        ({"overall": {"paradgim": "evidence"}}, "Did you mean paradigm"),
        ({"overall": {"held_to_gold": "no"}}, "true or false"),
        ({"overall": {"appeal": True}}, "text in quotes"),
        ({"overall": {"paradigm": "evidence", "quality_weights": True}}, "extension dimensions only"),
        ({"overall": {"affected_groups": "teens"}}, "must be shares"),
        ({"overall": {"affected_groups": ["Teens", "teens"]}}, "twice"),
        ({"overall": {"affected_groups": {"teens": 0.3, "adults": 0.3}}}, "add up to 0.6"),
        ({"overall": {"affected_groups": {"teens": float("nan")}}}, "number above 0"),
    ],
)
def test_a_bad_declaration_is_refused(divided, tables, message):
    with pytest.raises(ah.InputError, match=message):
        ah.paradigms.review_log(replace(divided, settings=replace(divided.settings, dimensions=tables)))
