"""Reward models, the adversary, policies and embeddings."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

from audit_helpers.corrections.labels import normalise, reweight
from audit_helpers.corrections.models import (
    compare_models,
    kl_policy,
    picks_of_best_of_n,
    picks_under_kl,
    train_against_adversary,
)
from audit_helpers.errors import InputError
from audit_helpers.findings.reward import (
    TEXT_DIMENSIONS,
    PairFeatures,
    embed_words,
    embedder_for,
    fit_bradley_terry,
    sentence_embedder,
)
from audit_helpers.settings import Settings


@pytest.fixture(scope="module")
def models(tired_bias):
    return compare_models(tired_bias, reweight(tired_bias), normalise(tired_bias))


def test_each_correction_gives_a_model_its_sensitivity_back(models):
    table = models.table.set_index("model")
    assert table["removed"][["reweight", "normalise", "adversarial"]].between(70, 130).all()
    assert table["change"]["state-aware"] > 2
    assert table["alike_by_state"]["normalise"] > table["alike_by_state"]["raw"]


def test_policies_pick_more_of_the_style_once_corrected(models):
    for picks in (picks_of_best_of_n(models, [4]), picks_under_kl(models, [1])):
        style = picks.set_index("model")["style"]
        assert style["reweight"] > style["raw"] > 0


def test_the_beaten_adversary_leaves_the_logit_at_state_zero():
    rng = np.random.default_rng(0)
    gaps, state = rng.normal(size=(4000, 2)), rng.random((4000, 1))
    labels = (rng.random(4000) < special.expit(gaps @ [1, 0.5] - state[:, 0] * gaps[:, 0])).astype(float)

    def fit(labels):
        coefficients = fit_bradley_terry(gaps, labels, np.zeros(2))[0]
        return coefficients, gaps @ coefficients

    coefficients = train_against_adversary(fit, labels, state, gaps[:, :1])
    reference = sm.Logit(labels, np.hstack([gaps, state * gaps[:, :1]])).fit(disp=0)
    # It stops a fraction of a standard error, here 0.08, short of the optimum.
    assert coefficients == pytest.approx(reference.params[:2], abs=0.03)


def test_the_kl_policy_is_a_softmax_over_distinct_responses():
    style, reward = np.array([0.0, 1.0, 3.0]), np.array([0.2, -1.0, 0.9])
    first, second = [0, 0], [1, 2]
    items = pd.DataFrame({"prompt": 0, "first": first, "second": second})
    sides = style[first, None], style[second, None]
    features = PairFeatures(items, ("length",), *sides, sides[0] - sides[1])
    picked = kl_policy(features, (reward[first], reward[second]), "length", [0, 2, 1e4])
    chance = special.softmax(2 * reward)
    assert picked[0] == pytest.approx((0, 0))
    assert picked[2] == pytest.approx((chance @ style - style.mean(), stats.entropy(chance, [1, 1, 1])))
    assert picked[1e4] == pytest.approx((3 - style.mean(), np.log(3)))


def test_words_are_the_default_embedding():
    assert embedder_for(Settings()) is embed_words


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"\.\[embeddings\]"):
        sentence_embedder("absent")


def test_a_model_that_cannot_load_is_bad_input(monkeypatch):
    def refuse(name, **options):
        raise OSError("no such model\nand a long story")

    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=refuse))
    with pytest.raises(InputError, match=r'"typo" cannot be loaded \(no such model\)'):
        sentence_embedder("typo")


def test_embeddings_are_reduced_and_computed_once(monkeypatch):
    calls = []

    def encode(texts, **options):
        calls.append(texts)
        return np.random.default_rng(0).normal(size=(len(texts), 100))

    library = SimpleNamespace(SentenceTransformer=lambda name, **options: SimpleNamespace(encode=encode))
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    texts = [str(number) for number in range(60)]
    assert sentence_embedder("wide")(texts).shape == (60, TEXT_DIMENSIONS)
    sentence_embedder("wide")(texts)
    assert calls == [texts]
