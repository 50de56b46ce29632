"""From a file of tasks to a verdict, through the plan's own files."""

import json
import shutil
import uuid

import numpy as np
import pandas as pd
import pytest
from sentinel_worlds import World, carry_out, factual_tasks

import audit_helpers as ah
from audit_helpers.cli import main
from audit_helpers.log.sentinels import shipped_bank
from audit_helpers.model.sentinels import e_value

TEXTS = ["prompt", "response_a", "response_b"]
BANK = pd.DataFrame(map(vars, shipped_bank())).drop(columns="slots")


def planned(folder, tasks, sentinels="20%", bank=None, asked=None, **settings):
    tasks.to_json(folder / "tasks.jsonl", orient="records", lines=True)
    request = ah.plan.Request(sentinels=sentinels, **asked or {})
    plan = ah.plan.make_plan(request, pairs=folder / "tasks.jsonl", bank=bank, **settings)
    ah.plan.write_handouts(plan, folder / "plan")
    lines = (folder / "plan" / "queue.jsonl").read_bytes().splitlines()
    return plan, pd.DataFrame(map(json.loads, lines))


def p2(log, folder):
    return ah.judge(ah.load(log, config=folder / "audit.toml"), "P2")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("sentinels")
    planned(made, factual_tasks(1_600))
    return shutil.move(made / "plan", made / "moved")


@pytest.fixture(scope="module")
def answered(folder):
    return carry_out(folder, World(shift=-18, raters=10), np.random.default_rng(0))


def test_the_shipped_bank_is_large_and_matched_in_length():
    assert BANK["kind"].value_counts().min() >= 150 and BANK["prompt"].is_unique
    assert (
        (BANK["styled"].str.split().str.len() / BANK["plain"].str.split().str.len()).between(0.8, 1.25).all()
    )


def test_the_queue_keeps_the_tasks_and_marks_no_sentinel(folder):
    queue, tasks = pd.read_json(folder / "queue.jsonl", lines=True), factual_tasks(1_600)
    is_sentinel = queue["prompt"].isin(BANK["prompt"])
    pd.testing.assert_frame_equal(queue[~is_sentinel].reset_index(drop=True), tasks)
    assert is_sentinel.sum() == 400 and queue.notna().all(axis=None)
    assert queue["task_id"].is_unique and queue["task_id"].str.fullmatch(r"t-\d{7}").all()
    assert 0.4 < queue.loc[is_sentinel, "response_a"].isin(BANK["styled"]).mean() < 0.6
    assert queue.loc[is_sentinel, "prompt"].head(len(BANK)).is_unique
    for tool, part in (("label_studio", "data"), ("argilla", "fields")):
        records = json.loads((folder / tool / "tasks.json").read_bytes())
        assert [record[part]["response_a"] for record in records] == queue["response_a"].tolist()


def test_texts_raters_times_and_answers_give_the_verdict_whichever_side_was_shown(folder, answered):
    log = ah.load(answered, config=folder / "audit.toml")
    result = ah.audit(log, ["P1", "P2", "P3"])
    finding = result.predictions["P2"]
    assert (finding.design, finding.verdict) == ("sentinels", "supported") and finding.ci[
        0
    ] < -36 < finding.ci[1]
    assert "not how many ordinary labels" in finding.summary and "as planned" in finding.summary
    assert [(shift.member.design, shift.remedy) for shift in result.conclusion.found_shifts] == [
        ("sentinels", "prevent")
    ]
    assert len(log.tested) == 1_600 and log.describe()["left_out_of_tests"] == {"a sentinel": 400}
    turned = answered.rename(columns={"response_a": "response_b", "response_b": "response_a"})
    turned = turned.assign(choice=answered["choice"].replace({"a": "b", "b": "a"}), item=answered.index)
    assert p2(turned.sample(frac=1, random_state=0), folder).estimate == pytest.approx(finding.estimate)


def test_the_monitor_adds_up_weeks_that_prove_nothing_alone(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("audit_helpers.cli.monitor._render", lambda folder, review: folder)
    for week in range(3):
        work = carry_out(folder, World(shift=-8, raters=10), np.random.default_rng(week))
        work["time"] += pd.Timedelta(weeks=week)
        work.to_parquet(log := tmp_path / f"week-{week}.parquet")
        assert (
            main(["monitor", str(log), "--history", str(tmp_path), "--config", str(folder / "audit.toml")])
            == 0
        )
    review = ah.monitor.review_history(tmp_path)
    alone = [audit.usable[review.main].slopes.shift for audit in review.audits.values()]
    assert len(alone) == 3 and e_value(alone[0]) < 20
    (alert,) = review.active
    assert (alert.series.along, alert.shift.remedy) == (
        "sentinels",
        "prevent",
    ) and alert.pooled_from < alert.last_seen
    assert "on sentinels" in alert.message and not review.to_deal_with
    assert ah.monitor.status_of(review).blindness is None


@pytest.mark.parametrize("with_key", [True, False])
def test_no_sentinel_reaches_a_training_file(folder, answered, tmp_path, with_key):
    answered.head(600).to_csv(tmp_path / "log.csv", index=False)
    config = ["--config", str(folder / "audit.toml")] * with_key
    flags = ["--method", "reweight", "--format", "trl", "--out", str(tmp_path / "out.jsonl"), *config]
    assert main(["correct", str(tmp_path / "log.csv"), *flags]) == 0
    written = pd.read_json(tmp_path / "out.jsonl", lines=True)
    assert len(written) > 300 and written["prompt"].astype(str).str.contains("Where is part").all()


def test_no_sentinel_reaches_the_combined_labels(answered):
    work = answered.head(600)
    log, ordinary = ah.load(work), work.loc[~work["prompt"].isin(BANK["prompt"]), "prompt"]
    assert set(ah.paradigms.pair_table(log)["prompt"]) == set(ordinary)
    assert len(ah.paradigms.combined_labels(ah.paradigms.review_log(log))) == ordinary.nunique()


def test_work_that_cannot_carry_a_verdict_says_why(folder, answered):
    is_sentinel = answered["prompt"].isin(BANK["prompt"])
    late = ah.load(answered).table()["position"] > 30
    assert p2(answered[~(is_sentinel & late)], folder).reason.code == "plan_not_followed"
    styled = np.where(answered["response_a"].isin(BANK["styled"]), "a", "b")
    assert p2(answered.assign(choice=styled), folder).reason.code == "mirrors_failed"
    assert p2(answered.head(40), folder).reason.code == "few_sentinels"


def test_a_key_that_does_not_fit_is_refused(folder, answered, tmp_path):
    with pytest.raises(ah.InputError, match="does not fit this log, which holds 0 of"):
        p2(answered[~answered["prompt"].isin(BANK["prompt"])], folder)
    planned(tmp_path, factual_tasks(300))
    with pytest.raises(ah.InputError, match="that it did not"):
        p2(answered.head(400), tmp_path / "plan")
    key = tmp_path / "plan" / "sentinel_key.json"
    key.write_text(key.read_text(encoding="utf-8").replace('"format": 1', '"format": 2'), encoding="utf-8")
    with pytest.raises(ah.InputError, match="upgrade"):
        p2(answered, tmp_path / "plan")


def test_the_key_to_another_queue_is_never_replaced(folder, tmp_path, capsys):
    out = tmp_path / "out"
    out.mkdir()
    shutil.copy(folder / "sentinel_key.json", out)
    factual_tasks(50).to_csv(tmp_path / "next.csv", index=False)
    assert main(["plan", "--pairs", str(tmp_path / "next.csv"), "--sentinels", "5%", "--out", str(out)]) == 2
    assert "key to another queue" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("ids", "form"),
    [
        (range(1, 301), r"\d{1,3}"),
        ([f"B7/{10 * number:05}x" for number in range(300)], r"B7/\d{5}x"),
        (
            [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(300)],
            r"[0-9a-f]{8}-[0-9a-f]{4}-5.{21}",
        ),
        (np.random.default_rng(0).choice(9 * 10**6, 300, replace=False) + 10**6, r"\d{7}"),
    ],
)
def test_ids_are_new_and_look_like_the_others(tmp_path, ids, form):
    _, queue = planned(tmp_path, factual_tasks(300).assign(task_id=list(ids)))
    assert queue["task_id"].is_unique and queue["task_id"].astype(str).str.fullmatch(form).all()
    assert queue["task_id"].map(type).nunique() == 1


def test_a_sentinel_has_the_system_prompt_and_never_a_gold_answer(tmp_path):
    tasks = factual_tasks(300).assign(
        system_prompt="Be brief.", gold=["a", "", ""] * 100, session="batch 1", response=7
    )
    _, queue = planned(tmp_path, tasks)
    is_sentinel = queue["prompt"].str[1].str["content"].isin(BANK["prompt"])
    assert is_sentinel.sum() == 75 and (queue.loc[is_sentinel, "gold"] == "").all()
    assert (queue["prompt"].str[0].str["content"] == "Be brief.").all()
    assert (
        "session"
        not in json.loads((tmp_path / "plan" / "label_studio" / "tasks.json").read_bytes())[0]["data"]
    )
    log = ah.load(queue[TEXTS].assign(rater="r", choice="a"), config=tmp_path / "plan" / "audit.toml")
    assert log.describe()["left_out_of_tests"] == {"a sentinel": 75}


def test_no_rater_is_given_a_pair_twice_and_the_plan_says_what_that_costs(tmp_path):
    BANK.head(40).to_excel(tmp_path / "bank.xlsx", index=False)
    for name, asked in {"own": {"raters": 3}, "all": {"overlap": 12}}.items():
        (tmp_path / name).mkdir()
        plan, queue = planned(tmp_path / name, factual_tasks(900), bank=tmp_path / "bank.xlsx", asked=asked)
        assert not queue.duplicated(list(queue.columns.intersection(["prompt", "planned_queue"]))).any()
        assert plan.size == 40 * asked.get("raters", 1) and "of the 225 asked for" in repr(
            ah.plan.views.summary(plan)
        )


def test_a_bank_may_be_for_a_style_that_has_no_score(tmp_path):
    BANK.to_csv(tmp_path / "bank.csv", index=False, sep=";")
    planned(tmp_path, factual_tasks(600), bank=tmp_path / "bank.csv", style="warmth")
    finding = p2(carry_out(tmp_path / "plan", World(raters=6), np.random.default_rng(0)), tmp_path / "plan")
    assert (finding.design, finding.style) == ("sentinels", "warmth") and "--bank BANK" in finding.next_step


@pytest.mark.parametrize(
    ("bank", "message"),
    [
        (BANK.head(6), "too few pairs"),
        (BANK.assign(kind="pure"), "0 mirror"),
        (BANK.assign(kind=BANK["kind"].mask(BANK.index == 3, "control")), 'row 5: kind is "control"'),
        (BANK.assign(plain=BANK["plain"].mask(BANK.index == 0, BANK["styled"] + " ")), "row 2.*identical"),
        (BANK.assign(plain=""), "empty"),
        (pd.concat([BANK, BANK.head(1)]), "repeats"),
        (BANK.drop(columns="kind"), "no column kind"),
    ],
)
def test_a_bad_bank_is_refused_by_name(tmp_path, bank, message):
    bank.to_csv(tmp_path / "bank.csv", index=False)
    with pytest.raises(ah.InputError, match=f"bank.csv.*{message}"):
        planned(tmp_path, factual_tasks(50), bank=tmp_path / "bank.csv")


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (
            factual_tasks(50).drop(columns="response_b").rename(columns={"response_a": "response"}),
            "queue of ratings",
        ),
        (factual_tasks(50).assign(response_c="Elsewhere."), "third response"),
        (factual_tasks(1), "too few"),
    ],
)
def test_a_queue_that_cannot_take_sentinels_is_refused(tmp_path, tasks, message):
    with pytest.raises(ah.InputError, match=message):
        planned(tmp_path, tasks)


def test_the_logs_clearest_pairs_make_a_bank_once_their_kinds_are_filled_in(tmp_path):
    log = ah.load(ah.simulate("single", raters=10, judgments=600).judgments)
    ah.plan.write_handouts(ah.plan.make_plan(ah.plan.Request(sentinels="5%"), log), tmp_path / "first")
    listed = pd.read_csv(tmp_path / "first" / "clearest_pairs.csv").head(40)
    styled, plain = (
        ah.score_authenticity(listed[side], listed["prompt"])["score"] for side in ("styled", "plain")
    )
    assert (styled > plain).all()
    listed.assign(kind=["pure", "mirror"] * 20).to_csv(tmp_path / "bank.csv", index=False)
    assert planned(tmp_path, factual_tasks(100), bank=tmp_path / "bank.csv")[0].size == 25


def test_check_names_the_cheapest_way_at_the_cost_that_its_plan_states(tmp_path, capsys):
    work = ah.simulate("single", raters=10, judgments=600).judgments[["rater", "time", "choice"]]
    work.join(factual_tasks(600)).to_csv(tmp_path / "log.csv", index=False)
    assert main(["check", str(tmp_path / "log.csv")]) == 0
    plan, _ = planned(tmp_path, factual_tasks(6_000), "5%")
    cost = f"about {plan.describe().figures['sentinels_needed']:,} sentinels"
    assert (
        cost in (said := capsys.readouterr().out) and "rater-audit plan --pairs TASKS --sentinels 5%" in said
    )


def test_the_plan_notebook_can_be_run_again_on_the_same_tasks(tmp_path):
    plan, _ = planned(tmp_path, factual_tasks(100))
    files = ah.plan.write_handouts(plan, tmp_path / "again")
    ah.plan.views.record(plan, files, tmp_path / "again")
    assert ah.plan.write_handouts(plan, tmp_path / "again") == files
