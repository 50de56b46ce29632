"""Over seeded worlds with groups and dimensions, every part of a report says the same of each effect."""

import json
from collections import defaultdict
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import audit_helpers as ah

SITES, RATERS, ITEMS = ("north", "south", "west"), 30, 800
DIMENSIONS = ("overall", "tone")
FALSE_ALARMS = 0.015


def delivery(seed, planted):
    """A linear world. `planted` maps a dimension, a measure and a site (or None for all) to a change in points."""
    rng = np.random.default_rng(seed)
    item = np.repeat(np.arange(ITEMS), 3)
    rater = np.concatenate([rng.choice(RATERS, 3, replace=False) for _ in range(ITEMS)])
    late = pd.Series(rng.random(len(item))).groupby(rater).rank(pct=True).to_numpy()
    site, gap = np.array(SITES)[rater % len(SITES)], rng.normal(size=ITEMS)[item]
    table = pd.DataFrame({"rater": rater, "item": item, "order": late, "site": site})
    for dimension in DIMENSIONS:
        change = defaultdict(float)
        for (where, measure, group), points in planted.items():
            change[measure] += (where == dimension) * (group is None or site == group) * late * points / 80
        first = (
            0.45 + 0.3 * np.sign(rng.normal(size=ITEMS))[item] + change["side"] + change["authenticity"] * gap
        )
        decided = np.where(rng.random(len(item)) < first, "a", "b")
        table[dimension] = np.where(rng.random(len(item)) < 0.05 + change["ties"], "tie", decided)
    return ah.load(table.assign(authenticity_a=gap, authenticity_b=0.0), by="site", dimension="overall")


def borderline(seed):
    """Changes near the threshold, where two families of tests are likeliest to disagree."""
    rng = np.random.default_rng(seed)
    return {
        (dimension, measure, rng.choice([None, None, *SITES])): rng.uniform(4, 12)
        for dimension in DIMENSIONS
        for measure in ("ties", "side", "authenticity")
    }


@pytest.fixture(scope="module", params=range(6))
def result(request):
    return ah.audit(delivery(request.param, borderline(request.param)), ["P1", "P2", "P3"])


def test_no_effect_has_two_verdicts(result):
    results, verdicts = result.to_dict(), defaultdict(set)
    for dimension, own in {"overall": results, **results["by_dimension"]}.items():
        rows = [*own["changes"], results["conclusion"]["clearest"][dimension]]
        rows += [member for found in own["predictions"].values() for member in found["members"]]
        for row in rows:
            verdicts[dimension, row["measure"], row["group"]].add(row["verdict"])
        for found in own["predictions"].values():
            if found["members"]:
                is_supported = "supported" in verdicts[dimension, found["measure"], None]
                assert is_supported == (found["verdict"] == "supported")
    assert [effect for effect, given in verdicts.items() if len(given) > 1] == []
    for shift in results["conclusion"]["shifts"]:
        assert shift["shape"] or verdicts[shift["dimension"], shift["measure"], shift["group"]] == {
            "supported"
        }


def test_advice_names_only_what_was_found(result):
    conclusion = result.conclusion
    advice = f"{conclusion.next_step} {ah.corrections.what_to_do(result)}"
    found = [shift.member for shift in conclusion.found_shifts]
    for words, measure in (("ties", "ties"), ("side chosen", "side"), ("authenticity", "authenticity")):
        assert (f" {words}" in advice) == (
            measure in {member.measure for member in found}
        ) or not conclusion.shift
    assert {site for site in SITES if site in advice} <= {member.group for member in found}
    assert (
        "labels change" in repr(ah.views.summary(result)).replace(" in overall", "").replace(" in tone", "")
    ) == (conclusion.found)


def test_the_first_screen_opens_with_the_headline_of_the_results(result):
    assert result.to_dict()["conclusion"]["headline"] in repr(ah.views.summary(result))


def test_a_found_shift_passed_the_z_that_it_gives(result):
    for shift in result.conclusion.shifts:
        if not shift.shape and not shift.effect.least_p:
            assert shift.found == (abs(shift.size) / shift.effect.uncertainty.se > shift.z_to_pass)
            assert shift.member.group or shift.z_to_pass > stats.norm.isf(FALSE_ALARMS / 2)


def test_a_finding_opens_from_results_json_with_its_intervals(result):
    for found in result.predictions.values():
        assert ah.Finding.from_dict(json.loads(json.dumps(asdict(found)))).to_dict() == found.to_dict()
        for then, now in zip(found.members, ah.Finding.from_dict(found.to_dict()).members, strict=True):
            assert (*now.interval, *now.shown_interval) == pytest.approx(
                (*then.interval, *then.shown_interval), abs=1e-3
            )
            assert now.effect.own_p == pytest.approx(then.effect.own_p, abs=0.02)


def test_each_sites_own_shift_is_found_there_and_nowhere_else():
    planted = {
        ("overall", "ties", "north"): 35,
        ("overall", "side", "south"): 55,
        ("tone", "ties", "west"): 35,
    }
    result = ah.audit(delivery(0, planted), ["P1", "P2", "P3"])
    found = {
        (s.dimension, s.member.measure, s.member.group): s.remedy
        for s in result.conclusion.found_shifts
        if s.member.group
    }
    assert found == dict(zip(planted, ("redo", "correct", "redo"), strict=True))
    assert "tone: ties, where site is west" in ah.charts.summary(result).to_json()


def test_a_breakdown_is_drawn_by_group():
    log = delivery(0, {("overall", "ties", "north"): 35})
    chart = ah.charts.effects(log, ah.estimate_shift(log, "ties", by="site"))
    assert chart.to_dict()["description"].endswith("there is a shift in ties, where site is north")
    assert all(f"{site}: ties" in chart.to_json() for site in SITES)


def test_a_spread_over_sliders_is_credited_to_no_one_slider():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rater": np.repeat(np.arange(20), 40), "order": np.tile(np.arange(40), 20)})
    table = table.assign(item=np.concatenate([rng.permutation(200)[:40] for _ in range(20)]))
    sliders = [
        table.assign(
            dimension=name, rating=(50 + rng.normal(0, 20 - table["order"] / 3)).clip(0, 100).round()
        )
        for name in ("fluent", "fun", "kind")
    ]
    conclusion = ah.audit(ah.load(pd.concat(sliders), scale="0:100"), ["P1", "P2", "P3"]).conclusion
    spread = [shift.to_dict()["dimension"] for shift in conclusion.shifts if shift.member.measure == "spread"]
    assert spread == ["all dimensions"]
    assert [name for name, member in conclusion.clearest.items() if member.measure == "spread"] == spread


def test_no_labels_are_counted_for_a_shift_that_is_not_of_a_share():
    log = delivery(0, {})
    noise = np.random.default_rng(0).normal(size=len(log.table()))
    log = log.assign(scrolls=(20 + log.table()["position"] / 4 + noise).to_numpy())
    result = ah.Audit(log, {}, {}, ah.find_changes(log, "scrolls", by=[]))
    answers = dict(result.conclusion.answers)
    assert result.conclusion.found and "How many labels did it change?" not in answers
