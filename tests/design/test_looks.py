"""Looks that depend on other answers are left out, and those that only seem to are kept."""

import numpy as np
import pandas as pd
import pytest
from trials import draw_trial

import audit_helpers as ah
from audit_helpers.simulating.catalogue import EVERY_WORLD

ITEMS, RATERS = 400, 12


def three_looks(seed=0, hard=None):
    """Every item judged three times, a day apart. The `hard` items are coin flips."""
    rng = np.random.default_rng(seed)
    item, look = np.repeat(np.arange(ITEMS), 3), np.tile(np.arange(3), ITEMS)
    for_a = rng.choice([0.15, 0.85], ITEMS)[item]
    if hard is not None:
        for_a = np.where(hard(item), 0.5, for_a)
    return pd.DataFrame(
        {
            "rater": (item + 5 * look) % RATERS,
            "item": item,
            "look": look,
            "choice": np.where(rng.random(len(item)) < for_a, "a", "b"),
            "time": pd.Timestamp("2026-01-05 09:00") + pd.to_timedelta(look * 1440 + item // RATERS, "min"),
        }
    )


def design_of(log):
    return ah.estimate_shift(log, []).design


def used(log):
    """Whether each judgment entered an estimate."""
    entered = ah.estimate_shift(log, "side", holding=[]).models["side"].influence["side"].index
    return log.table()["row"].isin(entered)


def leaves_none_out(log):
    left_out = {"rework", "put_off", "extra_looks", "reviews_left_out"}
    return not left_out & {reason.code for reason in design_of(log).caveats}


def tie_broken():
    table = three_looks()
    disputed = table[table["look"] < 2].groupby("item")["choice"].nunique() > 1
    return table[(table["look"] < 2) | table["item"].map(disputed)].reset_index(drop=True)


def test_a_tie_breaker_is_left_out():
    table = tie_broken()
    log = ah.load(table)
    assert [reason.code for reason in design_of(log).caveats] == ["extra_looks"]
    assert list(used(log)) == list(table["look"] < 2)


def test_without_times_a_tie_breaker_is_an_obstacle():
    table = tie_broken().drop(columns="time")
    order = table.sample(frac=1, random_state=0).groupby("rater").cumcount()
    assert design_of(ah.load(table.assign(order=order))).obstacle.code == "unknown_tie_breaker"


def test_more_raters_for_harder_items_is_no_tie_breaker():
    table = three_looks(hard=lambda item: item % 2 == 0)
    log = ah.load(table[(table["look"] < 2) | (table["item"] % 2 == 0)])
    assert leaves_none_out(log)
    assert design_of(log).blind_spot is None


def test_rework_is_left_out():
    table = three_looks()
    redone = table.head(30).assign(time=lambda rows: rows["time"] + pd.Timedelta(days=7))
    assert used(ah.load(pd.concat([table, redone]))).sum() == len(table)


def test_copied_labels_are_a_blind_spot_unless_the_order_was_random():
    table = three_looks()
    first = table.groupby("item")["choice"].transform("first")
    copied = table.assign(choice=first.where(table["item"] % 5 > 0, table["choice"]))
    assert design_of(ah.load(copied)).blind_spot.code == "copied_looks"
    declared = ah.load(copied, random_order=True)
    assert (design_of(declared).blind_spot, used(declared).sum()) == (None, ITEMS)


@pytest.mark.parametrize(("marked", "code"), [("look", "review_step"), ("item", None)])
def test_a_review_step_marks_looks_and_not_whole_items(marked, code):
    table = three_looks()
    table["stage"] = np.where(table[marked] % 3 == 2, "review", "label")
    assert getattr(design_of(ah.load(table)).blind_spot, "code", None) == code


ROUND_RATERS, LENGTH = 60, 40
ROUND_ITEMS = ROUND_RATERS * LENGTH


def rounds(key, looks=2, shift=0.0, by="position", seed=0):
    """A round of looks a day. `key(answers so far, merit, gap)` sorts each round `by` position, hour or workload."""
    rng = np.random.default_rng(seed)
    merit, gap = rng.normal(size=(2, ROUND_ITEMS))
    answers, tables = [], []
    for look in range(looks):
        rank = np.argsort(np.argsort(key(answers, merit, gap) + rng.normal(0, 0.2, ROUND_ITEMS)))
        position, slot = np.divmod(rank, ROUND_RATERS)
        if by != "position":
            slot, position = rank // LENGTH, np.argsort(rng.random((ROUND_RATERS, LENGTH))).ravel()[rank]
        lean = merit + (0.4 + shift * position / LENGTH) * gap + rng.normal(size=ROUND_ITEMS)
        answers.append(np.sign(lean) * (np.abs(lean) > 0.3))
        minute = look * 1440 + position + 5 * slot * (by == "hour")
        table = {
            "rater": rng.permutation(ROUND_RATERS)[slot],
            "item": np.arange(ROUND_ITEMS),
            "look": look,
            "time": pd.Timestamp("2026-01-05 09:00") + pd.to_timedelta(minute, "min"),
            "choice": np.array(["b", "tie", "a"])[answers[-1].astype(int) + 1],
            "authenticity_a": gap,
            "authenticity_b": 0.0,
        }
        tables.append(pd.DataFrame(table | ({"workload": slot} if by == "workload" else {})))
    return pd.concat(tables, ignore_index=True).drop_duplicates(["rater", "item"], ignore_index=True)


def flagged_first(answers, merit, gap):
    return answers[0] * gap >= 0 if answers else 0


def tied_first(answers, merit, gap):
    return answers[0] != 0 if answers else 0


def disputed_first(answers, merit, gap):
    return answers[0] == answers[1] if len(answers) == 2 else 0


def easy_first(answers, merit, gap):
    return -np.abs(merit)


def tied_then_easy_first(answers, merit, gap):
    return tied_first(answers, merit, gap) + easy_first(answers, merit, gap)


@pytest.mark.parametrize(
    ("key", "options", "kept"),
    [
        (flagged_first, {}, 1),
        (flagged_first, {"shift": -0.8}, 1),
        (flagged_first, {"by": "hour"}, 1),
        (flagged_first, {"by": "workload"}, 1),
        (tied_first, {}, 1),
        (tied_then_easy_first, {}, 1),
        (disputed_first, {"looks": 3}, 2),
    ],
)
def test_routed_looks_are_left_out(key, options, kept):
    table = rounds(key, **options)
    log = ah.load(table)
    assert design_of(log).caveats[0].code == "extra_looks"
    # An item that lost a look to a rater who had met it before has its turns one early.
    whole = table.groupby("item")["look"].transform("size") > kept
    assert list(used(log)[whole]) == list(table["look"][whole] < kept)


@pytest.mark.parametrize("shift", [0.0, -0.8, 0.8])
@pytest.mark.parametrize(
    "key",
    [
        lambda answers, merit, gap: 0,
        easy_first,
        lambda answers, merit, gap: gap,
        lambda answers, merit, gap: merit * np.sign(gap),
        lambda answers, merit, gap: merit * np.sign(gap) if answers else 0,
    ],
    ids=["at random", "by ease", "by score", "by hidden merit", "later rounds by hidden merit"],
)
def test_a_queue_sorted_on_something_real_keeps_its_looks(key, shift):
    assert leaves_none_out(ah.load(rounds(key, looks=3, shift=shift)))


def test_with_no_other_overlap_there_is_no_verdict_and_the_reason_says_why():
    finding = ah.judge(draw_trial(EVERY_WORLD["flagged-first"], 0).log, "P2", robustness=False)
    assert (finding.verdict, finding.reason.code) == ("inconclusive", "extra_looks")
    assert "when an item got another look" in finding.summary


def test_redone_work_stays_since_the_estimator_holds_it_fixed():
    assert leaves_none_out(draw_trial(EVERY_WORLD["replacement"], 0).log)


def test_a_few_items_with_one_look_and_no_tie_do_not_cost_the_others_their_looks():
    table = three_looks()
    tie = (table["item"] >= 24) & (table["item"] % np.where(table["look"] == 0, 7, 50) == 0)
    table = table.assign(choice=table["choice"].mask(tie, "tie"))
    assert leaves_none_out(ah.load(table[(table["look"] == 0) | (table["item"] >= 24)]))
