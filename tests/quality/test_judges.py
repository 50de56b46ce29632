import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah


def verdicts(first_chance, count=1000):
    chosen = np.random.default_rng(0).random(count) < first_chance
    return pd.DataFrame(
        {"rater": "grader", "item": range(count), "order": range(count), "choice": np.where(chosen, "a", "b")}
    )


@pytest.mark.parametrize("later", [0.6, 0.8])
def test_a_step_is_found_where_it_was_planted(later):
    log = ah.load(verdicts(np.where(np.arange(1000) < 400, 0.6, later)), machine=["grader"])
    (judge,) = ah.quality.audit_judges(log)
    assert [habit.step[0] for habit in judge.habits if habit.step] == pytest.approx(
        [400] * (later > 0.6), abs=60
    )
    assert "chose the first response" in repr(ah.views.judges(log))
    assert set(ah.audit(log, "P1").to_dict()["quality"].values()) == {None}


def test_a_judge_of_ratings_is_held_against_peoples_mean():
    rng = np.random.default_rng(0)
    merit = rng.integers(1, 5, 100)
    people = [pd.DataFrame({"rater": name, "item": range(100), "rating": merit}) for name in "abcde"]
    lenient = people[0].assign(rater="grader", rating=merit + (np.arange(100) < 75))
    (judge,) = ah.quality.audit_judges(
        ah.load(pd.concat([*people, lenient]), scale=(1, 5), machine=["grader"])
    )
    assert (judge.first, judge.agrees, judge.people_agree) == (None, 25, 100)
    assert [(habit.measure, habit.stands_out) for habit in judge.habits] == [("level", True)]


def test_gpt_4o_has_its_known_figures_beside_people(public_data):
    files = [
        public_data / "crowdrag" / "judgments.parquet",
        public_data / "crowdrag_judge" / "verdicts.parquet",
    ]
    log = ah.load(files, {"choice": "quality_overall"}, {"N": "tie"}, machine=["gpt-*"])
    (judge,) = ah.quality.audit_judges(log)
    longer = next(habit for habit in judge.habits if habit.measure == "length")
    found = [judge.first, judge.agrees, judge.same_when_swapped, longer.judge, longer.people]
    # The longer response wins 45% where a bullet counts as a word, and 47% by pandas' count of \w+.
    assert found == pytest.approx([54.8, 67, 82, 47, 55], abs=0.7)
