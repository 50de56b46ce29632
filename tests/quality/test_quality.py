"""Careless raters and labels to redo, on small panels whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import audit_helpers as ah

RATERS, CARELESS = 20, 4


def panel(per_item=3, items=1500, careless=CARELESS, dissenters=0, left=0.5, keys=None, clear=1.0):
    """Raters below `careless` answer blindly, and the last `dissenters` oppose the rest on half of the items."""
    rng = np.random.default_rng(1)
    merit = rng.normal(size=items) * clear
    rater = (
        (rng.random((items, RATERS)) + (0 if keys is None else keys)).argsort(axis=1)[:, :per_item].ravel()
    )
    item = np.repeat(np.arange(items), per_item)
    view = np.where((rater >= RATERS - dissenters) & (item % 2 == 0), -1, 1) * merit[item]
    for_a = np.where(rater < careless, left, expit(3 * view))
    rating = np.where(
        rater < careless, rng.integers(1, 6, len(item)), 3 + view + rng.normal(0, 0.6, len(item))
    )
    table = pd.DataFrame(
        {"rater": rater, "item": item, "choice": np.where(rng.random(len(item)) < for_a, "a", "b")}
    )
    return table, pd.Series(np.where(merit > 0, "a", "b")[item]), rating.round().clip(1, 5)


def careless(table, **settings):
    return sorted(map(int, ah.quality.careless_raters(ah.load(table, **settings))["rater"]))


@pytest.mark.parametrize("shape", [{}, {"left": 1.0}, {"per_item": 2, "items": 3000}], ids=str)
def test_blind_raters_are_counted_and_named_only_in_private(shape):
    table = panel(**shape)[0]
    log = ah.load(table.assign(rater="w" + table["rater"].astype(str) + "@x"))
    found = ah.quality.measure_quality(log)
    assert (found.careless_raters, found.careless_labels) == (CARELESS, 20)
    assert sorted(ah.quality.careless_raters(log)["rater"]) == [f"w{n}@x" for n in range(CARELESS)]
    assert "@x" not in json.dumps([found.to_dict(), found.basis(), found.sentences])


def test_blind_ratings_are_found_and_a_narrow_scale_is_not_taken_for_them():
    table, _, rating = panel()
    narrow = np.where(table["rater"] == 10, 3 + (rating > 3), rating)
    assert careless(table.drop(columns="choice").assign(rating=narrow), scale=(1, 5)) == [0, 1, 2, 3]


@pytest.mark.parametrize("check", ["gold", "review"])
def test_gold_or_reviews_check_raters_who_work_alone(check):
    table, truth, _ = panel(per_item=1, items=4000)
    assert careless(table.assign(**{check: truth.where(table["item"] % 2 == 0)})) == [0, 1, 2, 3]


def test_a_consistent_minority_is_not_careless():
    assert careless(panel(dissenters=5, items=2500)[0]) == [0, 1, 2, 3]


def test_few_tasks_or_hard_ones_are_no_carelessness():
    keys, hard = np.zeros((2000, RATERS)), np.arange(2000) < 300
    keys[:, 0] = np.where(hard, -1, 1)  # Rater 0 does all the toss-ups, and nothing else.
    keys[8:, 1], keys[:8, 1] = 1, -1
    table = panel(items=2000, careless=2, keys=keys, clear=np.where(hard, 0.01, 1))[0]
    assert careless(table) == []


def test_one_rater_a_task_and_no_gold_leaves_quality_unknown():
    log = ah.load(panel(per_item=1)[0])
    found, redo = ah.quality.measure_quality(log), ah.quality.list_to_redo(log)
    assert set(found.to_dict().values()) == {None} and "cannot be known" in repr(found)
    assert (len(redo.items), redo.wrong, set(redo.items["why"])) == (75, None, {"spot check"})


def test_alpha_from_a_handful_of_items_has_a_caution():
    assert "from only 5 items" in repr(ah.quality.measure_quality(ah.load(panel(items=5)[0])))


def test_the_list_holds_the_wrong_labels_that_it_expects(tmp_path):
    table, truth, _ = panel(items=4000)
    table.to_csv(tmp_path / "log.csv", index=False)
    redo = ah.quality.list_to_redo(ah.load(tmp_path / "log.csv"))
    wrong = (table["choice"] != truth).groupby(table["item"]).mean() > 0.5
    listed = wrong[redo.items["item"].astype(int)]
    assert len(listed) == 200 and listed.mean() > 4 * wrong.mean()
    assert redo.wrong == pytest.approx(listed.sum(), rel=0.2)
    assert table["item"][redo.items["row"]].tolist() == listed.index.tolist()


def test_what_is_known_against_a_label_puts_it_first():
    table = panel(per_item=1, careless=0, items=400)[0]
    other, item = table["choice"].map({"a": "b", "b": "a"}), table["item"]
    score_a = np.where((table["choice"] == "a") ^ (item == 2), 5, 1)
    log = ah.load(
        table.assign(gold=other.where(item == 0), review=other.where(item == 1), score_a=score_a, score_b=3)
    )
    changed = pd.Series(0.3, log.judgments.index[log.judgments["item_name"] == "3"])
    listed = ah.quality.list_to_redo(log, changed, budget=4).items
    assert listed["item"].tolist() == ["0", "1", "2", "3"]
    assert [why.split()[1] for why in listed["why"]] == ["says", "reviewer", "rater's", "shift"]


def test_a_judge_points_to_wrong_labels_of_lone_raters():
    table, truth, _ = panel(per_item=1, careless=0)
    log = ah.load(pd.concat([table, table.assign(rater="grader", choice=truth)]), machine=["grader"])
    listed = ah.quality.list_to_redo(log).items
    assert (table["choice"] != truth)[listed["item"].astype(int)].all()


def test_where_raters_are_witnesses_dissent_is_not_listed():
    table = panel(dissenters=5, careless=0)[0]
    redo = ah.quality.list_to_redo(ah.load(table, dimensions={"overall": {"paradigm": "evidence"}}))
    assert set(redo.items["why"]) == {"spot check"} and redo.wrong is None


def test_a_misspelt_paradigm_is_refused_before_dissent_is_listed():
    with pytest.raises(ah.InputError, match="Did you mean evidence"):
        ah.quality.list_to_redo(ah.load(panel(items=5)[0], dimensions={"overall": {"paradigm": "evidense"}}))


def test_a_ranking_is_one_task_to_redo():
    log = ah.load(ah.simulate("rankings-of-four", raters=10, judgments=150).judgments)
    redo = ah.quality.list_to_redo(log, budget="100%")
    assert redo.tasks * 6 == log.describe()["items"] and redo.items["row"].is_unique


def test_late_rubber_stamps_are_named_and_listed():
    simulated = ah.simulate("rubber-stamping", raters=20, judgments=3000, raters_per_item=1).judgments
    result = ah.audit(ah.load(simulated, random_order=True), ["P1", "P2", "P3"])
    redo = ah.corrections.redo_list(result)
    listed = simulated.iloc[redo.items["row"]]
    assert (listed["choice"] == listed["prelabel"]).all()
    minutes = result.log.table().set_index("row")["minutes"]
    assert minutes[redo.items["row"]].min() > minutes.median()
    assert "rubber-stamp the pre-label" in repr(ah.views.label_quality(result, redo))


@pytest.mark.parametrize("budget", [-1, "lots", "inf%", 2.5])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(ah.InputError, match="budget"):
        ah.quality.list_to_redo(ah.load(panel(items=5)[0]), budget=budget)


@pytest.mark.parametrize("name", ah.quality.__all__)
def test_a_table_in_place_of_a_log_is_refused(name):
    table = panel(items=5)[0]
    with pytest.raises(ah.InputError, match="not a DataFrame"):
        getattr(ah.quality, name)(log=table)


def test_even_a_tiny_log_lists_first_where_raters_disagree():
    table = pd.DataFrame(
        {"rater": [0, 1, 2] * 4, "item": np.repeat(range(4), 3), "choice": list("aaabbbabaaaa")}
    )
    assert ah.quality.list_to_redo(ah.load(table)).items["item"].tolist() == ["2"]
