import hashlib
import hmac
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import audit_helpers as ah
from audit_helpers.paradigms.drift import _uncertainty
from audit_helpers.quality.reliability import shrunk_means


def reviews(table, **declared):
    return ah.paradigms.review_log(ah.load(table, dimensions={"overall": declared}))


def queue(chance_right, raters=30, items=120, seed=0):
    """Everyone judges every pair in an order of their own. `chance_right` takes the rater and the part done."""
    rng = np.random.default_rng(seed)
    rater, order = np.repeat(np.arange(raters), items), np.tile(np.arange(items), raters)
    item = rng.random((raters, items)).argsort(axis=1).ravel()
    right = rng.random(len(item)) < chance_right(rater, order / items)
    gold, choice = np.where(item % 2, "a", "b"), np.where(right == (item % 2 == 1), "a", "b")
    return pd.DataFrame({"rater": rater, "order": order, "item": item, "choice": choice, "gold": gold})


SWAPPED = pd.DataFrame(
    [
        ("ann", 1, "q1", "pear", "apple", "a", None),
        ("bob", 1, "q1", "apple", "pear", "b", None),
        ("cy", 1, "q1", "apple", "pear", "a", None),
        ("dee", 1, "q1", "pear", "apple", "tie", None),
        ("cy", 3, "q1", "pear", "apple", "b", None),
        ("ann", 2, "q2", "apple", "plum", "a", "b"),
        ("bob", 2, "q2", "plum", "apple", "b", "a"),
    ],
    columns=["rater", "order", "item", "response_a", "response_b", "choice", "gold"],
)


def test_labels_are_in_terms_of_the_pairs_first_row_and_count_a_rater_once():
    found = reviews(SWAPPED, paradigm="evidence")
    labels = ah.paradigms.combined_labels(found).set_index("item")
    assert labels.loc["q1", ["raters", "share_a", "share_tie", "share_b", "p_a"]].tolist() == [
        4,
        0.5,
        0.25,
        0.25,
        0.625,
    ]
    assert labels["label"].isna().all()
    pairs = (
        ah.paradigms.pair_table(found["overall"].log).set_index("pair").loc[labels["pair"]].set_index("item")
    )
    assert pairs["response_a"].to_dict() == {"q1": "pear", "q2": "apple"}
    reliability = found["overall"].reliability
    assert (reliability.second_looks, reliability.retest, reliability.gold_accuracy) == (
        1,
        None,
        None,
    )  # too few raters to show
    assert found["overall"].by_rater.tolist() == [1]
    assert reviews(SWAPPED.query("item == 'q2'"))["overall"].reliability.gold_accuracy == 0


def test_gold_decides_an_extension_label_but_never_a_vote():
    labels = ah.paradigms.combined_labels(reviews(SWAPPED)).set_index("item")
    assert labels.loc["q2", ["label_if_extension", "label_if_authority"]].tolist() == ["b", "a"]


def test_gold_that_contradicts_itself_is_reported_and_decides_nothing():
    found = reviews(SWAPPED.assign(gold=SWAPPED["gold"].replace("a", "b")), paradigm="extension")
    assert ah.paradigms.combined_labels(found).set_index("item").loc["q2", "label"] == "a"
    assert "contradicts itself on 1 of" in found["overall"].to_dict()["remarks"][-1]


def test_quality_weights_follow_accuracy_without_gold_and_beat_a_plain_majority():
    table = queue(lambda rater, _: np.where(rater < 3, 0.95, 0.55), raters=9, items=500)
    weights = reviews(table.drop(columns="gold"))["overall"].weights
    assert weights[:3].min() > 3 * weights[3:].max()
    truth = table.groupby(table["item"].astype(str))["gold"].first()
    right = {}
    for weighted in (True, False):
        found = reviews(table.drop(columns="gold"), paradigm="extension", quality_weights=weighted)
        right[weighted] = (
            ah.paradigms.combined_labels(found).set_index("item")["label"].sort_index() == truth
        ).mean()
    assert right[True] > 0.95 > 0.92 > right[False]


def voters(sizes):
    group = np.repeat(list(sizes), list(sizes.values()))
    return pd.DataFrame(
        {"rater": range(len(group)), "item": 1, "group": group, "choice": np.where(group == "old", "b", "a")}
    )


def authority(table, groups):
    return reviews(table, paradigm="authority", appeal="by letter", affected_groups=groups)


def test_a_vote_is_weighted_to_the_declared_population():
    found = authority(voters({"young": 11, "old": 9}), {"Young": 40, "old": 60})
    assert ah.paradigms.combined_labels(found)["label"].tolist() == ["b"]
    assert found["overall"].flags == []


@pytest.mark.parametrize(
    ("sizes", "groups", "said"),
    [
        (
            {"young": 25, "old": 5},
            {"young": 0.5, "old": 0.5},
            "old has 17% of the raters, against a declared 50%",
        ),
        ({"young": 20}, ["young", "old"], "no rater from old"),
        ({"young": 17, "old": 3}, {"young": 0.5, "old": 0.5}, "in groups too small to show"),
    ],
)
def test_a_panel_far_from_its_population_is_flagged_without_sizing_a_small_group(sizes, groups, said):
    found = authority(voters(sizes), groups)["overall"]
    (sign,) = found.to_dict()["evidence"]
    assert sign["source"] == "measured" and said in sign["text"]
    assert not found.representation.table["raters"].between(1, 4).any()


def test_groups_that_the_log_lacks_are_a_remark():
    found = authority(voters({"young": 9}).drop(columns="group"), {"young": 1})["overall"].to_dict()
    assert found["flags"] == [] and "could not be checked" in found["remarks"][0]


@pytest.fixture(scope="module")
def crowd():
    return ah.load(voters({"young": 54}))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) >= 5))
def test_no_shown_group_and_so_no_remainder_is_under_five(crowd, sizes):
    sites = np.repeat(list("abcdef")[: len(sizes)], sizes)
    shown = crowd.where(np.arange(54) < len(sites)).assign(site=sites).groups("site")
    assert shown.value_counts().min() >= 5
    assert ("(other groups)" in set(shown)) == (min(sizes) < 5)


def test_coverage_hides_a_second_group_beside_a_small_one():
    coverage = ah.paradigms.measure_coverage(ah.load(voters({"young": 12, "old": 6, "carers": 2})))
    assert dict(zip(coverage["group"], coverage["raters"], strict=True)) == {"young": 12, "(other groups)": 8}
    assert ah.paradigms.measure_coverage(ah.load(voters({"young": 12, "old": 2}))).empty


def test_shrinkage_matches_a_mixed_model():
    rng = np.random.default_rng(0)
    rater = np.repeat(np.arange(25), 20)
    data = pd.DataFrame({"rater": rater, "value": 1.0 * (rng.random(500) < rng.uniform(0.4, 1, 25)[rater])})
    fit = smf.mixedlm("value ~ 1", data, groups="rater").fit()
    expected = [fit.params["Intercept"] + fit.random_effects[number].iloc[0] for number in range(25)]
    shrunk = shrunk_means(data["value"], data["rater"])
    assert shrunk.to_numpy() == pytest.approx(expected, abs=1e-3)  # the optimiser's tolerance


@pytest.mark.parametrize(("raters", "bands"), [(14, [7, 7]), (9, [])])
def test_a_band_holds_five_raters_or_more(raters, bands):
    assert (
        ah.paradigms.band_table(reviews(queue(lambda *_: 0.8, raters, items=20)))["raters"].tolist() == bands
    )


def test_drift_errors_match_two_way_clustering():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "rater": rng.integers(20, size=900),
            "item": rng.integers(90, size=900),
            "late": rng.integers(2, size=900),
        }
    )
    data["value"] = rng.normal(size=(20, 2))[data["rater"], data["late"]] + rng.normal(size=900)
    data["value"] += rng.normal(size=(90, 2))[data["item"], data["late"]]
    fit = smf.ols("value ~ late", data).fit(
        cov_type="cluster", cov_kwds={"groups": data[["rater", "item"]].to_numpy()}
    )
    parts = [part for _, part in data.groupby("late")]
    assert _uncertainty(parts).se == pytest.approx(fit.bse["late"], rel=0.1)  # ours corrects for few raters


@pytest.mark.parametrize("late_ties", [0.1, 0.3])
def test_drift_is_found_only_where_planted(late_ties):
    table = queue(lambda *_: 0.8)
    day = table["item"] // 10
    tied = np.random.default_rng(1).random(len(table)) < np.where(day < 6, 0.1, late_ties)
    table = table.assign(
        time=pd.Timestamp("2026-01-05") + pd.to_timedelta(day * 1440 + table["order"], "min"),
        choice=table["choice"].mask(tied, "tie"),
    )
    drift = ah.paradigms.measure_drift([ah.load(table)], 3)
    ties = drift.changes.set_index("measure").loc["ties"]
    assert ties["drifted"] == (late_ties > 0.1)
    assert ties["last"] == pytest.approx(100 * late_ties, abs=4)
    assert drift.periods["start"].nunique() == 6


@pytest.mark.parametrize("fall", [0, 0.25])
def test_accuracy_on_gold_against_state_includes_attention_checks(fall):
    table = queue(lambda _, done: 0.95 - fall * done).assign(attention_check=1)
    (check,) = ah.paradigms.check_known_answers(ah.load(table))
    # Fresh to late is 80% of the session, and 5 points is three standard errors.
    assert check.finding.estimate == pytest.approx(-80 * fall, abs=5)
    assert check.finding.supported == ("gave the gold answer" in check.finding.summary) == bool(fall)


def test_gold_along_the_session_has_the_verdict_of_the_table_of_changes():
    # A fall that passes if it is tested alone, but not as one of the table's family.
    log = ah.load(queue(lambda _, done: 0.85 - 0.05 * done, seed=8))
    own = ah.find_changes(log, ["gold"])
    verdicts = []
    for saved, table in ((None, ah.audit(log, "P1").changes.table()), (own, own.table())):
        (check,) = ah.paradigms.check_known_answers(log, changes=saved)
        (verdict,) = table.query("measure == 'gold'")["verdict"]
        assert (
            ah.paradigms.reference_table([check])["verdict"].tolist() == [verdict] == [check.finding.verdict]
        )
        verdicts.append(verdict)
    assert verdicts == ["inconclusive", "supported"]


def test_late_raters_choose_the_closer_response_less_often(monkeypatch):
    table = queue(lambda _, done: 0.95 - 0.25 * done)
    a_is_close, number = table["gold"] == "a", table["item"].astype(str)
    close, far = "the river is long " + number, "ask someone else " + number
    texts = {"response_a": close.where(a_is_close, far), "response_b": far.where(a_is_close, close)}
    log = ah.load(table.drop(columns="gold").assign(reference="a long river", **texts))
    (check,) = ah.paradigms.check_known_answers(log)
    for curve in (check.curve, check.curve.assign(estimate=9.0, low=8.0, high=10.0)):
        # The title is the verdict's, whatever the last step shows.
        chart = ah.paradigms.charts.known_answers(log, [replace(check, curve=curve)], 3)
        assert (
            chart.description
            == "Raters chose the response closer to the reference less often late in a session"
        )
    assert check.rate == pytest.approx((table["choice"] == table["gold"]).mean())
    assert check.finding.supported and check.finding.estimate == pytest.approx(-20, abs=5)

    contrary = SimpleNamespace(
        encode=lambda texts, **_: np.array([[1, "is long" in text] for text in texts], float)
    )
    library = SimpleNamespace(SentenceTransformer=lambda name, **_: contrary)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    log = replace(log, settings=replace(log.settings, embedding_model="contrary"))
    assert ah.paradigms.check_known_answers(log)[0].rate == pytest.approx(1 - check.rate)


def test_closeness_reads_unspaced_text_and_skips_wordless_text():
    texts = {
        "response_a": ["首都是巴黎", "???"],
        "response_b": ["我不知道", "yes"],
        "reference": ["巴黎是法国首都", "yes"],
    }
    (check,) = ah.paradigms.check_known_answers(ah.load(pd.DataFrame(texts).assign(rater="ann", choice="a")))
    assert (check.judgments, check.rate) == (1, 1)


def test_a_part_of_a_log_may_lack_a_declared_dimension():
    table = pd.concat([SWAPPED.assign(dimension="overall"), SWAPPED.tail(2).assign(dimension="tone")])
    log = ah.load(table, dimensions={"tone": {"paradigm": "evidence"}})
    assert list(ah.paradigms.review_log(log.where(log.table()["item_id"] == "q1"))) == ["overall"]


def test_a_shift_in_one_team_is_shown_for_that_team():
    table = queue(lambda *_: 0.8).drop(columns="gold")
    north = table["rater"] < 15
    tied = np.random.default_rng(1).random(len(table)) < 0.1 + north * table["order"] / 400
    found = ah.paradigms.shift_by_group(
        ah.load(
            table.assign(team=np.where(north, "north", "south"), choice=table["choice"].mask(tied, "tie"))
        ),
        3,
    )
    assert {name: (m.measure, m.verdict == "supported") for name, m in found.items()} == {
        "Team north": ("ties", True),
        "Team south": ("ties", False),
    }


def test_the_rater_table_needs_a_request_and_a_key(monkeypatch):
    table, key = SWAPPED.assign(stress=3, team="north"), "a key for this test only"
    monkeypatch.delenv("RATER_AUDIT_KEY", raising=False)
    assert ah.paradigms.rater_table_if_asked(reviews(table)) is None
    with pytest.raises(ah.InputError, match="RATER_AUDIT_KEY"):
        ah.paradigms.rater_table_if_asked(reviews(table), every_dimension=True)
    monkeypatch.setenv("RATER_AUDIT_KEY", key)
    raters = ah.paradigms.rater_table_if_asked(
        reviews(table, paradigm="evidence", per_rater_table=True)
    ).set_index("pseudonym")
    assert list(raters.columns) == ["dimension", "judgments", "measured_against", "reliability", "weight"]
    assert (
        raters.loc["p-" + hmac.new(key.encode(), b"dee", hashlib.sha256).hexdigest()[:16], "judgments"] == 1
    )
    assert raters["weight"].isna().all() and raters.index.is_monotonic_increasing
    assert (
        ah.paradigms.rater_table_if_asked(reviews(table, paradigm="extension"), True)["weight"].notna().all()
    )
