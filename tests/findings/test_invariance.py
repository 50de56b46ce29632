"""What must not matter."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit_helpers as ah

few = settings(max_examples=2)


@pytest.fixture(scope="module")
def table():
    return ah.simulate("shift", seed=3, shift=-25, raters=10, judgments=1500, shuffled_sides=True).judgments


@pytest.fixture(scope="module")
def expected(table):
    return effects(table)


def effects(table):
    return ah.audit(ah.load(table)).tables()["effects"]


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-6)


def test_the_log_exercises_every_prediction(expected):
    assert set(expected["prediction"]) == {"P1", "P2", "P3", "P4", "P5"}


@few
@given(seed=st.integers(0, 1000))
def test_shuffling_rows(table, expected, seed):
    assert_same(effects(table.sample(frac=1, random_state=seed)), expected)


@few
@given(seed=st.integers(0, 1000))
def test_renaming_raters(table, expected, seed):
    names = table["rater"].unique()
    renamed = dict(zip(names, np.random.default_rng(seed).permutation(len(names)).astype(str), strict=True))
    assert_same(effects(table.assign(rater=table["rater"].map(renamed))), expected)


@few
@given(days=st.integers(-400, 400).filter(bool))
def test_moving_all_times_by_days(table, expected, days):
    assert_same(effects(table.assign(time=table["time"] + pd.Timedelta(days=days))), expected)


def test_swapping_every_pairs_sides_changes_only_the_sides_sign(table, expected):
    swapped = table.rename(columns={"response_a": "response_b", "response_b": "response_a"})
    found = effects(swapped.assign(choice=table["choice"].replace({"a": "b", "b": "a"})))
    side = found["measure"] == "side"
    found.loc[side, ["estimate", "low", "high"]] = -found.loc[side, ["estimate", "high", "low"]].to_numpy()
    assert side.any()
    assert_same(found, expected)


def test_a_subset_gives_the_same_numbers(table):
    whole = ah.audit(ah.load(table)).to_dict()["predictions"]
    assert ah.audit(ah.load(table), predictions=["P5", "P3"]).to_dict()["predictions"] == {
        name: whole[name] for name in ("P3", "P5")
    }
