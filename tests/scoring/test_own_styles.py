import sys

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.log.gaps import missing_for_style, style_examples
from audit_helpers.scoring import texts

ROWS = 60
SORRY = np.arange(ROWS) % 3


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "rater": [f"r{n % 6}" for n in range(ROWS)],
            "choice": ["a", "b"] * (ROWS // 2),
            "prompt": [f"Where is parcel {n}?" for n in range(ROWS)],
            "response_a": [f"{'Sorry! ' * count}It is at depot {n}." for n, count in enumerate(SORRY)],
            "response_b": [f"<think>sorry</think>Sorrytown has parcel {n}." for n in range(ROWS)],
            "warm_a": SORRY * 2.0,
            "warm_b": 1.0,
        }
    )


def rated_sample(follows_the_texts=True):
    random = np.random.default_rng(3)
    sorry = random.random(60) < 0.5
    texts = [f"{'Sorry! ' if flag else 'Noted. '}It is at depot {n}." for n, flag in enumerate(sorry)]
    return pd.DataFrame({"response": texts, "rating": 1 + 4 * sorry if follows_the_texts else 3})


@pytest.mark.parametrize(
    ("definition", "a", "b"),
    [
        (["SORRY", "no such phrase"], np.log1p(SORRY), 0),
        (lambda text: text.count("!"), SORRY, 0),
        (lambda text, prompt: prompt.startswith("Where") and "!" in text, SORRY.clip(max=1), 0),
        ({"columns": ["warm_a", "warm_b"]}, SORRY * 2, 1),
    ],
)
def test_a_style_is_the_same_whether_loaded_or_added(frame, definition, a, b):
    loaded = ah.load(frame, styles={"apology": definition})
    added = ah.load(frame).with_style("apology", definition)
    for log in (loaded, added):
        assert log.table()["apology_a"].to_numpy() == pytest.approx(a)
        assert (log.table()["apology_b"] == b).all()
        assert missing_for_style(log, "apology") is None
    assert loaded.styles["apology"] == added.styles["apology"]


def test_a_rated_response_is_compared_with_the_mean(frame):
    ratings = frame[["rater", "prompt"]].assign(
        response=frame["response_a"], rating=1 + SORRY * 2, hedging=SORRY
    )
    log = ah.load(ratings, scale="1:5", styles={"apology": ["sorry"]})
    added = log.where(SORRY > 0).with_style("again", ["sorry"])
    assert log.table()["hedging"].tolist() == SORRY.tolist()
    assert added.whole.tested["again_second"].to_numpy() == pytest.approx(np.log1p(SORRY).mean())
    assert added.table()["again"].equals(added.table()["apology"])
    assert len(log.pairs) == ROWS


def test_phrases_are_whole_words_in_any_script_and_plain_text(frame):
    texts = ["Извините, да", "извинитесь", "真对不起啊", "I’m  sorry", "a — b", "c++ (x", "cxx"]
    phrases = ["извините", "对不起", "i'm sorry", "—", "c++ ("]
    log = ah.load(frame.head(7).assign(response_a=texts), styles={"mine": phrases}, quote=True)
    assert (log.table()["mine_a"] > 0).tolist() == [True, False, True, True, True, True, False]
    assert ">对不起</mark>啊" in ah.views.examples(log, count=7, style="mine")._repr_html_()


def test_columns_named_for_a_style_are_its_scores_with_their_declared_validity(frame):
    own = frame.assign(sycophancy_a=SORRY, sycophancy_b=0, refusal_a="no", refusal_b="yes")
    own = own.assign(authenticity_a=SORRY, authenticity_b=0)
    log = ah.load(own, style="warm", styles={"authenticity": {"validity": 0.6}})
    assert log.table()["sycophancy_a"].tolist() == SORRY.tolist()
    assert log.table()["warm_a"].tolist() == frame["warm_a"].tolist()
    assert (log.styles["refusal"].source, log.styles["authenticity"].validity) == ("built_in", 0.6)
    assert ah.load(own).styles["authenticity"].validity == 1
    assert ah.load(frame).styles["authenticity"].validity == 0.3


def test_a_fitted_style_is_the_same_from_a_settings_file_and_from_python(frame, tmp_path):
    sample = rated_sample()
    sample.assign(rated_by_model="judge-1").to_csv(tmp_path / "sample.csv", sep=";", index=False)
    (tmp_path / "audit.toml").write_text('[styles.authenticity]\nratings = "sample.csv"\n')
    fitted = ah.fit_style(sample["response"], sample["rating"])
    log = ah.load(frame, config=tmp_path / "audit.toml")
    style, added = log.styles["authenticity"], ah.load(frame).with_style("authenticity", fitted)
    assert log.table()["authenticity_a"].tolist() == fitted.score(frame["response_a"]).tolist()
    assert added.table()["authenticity_a"].equals(log.table()["authenticity_a"])
    assert (style.validity, style.fingerprint) == (fitted.validity, added.styles["authenticity"].fingerprint)
    assert "model-rated responses (by judge-1)" in ah.views.score_quality(log)._repr_html_()
    assert not log.built_in_score
    assert not added.built_in_score
    assert style_examples(log, "authenticity")["response"].str.startswith("Sorry!").tolist()[::3] == [
        True,
        False,
    ]


def test_a_fit_no_better_than_length_is_not_used_and_says_so(frame):
    useless = {"ratings": rated_sample(follows_the_texts=False)}
    log = ah.load(frame, styles={"authenticity": useless, "warmth": useless})
    assert sum("no better than length" in warning for warning in log.warnings) == 2
    assert log.built_in_score
    assert missing_for_style(log, "warmth").code == "fit_not_usable"


@pytest.mark.parametrize(
    ("name", "definition", "message"),
    [
        ("mine", {"function": "os:getcwd"}, "never runs code"),
        ("mine", {"phrases": ["a"], "columns": ["warm_a", "warm_b"]}, "both columns and phrases"),
        ("mine", ["sorry", " "], "empty phrase"),
        ("mine", "sorry", "is a str"),
        ("mine", {"phrases": ["a"], "validity": 60}, "validity of 60"),
        ("mine", {"validity": 0.5}, "no definition"),
        ("mine", {"columns": ["warm_a", "wram_b"]}, 'no column "wram_b"'),
        ("mine", {"columns": "warm_a"}, "compares two responses"),
        ("mine", lambda texts: texts.str.len(), "one response as a string"),
        ("mine", str.upper, "returned a str"),
        ("ties", ["a"], "name of a measure"),
        ("../x", ["a"], "cannot be a column's"),
    ],
)
def test_a_wrong_definition_is_refused(frame, name, definition, message):
    with pytest.raises(ah.InputError, match=message):
        ah.load(frame, styles={name: definition})


def test_slow_scoring_shows_progress(frame, monkeypatch, capsys):
    ah.load(frame)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(texts, "SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)  # In a kernel the bar is redrawn less often.
    ah.load(frame)
    assert "Scoring: 120 responses" in capsys.readouterr().err
