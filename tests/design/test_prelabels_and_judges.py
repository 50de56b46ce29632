"""What a model's answers do to an estimate, on linear worlds that owe nothing to the simulator."""

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah


def work(looks, raters=24, days=5, length=60):
    """`lean` is how far an attentive rater's chance of choosing a lies from a half."""
    rng = np.random.default_rng(0)
    rater, day, minute = np.indices((raters, days, length)).reshape(3, -1)
    item = rng.permutation(len(rater)) // looks
    gap, merit, whim = rng.choice([-1.0, 1.0], (3, item.max() + 1))[:, item]
    time = pd.Timestamp("2026-01-05 08:00") + pd.to_timedelta(day * 1440 + rater * 23 + minute, "min")
    table = pd.DataFrame({"rater": rater, "item": item, "time": time, "late": minute / (length - 1)})
    table = table.assign(gap=gap, merit=merit, whim=whim, lean=0.2 * merit + 0.15 * gap)
    return table.drop_duplicates(["rater", "item"], ignore_index=True)


def plain(table, lean, seed=1):
    for_a = np.random.default_rng(seed).random(len(table)) < 0.5 + lean
    columns = {"choice": np.where(for_a, "a", "b"), "authenticity_a": table["gap"], "authenticity_b": 0.0}
    return table[["rater", "item", "time"]].assign(**columns)


def rubber_stamped(looks, shift=0.0):
    """Acceptance rises from 10% to 80%, and the pre-label mostly picks the colder response."""
    table, rng = work(looks), np.random.default_rng(2)
    cold = (table["item"] % 2 == 0).to_numpy()
    prelabel = np.where(np.where(cold, -table["gap"], table["whim"]) > 0, "a", "b")
    answers = plain(table, table["lean"] + shift * (table["late"] - 0.5) * table["gap"])
    choice = answers["choice"].mask(rng.random(len(table)) < 0.1, "tie")
    accepted = rng.random(len(table)) < 0.1 + 0.7 * table["late"]
    gold = np.where(table["merit"] > 0, "a", "b")
    return answers.assign(choice=choice.mask(accepted, prelabel), prelabel=prelabel, gold=gold)


@pytest.mark.parametrize("looks", [1, 2, 3])
def test_a_cold_prelabel_is_not_blamed_on_taste(looks):
    table = rubber_stamped(looks).drop(columns="gold")
    unseen = ah.load(table.drop(columns="prelabel"), random_order=True)
    assert ah.judge(unseen, "P2", robustness=False).supported
    finding = ah.judge(ah.load(table, random_order=True), "P2", robustness=False)
    assert finding.ci[0] < 0 < finding.ci[1]
    assert abs(finding.estimate) < 5


def test_a_real_shift_is_found_beside_rubber_stamping():
    assert ah.judge(ah.load(rubber_stamped(3, shift=-0.5)), "P2", robustness=False).supported


def test_rubber_stamping_is_no_change_of_accuracy_or_of_ties():
    table, rates = rubber_stamped(3), ["agreement", "gold", "ties"]
    unseen = ah.estimate_shift(ah.load(table.drop(columns="prelabel")), rates).effects
    assert all(effect.p < 0.01 for effect in unseen.values())
    effects = ah.estimate_shift(ah.load(table), [*rates, "prelabel"]).effects
    assert effects["prelabel"].p < 1e-6
    for rate in rates:
        assert effects[rate].p > 0.05
        assert effects[rate].caveats[-1].code == "net_of_acceptance"


def with_a_judge(sorted_queue, shift, share=1.0):
    table = work(1)
    of_items = 0.2 * table["merit"] + sorted_queue * (table["late"] - 0.5) * table["gap"]
    people = plain(table, of_items + shift * (table["late"] - 0.5) * table["gap"])
    judge = plain(table, of_items, seed=2).assign(rater="grader").sample(frac=share, random_state=0)
    log = ah.load(pd.concat([people, judge]), machine=["grader"], random_order=True)
    return ah.judge(log, "P2", robustness=False, smallest_effect=8)


def test_a_judge_withholds_a_shift_that_the_queue_made():
    assert with_a_judge(sorted_queue=-0.25, shift=0, share=0).supported
    finding = with_a_judge(sorted_queue=-0.25, shift=0)
    assert (finding.verdict, finding.reason.code) == ("inconclusive", "judge_shifts_too")


@pytest.mark.parametrize("share", [1.0, 0.03])
def test_a_judge_lets_a_real_shift_stand(share):
    assert with_a_judge(sorted_queue=0, shift=-0.25, share=share).supported


def test_a_judge_withholds_refuted_where_the_queue_hides_a_shift():
    assert with_a_judge(sorted_queue=0, shift=0).verdict == "refuted"
    assert with_a_judge(sorted_queue=0.25, shift=-0.25).reason.code == "judge_shifts_too"
