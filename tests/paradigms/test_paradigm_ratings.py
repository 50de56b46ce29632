"""The same review, on logs that rate one response at a time."""

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah


def reviewed(table, scale=(1, 5), **declared):
    return ah.paradigms.review_log(ah.load(table, scale=scale, dimensions={"overall": declared}))


def panel(view, noise=0.1, raters=12, items=150):
    """Everyone rates everything from 0 to 100. `view` takes the rater and the response's quality."""
    rng = np.random.default_rng(0)
    rater, item = np.repeat(np.arange(raters), items), np.tile(np.arange(items), raters)
    quality = rng.uniform(-0.25, 0.25, items)[item]
    place = 0.5 + view(rater, quality) + rng.normal(size=len(item)) * np.broadcast_to(noise, raters)[rater]
    return pd.DataFrame({"rater": rater, "item": item, "rating": (100 * place).clip(0, 100).round()})


def test_interval_alpha_matches_krippendorffs_worked_example():
    # Krippendorff (2011), Computing Krippendorff's Alpha-Reliability: 4 observers, 12 units, some missing.
    observers = [
        "1 2 3 3 2 1 4 1 2 . . .",
        "1 2 3 3 2 2 4 1 2 5 . 3",
        ". 3 3 3 2 3 4 2 2 5 1 .",
        "1 2 3 3 2 4 4 1 2 5 1 .",
    ]
    rows = [
        (rater, item, int(value))
        for rater, values in enumerate(observers)
        for item, value in enumerate(values.split())
        if value != "."
    ]
    log = ah.load(pd.DataFrame(rows, columns=["rater", "item", "rating"]), scale=(1, 5))
    assert ah.quality.measure_quality(log).alpha == pytest.approx(0.849, abs=5e-4)


def test_labels_are_means_on_the_users_scale():
    table = pd.DataFrame({"rater": range(12), "item": "x", "rating": [2] * 6 + [5] * 6})
    table["group"] = ["young"] * 6 + ["old"] * 6
    reviews = reviewed(table, paradigm="authority", affected_groups={"young": 2 / 3, "old": 1 / 3})
    (row,) = ah.paradigms.combined_labels(reviews).to_dict("records")
    assert [row["mean"], row["sd"], row["label"]] == pytest.approx([3.5, table["rating"].std(), 3], abs=1e-3)
    assert reviews["overall"].reliability.agreement == pytest.approx(1 - 0.75 * 36 / 66)
    said = repr(ah.paradigms.views.declared(reviews))
    assert "a mean weighted to the declared population" in said and "pair" not in said


def test_noisy_raters_weigh_less_and_form_no_camp():
    table = panel(lambda _, quality: quality, noise=[0.05] * 6 + [0.2] * 6)
    review = reviewed(table, (0, 100), paradigm="extension")["overall"]
    weights = review.weights.set_axis(map(int, review.log.rater_ids)).sort_index()
    assert weights[:6].min() > 3 * weights[6:].max()
    assert review.flags == []


def test_opposite_views_are_camps_but_opposite_levels_are_not():
    opposed = reviewed(
        panel(lambda rater, quality: np.where(rater < 5, -quality, quality)), (0, 100), paradigm="extension"
    )
    assert opposed["overall"].flags == ["evidence_as_extension"]
    assert opposed["overall"].camps.agreement_across < 0 < opposed["overall"].camps.agreement_within
    lenient = reviewed(
        panel(lambda rater, quality: quality + 0.2 * (rater < 5)), (0, 100), paradigm="extension"
    )
    assert lenient["overall"].flags == []


@pytest.mark.parametrize(("noise", "doubted"), [(0.05, False), (0.4, True)])
def test_an_extension_whose_raters_barely_agree_gets_no_all_clear(noise, doubted):
    reviews = reviewed(panel(lambda _, quality: quality, noise), (0, 100), paradigm="extension")
    said = repr(ah.paradigms.views.declared(reviews))
    assert ("agree too little" in said, "found nothing" in said) == (doubted, not doubted)
