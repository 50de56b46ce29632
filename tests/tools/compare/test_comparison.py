"""What the index says of stored results. No process is started here."""

import json
from pathlib import Path

import pytest
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests

import audit_helpers as ah

pytestmark = pytest.mark.usefixtures("in_an_awkward_folder")
compare_datasets, views = ah.compare.compare_datasets, ah.compare.views
RELEASED = Path(__file__).parents[2] / "released"
DATA = {"judgments": 1200, "raters": 9, "items": 400, "simulated": True, "dimension": "x"}


def effect(measure, verdict, estimate, p, obstacle=None):
    margin = estimate * norm.isf(0.025) / norm.isf(p / 2)
    along = {"state": "minutes", "design": "within_item", "fresh": 0, "late": 60, "obstacle": obstacle}
    ci = [estimate - margin, estimate + margin]
    return {"measure": measure, "verdict": verdict, "estimate": estimate, "p": p, "ci": ci, **along}


def findings(verdict, p=0.5, obstacle=None):
    reason = {"code": "no_time", "cause": "No times."}
    untested = {"verdict": "not_testable", "summary": "No times.", "reason": reason}
    found = {f"P{number}": {"prediction": f"P{number}", **untested} for number in range(1, 6)}
    if verdict != "not_testable":
        tested = {"verdict": verdict, "members": [effect("ties", verdict, 5.0, p, obstacle)]}
        found["P1"] = {"prediction": "P1", "summary": "So.", "obstacle": obstacle, **tested}
    return {"predictions": found}


def audited(name, primary, *others, **more):
    """Unless a `conclusion` is given, it follows from the findings, as for the first release's results."""
    shift = any(own["predictions"]["P1"]["verdict"] == "supported" for own in (primary, *others))
    results = {"schema": 1, "data": DATA, **primary, "by_dimension": dict(zip("yz", others, strict=False))}
    Path(name).mkdir(parents=True, exist_ok=True)
    Path(name, "results.json").write_text(
        json.dumps(results | {"conclusion": {"headline": "So.", "shift": shift}} | more)
    )
    return ah.compare.read_audits(name)[0]


def with_a_shift_in_its_changes(name, change):
    shifts = [{"measure": change["measure"], "found": True, "remedy": "correct"}]
    conclusion = {"headline": "So.", "standing": "found", "shifts": shifts, "clearest": {"x": change}}
    return audited(name, findings("refuted"), changes=[change], conclusion=conclusion)


def test_p_is_adjusted_across_the_datasets_that_could_be_flagged():
    p = {"strong": 0.001, "lucky": 0.03, "one": 0.4, "two": 0.9}
    audits = [
        audited(name, findings("supported" if p[name] < 0.05 else "inconclusive", p[name])) for name in p
    ]
    audits += [audited("confounded", findings("inconclusive", 1e-9, "No overlap."))]
    comparison = compare_datasets(audits, {"bad": "It failed."})
    table = comparison.table().set_index("dataset")
    own = [min(value / 0.85, 1) for value in p.values()]  # A log's test of shapes has the rest of its share.
    assert table["p"][list(p)].tolist() == pytest.approx(multipletests(own, method="holm")[1], rel=1e-3)
    assert table["standing"].tolist() == ["shift", "unconfirmed", *["inconclusive"] * 3, "failed"]
    assert comparison.headline == "A shift was found in 1 of 5 datasets. Another 1 could not be audited."
    assert comparison.effects().query("verdict == 'supported'")["dataset"].tolist() == ["strong"]
    [chart] = ah.compare.charts.by_measure(comparison)
    assert chart.title.text == ["There is a shift in ties in strong (simulated)"]
    assert views.verdicts(comparison).html.count("Supported") == 1
    assert json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["datasets"][-1]["raters"] is None


def test_a_shift_that_chance_could_give_does_not_fail_the_comparison():
    lucky, other = audited("a", findings("supported", 0.01)), audited("b", findings("inconclusive"))
    found = [compare_datasets([lucky, *[other] * more]).to_dict()["conclusion"]["shift"] for more in (0, 5)]
    assert found == [True, False]


def test_a_gate_cannot_pass_a_dataset_that_allows_no_verdict():
    clean, blind = audited("a", findings("refuted")), audited("b", findings("not_testable"))
    assert compare_datasets([clean]).to_dict()["conclusion"]["testable"]
    assert not compare_datasets([clean, blind]).to_dict()["conclusion"]["testable"]
    assert "could not be tested in b" in compare_datasets([clean, blind]).answers["Drift"]


def test_a_shift_in_one_and_none_in_a_noisy_other_is_no_difference():
    comparison = compare_datasets(
        [audited("a", findings("supported", 1e-4)), audited("b", findings("inconclusive"))]
    )
    assert comparison.drift.better == () and "cannot be told apart" in comparison.answers["Drift"]


def test_steadiness_alone_does_not_pick_a_dataset_whose_quality_is_unknown():
    moved = with_a_shift_in_its_changes("a", effect("length", "supported", 20, 1e-9))
    level = audited("b", findings("refuted"), changes=[effect("length", "refuted", 1, 0.4)])
    assert compare_datasets([moved, level]).drift.better == ("b",)
    assert "does not settle" in compare_datasets([moved, level]).choice


def figures(gold, alpha, error=1.0):
    basis = {"errors": {"gold": error, "alpha": error / 100}, "counts": {"gold": 500, "shared": 500}}
    return {"quality": {"gold": gold, "alpha": alpha}, "quality_basis": basis}


@pytest.mark.parametrize(
    ("other", "better", "said"),
    [
        (figures(80, 0.3), ("a",), "accuracy on gold 90% against 80% (a gap of 10 ± 3)"),
        (figures(80, 0.3, error=12), (), "cannot be told apart"),
        (figures(80, 0.7), (), "only in part"),
        ({"paradigms": {"x": {"reliability": {"alpha": 0.1, "gold_accuracy": 0.6}}}}, (), "earlier release"),
    ],
)
def test_quality_differs_only_beyond_its_error_and_in_one_direction(other, better, said):
    level = findings("refuted")
    comparison = compare_datasets([audited("a", level, **figures(90, 0.5)), audited("b", level, **other)])
    assert comparison.quality.better == better and said in comparison.answers["Quality"]
    assert comparison.table()["gold"].notna().all()


def whole_index(comparison):
    shown = (views.headline, views.standings, views.changes, views.verdicts, views.untested)
    assert ah.compare.charts.by_measure(comparison)
    ah.compare.save_comparison(comparison)
    return " ".join(repr(view(comparison)) for view in shown)


def test_a_buyer_can_tell_a_shifting_vendor_from_a_careless_one(write):
    size = {"raters": 30, "judgments": 6000}
    vendors = {"a": ah.simulate("shift", shift=-20, **size), "b": ah.simulate("careless", **size)}
    for name, simulated in vendors.items():
        results = ah.audit(ah.load(simulated.judgments), ["P1", "P2", "P3"]).to_dict()
        write(f"{name}/results.json", json.dumps(results))
    comparison = compare_datasets(ah.compare.read_audits(["a", "b"]))
    assert (comparison.quality.better, comparison.drift.better) == (("a",), ("b",))
    page = whole_index(comparison)
    for said in ("Keep a, for better", "rater-audit correct", "no better than chance", "less often late"):
        assert said in page
    careless = comparison.table().set_index("dataset")["careless_raters"]
    assert careless["a"] == 0 and 5 <= careless["b"] <= 6


def test_the_results_of_both_releases_make_an_index():
    files = [RELEASED / "v1/series_results.json", RELEASED / "v2/run/results.json"]
    comparison = compare_datasets(ah.compare.read_audits(files))
    assert "from an earlier release" in whole_index(comparison)
    table = comparison.table().set_index("dataset")
    for file in files:
        then = json.loads(file.read_bytes())
        assert table.loc[file.parent.name, "P2"] == then["predictions"]["P2"]["verdict"]
    assert table.loc["run", "standing"] == "shift"


@pytest.mark.parametrize(
    ("verdicts", "standing"),
    [
        (["refuted"], "ruled_out"),
        (["refuted", "inconclusive"], "inconclusive"),
        (["not_testable"], "not_testable"),
        (["refuted", "supported"], "shift"),
    ],
)
def test_every_dimension_counts(verdicts, standing):
    dimensions = [findings(verdict, 0.001 if verdict == "supported" else 0.5) for verdict in verdicts]
    assert compare_datasets([audited("a", *dimensions)]).table()["standing"].item() == standing


def test_the_headline_clears_no_dataset_that_was_not_audited():
    clean = [audited("a", findings("refuted"))]
    assert compare_datasets(clean).headline.startswith("No shift large enough to matter")
    mixed = compare_datasets([*clean, audited("b", findings("not_testable"))], {"c": "It failed."})
    assert "found in 1 dataset, in what could be tested. Another 2 could not be audited." in mixed.headline


def test_a_shift_that_only_the_table_of_changes_shows_can_stand():
    own = with_a_shift_in_its_changes("a", effect("sycophancy", "supported", 9.0, 0.001))
    comparison = compare_datasets([own, audited("b", findings("refuted"))])
    assert comparison.table().loc[0, ["standing", "measure"]].tolist() == ["shift", "sycophancy"]
    assert repr(views.changes(comparison)).count("95% interval") == 1


def test_names_stay_text():
    comparison = compare_datasets([audited('"><i>', findings("refuted"))], {"<i>": "<i>"})
    for view in (views.headline, views.standings, views.untested):
        assert "<i>" not in view(comparison).html


def test_results_in_folders_of_one_name_are_told_apart():
    for vendor, gold in (("a", 90), ("b", 70)):
        audited(f"{vendor}/out", findings("refuted"), **figures(gold, 0.5))
    assert compare_datasets(ah.compare.read_audits(["a/out", "b/out"])).quality.better == ("out (1)",)
