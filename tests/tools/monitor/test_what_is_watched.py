"""Every measure, style and group; ratings; and advice that can be followed."""

from dataclasses import replace

import pytest

from audit_helpers import InputError, audit, find_changes, load, monitor, simulate
from audit_helpers.simulating.catalogue import EVERY_WORLD
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.queues import ThinOverlap


def a_week_of(world, **changes):
    return simulate_weeks(replace(EVERY_WORLD[world], **changes), 1, 0, texts=True).drop(columns="week")


def assert_as_audited(changes, log):
    keys = ["measure", "group"]
    audited = find_changes(log).table().fillna({"group": ""}).set_index(keys).sort_index()
    watched = changes.query("along == 'session' and judgments > 0").set_index(keys).sort_index()
    assert list(watched.index) == list(audited.index)
    for column in ("fresh", "estimate", "low"):
        known = watched[column].dropna()
        assert known.tolist() == pytest.approx(audited.loc[known.index, column].tolist(), abs=0.1)


def test_a_vendors_week_gives_the_audits_changes_and_rushing_is_no_alert(add, history, kept_rows):
    steps = tuple(step for step in EVERY_WORLD["vendor"].workflows if not isinstance(step, ThinOverlap))
    log = a_week_of("vendor", judgments=5_000, raters_per_item=3, workflows=steps)
    settings = {"by": ("site",), "styles": {"thanks": {"phrases": ["thank", "sorry"]}}}
    add(log, **settings)
    review = monitor.review_history(history)
    tables = monitor.tidy_tables(review)
    assert_as_audited(tables["changes"], load(log, **settings))
    assert {"gold", "consistency", "rationale", "hedging", "thanks"} <= set(tables["changes"]["measure"])
    assert "seconds" not in set(tables["shifts"]["measure"])

    assert {(alert.series.measure, alert.series.team) for alert in review.alerts} <= {
        ("strength", ""),
        ("sycophancy", ""),
    }
    assert "strength" in {alert.series.measure for alert in review.active}
    assert review.effort[0].series[1:3] == ("south", "seconds")
    assert "where site is south" in monitor.charts.effort_by_group(review, tables["changes"]).description
    assert list(kept_rows().select_dtypes(exclude=["number", "bool", "datetimetz"])) == ["dimension"]


def test_ratings_are_watched_in_their_own_words_whichever_delivery_brings_them(add, history):
    log = a_week_of("ratings-shift", shift=-20, judgments=3_000, raters=30).sort_values("time")
    add(log.head(2_000))
    receipt = add(log.tail(1_500))
    assert (receipt.added, receipt.known, receipt.changed) == (len(log) - 2_000, 3_500 - len(log), 0)
    review = monitor.review_history(history)
    assert_as_audited(monitor.tidy_tables(review)["changes"], load(log))
    assert (monitor.focus_of(review), "Raters rated" in monitor.status_of(review).lines[0]) == (
        review.main,
        True,
    )
    views = monitor.views
    shown = " ".join(repr(view(review)) for view in (views.summary, views.watched, views.unwatched))
    assert "pair" not in shown and "chose" not in shown

    assert add(log.head(50).assign(rating=lambda rows: rows["rating"].replace(4, 5)), scale=(1, 5)).changed
    with pytest.raises(InputError, match="--scale"):
        add(log.assign(rating=2 * log["rating"]))


def test_a_style_that_is_defined_anew_starts_a_stretch(add):
    log = a_week_of("clean", judgments=200, raters=6)
    notes = [
        add(log, styles={"care": {"phrases": phrases}}).notes
        for phrases in (["sorry"], ["sorry"], ["sorry", "hard"])
    ]
    assert ["The definition of care changed" in " ".join(each) for each in notes] == [False, False, True]


def test_the_advice_of_a_blind_monitor_is_accepted(add, history):
    log = a_week_of("clean", judgments=1_500, raters=12, emotional_share=0.0)
    add(log)
    status = monitor.status_of(monitor.review_history(history))
    assert status.headline.startswith("Blind") and "--style length" in status.next_steps[0]
    assert add(log, style="length").changed == 0
    assert monitor.status_of(monitor.review_history(history)).state == "quiet"
    with pytest.raises(InputError, match="Give the same --style"):
        add(log)


@pytest.mark.parametrize(
    ("world", "measure"),
    [
        ("rubber-stamping", "prelabel"),
        ("overturned-late", "overturned"),
        ("copied-late", "copied"),
        ("rankings-shift", "side"),
    ],
)
def test_a_week_has_the_audits_figures_and_conclusion(add, history, world, measure):
    rows = simulate(world, seed=0, raters=14, judgments=2_000).judgments
    rows = rows[(rows["time"] - rows["time"].min()).dt.days < 5]
    add(rows)
    review, log = monitor.review_history(history), load(rows)
    changes = monitor.tidy_tables(review)["changes"]
    assert measure in set(changes.dropna(subset="estimate")["measure"])
    assert_as_audited(changes, log)
    [week] = review.audits.values()
    concluded = {(shift.member.question, shift.found) for shift in audit(log, ["P1", "P2"]).conclusion.shifts}
    assert {(fit.member.question, fit.shift.found) for fit in week.fits if fit.shift} == concluded
