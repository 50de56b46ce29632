"""Looks whose place in the session depends on the earlier answers, in queues that give every item as many."""

import numpy as np
import pandas as pd
import pytest

from audit_helpers import judge, load
from audit_helpers.design.looks import EXTRA_LOOKS, examine_looks
from audit_helpers.simulating.trials import draw_trial
from audit_helpers.simulating.workflows import WORKFLOW_WORLDS

RATERS, LENGTH = 60, 40
ITEMS = RATERS * LENGTH


def rounds(key, looks=2, shift=0.0, by="position", seed=0):
    """A round of looks a day. `key(answers so far, merit, gap)` sorts each round `by` position, hour or workload."""
    rng = np.random.default_rng(seed)
    merit, gap = rng.normal(size=(2, ITEMS))
    answers, tables = [], []
    for look in range(looks):
        rank = np.argsort(np.argsort(key(answers, merit, gap) + rng.normal(0, 0.2, ITEMS)))
        position, slot = np.divmod(rank, RATERS)
        if by != "position":
            slot, position = rank // LENGTH, np.argsort(rng.random((RATERS, LENGTH))).ravel()[rank]
        lean = merit + (0.4 + shift * position / LENGTH) * gap + rng.normal(size=ITEMS)
        answers.append(np.sign(lean) * (np.abs(lean) > 0.3))
        minute = look * 1440 + position + 5 * slot * (by == "hour")
        table = {
            "rater": rng.permutation(RATERS)[slot],
            "item": np.arange(ITEMS),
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
    looks = examine_looks(load(table))
    assert looks.left_out == (EXTRA_LOOKS,)
    # An item that lost a look to a rater who had met it before has its turns one early.
    whole = table.groupby("item")["look"].transform("size") > kept
    assert list(looks.independent[whole]) == list(table["look"][whole] < kept)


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
    assert examine_looks(load(rounds(key, looks=3, shift=shift))).independent.all()


def test_with_no_other_overlap_there_is_no_verdict_and_the_reason_says_why():
    finding = judge(draw_trial(WORKFLOW_WORLDS["flagged-first"], 0).log, "P2", robustness=False)
    assert (finding.verdict, finding.reason.code) == ("inconclusive", "extra_looks")
    assert "when an item got another look" in finding.summary


def test_redone_work_stays_since_the_estimator_holds_it_fixed():
    assert examine_looks(draw_trial(WORKFLOW_WORLDS["replacement"], 0).log).independent.all()
