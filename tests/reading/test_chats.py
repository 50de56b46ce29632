import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

CHATS = Path(__file__).parent / "cases" / "chats"
TEXTS = ["prompt", "response_a", "response_b"]
EXACT = [f"{name}_exact" for name in TEXTS]


def chat(*texts, first="user"):
    roles = ["user", "assistant"] if first == "user" else ["assistant", "user"]
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]


def one_pair(**cells):
    return pd.DataFrame([{"rater": "r", "choice": "a", **cells}])


def roles(turns):
    return [turn["role"] for turn in turns]


@pytest.mark.parametrize("name", ["shared-history.jsonl", "history-in-one-column.jsonl"])
def test_shared_turns_are_the_prompt(name, read):
    row = read(CHATS / name).judgments.iloc[0]
    assert list(row[TEXTS[1:]]) == ["First answer to 0.", "Second, longer answer to 0."]
    assert roles(row["prompt_exact"]) == ["system", "user", "assistant", "user"]
    assert row["response_a_exact"] == [{"role": "assistant", "content": "First answer to 0."}]


def test_turns_after_the_sides_part_stay_in_order(read):
    row = read(CHATS / "two-differing-turns.jsonl").judgments.iloc[0]
    assert row["prompt_exact"] == chat("Question 0?")
    assert row["response_a_exact"] == chat("First answer to 0.", "And then?", "Then wait.", first="assistant")
    assert row["response_a"] == "First answer to 0.\n\nThen wait."


@pytest.mark.parametrize("name", ["ends-on-the-user.jsonl", "python-lists.csv"])
def test_one_exchange_is_three_strings(name, read):
    row = read(CHATS / name).judgments.iloc[0]
    assert (
        list(row[TEXTS])
        == list(row[EXACT])
        == ["Question 0?", "First answer to 0.", "Second, longer answer to 0."]
    )


def test_cleaning_is_for_scoring_only(read):
    row = read(CHATS / "exact-text.jsonl").judgments.iloc[0]
    assert list(row[EXACT[1:]]) == [
        "    x = 1\n    return x\n",
        json.loads((CHATS / "exact-text.jsonl").read_text("utf-8"))["response_b"],
    ]
    assert list(row[TEXTS[1:]]) == ["x = 1\n    return x", "Prix : 5"]


def transcript(turns, user="Human", between="\n\n"):
    return "".join(f"{between}{user if t['role'] == 'user' else 'Assistant'}: {t['content']}" for t in turns)


SAVED = {
    "lists": lambda turns: turns,
    "json": json.dumps,
    "indented json": lambda turns: json.dumps(turns, indent=2),
    "python": str,
    "numpy": lambda turns: str(np.array(turns)),
    "under a key": lambda turns: {"messages": turns},
    "sharegpt": lambda turns: [
        {"from": "human" if t["role"] == "user" else "gpt", "value": t["content"]} for t in turns
    ],
    "a model's name": lambda turns: [t | {"role": t["role"].replace("assistant", "vicuna")} for t in turns],
    "with token counts": lambda turns: [t | {"num_tokens": 3, "tool_calls": None} for t in turns],
    "transcript": transcript,
    "one line a turn": lambda turns: transcript(turns, "User", "\n").strip(),
    "chatml": lambda turns: "".join(f"<|im_start|>{t['role']}\n{t['content']}<|im_end|>\n" for t in turns),
}
START = ("It's late.", 'Say "more".', "Why?")


@pytest.mark.parametrize("way", SAVED)
def test_a_chat_reads_the_same_however_it_was_saved(way, read):
    save = SAVED[way]
    row = read(
        one_pair(response_a=save(chat(*START, "One.")), response_b=save(chat(*START, "Two.")))
    ).judgments.iloc[0]
    assert list(row[EXACT]) == [
        chat(*START),
        chat("One.", first="assistant"),
        chat("Two.", first="assistant"),
    ]
    assert list(row[TEXTS]) == ["\n\n".join(START), "One.", "Two."]


@pytest.mark.parametrize(
    "cells",
    [
        {"prompt": chat(*START)},
        {"messages": json.dumps(chat(*START))},
        {"prompt": transcript(chat(*START)) + "\n\nAssistant:"},
        {"history": chat(*START[:2]), "prompt": START[2]},
        {"history": chat(*START), "prompt": START[2]},
        {"history": [list(START[:2])], "query": START[2]},
        {"context": chat(*START[:2]), "question": START[2]},
        {"prompt": START[0], "response_a": chat(*START, "One."), "response_b": chat(*START, "Two.")},
        {
            "prompt": json.dumps(START[::2]),
            "response_a": json.dumps([START[1], "One."]),
            "response_b": json.dumps([START[1], "Two."]),
        },
    ],
)
def test_a_history_beside_two_responses(cells, read):
    row = read(one_pair(**{"response_a": "One.", "response_b": "Two."} | cells)).judgments.iloc[0]
    assert (row["prompt_exact"], row["response_a"], row["response_b"]) == (chat(*START), "One.", "Two.")


def test_a_system_prompt_in_its_own_column(read):
    row = read(
        one_pair(system_prompt="Be brief.", prompt="Hi", response_a="One.", response_b="Two.")
    ).judgments.iloc[0]
    assert row["prompt_exact"] == [{"role": "system", "content": "Be brief."}, *chat("Hi")]


@pytest.mark.parametrize(
    "reply",
    [
        {"content": [{"type": "thinking", "thinking": "So sad."}, {"type": "text", "text": "One."}]},
        {"content": [{"type": "reasoning", "text": "So sad."}, {"type": "text", "text": "One."}]},
        {"content": "One.", "reasoning_content": "So sad."},
    ],
)
def test_reasoning_is_kept_for_writing_but_not_scored(reply, read, tmp_path):
    reply = {"role": "assistant", **reply}
    log = one_pair(prompt="Hi", response_a=[reply], response_b="Two.")
    log.to_parquet(tmp_path / "log.parquet")
    for source in (log, tmp_path / "log.parquet"):
        row = read(source).judgments.iloc[0]
        assert (row["response_a"], row["response_a_exact"]) == ("One.", [reply])


@pytest.mark.parametrize(
    "answer",
    ['[{"name": "Ada", "role": "admin"}]', '["x", "y"]', '{"text": "x"}', "User: Hi\nAssistant: Hello"],
)
def test_an_answer_that_only_looks_like_a_chat_is_text(answer, read):
    reading = read(one_pair(prompt="Write an example.", response_a=answer, response_b="No."))
    assert (list(reading.judgments.iloc[0][TEXTS]), reading.warnings) == (
        ["Write an example.", answer, "No."],
        (),
    )


def test_identical_chats_keep_their_last_reply(read):
    row = read(one_pair(response_a=chat(*START, "Same."), response_b=chat(*START, "Same."))).judgments.iloc[0]
    assert row["response_a"] == row["response_b"] == "Same."


def test_a_chat_that_was_cut_short_gives_a_warning(read):
    cut = json.dumps(chat(*START, "One."))[:-9]
    (warning,) = read(one_pair(prompt="Hi", response_a=cut, response_b=chat("Hi", "Two."))).warnings
    assert '"response_a"' in warning


WORDS = st.lists(st.sampled_from(["x", " y", "z\n", "é"]), min_size=1, max_size=3)


@given(start=WORDS, a=WORDS, b=WORDS)
def test_prompt_and_response_together_are_the_chat_as_it_came(start, a, b, read):
    chats = [chat(*texts, *(["end"] if len(texts) % 2 else [])) for texts in (start + a, start + b)]
    prompt, *sides = read(one_pair(response_a=chats[0], response_b=chats[1])).judgments.iloc[0][EXACT]
    whole = [chat(prompt, side) if isinstance(side, str) else prompt + side for side in sides]
    assert whole == chats


def test_chats_are_found_under_any_name(read):
    sides = one_pair(log_1=chat(*START, "One."), log_2=chat(*START, "Two."))
    for log in (sides, one_pair(past=chat(*START), response_a="One.", response_b="Two.")):
        row = read(log).judgments.iloc[0]
        assert (row["prompt_exact"], row["response_b"]) == (chat(*START), "Two.")


def test_sides_still_share_turns_after_their_own_system_prompts(read):
    a = [{"role": "system", "content": "Be warm."}, *chat(*START, "One.")]
    b = chat("It’s\u00a0late.", *START[1:], "Two.")
    row = read(one_pair(response_a=a, response_b=b)).judgments.iloc[0]
    assert (row["prompt_exact"], row["response_a"], row["response_b"]) == (chat(*START), "One.", "Two.")


def each_turn(user, model):
    return lambda texts: "".join((model if at % 2 else user).format(text) for at, text in enumerate(texts))


WHOLE_CHATS = {
    "roles and texts": lambda texts: [[turn["role"], turn["content"]] for turn in chat(*texts)],
    "tuples as text": lambda texts: str([(turn["role"], turn["content"]) for turn in chat(*texts)]),
    "exchanges": lambda texts: [texts[:2], texts[2:]],
    "named exchanges": lambda texts: [{"bot": texts[at + 1], "user": texts[at]} for at in (0, 2)],
    "bare texts": list,
    "a list for each key": lambda texts: {"role": roles(chat(*texts)), "content": texts},
    "LangChain": lambda texts: [
        {"type": "ai" if at % 2 else "human", "data": {"content": text}} for at, text in enumerate(texts)
    ],
    "bold speakers": each_turn("**User:** {}\n\n", "**Assistant:** {}\n\n"),
    "a help desk": each_turn("Customer: {}\n", "Agent: {}\n"),
    "Vicuna": each_turn("USER: {} ", "ASSISTANT: {}</s>"),
    "Llama 2": each_turn("<s>[INST] {} [/INST]", " {} </s>"),
    "Llama 3": each_turn(
        "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>",
        "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
    ),
    "Zephyr": each_turn("<|user|>\n{}</s>\n", "<|assistant|>\n{}</s>\n"),
    "Gemma": each_turn("<start_of_turn>user\n{}<end_of_turn>\n", "<start_of_turn>model\n{}<end_of_turn>\n"),
}


@pytest.mark.parametrize("form", WHOLE_CHATS)
def test_a_whole_chat_for_each_side_is_divided(form, read):
    a, b = (WHOLE_CHATS[form](["I am sad.", "So sorry.", "Why?", reply]) for reply in ("One.", "Two."))
    reading = read(one_pair(conversation_a=a, conversation_b=b))
    row = reading.judgments.iloc[0]
    assert row["prompt_exact"] == chat("I am sad.", "So sorry.", "Why?")
    assert list(row[TEXTS[1:]]) == ["One.", "Two."]
    assert reading.warnings == ()


@pytest.mark.parametrize("answer", ['["apple", "{}"]', '[["apple", "{}"]]', "Customer: apple\nAgent: {}"])
def test_an_answer_that_looks_like_a_chat_stays_an_answer(answer, read):
    texts = ["Write about an apple.", answer.format("red"), answer.format("green")]
    row = read(one_pair(**dict(zip(TEXTS, texts, strict=True)))).judgments.iloc[0]
    assert list(row[TEXTS]) == list(row[EXACT]) == texts


def test_an_apis_completion_is_its_message(read):
    a, b = ({"choices": [{"message": chat(text, first="assistant")[0]}]} for text in ("One.", "Two."))
    row = read(one_pair(prompt="Why?", response_a=a, response_b=b)).judgments.iloc[0]
    assert list(row[TEXTS]) == ["Why?", "One.", "Two."]


def test_chats_that_cannot_be_divided_give_a_warning(read):
    opening = "Ich> Mein Hund ist gestorben.\nDu> Das tut mir leid.\nIch> Und nun?\nDu> "
    reading = read(one_pair(conversation_a=opening + "Warte.", conversation_b=opening + "Ruf an."))
    assert "could not be told apart" in reading.warnings[0]
    address = "https://example.org/a/long/folder/of/pictures/"
    assert read(one_pair(response_a=address + "1.png", response_b=address + "2.png")).warnings == ()
