"""`rater-audit correct`, from files to files."""

import numpy as np
import pandas as pd
import pytest

from audit_helpers import load
from audit_helpers.cli import main

SHARE = {"a": 1.0, "tie": 0.5, "b": 0.0}


def unchanged(table):
    return ((table["weight"] == 1) & (table["p_a"] == table["choice"].map(SHARE))).all()


@pytest.mark.parametrize("method", ["reweight", "normalise"])
def test_the_original_columns_stay_as_they_were_shown(tired, tired_corrected, method):
    table, said = tired_corrected(method)
    kept = ["rater", "choice", "item", "prompt", "response_a", "response_b"]
    assert table[kept].to_numpy().tolist() == tired[0][kept].to_numpy().tolist()
    assert (table["weight"] == 1).all() == (method == "normalise")
    assert (table["p_a"] == table["choice"].map(SHARE)).all() == (method == "reweight")
    assert "Corrected the shift in the taste for authenticity" in said


def test_without_a_shift_nothing_changes(make_log, correct):
    table, said = correct(make_log(raters=10)[0])
    assert unchanged(table)
    assert "No shift was found" in said


def test_a_log_that_cannot_be_audited_says_so(correct):
    table, said = correct(pd.DataFrame({"rater": ["x", "y"], "choice": ["a", "tie"]}))
    assert unchanged(table)
    assert "cannot show a shift" in said


def test_a_shift_in_ties_is_named_and_left(make_log, correct):
    frame, _ = make_log(raters=15)
    late_tie = np.random.default_rng(0).random(len(frame)) < (frame.index % 40) / 120
    table, said = correct(frame.assign(choice=frame["choice"].mask(late_tie, "tie")))
    assert unchanged(table)
    assert "ties with time in the session" in said
    assert "cannot be corrected" in said


def test_every_dimension_is_corrected_except_votes(textless, correct, tmp_path):
    frame = pd.concat([textless.assign(dimension=name) for name in ("overall", "tone")])
    (tmp_path / "audit.toml").write_text('[dimensions.overall]\nparadigm = "authority"\n')
    table, said = correct(frame, "--config", tmp_path / "audit.toml")
    assert unchanged(table[table["dimension"] == "overall"])
    assert not unchanged(table[table["dimension"] == "tone"])
    assert "only with --correct-votes" in said
    table, said = correct(frame, "--config", tmp_path / "audit.toml", "--correct-votes")
    assert not unchanged(table[table["dimension"] == "overall"])
    assert "altered because of --correct-votes" in said


@pytest.mark.parametrize("method", ["reweight", "normalise"])
def test_the_trl_file_carries_the_correction_without_weights(tired, tired_corrected, correct, method):
    frame = tired[0]
    table, _ = tired_corrected(method)
    pairs, said = correct(frame, "--format", "trl", method=method, out="pairs.jsonl")
    assert list(pairs) == ["prompt", "chosen", "rejected"]
    assert f"{(frame['choice'] == 'tie').sum():,} ties were left out" in said
    score = dict(zip(frame["response_a"], frame["authenticity_a"], strict=True))
    score |= dict(zip(frame["response_b"], frame["authenticity_b"], strict=True))
    table = table[table["choice"] != "tie"]
    gap = table["authenticity_a"] - table["authenticity_b"]
    raw = (gap * (2 * table["choice"].map(SHARE) - 1)).mean()
    wanted = np.average(gap * (2 * table["p_a"] - 1), weights=table["weight"])
    written = (pairs["chosen"].map(score) - pairs["rejected"].map(score)).mean()
    assert (written - raw) / (wanted - raw) == pytest.approx(1, abs=0.1)


def test_kept_margins_and_scores_turn_with_a_swapped_pair(tired, correct):
    frame, chose_a = tired[0], tired[0]["choice"] == "a"
    picked = frame["response_a"].where(chose_a, frame["response_b"])
    own = {"margin": 2.0, "margin_of_b": np.where(chose_a, -2.0, 2.0), "picked": picked}
    own |= {"chosen_points": 5, "rejected_points": 1}
    keep = [f"--keep={name}" for name in (*own, "choice")]
    pairs, _ = correct(frame.assign(**own), "--format=trl", "--map=choice=choice", *keep, method="normalise")
    swapped = pairs["chosen"] != pairs["picked"]
    assert swapped.any()
    assert (pairs["margin"] == np.where(swapped, -2, 2)).all()
    assert (pairs["margin_of_b"] == pairs["margin"]).all()
    assert (pairs["chosen_points"] == np.where(swapped, 1, 5)).all()
    assert (pairs["choice"] == np.where(swapped, "rejected", "chosen")).all()


def test_an_uncorrected_trl_file_has_each_preference_once(correct):
    texts = {"response_a": ["x", "x", "x", "x", ""], "response_b": ["y", "y", "y", "x", "y"]}
    frame = pd.DataFrame({"rater": list("vwxyz"), "choice": ["a", "b", "tie", "a", "b"], **texts})
    pairs, said = correct(frame, "--format", "trl")
    assert pairs.to_numpy().tolist() == [["", "x", "y"], ["", "y", "x"]]
    assert "1 (identical responses)" in said
    assert "1 (an empty response)" in said
    code, said = correct(frame.assign(choice="tie"), "--format", "trl")
    assert (code, "nothing to write" in said) == (2, True)
    code, said = correct(frame[["rater", "choice"]], "--format", "trl")
    assert (code, "needs the responses' texts" in said) == (2, True)


def test_csv_defuses_formulas_and_says_so(tired, correct):
    table, said = correct(tired[0].head(20), out="out.csv")
    assert (table["response_a"] == "'" + tired[0]["response_a"].head(20)).all()
    assert "apostrophe" in said


def test_the_output_reads_back_with_its_local_hours(make_log, correct):
    frame, _ = make_log(raters=3, sessions=1)
    frame["time"] = frame["time"].dt.strftime("%Y-%m-%dT%H:%M:%S") + np.where(
        frame.index < 40, "-03:30", "+05:45"
    )
    table, _ = correct(frame)
    assert table["time"].tolist() == frame["time"].tolist()
    pd.testing.assert_frame_equal(load(table).judgments, load(frame).judgments)


def test_survey_answers_are_not_written_beside_names(make_log, correct, tmp_path):
    frame, _ = make_log(raters=6)
    frame.iloc[::40][["rater", "time", "stress"]].to_csv(tmp_path / "survey.csv", index=False)
    table, said = correct(frame.drop(columns="stress"), "--state", tmp_path / "survey.csv")
    assert "stress" not in table
    assert "stress from --state" in said


def test_inputs_are_never_written_over_or_added_to(tired, correct, tmp_path, capsys):
    code, said = correct(tired[0].head(20), out="log.parquet")
    assert (code, "is an input" in said) == (2, True)
    assert main(["correct", str(tmp_path), "--method", "reweight", "--out", str(tmp_path / "new.csv")]) == 2
    assert "part of the log" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["log.parquet"]
