import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_helpers.tools.plan.study import StudyShape, write_schedule


@st.composite
def shapes(draw):
    sessions, size = draw(st.integers(2, 12)), draw(st.integers(10, 70))
    most_pairs = draw(st.none() | st.integers(sessions * size, 5 * sessions * size))
    return StudyShape(draw(st.integers(10, 40)), sessions, size, draw(st.integers(4, 10)), most_pairs)


@settings(max_examples=60)
@given(shapes())
def test_any_schedule_can_be_audited(shape):
    schedule = write_schedule(shape, np.random.default_rng(0))
    first = schedule[~schedule["repeat"]]
    pairs = first.groupby("pair")
    assert len(schedule) == shape.judgments
    assert sorted(pairs.groups) == list(range(shape.pairs))
    assert not first.duplicated(["rater", "pair"]).any()
    assert pairs.size().min() >= 3
    middle = (shape.session_size - 1) / 2
    assert pairs["position"].min().max() < middle < pairs["position"].max().min()
    assert (2 * pairs["swapped"].sum() - pairs.size()).abs().max() <= 2

    looks = schedule[schedule["repeat"]].merge(first, on=["rater", "pair"], suffixes=("", "_first"))
    assert len(looks) == shape.raters * shape.repeats > 0
    assert (looks["session"] > looks["session_first"]).all()
    assert (looks["swapped"] != looks["swapped_first"]).all()


def test_the_usual_schedule_is_balanced_and_differs_by_rater():
    schedule = write_schedule(StudyShape(30, 4, 60, 4), np.random.default_rng(0))
    pairs = schedule[~schedule["repeat"]].groupby("pair")
    assert set(pairs.size()) == {4}
    assert set(pairs["swapped"].sum()) == {2}
    assert pairs["position"].min().max() < 20 and pairs["position"].max().min() >= 40
    assert abs(schedule["swapped"].corr(schedule["position"])) < 0.05
    assert schedule.groupby("rater")["pair"].agg(tuple).is_unique
    assert set(schedule.groupby(["rater", "session"])["survey"].sum()) == {2}
    assert schedule.groupby("rater")["start_hour"].nunique().min() >= 3
