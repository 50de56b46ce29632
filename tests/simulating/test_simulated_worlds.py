"""What is planted is there, by plain regressions on the written log."""

import numpy as np
import pandas as pd
import pytest

from audit_helpers import InputError, load, score_authenticity, simulate
from audit_helpers.cli import main


def lateness(judgments):
    """0 at the 10th percentile of minutes into the session, and 1 at the 90th. A rater has one session a day."""
    began = judgments["time"] - pd.to_timedelta(judgments["duration"], unit="s")
    opened = began.groupby([judgments["rater"], began.dt.date]).transform("min")
    minutes = (began - opened).dt.total_seconds()
    fresh, late = minutes.quantile([0.1, 0.9])
    return (minutes - fresh) / (late - fresh)


def slope(x, y):
    return np.polyfit(x, np.asarray(y, dtype=float), 1)[0]


@pytest.fixture(scope="module")
def vendor():
    judgments = simulate("vendor", judgments=8_000).judgments
    return judgments.assign(late=lateness(judgments))


def test_the_vendor_has_the_usual_shape(vendor):
    assert vendor["choice"].nunique() == 7
    assert [vendor[name].nunique() for name in ("site", "category", "model_a")] == [4, 4, 8]
    ordinary = vendor[vendor["gold"].isna()]
    responses = np.sort(ordinary[["response_a", "response_b"]].to_numpy(dtype=object), axis=1)
    raters_a_pair = (ordinary["prompt"] + responses[:, 0] + responses[:, 1]).value_counts()
    assert (raters_a_pair == 1).mean() == pytest.approx(0.9, abs=0.02)
    for_a = vendor[vendor["choice"].str.startswith("A")]
    assert 0.7 < (for_a["score_a"] > for_a["score_b"]).mean() < 0.99


def test_the_strongest_grade_falls(vendor):
    # The tolerances here and below are about three standard errors.
    assert 100 * slope(vendor["late"], vendor["choice"].str.contains("much")) == pytest.approx(-25, abs=4)


def test_flattery_gains(vendor):
    flatters = (
        r"(?i)^[^\n]*(?:great question|absolutely right|excellent point|perceptive|insightful|brilliant)"
    )
    gap = vendor["response_a"].str.contains(flatters).astype(int) - vendor["response_b"].str.contains(
        flatters
    )
    won = vendor["choice"].str[0].map({"A": 0.5, "t": 0, "B": -0.5}) * gap
    assert 100 * slope(vendor["late"][gap != 0], won[gap != 0]) == pytest.approx(22, abs=7)


def test_one_site_halves_its_time(vendor):
    for site, own in vendor.groupby("site"):
        ratio = np.exp(slope(own["late"], np.log(own["duration"])))
        assert ratio == pytest.approx(0.5 if site == "south" else 1, abs=0.15)


def test_a_shift_in_ratings_is_in_points_of_the_scale():
    ratings = simulate("ratings-shift", judgments=6_000).judgments
    assert set(ratings["rating"]) == {1, 2, 3, 4, 5} and not {"choice", "response_b"} & set(ratings)
    score = score_authenticity(ratings["response"], ratings["prompt"])["score"].to_numpy()
    gap, late = (score - score.mean()) / score.std(), lateness(ratings)
    terms = np.column_stack([gap * late, gap, late, np.ones(len(gap))])
    assert np.linalg.lstsq(terms, 25 * ratings["rating"])[0][0] == pytest.approx(-7, abs=3)


def test_late_raters_squeeze_the_scale_or_grow_lenient():
    squeezed, lenient = (
        simulate(f"ratings-{name}", judgments=6_000).judgments for name in ("squeeze", "lenient")
    )
    assert slope(lateness(squeezed), (squeezed["rating"] - 3).abs()) < -0.2
    assert slope(lateness(lenient), lenient["rating"]) > 0.3


def test_a_seed_gives_the_draws_that_it_gave_in_the_first_release():
    # Not a world with a queue, which is sorted by the score.
    judgments = simulate("shift", seed=3, raters=6, judgments=300).judgments
    assert judgments["duration"].tail(4).tolist() == [31, 53, 109, 70]
    choices, released = judgments["choice"], list("abababaaaabbaaaataaaabttbaaababbaaabbbbb")
    # Raters go by the built-in score, so a change to that score may turn a few close calls. Other draws match half.
    assert (choices.str[0].tail(40) == released).mean() >= 0.85


@pytest.mark.parametrize(
    ("world", "changes", "message"),
    [
        ("vender", {}, "Did you mean vendor"),
        ("clean", {"rater": 5}, "Did you mean raters"),
        ("clean", {"responses": 3}, "rankings-clean"),
        ("clean", {"careless": 20}, "from 0 to 1"),
        ("clean", {"emotional_share": 1.5}, "emotional_share"),
        ("clean", {"emotional_share": np.nan}, "emotional_share"),
        ("clean", {"flattery_shift": 5}, "vendor-clean"),
    ],
)
def test_a_mistake_is_named(world, changes, message):
    with pytest.raises(InputError, match=message):
        simulate(world, **changes)


def small(world, **changes):
    return simulate(world, **{"raters": 15, "judgments": 900} | changes)


def test_careless_raters_match_the_key_no_more_often_than_a_coin():
    simulated = small("careless")
    decided, key = simulated.judgments["choice"] != "tie", simulated.key
    right = (simulated.judgments["choice"] == key["right"])[decided].groupby(key["careless"]).mean()
    assert simulated.judgments["rater"][key["careless"]].nunique() == 3
    assert right[True] == pytest.approx(0.5, abs=0.12) and right[False] > 0.75


def test_a_judge_sees_each_pair_both_ways_and_is_kept_apart():
    log = load(small("judge", judgments=300).judgments)
    assert (len(log.judgments), len(log.judges)) == (300, 2 * log.describe()["items"])
    assert (log.judges.groupby("item")["side"].sum() == 0).all()


@pytest.mark.parametrize(
    ("world", "happened", "points"),
    [
        ("rubber-stamping", lambda rows: rows["choice"] == rows["prelabel"], 32),
        ("copied-late", lambda rows: rows.duplicated(["rater", "rationale"]), 20),
        (
            "overturned-late",
            lambda rows: (rows["choice"] != rows["review"]).where(rows["review"].notna()),
            20,
        ),
    ],
)
def test_a_rate_rises_through_the_session(world, happened, points):
    judgments = small(world, judgments=3_000, raters_per_item=15).judgments
    rate = happened(judgments).dropna()
    assert 100 * slope(lateness(judgments)[rate.index], rate) == pytest.approx(points, abs=10)


def test_a_ranking_of_four_is_six_pairs_of_one_answer():
    log = load(small("rankings-of-four", judgments=60).judgments)
    assert log.judgments.groupby("answer").size().tolist() == [6] * 60


def test_weeks_are_written_a_file_each_in_their_order(tmp_path):
    assert (
        main(["simulate", "--world", "shift", "--weeks", "3", "--judgments", "3200", "--out", str(tmp_path)])
        == 0
    )
    weeks = [pd.read_csv(tmp_path / f"week-0{number}.csv", parse_dates=["time"]) for number in (1, 2, 3)]
    assert [set(week["time"].dt.isocalendar().week) for week in weeks] == [{10}, {11}, {12}]
    assert not set(weeks[0]["prompt"]) & set(weeks[1]["prompt"])
    assert main(["simulate", "--weeks", "0", "--out", str(tmp_path)]) == 2
