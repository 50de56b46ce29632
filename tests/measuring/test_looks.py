from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from audit_helpers import load
from audit_helpers.design.looks import examine_looks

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


def tie_broken():
    table = three_looks()
    disputed = table[table["look"] < 2].groupby("item")["choice"].nunique() > 1
    return table[(table["look"] < 2) | table["item"].map(disputed)].reset_index(drop=True)


def test_a_tie_breaker_is_left_out():
    table = tie_broken()
    looks = examine_looks(load(table))
    assert [reason.code for reason in looks.left_out] == ["extra_looks"]
    assert list(looks.independent) == list(table["look"] < 2)


def test_without_times_a_tie_breaker_is_an_obstacle():
    table = tie_broken().drop(columns="time")
    looks = examine_looks(load(table.assign(order=table.groupby("rater").cumcount())))
    assert looks.obstacle.code == "unknown_tie_breaker"


def test_more_raters_for_harder_items_is_no_tie_breaker():
    table = three_looks(hard=lambda item: item % 2 == 0)
    looks = examine_looks(load(table[(table["look"] < 2) | (table["item"] % 2 == 0)]))
    assert looks.independent.all()
    assert looks.blind_spot is None


def test_rework_is_left_out():
    table = three_looks()
    redone = table.head(30).assign(time=lambda rows: rows["time"] + pd.Timedelta(days=7))
    assert examine_looks(load(pd.concat([table, redone]))).independent.sum() == len(table)


def test_copied_labels_are_a_blind_spot_unless_the_order_was_random():
    table = three_looks()
    first = table.groupby("item")["choice"].transform("first")
    log = load(table.assign(choice=first.where(table["item"] % 5 > 0, table["choice"])))
    assert examine_looks(log).blind_spot.code == "copied_looks"
    declared = examine_looks(replace(log, settings=replace(log.settings, random_order=True)))
    assert (declared.blind_spot, declared.independent.sum()) == (None, ITEMS)


@pytest.mark.parametrize(("marked", "code"), [("look", "review_step"), ("item", None)])
def test_a_review_step_marks_looks_and_not_whole_items(marked, code):
    table = three_looks()
    table["stage"] = np.where(table[marked] % 3 == 2, "review", "label")
    assert getattr(examine_looks(load(table)).blind_spot, "code", None) == code
