"""Shared output names nobody, and describes no fewer than five raters."""

import itertools

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah

POOLED = "(other groups)"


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
def delivery():
    """Raters and reviewers go by their addresses. Three raters also answered `overall`, and wrote rationales."""
    table = ah.simulate("shift", seed=1, raters=12, judgments=900).judgments.assign(dimension="helpfulness")
    number = table["rater"].astype("category").cat.codes
    table["rater"] = "worker" + number.astype(str) + "@vendor.example"
    table["reviewer"] = np.where(number < 6, "qa.one@vendor.example", "Quillfeather")
    table["rationale"] = np.where(number < 3, "It is clearer.", "")
    table["prelabel"] = table["choice"].sample(frac=1, random_state=0).to_numpy()
    table["prelabel"] = table["prelabel"].where(number < 4)
    return pd.concat([table, table[number < 3].assign(dimension="overall")])


def test_a_dimension_that_under_five_answered_keeps_its_rows_and_has_no_figures(delivery):
    assert ah.load(delivery).dimension == "helpfulness"
    log = ah.load(delivery, dimension="overall")
    assert len(log.table()) == (delivery["dimension"] == "overall").sum()
    assert ah.find_changes(log).table().empty
