import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.scoring.rated_sample import sample_for_rating

REPLIES = ["That sounds so painful.", "The office opens at nine.", "Get over it.", "I understand."]


@pytest.fixture
def rated():
    return pd.DataFrame({"prompt": "", "response": REPLIES * 4, "rating": list("5213421453124223")})


def check_against(rated, folder):
    rated.to_csv(folder / "rated.csv", index=False)
    log = pd.DataFrame({"rater": "r", "choice": "a", "response_a": REPLIES, "response_b": "Noted."})
    return ah.load(log, ratings=str(folder / "rated.csv")).score_fit


def test_the_sample_is_distinct_unrated_and_independent_of_row_order():
    texts = pd.DataFrame({"prompt": "Hi", "response": [f"Reply {n}" for n in range(100)] * 2 + [None, " "]})
    sample = sample_for_rating(texts)
    assert list(sample) == ["prompt", "response", "rating"]
    assert sample["response"].nunique() == 60
    assert (sample["rating"] == "").all()
    pd.testing.assert_frame_equal(sample, sample_for_rating(texts[::-1]))
    assert not sample.equals(sample_for_rating(texts, seed=1))
    assert len(sample_for_rating(texts, size=500)) == 100


def test_the_sample_does_not_favour_extreme_scores():
    responses = [f"{REPLIES[0 if n < 100 else 1]} {n}" for n in range(1000)]
    sample = sample_for_rating(pd.DataFrame({"response": responses}), size=300)
    assert sample["response"].str.contains("painful").mean() == pytest.approx(0.1, abs=0.04)


def test_an_empty_log_or_tiny_sample_is_refused():
    with pytest.raises(ah.InputError, match="no responses"):
        sample_for_rating(pd.DataFrame({"response": [None, ""]}))
    with pytest.raises(ah.InputError, match="too small"):
        sample_for_rating(pd.DataFrame({"response": REPLIES}), size=3)


def test_the_fit_is_pearson_with_fishers_interval_on_the_rated_rows(rated, tmp_path):
    rated.loc[[14, 15], "rating"] = [" ", None]
    fit = check_against(rated, tmp_path)
    expected = np.corrcoef(
        ah.score_authenticity(rated["response"][:14])["score"], rated["rating"][:14].astype(int)
    )
    assert (fit.rated, fit.correlation) == (14, pytest.approx(expected[0, 1]))
    assert fit.ci == pytest.approx(
        np.tanh(np.arctanh(expected[0, 1]) + np.array([-1, 1]) * 1.959964 / 11**0.5)
    )


@pytest.mark.parametrize("rating", ["good", "0", "6", "inf", "4,5"])
def test_an_unusable_rating_is_named_by_its_row(rated, rating, tmp_path):
    rated.loc[3, "rating"] = rating
    with pytest.raises(ah.InputError, match=f'row 5: rating is "{rating}"'):
        check_against(rated, tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="rating"), "no `rating` column"),
        (lambda table: table.head(9), "Only 9"),
        (lambda table: table.assign(rating=3), "Every rating is 3"),
        (lambda table: table.assign(response="Noted."), "Every rated response scores 0"),
        (lambda table: table.assign(response=None), "row 2: there is a rating but no response"),
    ],
)
def test_ratings_that_cannot_give_a_fit_are_refused(rated, spoil, message, tmp_path):
    with pytest.raises(ah.InputError, match=message):
        check_against(spoil(rated), tmp_path)
