"""The counts and findings that the public logs are known to hold."""

import pytest

import audit_helpers as ah

RANKGEN = {
    "prompt": "Input.Prefix",
    "response_a": "Input.First",
    "response_b": "Input.Second",
    "choice": "Answer.utterance",
}
CROWDRAG = {"order": "item_index", "session": "questionnaire", "choice": "coherence_logical"}
# The path, columns, choices; judgments, raters, sessions; P1's verdict and words from its sentence.
LOGS = {
    "tulu": ("annotations.xlsx", {}, {}, (1150, 16, 76), "inconclusive", "second rater"),
    "rankgen": ("", RANKGEN, {"Text 1*": "a", "Text 2*": "b"}, (609, 8, 62), "inconclusive", "rule"),
    "crowdrag": ("judgments.parquet", CROWDRAG, {"N": "tie"}, (6920, 420, 450), "supported", "called a tie"),
    "paraphrase": (
        "log.csv",
        {},
        {},
        (3936, 123, 123),
        "inconclusive",
        "position and item cannot be told apart",
    ),
    "llmfao": ("crowd-comparisons.csv", {}, {}, (8931, 124, 0), "not_testable", "records time or order"),
}


@pytest.mark.parametrize("name", LOGS)
def test_public_log(public_data, name):
    file, columns, choices, counts, verdict, words = LOGS[name]
    results = ah.audit(ah.load(public_data / name / file, columns, choices), ["P1", "P2"]).to_dict()
    session, style = results["predictions"]["P1"], results["predictions"]["P2"]
    assert tuple(results["data"][key] for key in ("judgments", "raters", "sessions")) == counts
    assert (session["verdict"], style["verdict"]) == (verdict, "not_testable")
    assert words in session["summary"]
    if name == "crowdrag":
        # pyfixest gives 15.5 and 15.9, with rater and pair effects.
        other = results["by_dimension"]["coherence_stylistic"]["predictions"]["P1"]
        assert (session["measure"], session["design"]) == ("ties", "within_item")
        assert (session["estimate"], other["estimate"]) == pytest.approx((15.5, 15.9), abs=0.06)
        assert results["by_dimension"]["coverage_broad"]["predictions"]["P1"]["verdict"] != "supported"


def test_single_ratings_agree_with_a_fit_that_holds_session_and_model_fixed(public_data):
    log = ah.load(public_data / "dialogue_eval")
    interesting = ah.estimate_shift(log.along("interesting"), ["level", "spread"]).effects
    fluent = ah.estimate_shift(log.along("fluent"), "level").effects
    found = [effect.estimate for effect in (interesting["level"], fluent["level"], interesting["spread"])]
    assert found == pytest.approx([4.6, 1.6, -3.1], abs=0.06)
