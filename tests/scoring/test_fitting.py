import numpy as np
import pandas as pd
import pingouin as pg
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge

import audit_helpers as ah
from audit_helpers.scoring import fitting
from audit_helpers.scoring.shape import measure_styles

# Hash collisions move a kernel's entries by about this much.
COLLISIONS = 0.01
FILLER = ["我们", "今天", "会议", "报告", "时间", "地点", "文件", "项目", "计划", "结果", "问题", "方法"]


def sample(size, seed=0):
    """Chinese texts, which the built-in score cannot read, rated by whether they hold a polite word."""
    random = np.random.default_rng(seed)
    polite = random.random(size) < 0.5
    texts = [
        "".join(
            random.permutation(
                [*random.choice(FILLER, random.integers(4, 30)), "劳驾" if is_polite else "快点"]
            )
        )
        for is_polite in polite
    ]
    return texts, 2 * polite + random.normal(size=size)


def test_the_ngrams_are_scikit_learns():
    texts = ["Hello  there, World", "hello world\nhello", "", "a", "世界你好 😀"]
    counts = fitting.count_ngrams(pa.array(texts))
    ours = fitting.tf_idf(counts, fitting.inverse_frequencies(counts))
    spaced = [" ".join(text.split()) for text in texts]
    theirs = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True).fit_transform(spaced)
    assert (ours @ ours.T).toarray() == pytest.approx((theirs @ theirs.T).toarray(), abs=1e-6)


def test_scores_and_validity_are_those_of_refitting_kernel_ridge():
    texts, ratings = sample(40)
    features = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True).fit_transform(texts)
    kernel = 0.5 * (features @ features.T).toarray() + 1e5  # The constant frees the mean.

    def predict(fitted_on):
        model = KernelRidge(alpha=0.7, kernel="precomputed")
        return model.fit(kernel[np.ix_(fitted_on, fitted_on)], ratings[fitted_on]).predict(
            kernel[:, fitted_on]
        )

    others = [np.delete(np.arange(40), row) for row in range(40)]
    left_out = [predict(rest)[row] - ratings[rest].mean() for row, rest in enumerate(others)]
    table = measure_styles(texts).assign(score=left_out, rating=ratings)
    style = ah.fit_style(texts, ratings)
    assert style.score(texts).to_numpy() == pytest.approx(predict(np.arange(40)), abs=COLLISIONS)
    expected = pg.partial_corr(table, "score", "rating", covar="length")["r"].item()
    assert style.validity == pytest.approx(expected, abs=COLLISIONS)


def test_on_average_a_fit_scores_unseen_texts_as_well_as_it_says():
    texts, ratings = sample(300, seed=100)
    styles = [ah.fit_style(*sample(150, seed)) for seed in range(6)]
    assert all(style.usable for style in styles)
    held_out = np.mean([np.corrcoef(style.score(texts), ratings)[0, 1] for style in styles])
    # Two standard errors of the difference.
    assert np.mean([style.validity for style in styles]) == pytest.approx(held_out, abs=0.1)


def test_the_same_ratings_give_the_same_scores_in_any_order_and_batch(monkeypatch):
    texts, ratings = sample(40)
    style, reversed_style = ah.fit_style(texts, ratings), ah.fit_style(texts[::-1], ratings[::-1])
    together = style.score(texts)
    monkeypatch.setattr(fitting, "_CHARACTERS_AT_ONCE", 100)
    assert reversed_style.score(texts).equals(together)
    assert style.score(f"<think>劳驾</think>{texts[3]}").item() == together[3]
    assert style.fingerprint == reversed_style.fingerprint != ah.fit_style(texts, -ratings).fingerprint


def test_ratings_that_follow_length_or_nothing_give_a_style_that_scores_but_is_not_usable():
    texts, noise = sample(100)[0], np.random.default_rng(5).normal(size=100)
    length = measure_styles(texts)["length"]
    for ratings in (length, length > length.median(), noise, [3] * 100):
        style = ah.fit_style(texts, ratings)
        assert not style.usable
        assert np.isfinite(style.score(["新的", "", None])).all()
    assert ah.fit_style(["one"], [4]).score("two").item() == pytest.approx(4)
    assert style.score([]).empty


def test_a_response_rated_twice_does_not_vouch_for_itself():
    texts, noise = sample(60)[0], np.random.default_rng(5).normal(size=60)
    twice = ah.fit_style(texts * 2, [*noise, *noise])
    assert (twice.rated, twice.validity) == (60, pytest.approx(ah.fit_style(texts, noise).validity))


def test_missing_ratings_are_skipped_and_an_index_is_ignored():
    texts = pd.Series(["a", "b", "c", "d"], index=[7, 7, 1, 0])
    assert ah.fit_style(texts, pd.Series(["1", None, " ", 5]), prompts=list("wxyz")).rated == 2


@pytest.mark.parametrize(
    ("ratings", "message"),
    [([1], "2 responses but 1 ratings"), ([1, "good"], 'Rating 2 is "good"'), ([None, None], "No response")],
)
def test_unusable_ratings_are_refused(ratings, message):
    with pytest.raises(ah.InputError, match=message):
        ah.fit_style(["a", "b"], ratings)


def test_embeddings_carry_a_fit_to_words_that_it_never_saw(monkeypatch):
    class Encoder:
        def encode(self, sentences, **_):
            return np.array([[1, 0] if "劳驾" in text or "please" in text else [0, 1] for text in sentences])

    monkeypatch.setattr(fitting, "load_encoder", lambda model: Encoder())
    polite, curt = ah.fit_style(*sample(60), embedding_model="any").score(["please", "hurry"])
    assert polite - curt > 0.5
