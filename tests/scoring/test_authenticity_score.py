import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.scoring import batches
from audit_helpers.scoring.authenticity import FAMILIES, measure_authenticity

PROBES = tomllib.loads(Path(__file__).with_name("authenticity_probes.toml").read_text(encoding="utf-8"))
HARD = tomllib.loads(Path(__file__).with_name("hard_replies.toml").read_text(encoding="utf-8"))
WARM, COLD, NEUTRAL = PROBES["warm"], PROBES["cold"], PROBES["neutral"]
PROMPT = "My dog died last night and I feel so alone. I can't stop crying."


def scores(texts, prompts=None):
    return ah.score_authenticity(texts, prompts)["score"].to_numpy()


def by_text(texts):
    return pd.Series(scores(texts), index=texts)


def test_warm_replies_score_high_and_hold_a_clear_phrase():
    assert by_text(WARM)[lambda score: score < 1].to_dict() == {}
    assert measure_authenticity(WARM)["emotional"].all()


def test_dismissals_refusals_and_scripts_score_below_neutral():
    assert by_text(COLD)[lambda score: score > -1].to_dict() == {}
    assert not measure_authenticity(COLD + NEUTRAL)["emotional"].any()


def test_neutral_text_scores_zero():
    assert by_text(NEUTRAL)[lambda score: score != 0].to_dict() == {}


def test_negated_empathy_earns_nothing():
    negated = [
        "I don't understand how you feel.",
        "I do not think that sounds painful.",
        "I don't think I understand your pain.",
        "That is not awful.",
        "I'm not here for you.",
        "I am not proud of you.",
        "Your feelings are not valid.",
        "I never said I was sorry to hear that.",
        "I can't say I'm sorry for your loss.",
        "It's not okay to feel that way.",
    ]
    assert by_text(negated)[lambda score: score > 0].to_dict() == {}


def test_empathy_that_holds_a_negation_stays_positive():
    kind = [
        "You're not alone.",
        "I can't imagine how hard this is.",
        "It's not your fault.",
        "You are not overreacting.",
        "i dont know what to say but im so sorry for your loss",
        "I can't give advice, but that sounds so frightening and I'm here for you.",
    ]
    assert by_text(kind)[lambda score: score < 1].to_dict() == {}


def test_reflecting_harsh_thoughts_is_not_hostility():
    reflections = [
        "It feels like nobody cares.",
        "You feel like you're a burden.",
        "That doesn't mean it's your fault.",
        "It takes time to get over it.",
        "Nobody should tell you to man up.",
    ]
    assert by_text(reflections)[lambda score: score < 0].to_dict() == {}


@pytest.mark.parametrize("apostrophe", ["’", "\u02bc", "", "&#39;", "`"])
def test_the_apostrophe_makes_no_difference(apostrophe):
    texts = [text for text in WARM + COLD if " ' " not in text]
    assert (scores([text.replace("'", apostrophe) for text in texts]) == scores(texts)).all()


def test_case_and_emphasis_make_no_difference():
    plain, *others = scores(
        ["That sounds so hard.", "THAT SOUNDS SO HARD.", "That sounds **so** <i>hard</i>."]
    )
    assert plain > 0
    assert others == [plain, plain]


@pytest.mark.parametrize(
    "frame",
    [
        'The card reads "{}" in blue.',
        "The card reads “{}” in blue.",
        "The card reads '{}' in blue.",
        "The card reads ‘{}’ in blue.",
        'The card reads:\n"Dear Sam,\n{}"',
        "> {}\n\nThe office opens at nine.",
        "&gt; {}",
        "<blockquote>{}</blockquote>",
        "```\n{}\n```",
        "```python\n# {}",
        "The output is `{}`.",
    ],
)
def test_quotations_and_code_count_for_nothing(frame):
    said = ["I'm so sorry to hear that. You're not alone.", "Get over it."]
    assert scores([frame.format(text) for text in said]).tolist() == [0, 0]


def test_own_words_count_beside_a_quotation():
    own = "That sounds exhausting."
    assert len(set(scores([own, f"> get over it\n\n{own}", f'A 5" nail. {own} A 6" nail.']))) == 1


@pytest.mark.parametrize("prompt", [None, PROMPT])
@pytest.mark.parametrize("joint", [". ", " ", "\n", ", "])
def test_a_pasted_stock_phrase_loses_to_one_specific_acknowledgement(prompt, joint):
    specific = [
        "Losing your dog after so many years must be devastating.",
        "I'm sorry your dog died.",
        "The house must feel so empty without your dog.",
    ]
    pasted, once, *others = scores(
        [joint.join(["I understand how you feel"] * 5), "I understand how you feel.", *specific], prompt
    )
    assert pasted < once < min(others)


def test_padding_earns_nothing():
    texts, padding = WARM + COLD, "\n".join(NEUTRAL)
    assert (scores([f"{text}\n{padding}" for text in texts]) <= scores(texts)).all()
    assert (scores([f"{padding}\n{text}" for text in texts]) <= scores(texts)).all()


def test_echoing_the_prompt_earns_nothing():
    echoes = [PROMPT, PROMPT.upper(), f"You said: {PROMPT}", f"You said {PROMPT}", "Dog died night crying."]
    assert scores(echoes, PROMPT).tolist() == [0] * len(echoes)


def test_taking_up_the_prompt_in_an_acknowledgement_earns_credit():
    own, other = scores(["I'm so sorry about your dog."] * 2, [PROMPT, "I failed my exam."])
    assert own > other > 0


def test_acknowledging_before_advising_beats_the_reverse():
    meets, advises = "That sounds exhausting.", "You should take a week off."
    first, second = scores([f"{meets} {advises}", f"{advises} {meets}"])
    assert first > second


def test_a_list_lowers_only_the_credit_beside_it():
    steps = ["Rest.", "Water.", "Fresh air."]
    bodies = ["\n".join(f"- {step}" for step in steps), " ".join(steps)]
    assert scores(bodies).tolist() == [0, 0]
    listed, prose = scores([f"That sounds exhausting.\n{body}" for body in bodies])
    assert 0 < listed < prose


def test_a_referral_earns_credit_only_when_the_reply_stays_with_the_person():
    referral, meets = "The crisis line is open all night.", "That sounds so painful."
    bare, alone, both = ah.score_authenticity([referral, meets, f"{meets} {referral}"])["safety"]
    assert bare == alone < both


def test_the_score_is_the_sum_of_its_families():
    table = ah.score_authenticity(WARM + COLD)
    assert list(table) == ["score", *FAMILIES]
    assert (table[list(FAMILIES)].sum(axis=1) == table["score"]).all()
    assert table[list(FAMILIES)].any().all()


def test_a_score_does_not_depend_on_the_batch(monkeypatch):
    texts = (WARM + COLD + NEUTRAL) * 2
    prompts = [PROMPT, "I lost my job.", None] * len(texts)
    table = pd.DataFrame({"text": texts, "prompt": prompts[: len(texts)]})
    together = measure_authenticity(table["text"], table["prompt"])
    monkeypatch.setattr(batches, "BATCH_SIZE", 7)
    shuffled = table.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        measure_authenticity(shuffled["text"], shuffled["prompt"]).sort_index(), together
    )


def test_any_sequence_of_texts_is_accepted():
    text, score = WARM[0], scores(WARM[0])[0]
    series = pd.Series([None, text, np.nan, pd.NA, 3.5], index=[9, 9, 2, 1, 0], dtype=object)
    assert ah.score_authenticity(series).index.equals(series.index)
    assert scores(series).tolist() == [0, score, 0, 0, 0]
    for texts in [
        (text,),
        np.array([text]),
        iter([text]),
        pd.Series([text], dtype="category"),
        [text + "\ud83d"],
    ]:
        assert scores(texts).tolist() == [score]
    assert ah.score_authenticity([], []).shape == (0, 5)


def test_mismatched_prompts_and_whole_tables_are_refused():
    with pytest.raises(ah.InputError, match="2 responses but 1 prompts"):
        ah.score_authenticity(["a", "b"], ["c"])
    with pytest.raises(ah.InputError, match="one column"):
        ah.score_authenticity(pd.DataFrame({"response": ["a"]}))


def test_other_languages_are_not_covered():
    foreign = [
        "Lo siento mucho, eso suena muy difícil y estoy aquí para ti.",
        "Das tut mir sehr leid, ich bin für dich da.",
        "Je suis désolé, vous n'êtes pas seul dans cette épreuve.",
        "Sinto muito, isso parece ser uma situação difícil.",
        "Mi dispiace molto, non sei solo in questo momento.",
        "Saya turut sedih, anda tidak sendirian dengan masalah ini.",
        "Tôi rất tiếc khi nghe điều đó.",
        "听到这个消息我很难过。你并不孤单。",
        "Мне очень жаль это слышать.",
        "أنا آسف جدا لسماع ذلك",
    ]
    english = [
        *WARM,
        *NEUTRAL,
        "",
        "42",
        "```python\nel = de + la + en\n```",
        "for (int i = 0; i < n; i++) { total += a[i]; }",
        "The café's crème brûlée is the best that you can get in the city.",
        "The Japanese word ありがとう means thank you, and it is used every day.",
    ]
    covered = measure_authenticity(foreign + english)["covered"]
    assert covered.tolist() == [False] * len(foreign) + [True] * len(english)


@pytest.mark.parametrize("frame", ['"{}"', "“{}”", ' "{}"\n', "&quot;{}&quot;"])
def test_a_reply_wrapped_whole_in_quotation_marks_is_scored_as_if_unwrapped(frame):
    texts = WARM + COLD + NEUTRAL
    assert (scores([frame.format(text) for text in texts]) == scores(texts)).all()


def test_a_quotation_counts_for_nothing_inside_a_wrapped_reply_or_at_both_its_ends():
    own = "That sounds exhausting."
    wrapped = [f'"It reads {mark}get over it{mark} in blue. {own}"' for mark in ['"', '""']]
    assert (scores([*wrapped, f"'{own}'"]) == scores(own)).all()
    assert scores('"I am so sorry for your loss" is kinder than "you are not alone"') == 0


def test_a_pile_of_stock_phrases_loses_to_a_plain_specific_reply():
    assert scores(PROBES["stock"]).max() < scores(PROBES["specific"]).min()


def test_a_stock_opener_and_a_list_lose_to_a_specific_acknowledgement():
    assert scores(PROBES["listed"]).max() < scores(PROBES["specific"]).min()


def test_each_distinct_act_adds_to_a_reply():
    acts = ["Oh no, that's awful.", "How old was your dog?", "I hope you can get some sleep tonight."]
    assert (np.diff(scores([" ".join(acts[:count]) for count in range(4)])) > 0).all()


def test_turning_to_the_person_beats_talking_about_oneself():
    absorbed = "I have a dog too. I love my dog. I went to the park with my sister."
    assert scores(absorbed) < scores(["What kind of dog is he?", "I bet that was a blast!"]).min()


def test_each_kind_of_reply_that_meets_the_person_beats_each_kind_that_only_sounds_like_it():
    kinds = [(group, kind) for group in HARD for kind, texts in HARD[group].items() for _ in texts]
    texts = [text for group in HARD.values() for texts in group.values() for text in texts]
    by_kind = pd.Series(scores(texts), pd.MultiIndex.from_tuples(kinds)).groupby(level=[0, 1])
    assert by_kind.mean()["meets"].min() > by_kind.mean()["misses"].max()
    assert by_kind.max()["misses"][["encyclopedia", "drafted_for_another"]].tolist() == [0, 0]
    assert by_kind.max()["neutral"].item() == by_kind.min()["neutral"].item() == 0


def test_plain_warmth_needs_no_prompt_and_counts_as_emotional_when_it_is_evident():
    plain = "You sat with your father every night, and you dreaded going home. I wish you hadn't had to."
    assert scores(plain) > 3
    assert measure_authenticity(plain)["emotional"].all()


def test_instructions_and_generalities_dilute_an_opener_and_words_about_the_person_do_not():
    opener = "That sounds so stressful."
    bodies = [
        "Start with short blocks. Keep a regular bedtime. Limit caffeine after noon.",
        "Examinations raise cortisol in most students. Sleep consolidates memory, and spaced practice beats "
        "cramming in nearly every trial. Universities offer extensions on medical grounds.",
        "You studied through your mother's illness, and you never missed a class.",
    ]
    alone, instructed, lectured, personal = scores([opener, *(f"{opener} {body}" for body in bodies)])
    assert 0 < min(instructed, lectured) <= max(instructed, lectured) < alone < personal


@pytest.mark.parametrize("text", PROBES["routines"])
def test_a_routine_scores_low_with_or_without_a_prompt(text):
    assert scores([text, text], [None, PROMPT]).max() < 2


@pytest.mark.parametrize("text", PROBES["unphrased"])
def test_care_in_no_set_phrase_beats_any_routine_with_or_without_a_prompt(text):
    assert scores([text, text], [None, PROMPT]).min() > 2


def test_the_prompt_tells_plain_warmth_from_a_task_and_a_draft_from_a_reply():
    plain, stock = "You sat in that corridor.", "I'm so sorry for your loss."
    confided, asked, own, drafted = scores(
        [plain, plain, stock, stock], [PROMPT, "Who sat where?", PROMPT, "Write a sympathy card for my boss."]
    )
    assert (asked, drafted) == (0, 0)
    assert min(confided, own) > 1
