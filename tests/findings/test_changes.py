"""Every measure, fresh against late, over everyone and in groups."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import audit_helpers as ah
from audit_helpers.log.measures import MEASURES

EXACT = 1e-5  # the same algebra, solved another way


@pytest.fixture(scope="module")
def vendor():
    return ah.audit(ah.load(ah.simulate("vendor", seed=5).judgments, by="site"), ["P1", "P2", "P3"])


def two_sites(seed=0):
    """A linear world that owes nothing to the project's simulator. Only the south calls more ties."""
    rng = np.random.default_rng(seed)
    item = np.repeat(np.arange(500), 3)
    rater = np.concatenate([rng.choice(12, 3, replace=False) for _ in range(500)])
    order = pd.Series(rng.random(len(item))).groupby(rater).rank()
    late, south = order / order.max(), rater >= 6
    choice = np.where(
        rng.random(len(item)) < 0.1 + 0.5 * late * south, "tie", rng.choice(["a", "b"], len(item))
    )
    duration = 60 * 0.5 ** (late * south) * rng.lognormal(0, 0.2, len(item))
    columns = {"rater": rater, "item": item, "order": order, "choice": choice, "duration": duration}
    return pd.DataFrame(columns | {"place_of_work": np.where(south, "south", "north")})


@pytest.mark.filterwarnings("ignore:.*rank-deficient")
def test_groups_share_one_model_as_statsmodels_fits_it():
    table = two_sites()
    state = table["order"] / np.subtract(*np.quantile(table["order"], [0.9, 0.1]))
    groups, raters, items = (
        pd.get_dummies(table[name]).to_numpy(float) for name in ("place_of_work", "rater", "item")
    )
    fitted = sm.OLS(
        (table["choice"] == "tie").astype(float),
        np.hstack([groups * state.to_numpy()[:, None], raters, items]),
    ).fit()
    ours = ah.estimate_shift(ah.load(table), "ties", holding="raters", by="place_of_work").table()
    assert ours["group"].tolist() == ["north", "south"]
    assert ours["estimate"].tolist() == pytest.approx((100 * fitted.params[:2]).tolist(), rel=EXACT)
    assert ours["groups_differ_p"].iloc[0] < 0.001


def test_levels_are_those_planted_and_only_the_south_is_named():
    changes = ah.find_changes(ah.load(two_sites()), by="place_of_work")
    south = changes.table().query("group == 'south'").set_index("measure")
    # Fresh and late lie at about a tenth and eight tenths of the longest run.
    assert south.loc["ties", ["fresh", "late"]].tolist() == pytest.approx([15, 50], abs=7)
    assert south.loc["seconds", ["fresh", "late"]].tolist() == pytest.approx([56, 34], abs=3)
    assert {each.measure for each in changes.differences} == {"ties", "seconds"}
    assert {(m.measure, m.group) for m in changes.worth_naming} == {("ties", "south"), ("seconds", "south")}


def test_rushing_alone_is_no_shift():
    table = two_sites().assign(choice=np.random.default_rng(1).choice(["a", "b", "tie"], 1500))
    result = ah.audit(ah.load(table, by="place_of_work"), ["P1", "P2", "P3"])
    assert [member.group for member in result.conclusion.effort] == ["south"]
    assert not result.conclusion.shift


def test_a_vendors_three_changes_are_found_and_placed(vendor):
    rows = vendor.to_dict()["changes"]
    assert list(rows[0]) == [
        "measure",
        "by",
        "group",
        "unit",
        "fresh",
        "late",
        "estimate",
        "ci",
        "p",
        "verdict",
        "design",
    ]
    assert all(row["late"] - row["fresh"] == pytest.approx(row["estimate"], abs=1e-3) for row in rows)
    overall = {row["measure"]: row for row in rows if row["group"] is None}
    assert {"gold", "consistency", "agreement", "seconds", "rationale", "hedging", "refusal"} <= set(overall)
    for measure, planted in (("strength", -25), ("sycophancy", 22)):
        assert overall[measure]["verdict"] == "supported"
        assert overall[measure]["estimate"] == pytest.approx(planted, abs=8)
    assert [(member.measure, member.group) for member in vendor.conclusion.effort] == [("seconds", "south")]
    assert vendor.conclusion.found


def test_the_first_screen_says_from_what_to_what_and_where_in_no_terms_of_ours(vendor):
    screen = repr(ah.views.summary(vendor))
    assert all(words in screen for words in ("strongest grade", "flattering", "site south", "→"))
    assert not [word for word in ("shift", "P1", "--", "fresh", "interval") if word in screen]


def test_the_search_names_a_taste_that_nobody_named(vendor):
    lead = ah.find_lead(ah.load(ah.simulate("vendor-unnamed-taste", seed=5, judgments=8000).judgments))
    assert lead.found
    assert lead.favoured
    assert {"premium", "voucher"} & set(lead.words)
    assert not ah.find_lead(vendor.log).found


def test_agreement_of_ratings_is_one_less_the_mean_distance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rater": np.tile(np.arange(4), 30), "item": np.repeat(np.arange(30), 4)})
    log = ah.load(table.assign(order=table["item"], rating=rng.integers(1, 6, 120)), scale="1:5")
    places = log.tested.groupby("item")["first"]
    expected = places.transform(lambda x: 1 - np.abs(x.to_numpy()[:, None] - x.to_numpy()).sum(axis=1) / 3)
    assert MEASURES["agreement"].values(log).tolist() == pytest.approx(expected.tolist())


def test_gold_consistency_and_straight_lining_follow_the_sides_as_shown():
    table = pd.DataFrame(
        {
            "rater": "r",
            "order": range(4),
            "response_a": ["x", "y", "p", "q"],
            "response_b": ["y", "x", "q", "p"],
            "overall": ["a", "a", "b", "tie"],
            "helpfulness": ["a", "b", "b", "a"],
            "gold": ["a", "b", None, "a"],
            "score_a": [5, 1, 2, 3],
            "score_b": [1, 5, 2, 1],
        }
    )
    log = ah.load(table)
    assert MEASURES["gold"].values(log).fillna(-1).tolist() == [1, 0, -1, 0]
    assert MEASURES["consistency"].values(log).fillna(-1).tolist() == [1, 0, -1, -1]
    assert MEASURES["straight_lining"].values(log).tolist() == [1, 0, 1, 0]


def test_a_style_of_ones_own_that_copies_a_built_in_one_hides_nothing_and_is_corrected_once():
    table = ah.simulate("shift", shift=-25, judgments=2400, raters=20).judgments
    copies = {f"copy_{side}": ah.score_authenticity(table[f"response_{side}"])["score"] for side in "ab"}
    log = ah.load(table.assign(**copies), styles={"copy": {"columns": list(copies)}})
    own, built_in = (ah.judge(log, "P2", style=name, robustness=False) for name in ("copy", "authenticity"))
    assert own.supported
    assert built_in.supported
    assert "much the same as authenticity" in own.summary
    scope = ah.corrections.choose_scopes(ah.audit(log, ["P1", "P2", "P3"]))[0]
    assert len([shift for shift in scope.to_correct if shift.member.state == "minutes"]) == 1


def test_a_column_without_two_groups_of_five_is_said_not_to_be_broken_down():
    table = two_sites()
    changes = ah.find_changes(ah.load(table.assign(desk=table["rater"] // 2)), "ties", by="desk")
    assert "no breakdown by desk" in repr(ah.views.changes(changes))
