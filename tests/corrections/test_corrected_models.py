"""Reward models, the adversary, policies and embeddings."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import audit_helpers as ah
from audit_helpers.corrections.models import train_against_adversary
from audit_helpers.findings.reward import PairFeatures, candidates_of, fit_bradley_terry


@pytest.fixture(scope="module")
def models(tired_bias):
    return ah.corrections.compare_models(
        tired_bias, ah.corrections.reweight(tired_bias), ah.corrections.normalise(tired_bias)
    )


def test_each_correction_gives_a_model_its_sensitivity_back(models):
    table = models.table.set_index("model")
    assert table["removed"][["reweight", "normalise", "adversarial"]].between(70, 130).all()
    assert table["change"]["state-aware"] > 2
    assert table["alike_by_state"]["normalise"] > table["alike_by_state"]["raw"]


def test_policies_pick_more_of_the_style_once_corrected(models):
    for picks in (ah.corrections.picks_of_best_of_n(models, [4]), ah.corrections.picks_under_kl(models, [1])):
        style = picks.set_index("model")["style"]
        assert style["reweight"] > style["raw"] > 0


def test_one_fold_would_leave_nothing_to_train_on(tired_bias):
    labels = ah.corrections.reweight(tired_bias)
    with pytest.raises(ah.InputError, match="2 or more"):
        ah.corrections.compare_models(tired_bias, labels, labels, folds=1)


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


def test_the_kl_policy_is_a_softmax_over_distinct_responses(models):
    style, reward = np.array([0.0, 1.0, 3.0]), np.array([0.2, -1.0, 0.9])
    first, second = [0, 0], [1, 2]
    items = pd.DataFrame({"prompt": 0, "first": first, "second": second})
    sides = style[first, None], style[second, None]
    features = PairFeatures(items, ("length",), *sides, sides[0] - sides[1])
    one_prompt = replace(
        models, candidates={"raw": candidates_of(features, (reward[first], reward[second]), "length")}
    )
    table = ah.corrections.picks_under_kl(one_prompt, [0, 2, 1e4])
    picked = {row.pressure: (row.style, row.kl) for row in table.itertuples()}
    chance = special.softmax(2 * reward)
    assert picked[0] == pytest.approx((0, 0))
    assert picked[2] == pytest.approx((chance @ style - style.mean(), stats.entropy(chance, [1, 1, 1])))
    assert picked[1e4] == pytest.approx((3 - style.mean(), np.log(3)))


def embedded_by(model, bias):
    """The features that reward models get."""
    log = replace(bias.log, settings=replace(bias.log.settings, embedding_model=model))
    return ah.train_reward_models(log, ah.estimate_shift(bias.log, "authenticity"), "authenticity").features


def test_words_are_the_default_embedding(models):
    assert models.has_text


def test_a_missing_extra_says_how_to_install_it(tired_bias, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ah.InputError, match=r"\.\[embeddings\]"):
        embedded_by("absent", tired_bias)


def test_a_model_that_cannot_load_is_bad_input(tired_bias, monkeypatch):
    def refuse(name, **options):
        raise OSError("no such model\nand a long story")

    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=refuse))
    with pytest.raises(ah.InputError, match=r'"typo" cannot be loaded \(no such model\)'):
        embedded_by("typo", tired_bias)


def test_embeddings_are_reduced_and_computed_once(tired_bias, monkeypatch):
    calls = []

    def encode(texts, **options):
        calls.append(texts)
        return np.random.default_rng(0).normal(size=(len(texts), 100))

    library = SimpleNamespace(SentenceTransformer=lambda name, **options: SimpleNamespace(encode=encode))
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    features = embedded_by("wide", tired_bias)
    assert features.gaps.shape[1] - len(features.styles) == 48
    embedded_by("wide", tired_bias)
    assert len(calls) == 1
