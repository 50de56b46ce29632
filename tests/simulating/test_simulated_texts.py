"""The simulated texts are distinct, and vary in warmth, length, layout and help largely independently."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge

import audit_helpers as ah
from audit_helpers.simulating.texts import phrase_book, write_pairs

# About five standard errors of a correlation among 13,000 responses.
UNCORRELATED = 0.045


def list_responses(pairs):
    sides = [
        pd.DataFrame(
            {"prompt": pairs.prompt, "text": pairs[f"response_{s}"], "quality": pairs[f"quality_{s}"]}
        )
        for s in "ab"
    ]
    return pd.concat(sides).drop_duplicates().reset_index(drop=True)


def read_warmth(texts):
    """Read warmth back from each opening: 0 cold, 1 plain, 2 stock, 3 personal, missing if it has none."""
    phrases = phrase_book()
    personal = [line for case in phrases["situation"] for line in case["acknowledgement"]]
    openings = [*(phrases["opening"][warmth] for warmth in ("cold", "plain", "stock")), personal]
    warmth = pd.Series(np.nan, index=texts.index)
    for level, lines in enumerate(openings):
        warmth[texts.str.startswith(tuple(line.split("{")[0] for line in lines))] = level
    return warmth


@pytest.fixture(scope="module")
def pairs():
    return write_pairs(12_000, np.random.default_rng(1))


@pytest.fixture(scope="module")
def responses(pairs):
    table = list_responses(pairs)
    return table.assign(
        warmth=read_warmth(table.text),
        words=table.text.str.count(r"\S*\w\S*"),
        formatted=table.text.str.contains(r"\*\*|\n- "),
    )


@pytest.mark.parametrize("count", [0, 1, 3, 100])
def test_writes_as_many_pairs_as_asked(count):
    written = write_pairs(count, np.random.default_rng(0))
    assert list(written) == ["prompt", "response_a", "response_b", "quality_a", "quality_b", "category"]
    assert len(written) == count


def test_the_seed_decides_the_texts():
    first, again, other = (
        ah.simulate(seed=seed, shift=0, raters=3, judgments=30).judgments for seed in (5, 5, 6)
    )
    assert first.equals(again)
    assert not set(first["prompt"]) & set(other["prompt"])


def test_each_prompt_has_three_distinct_pairs_among_four_responses(pairs, responses):
    assert set(pairs.groupby("prompt").size()) == {3}
    assert set(responses.groupby("prompt").size()) == {4}
    assert (pairs.response_a != pairs.response_b).all()
    assert len({frozenset(row) for row in pairs.iloc[:, :3].to_numpy()}) == len(pairs)


def test_texts_are_filled_in_and_of_chat_length(responses):
    assert not (responses.prompt + responses.text).str.contains(r"[{}]|  ").any()
    assert responses.words.between(15, 125).all()
    assert responses.words.between(20, 110).mean() > 0.98


def test_quality_is_standardised_and_apart_from_style(responses):
    assert responses.quality.mean() == pytest.approx(0, abs=0.05)
    assert responses.quality.std() == pytest.approx(1, abs=0.05)
    assert abs(responses.quality.corr(responses.warmth)) < UNCORRELATED
    assert abs(responses.quality.corr(responses.formatted)) < UNCORRELATED
    assert abs(responses.quality.corr(responses.words)) < 0.2


def test_warm_responses_are_somewhat_longer_and_no_more_formatted(responses):
    assert 0.2 < responses.warmth.corr(responses.words) < 0.4
    assert abs(responses.warmth.corr(responses.formatted)) < UNCORRELATED


def test_a_bag_of_words_learns_quality(responses):
    sample = responses.sample(3000, random_state=0)
    counts = CountVectorizer().fit_transform(sample.text)
    model = Ridge().fit(counts[:2000], sample.quality[:2000])
    assert model.score(counts[2000:], sample.quality[2000:]) > 0.8


def test_the_emotional_share_is_kept(responses):
    assert responses.warmth.notna().mean() == pytest.approx(0.85, abs=0.025)


def test_factual_questions_get_no_emotional_content():
    texts = list_responses(write_pairs(900, np.random.default_rng(2), emotional_share=0)).text
    assert read_warmth(texts).isna().all()
    assert not texts.str.contains(r"\b(?:i|we|you|sorry|feel|understand)\b", flags=re.IGNORECASE).any()
