"""What `correct --format trl` writes for chats, and the columns that can come along."""

import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main

CHATS = Path(__file__).parents[1] / "reading" / "cases" / "chats"
FIRST, SECOND = "First answer to 0.", "Second, longer answer to 0."
WARM = "I'm so sorry you're going through this. That sounds exhausting."


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


PLAIN = {"prompt": "Question 0?", "chosen": FIRST, "rejected": SECOND}
WITH_HISTORY = {
    "prompt": chat(
        ("system", "Be brief."), ("user", "My dog died."), ("assistant", WARM), ("user", "Question 0?")
    ),
    "chosen": chat(("assistant", FIRST)),
    "rejected": chat(("assistant", SECOND)),
}
FIRST_ROWS = {
    "shared-history.jsonl": WITH_HISTORY,
    "history-in-one-column.jsonl": WITH_HISTORY,
    "two-differing-turns.jsonl": {
        "prompt": chat(("user", "Question 0?")),
        "chosen": chat(("assistant", FIRST), ("user", "And then?"), ("assistant", "Then wait.")),
        "rejected": chat(("assistant", SECOND), ("user", "And then?"), ("assistant", "Then call.")),
    },
    "ends-on-the-user.jsonl": PLAIN,
    "python-lists.csv": PLAIN,
    "thinking.jsonl": PLAIN
    | {"chosen": f"<think>They sound low. I could say: {WARM} No, keep it short.</think>{FIRST}"},
    "exact-text.jsonl": {
        "prompt": "Finish the function:",
        "chosen": "    x = 1\n    return x\n",
        "rejected": " Prix\u00a0: 5",
    },
}


@pytest.fixture
def write(tmp_path, capsys):
    """Gives the file that was written, or the exit code; and what was printed."""

    def run(log, *flags, out="out.jsonl", form="trl"):
        if isinstance(log, list):
            (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
            log = tmp_path / "log.jsonl"
        code = main(
            [
                "correct",
                str(log),
                "--method",
                "reweight",
                "--format",
                form,
                "--out",
                str(tmp_path / out),
                *flags,
            ]
        )
        said = "".join(capsys.readouterr())
        if code or not out.endswith(".jsonl"):
            return code or tmp_path / out, said
        return [json.loads(line) for line in (tmp_path / out).read_text().splitlines()], said

    return run


def judgment(**columns):
    return {
        "rater": "r",
        "choice": "a",
        "prompt": "Question 0?",
        "response_a": FIRST,
        "response_b": SECOND,
    } | columns


@pytest.mark.parametrize("name", FIRST_ROWS)
def test_each_chat_is_written_as_it_came(write, name):
    rows, said = write(CHATS / name)
    assert rows[0] == FIRST_ROWS[name]
    assert "empty prompt" not in said


def test_every_case_is_tried():
    assert {path.name for path in CHATS.iterdir()} == set(FIRST_ROWS)


def test_one_chat_makes_every_row_a_list_of_messages(write):
    rows, _ = write([judgment(), judgment(rater="s", choice="b", prompt=WITH_HISTORY["prompt"])])
    assert rows == [
        WITH_HISTORY | {"prompt": chat(("user", "Question 0?"))},
        WITH_HISTORY | {"chosen": WITH_HISTORY["rejected"], "rejected": WITH_HISTORY["chosen"]},
    ]


def test_chats_survive_parquet_and_csv(write):
    source = CHATS / "shared-history.jsonl"
    assert (
        pd.read_parquet(write(source, out="out.parquet")[0])["prompt"][0].tolist() == WITH_HISTORY["prompt"]
    )
    assert json.loads(pd.read_csv(write(source, out="out.csv")[0])["prompt"][0]) == WITH_HISTORY["prompt"]


def test_a_corrected_table_of_chats_can_be_corrected_again(write):
    table, _ = write(CHATS / "two-differing-turns.jsonl", out="table.parquet", form="table")
    assert write(table)[0][0] == FIRST_ROWS["two-differing-turns.jsonl"]


def test_an_empty_prompt_is_never_written_in_silence(write):
    rows, said = write([judgment(), judgment(rater="s", prompt=" ", response_a="Other.")])
    assert len(rows) == 2
    assert "1 of 2 pairs have an empty prompt" in said


def test_kept_columns_follow_the_chosen_response(write):
    log = [judgment(choice="b-is-clearly-better", item="p7", topic="pets", model_a="small", model_b="large")]
    log.append(judgment(rater="s", choice="a-is-slightly-better", item="p7"))
    assert list(write(log)[0][0]) == ["prompt", "chosen", "rejected"]
    flags = [f"--keep={name}" for name in ("item", "grade", "topic", "model_a", "model_b", "row")]
    extra = {
        "item": "p7",
        "grade": 1,
        "topic": "pets",
        "model_chosen": "large",
        "model_rejected": "small",
        "row": 0,
    }
    assert write(log, *flags)[0][0] == PLAIN | {"chosen": SECOND, "rejected": FIRST} | extra
    code, said = write(log, "--keep", "topics")
    assert (code, "topic" in said) == (2, True)


def test_a_table_keeps_both_weights_and_leaves_the_rationale_out(write):
    log = [judgment(weight=7, rationale="Ask Dana.")]
    row = write(log, "--keep", "weight", form="table")[0][0]
    assert (row["weight"], row["weight_given"], "rationale" in row) == (1, 7, False)


def test_no_one_s_answer_to_a_sentinel_is_written(write):
    pair = tomllib.loads(next(Path(ah.__file__).parent.rglob("bank.toml")).read_text("utf-8"))["pairs"][0]
    sentinel = judgment(prompt=pair["prompt"], response_a=pair["styled"], response_b=pair["plain"])
    log = [judgment(), sentinel, judgment(rater="grader"), sentinel | {"rater": "grader"}]
    rows, said = write(log, "--machine", "grader", form="table")
    assert [row["prompt"] for row in rows] == ["Question 0?"] * 2
    assert "2 answers to sentinels" in said


def test_a_path_through_a_missing_folder_cannot_reach_the_input(write, tmp_path):
    code, said = write([judgment()], out="new/../log.jsonl")
    assert (code, "is an input" in said) == (2, True)
    assert json.loads((tmp_path / "log.jsonl").read_text()) == judgment()


def test_an_empty_prompt_among_chats_is_a_message_that_trl_can_read(write):
    rows, _ = write([judgment(prompt=""), judgment(rater="s", prompt=WITH_HISTORY["prompt"])])
    assert rows[0]["prompt"] == chat(("user", ""))


def test_only_the_start_of_a_cell_is_guarded(write):
    code = "Use for(i=0;i<n;++i) here.\t=1"
    table = pd.read_csv(write([judgment(response_a=code, response_b="=1+1")], out="out.csv", form="table")[0])
    assert table.loc[0, ["response_a", "response_b"]].tolist() == [code, "'=1+1"]


def test_a_dimension_that_too_few_answered_to_test_is_written_unchanged(write):
    rows = [judgment(rater=f"r{n}", dimension="overall") for n in range(6)] + [judgment(dimension="tone")]
    assert write(rows, "--dimension", "tone")[0] == [PLAIN]
