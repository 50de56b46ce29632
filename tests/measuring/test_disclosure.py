"""Shared output names nobody, and describes no fewer than five raters."""

import itertools

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.log.disclosure import POOLED


def roster(raters=30, **columns):
    table = pd.DataFrame({"rater": [f"manila_w{chr(97 + n % 26)}x{n}" for n in range(raters)], **columns})
    return table.assign(item="one", choice=np.resize(["a", "b"], raters))


def test_no_three_breakdowns_can_be_subtracted_down_to_one_person():
    number = np.arange(30)
    # C less A less B is rater 12, though any two of the columns are safe together.
    table = roster(pod=np.where(number < 6, "A", "x"), wing=np.where((number >= 6) & (number < 12), "B", "y"))
    table["floor"] = np.where(number < 13, "C", "z")
    for two in itertools.combinations(["pod", "wing", "floor"], 2):
        assert POOLED not in set(ah.load(table, by=two).groups(two[1]))
    assert set(ah.load(table, by=["pod", "wing", "floor"]).groups("floor")) == {POOLED}


def test_a_small_group_is_pooled_with_the_next_smallest():
    log = ah.load(roster(pod=np.repeat(["a", "b", "c"], [1, 9, 20])))
    assert log.groups("pod").tolist() == [POOLED] * 10 + ["c"] * 20


@pytest.mark.parametrize(
    ("column", "values", "shown"),
    [
        ("reviewer", ["Ngozi", "Tomas"], ["person 1", "person 2"]),
        ("Team Lead", ["Ngozi", "Tomas"], ["person 1", "person 2"]),
        ("checked_by", ["17", "4"], ["person 1", "person 2"]),
        ("pod", ["a@example.com", "b@example.com"], ["person 1", "person 2"]),
        ("pod", ["manila_wax0", "nobody"], ["person 1", "nobody"]),
        ("pod", ["manila", "cebu"], ["manila", "cebu"]),
        ("reviewer_site", ["north", "south"], ["north", "south"]),
        ("week", [3, 4], ["3", "4"]),
    ],
)
def test_groups_that_are_people_are_numbered(column, values, shown):
    log = ah.load(roster(**{column: np.repeat(values, [20, 10])}))
    assert log.groups(column).unique().tolist() == shown


@pytest.fixture(scope="module")
def with_a_rare_dimension():
    table = ah.simulate("shift", seed=1, raters=10, judgments=1200).judgments.assign(dimension="helpfulness")
    few = table[table["rater"].isin(table["rater"].unique()[:3])]
    return pd.concat([table, few.assign(dimension="overall")])


def test_a_dimension_that_under_five_answered_has_no_figures(with_a_rare_dimension):
    log = ah.load(with_a_rare_dimension)
    assert log.dimension == "helpfulness"
    rare = ah.audit(log).to_dict()["by_dimension"]["overall"]
    assert sum(rare["data"]["choices"].values()) == 0
    for prediction in rare["predictions"].values():
        assert (prediction["verdict"], prediction["estimate"]) == ("not_testable", None)
    assert len(log.along("overall").table()) == log.dimensions["overall"] > 0
    assert ah.find_changes(ah.load(with_a_rare_dimension, dimension="overall")).table().empty
