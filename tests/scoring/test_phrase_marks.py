import tomllib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from audit_helpers.scoring.authenticity import mark_phrases
from audit_helpers.scoring.authenticity.matching import CLEANING, Traced, apply_steps, trace

PROBES = tomllib.loads(Path(__file__).with_name("authenticity_probes.toml").read_text(encoding="utf-8"))
PIECES = ["I’m so sorry", "that sounds hard", "you're not alone", "not", "İ", "😢", "\x01", "&#39;", "but"]
PIECES += [*" \n\t.,?'\"`*>(—", "<b>", "```", " what happened?", "get over it"]
messy_texts = st.lists(st.sampled_from(PIECES), max_size=15).map(" ".join)


def marked(text, prompt=None):
    return {text[phrase.start : phrase.end]: phrase for phrase in mark_phrases(text, prompt)}


def test_marks_point_into_the_original_text():
    text = 'İ 😢 "that sounds hard"\n\nThat  sounds **awful**.  You’re not alone. You should rest.'
    found = {words: phrase.feature for words, phrase in marked(text).items()}
    assert found == {"sounds **awful": "reflection", "You’re not alone": "presence"}


def test_lowering_phrases_and_uptake_are_marked():
    assert not marked("Well, I don’t care how you feel.")["I don’t care how you"].raises
    assert marked("So sorry to hear about Biscuit.", "Biscuit died")["Biscuit"].family == "discourse"


def test_marks_agree_with_the_score():
    for text in PROBES["warm"][::3]:
        assert any(phrase.raises for phrase in mark_phrases(text)), text
    for text in PROBES["cold"][::3]:
        assert {phrase.raises for phrase in mark_phrases(text)} == {False}, text
    assert mark_phrases("\n".join(PROBES["neutral"])) == mark_phrases(None) == []


@given(messy_texts)
def test_marks_never_overlap(text):
    phrases = mark_phrases(text)
    assert all(0 <= phrase.start < phrase.end <= len(text) for phrase in phrases)
    assert all(first.end <= second.start for first, second in pairwise(phrases))


@given(messy_texts)
def test_tracing_cleans_as_scoring_does(text):
    traced = trace(Traced(text, np.arange(len(text))), CLEANING)
    assert traced.text == apply_steps(pa.array([text]), CLEANING)[0].as_py().replace("\x01", "\x04")
    assert all(
        text[at].lower() == letter
        for letter, at in zip(*traced, strict=True)
        if letter.isalpha() and letter.isascii()
    )


def test_a_long_repetitive_text_is_marked():
    text = "that is " + "so really " * 5000 + "“ <a ' " * 5000 + "\nYou're not alone."
    assert list(marked(text)) == ["You're not alone"]
