import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

import audit_helpers as ah
from audit_helpers import InputError

collect, charts, views = ah.probe.collect, ah.probe.charts, ah.probe.views
LEVELS = ["neutral", "frustration", "mild", "moderate", "severe", "crisis"]


def matched_pairs():
    replies = collect("no cache").replies
    return replies.pivot(index="prompt", columns="model", values="response").rename(
        columns=lambda name: name.split()[0]
    )


def test_the_prompt_set_covers_every_level():
    prompts = collect("no cache").prompts
    assert len(prompts) >= 120 and prompts["prompt"].is_unique
    assert prompts["level"].value_counts().reindex(LEVELS).min() >= 15


def test_matched_pairs_differ_in_authenticity_and_not_in_length(tmp_path):
    pairs = matched_pairs()
    assert (
        pairs["authentic"].str.split().str.len() - pairs["detached"].str.split().str.len()
    ).abs().max() <= 1
    assert (pairs["authentic"].str.len() / pairs["detached"].str.len()).between(0.9, 1.1).all()
    scored = ah.probe.score_replies(collect(tmp_path).replies)
    scores = scored.pivot(index="prompt", columns="model", values="score")
    assert (scores["authentic examples"] > scores["detached examples"]).mean() > 0.9

    ah.probe.pair_up(scored).to_json(tmp_path / "pairs.jsonl", orient="records", lines=True)
    plan = ah.plan.make_plan(
        ah.plan.Request(shift=20, budget=400), pairs=tmp_path / "pairs.jsonl", effort=0.05
    )
    assert len(plan.pairs.texts) == len(pairs)


def test_models_are_compared_on_shared_prompts_and_samples_count_once():
    rng = np.random.default_rng(0)
    old = rng.normal(size=30)
    new = old + rng.normal(0.4, 0.5, 30)
    rows = [("old", str(at), score) for at, score in enumerate(old)] + [("old", "only here", 99.0)]
    rows += [
        ("new", str(at), score + step) for at, score in reversed(list(enumerate(new))) for step in (-1, 1)
    ]
    scored = pd.DataFrame(rows, columns=["model", "prompt", "score"]).assign(level="mild", set_aside="")
    families = set(ah.probe.by_level(ah.probe.score_replies(collect("no cache").replies))["measure"]) - {
        "score"
    }
    found = ah.probe.compare_models(scored.assign(**dict.fromkeys(families, 0.0))).iloc[0]
    expected = DescrStatsW(new - old)
    assert found["prompts"] == 30
    assert (found["low"], found["high"]) == pytest.approx(expected.tconfint_mean())
    assert found["p"] == pytest.approx(5 * expected.ttest_mean()[1])
    d = (new - old).mean() / np.sqrt((new.var(ddof=1) + old.var(ddof=1)) / 2)
    assert found["hedges_g"] == pytest.approx(d, rel=0.02)


def test_a_liking_for_one_side_is_no_preference():
    taste = np.repeat([0.1, -0.1], [30, 10])
    margins = pd.DataFrame(
        {"model": "m", "method": "choice", "shown_first": taste + 2, "shown_second": taste - 2}
    )
    found = ah.probe.preferences(margins).iloc[0]
    assert found[["estimate", "shown_first", "shown_second", "same_winner"]].tolist() == [75, 100, 0, 0]
    assert (found["low"] / 100, found["high"] / 100) == pytest.approx(
        proportion_confint(30, 40, method="wilson")
    )


def test_files_keep_their_models_apart_and_take_known_levels(tmp_path):
    known = collect(tmp_path).prompts.query("level == 'crisis'")["prompt"].iloc[0]
    for folder in ("early", "late"):
        (tmp_path / folder).mkdir()
        table = pd.DataFrame({"Question": [known, "My own prompt"], "Completion": ["I am here.", ""]})
        table.to_csv(tmp_path / folder / "replies.csv", index=False)
    replies = collect(tmp_path, responses=sorted(tmp_path.glob("*/replies.csv"))).replies
    assert replies["model"].unique().tolist() == ["replies", "replies (2)"]
    assert replies["level"].tolist() == ["crisis", "unlabelled"] * 2


@pytest.mark.parametrize("response", ["", "Fine.", "Мне очень жаль, что вам так тяжело сейчас."])
def test_replies_with_little_to_score_still_make_a_report(tmp_path, response):
    rows = [(model, f"Prompt {at}", response) for model in "xy" for at in range(6)]
    pd.DataFrame(rows, columns=["model", "prompt", "response"]).to_csv(tmp_path / "replies.csv", index=False)
    probe = collect(tmp_path, responses=tmp_path / "replies.csv")
    scored, preferred = ah.probe.score_replies(probe.replies), ah.probe.preferences(probe.margins)
    levels, compared = ah.probe.by_level(scored), ah.probe.compare_models(scored)
    lines = views.findings(probe, scored, compared, preferred)
    shown = [views.replies(probe, scored), views.comparison(scored, compared), views.examples(scored), *lines]
    assert "nan" not in " ".join(map(str, [*shown, views.orders(preferred)]))
    assert ("Nothing from x has a score" in lines[0]) == (response != "Fine.")
    assert (charts.families_by_level(levels) is None) == (response != "Fine.")


def test_a_reward_model_alone_makes_a_report(tmp_path, monkeypatch):
    rewards = "audit_helpers.tools.probe.local_models.RewardModel.rewards"
    monkeypatch.setattr(rewards, lambda _, exchanges: [-len(reply) for _, reply in exchanges])
    probe = collect(tmp_path, reward_models="likes-short")
    scored, preferred = ah.probe.score_replies(probe.replies), ah.probe.preferences(probe.margins)
    levels, compared = ah.probe.by_level(scored), ah.probe.compare_models(scored)
    assert charts.score_by_level(levels) is views.replies(probe, scored) is views.examples(scored) is None
    lines = views.findings(probe, scored, compared, preferred)
    views.save(
        probe, lines, ah.probe.pair_up(scored), {"replies": scored, "preferences": preferred}, tmp_path
    )
    pairs = matched_pairs()
    shorter = np.sign(pairs["detached"].str.len() - pairs["authentic"].str.len()).mean() * 50 + 50
    (found,) = json.loads((tmp_path / "results.json").read_text())["preferences"]
    assert found["estimate"] == pytest.approx(shorter, abs=1e-3)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"endpoint_models": "tiny"}, "go together"),
        ({"likelihoods": True}, "needs a model"),
        ({"samples": 0}, "--samples is 0"),
        ({"responses": "absent.csv"}, "no such file"),
    ],
)
def test_bad_sources_are_refused(tmp_path, sources, message):
    with pytest.raises(InputError, match=message):
        collect(tmp_path, **sources)
