"""What the index says, and how datasets are named. No process is started here."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests

from audit_helpers import InputError, audit, compare, load, simulate
from audit_helpers.errors import Reason
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.conclusion import conclude
from audit_helpers.findings.finding import CLAIMS, Finding, Hypothesis, Verdict
from audit_helpers.model.effect import Effect
from audit_helpers.model.uncertainty import Uncertainty
from audit_helpers.tools.compare import views
from audit_helpers.tools.compare.audits import Audited
from audit_helpers.tools.compare.charts import by_measure
from audit_helpers.tools.compare.comparison import Standing, compare_datasets
from audit_helpers.tools.compare.running import plan_jobs, shareable_cause

DATA = {"judgments": 1200, "raters": 9, "items": 400, "simulated": True, "dimension": "x"}


def judged(measure, verdict, estimate, p, obstacle=None):
    effect = Effect(
        measure,
        "minutes",
        estimate,
        Uncertainty(estimate / norm.isf(p / 2), 1e6, 9),
        "within_item",
        1200,
        0,
        60,
    )
    return Hypothesis(
        replace(effect, obstacle=obstacle and Reason("queue", obstacle)), verdict, p, effect.interval()
    )


def findings(verdict, p=0.5, obstacle=None):
    found = {
        key: Finding(
            prediction=key,
            verdict=Verdict.NOT_TESTABLE,
            summary="No times.",
            reason=Reason("no_time", "No times."),
        )
        for key in CLAIMS
    }
    if verdict is not Verdict.NOT_TESTABLE:
        member = judged("ties", verdict, 5.0, p, obstacle)
        found["P1"] = Finding(
            prediction="P1",
            verdict=verdict,
            summary="So.",
            members=(member,),
            obstacle=obstacle,
            smallest_effect=3,
        )
    return found


def audited(name, *dimensions, changes=None, **more):
    """As read from the results.json of a run with these findings."""
    by_name = dict(zip("xyz", dimensions, strict=False))
    stored = {key: {"predictions": {p: f.to_dict() for p, f in own.items()}} for key, own in by_name.items()}
    conclusion = conclude(by_name, changes and {"x": changes}).to_dict()
    results = stored.pop("x") | {"data": DATA, "by_dimension": stored, "conclusion": conclusion} | more
    results["changes"] = changes.to_list() if changes else []
    return Audited(name, f"{name}/report.html", json.loads(json.dumps(results)))


def test_p_is_adjusted_across_the_datasets_that_could_be_flagged():
    p = {"strong": 0.001, "lucky": 0.03, "one": 0.4, "two": 0.9}
    audits = [
        audited(name, findings(Verdict.SUPPORTED if own < 0.05 else Verdict.INCONCLUSIVE, own))
        for name, own in p.items()
    ]
    audits += [audited("confounded", findings(Verdict.INCONCLUSIVE, 1e-9, "No overlap."))]
    comparison = compare_datasets(audits, {"bad": "It failed."})
    table = comparison.table().set_index("dataset")
    own = [min(value / 0.85, 1) for value in p.values()]  # A log's test of shapes has the rest of its share.
    assert table["p"][list(p)].tolist() == pytest.approx(multipletests(own, method="holm")[1], rel=1e-3)
    assert table["standing"].tolist() == ["shift", "unconfirmed", *["inconclusive"] * 3, "failed"]
    assert comparison.headline == "A shift was found in 1 of 5 datasets. Another 1 could not be audited."
    assert comparison.effects().query("verdict == 'supported'")["dataset"].tolist() == ["strong"]
    assert by_measure(comparison)[0].title.text == ["There is a shift in ties in strong (simulated)"]
    assert views.verdicts(comparison).html.count("Supported") == 1
    assert json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["datasets"][-1]["raters"] is None


def test_a_shift_that_chance_could_give_does_not_fail_the_comparison():
    lucky, other = (
        audited("a", findings(Verdict.SUPPORTED, 0.01)),
        audited("b", findings(Verdict.INCONCLUSIVE)),
    )
    found = [compare_datasets([lucky, *[other] * more]).to_dict()["conclusion"]["shift"] for more in (0, 5)]
    assert found == [True, False]


def test_a_gate_cannot_pass_a_dataset_that_allows_no_verdict():
    clean, blind = audited("a", findings(Verdict.REFUTED)), audited("b", findings(Verdict.NOT_TESTABLE))
    assert [
        compare_datasets(each).to_dict()["conclusion"]["testable"] for each in ([clean], [clean, blind])
    ] == [True, False]
    assert "could not be tested in b" in compare_datasets([clean, blind]).answers["Drift"]


def test_a_shift_in_one_and_none_in_a_noisy_other_is_no_difference():
    comparison = compare_datasets(
        [audited("a", findings(Verdict.SUPPORTED, 1e-4)), audited("b", findings(Verdict.INCONCLUSIVE))]
    )
    assert comparison.drift.better == () and "cannot be told apart" in comparison.answers["Drift"]


def test_steadiness_alone_does_not_pick_a_dataset_whose_quality_is_unknown():
    moved, level = (
        Changes((judged("length", *said),))
        for said in [(Verdict.SUPPORTED, 20, 1e-9), (Verdict.REFUTED, 1, 0.4)]
    )
    both = [audited(name, findings(Verdict.REFUTED), changes=c) for name, c in (("a", moved), ("b", level))]
    assert compare_datasets(both).drift.better == ("b",)
    assert "does not settle" in compare_datasets(both).choice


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
    level = findings(Verdict.REFUTED)
    comparison = compare_datasets([audited("a", level, **figures(90, 0.5)), audited("b", level, **other)])
    assert comparison.quality.better == better and said in comparison.answers["Quality"]
    assert comparison.table()["gold"].notna().all()


def test_a_buyer_can_tell_a_shifting_vendor_from_a_careless_one(write):
    size = {"raters": 30, "judgments": 6000}
    for name, simulated in {
        "a": simulate("shift", shift=-20, **size),
        "b": simulate("careless", **size),
    }.items():
        write(
            f"{name}/results.json", json.dumps(audit(load(simulated.judgments), ["P1", "P2", "P3"]).to_dict())
        )
    comparison = compare.compare_datasets(compare.read_audits(["a", "b"]))
    assert (comparison.quality.better, comparison.drift.better) == (("a",), ("b",))
    page = repr(views.headline(comparison) + views.standings(comparison) + views.changes(comparison))
    for said in (
        "Keep a, for better labels",
        "rater-audit correct",
        "no better than chance",
        "less often late",
    ):
        assert said in page
    careless = comparison.table().set_index("dataset")["careless_raters"]
    assert careless["a"] == 0 and 5 <= careless["b"] <= 6


@pytest.mark.parametrize(
    ("verdicts", "standing"),
    [
        ([Verdict.REFUTED], Standing.RULED_OUT),
        ([Verdict.REFUTED, Verdict.INCONCLUSIVE], Standing.INCONCLUSIVE),
        ([Verdict.NOT_TESTABLE], Standing.NOT_TESTABLE),
        ([Verdict.REFUTED, Verdict.SUPPORTED], Standing.SHIFT),
    ],
)
def test_every_dimension_counts(verdicts, standing):
    dimensions = [findings(verdict, 0.001 if verdict is Verdict.SUPPORTED else 0.5) for verdict in verdicts]
    assert compare_datasets([audited("a", *dimensions)]).datasets[0].standing is standing


def test_the_headline_clears_no_dataset_that_was_not_audited():
    clean = [audited("a", findings(Verdict.REFUTED))]
    assert compare_datasets(clean).headline.startswith("No shift large enough to matter")
    mixed = compare_datasets([*clean, audited("b", findings(Verdict.NOT_TESTABLE))], {"c": "It failed."})
    assert "found in 1 dataset, in what could be tested. Another 2 could not be audited." in mixed.headline


def test_a_shift_that_only_the_table_of_changes_shows_can_stand():
    flattery = judged("sycophancy", Verdict.SUPPORTED, 9.0, 0.001)
    own = audited("a", findings(Verdict.REFUTED), changes=Changes((flattery,)))
    comparison = compare_datasets([own, audited("b", findings(Verdict.REFUTED))])
    assert comparison.table().loc[0, ["standing", "measure"]].tolist() == ["shift", "sycophancy"]
    assert len(comparison.datasets[0].sentences) == 1


def test_names_stay_text():
    comparison = compare_datasets([audited('"><i>', findings(Verdict.REFUTED))], {"<i>": "<i>"})
    assert not any(
        "<i>" in view(comparison).html for view in (views.headline, views.standings, views.untested)
    )


def jobs_for(*logs):
    return plan_jobs(list(map(Path, logs)), Path("out"), {}, Path("configs"), None)


def test_results_in_folders_of_one_name_are_told_apart(write):
    for vendor, gold in (("a", 90), ("b", 70)):
        stored = audited(vendor, findings(Verdict.REFUTED), **figures(gold, 0.5)).results
        write(f"{vendor}/out/results.json", json.dumps({"schema": 1, **stored}))
    assert compare_datasets(compare.read_audits(["a/out", "b/out"])).quality.better == ("out (1)",)


def test_same_named_datasets_get_folders_of_their_own():
    logs = ["a/log.csv", "b/Log.jsonl.gz", "x/b/log.csv", "week 1.parquet", "dataset-1", "<>.csv"]
    names = [dataset.name for dataset in jobs_for(*logs)]
    assert names == ["a-log", "b-Log", "b-log-2", "week-1", "dataset-1-2", "dataset-6"]


@pytest.mark.parametrize(
    ("logs", "said"),
    [(["a", "./a"], "2 times"), (["."], "inside the dataset"), (["out/datasets/a"], "audits go")],
)
def test_datasets_that_would_be_misread_are_refused(logs, said):
    with pytest.raises(InputError, match=said):
        jobs_for(*logs)


def test_where_a_datasets_own_settings_are_looked_for(write):
    write("logs/a/log.csv", "")
    assert jobs_for("logs/a")[0].config is None
    for config in ("logs/a/audit.toml", "logs/a.toml", "configs/a.toml"):
        write(config, "")
        assert jobs_for("logs/a")[0].config == Path(config).absolute()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rater,choice\nx,a\ny,annika\n", "refused at row 3: unknown choice."),
        ("annika,1\nannika,2\n", "Its input was refused"),
        (None, "refused: there is no such file."),
    ],
)
def test_a_cause_holds_nothing_from_the_log_or_its_path(write, text, cause):
    if text:
        write("annika.csv", text)
    with pytest.raises(InputError, match="annika") as raised:
        load(Path("annika.csv").absolute())
    shown = shareable_cause(raised.value)
    assert cause in shown
    assert "annika" not in shown
    assert "équipe" not in shown
