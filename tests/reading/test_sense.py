from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_helpers.errors import InputError

PAIRS = Path(__file__).parent / "cases" / "pairs"


def sound_log(seed=0, raters=3, items=12, page=1):
    """Each rater judges each item once, in pages, with pauses and now and then a task left open."""
    rng = np.random.default_rng(seed)
    work = []
    for rater in range(raters):
        took = rng.lognormal(3.5, 0.8, items).round(1)
        ends = np.cumsum(took + rng.choice([0, 5, 4000], items, p=[0.6, 0.3, 0.1]))
        took[rng.integers(items)] = 7200
        pages = np.arange(items) // page
        work.append(
            pd.DataFrame(
                {
                    "rater": f"r{rater}",
                    "time": 1_772_442_000 + ends[pages].round(),
                    "duration": took[pages],
                    "pair_id": [f"p{n}" for n in rng.permutation(items)],
                    "choice": np.resize(["a", "b", "tie"], items),
                }
            )
        )
    return pd.concat(work, ignore_index=True)


def with_texts(log):
    return log.assign(
        prompt="What is " + log["pair_id"] + " for?", response_a="Yes " + log["pair_id"], response_b="No"
    )


FAULTS = {
    "milliseconds": (lambda log: log.assign(duration=log["duration"] * 1000), "duration_ms"),
    "uploads": (lambda log: log.assign(time=1_772_442_000 + log.index // 6 * 2100 + log.index), "upload"),
    "a batch for an item": (lambda log: log.assign(pair_id=log.index % 2), "may name a batch"),
    "a row's id for an item": (
        lambda log: log.assign(clip=log["pair_id"], pair_id=log.index),
        "--map item=clip",
    ),
    "no item": (lambda log: log.drop(columns="pair_id"), "--map item=COLUMN"),
    "anonymous": (lambda log: log.assign(rater="Anonymous"), '"anonymous"'),
    "a row's id for a rater": (lambda log: log.assign(rater=log.index), "may name the row"),
    "an empty prompt": (lambda log: with_texts(log).assign(prompt=""), "prompt is empty in 100%"),
    "a prompt under a strange name": (
        lambda log: with_texts(log).rename(columns={"prompt": "ask"}),
        "--map prompt=",
    ),
    "stored by the winner": (lambda log: log.assign(choice="a"), "--sides-unknown"),
}
LOGS = st.builds(
    sound_log, st.integers(0, 10**6), st.integers(2, 4), st.integers(12, 30), st.sampled_from([1, 1, 3])
)


@settings(max_examples=8)
@given(log=LOGS, texts=st.booleans())
def test_a_sound_log_gives_no_warning(log, texts, read):
    assert read(with_texts(log) if texts else log).warnings == ()


@pytest.mark.parametrize("fault", FAULTS)
@settings(max_examples=2)
@given(log=LOGS)
def test_each_fault_gives_its_warning(fault, log, read):
    change, words = FAULTS[fault]
    assert words in " ".join(read(change(log)).warnings)


def test_a_batch_number_and_milliseconds(read):
    reading = read(PAIRS / "batch-number-and-milliseconds.csv")
    assert [warning.split()[0] for warning in reading.warnings] == ['"task"', '"duration"']
    assert reading.judgments["item"].nunique() == 40


def test_a_models_name_is_not_a_side(read):
    reading = read(PAIRS / "model-names.csv")
    assert (list(reading.judgments["choice"]), reading.warnings) == (list("abbbb"), ())
    log = pd.DataFrame(
        {"rater": "r", "model_a": ["Model B", "Model C"], "model_b": "Model A", "winner": "Model B"}
    )
    assert list(read(log).judgments["choice"]) == ["b", "b"]


def test_answers_that_may_be_names_or_sides(read):
    log = pd.DataFrame({"rater": "r", "model_a": ["Model A", "Model B"], "model_b": ["Model B", "Model A"]})
    log = log.assign(winner="Model A")
    with pytest.raises(InputError, match="--map best=winner or with --choice 'Model A=a'"):
        read(log)
    assert list(read(log, columns={"best": "winner"}).judgments["choice"]) == ["a", "b"]
    assert list(read(log, choices={"Model A": "a"}).judgments["choice"]) == ["a", "a"]


def test_a_column_a_question(read):
    reading = read(PAIRS / "a-column-a-question.csv")
    rows = reading.judgments
    assert (set(rows["rater"]), rows["item"].nunique(), len(rows)) == ({"p0", "p1", "p2"}, 12, 36)
    assert (list(reading.set_aside), reading.warnings) == (["overall"], ())


@pytest.mark.parametrize("answers", [[0, 1, 2], [1, 2, 4, 5, 6], [3, 4, 5, 6]])
def test_no_meanings_are_suggested_for_numbers_that_may_not_be_a_whole_scale(answers, read):
    with pytest.raises(InputError, match=f"--choice {answers[0]}=MEANING"):
        read(pd.DataFrame({"rater": "r", "response_a": "x", "response_b": "y", "choice": answers}))


def test_yes_and_no_survive_yaml(read):
    log = pd.DataFrame({"rater": "r", "choice": ["Yes", "No"]})
    assert list(read(log, choices={"True": "a", "False": "b"}).judgments["choice"]) == ["a", "b"]


def test_parus_has_500_items(read, public_data):
    reading = read(public_data / "parus", choices="0=a,1=b")
    assert (reading.judgments["item"].nunique(), reading.warnings) == (500, ())
