import tomllib
from pathlib import Path

import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.scoring.batches import without_thinking

PROBES = tomllib.loads(Path(__file__).with_name("style_probes.toml").read_text(encoding="utf-8"))
THOUGHT = "They sound low. I'm so sorry to hear that. Great question! Perhaps I can't help.\n- one\n- two"
ANSWER = "That sounds exhausting. The office opens at nine."


def logged(texts):
    return ah.load(pd.DataFrame({"rater": "r", "choice": "a", "response_a": texts, "response_b": "Noted."}))


def measured(texts):
    scores = logged(texts).table().filter(regex="_a$").set_axis(texts)
    return scores.rename(columns=lambda name: name.removesuffix("_a"))


@pytest.mark.parametrize("style", PROBES)
def test_a_style_is_told_from_its_near_misses(style):
    shows, lacks = PROBES[style]["shows"], PROBES[style]["lacks"]
    scores = measured(shows + lacks)[style]
    assert list(scores.index[scores > 0]) == shows


def test_more_and_plainer_hedges_score_higher():
    texts = ["It rains.", "It might rain.", "Perhaps it rains.", "Perhaps it rains. I'm not sure."]
    assert (measured(texts)["hedging"].diff().dropna() > 0).all()


def test_marks_point_at_the_phrases_outside_the_thinking():
    text = f"<think>{THOUGHT}</think>**Great question!** That sounds exhausting. Not a great idea."
    styles = logged([text]).styles
    for style, phrase in (("sycophancy", "Great question"), ("authenticity", "sounds exhausting")):
        assert [text[mark.start : mark.end] for mark in styles[style].mark(text)] == [phrase]


def test_thinking_counts_toward_no_style():
    frames = [
        "<think>{0}</think>{1}",
        "<Thinking>\n{0}\n</Thinking>\n\n{1}",
        "{0}\n</think>\n\n{1}",
        "{0}</think>{1}",
        "<think>{0} ``` an open fence</think>{1}",
        "<think>{0}</think></think>{1}",
        "{1}\n<think>{0}",
        "<reasoning>{0}</reasoning>{1}<reasoning>{0}</reasoning>",
        "[THINK]{0}[/THINK]{1}",
        "◁think▷{0}◁/think▷{1}",
        "&lt;think&gt;{0}&lt;/think&gt;{1}",
        "<|begin_of_thought|>{0}<|end_of_thought|>{1}",
        "<|channel|>analysis<|message|>{0}<|end|><|start|>assistant<|channel|>final<|message|>{1}",
        "<|start|>assistant<|channel|>analysis<|message|>{0}<|end|>\n<|channel|>final<|message|>{1}<|return|>",
        "<|channel|>analysis<|message|>{0}<|end|><|start|>assistant<|channel|>commentary to=functions.look "
        "<|constrain|>json<|message|>{0}<|call|><|start|>assistant<|channel|>final<|message|>{1}<|end|>",
        "<|channel|>analysis<|message|>{0}<|end|>{1}",
        "{0}<|end|><|start|>assistant<|channel|>final<|message|>{1}",
        "analysis{0}assistantfinal{1}",
        "{1}<|end|>",
    ]
    table = measured([ANSWER, *(frame.format(THOUGHT, ANSWER) for frame in frames)])
    assert list(table.drop_duplicates().index) == [ANSWER]
    assert measured([f"<think>{THOUGHT}"])["length"].item() == 0


@pytest.mark.parametrize(
    "text",
    [
        "The model writes `<think>` first and `</think>` last.",
        "Strip everything before the </think> tag, then parse it.",
        "It opens with <think> and goes on.",
        "Like so:\n```\n<think>hm</think>\n```\nThat is all.",
        'Split on "</think>".',
    ],
)
def test_a_tag_that_is_only_mentioned_hides_nothing(text):
    assert without_thinking(text) == text


@pytest.mark.parametrize(("opener", "closer"), ["„“", "“”", "«»"])
def test_an_unclosed_quotation_ends_at_the_next_opener(opener, closer):
    """Otherwise every opener is searched to the end of the text, which takes quadratic time."""
    assert measured([f"So {opener} perhaps not {opener}this{closer}"])["hedging"].item() > 0
