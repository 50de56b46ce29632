"""Where the log could hide a shift, no sentence rules one out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.errors import Reason
from audit_helpers.findings.finding import Verdict

RATERS, ITEMS, POOL, DAYS = 24, 50, 300, 4
START = pd.Timestamp("2026-03-02 09:00", tz="UTC")


def seconds(values):
    return pd.to_timedelta(np.round(values), unit="s")


def work(shift=0.0, grade_shift=None, in_step=False):
    """Each day, each rater judges some of a new pool of pairs, in one session."""
    rng = np.random.default_rng(0)
    merit, gap = rng.normal(size=(2, POOL * DAYS))
    sessions = []
    for day, rater in np.ndindex(DAYS, RATERS):
        size = ITEMS if in_step else rng.choice([ITEMS // 2, ITEMS, 2 * ITEMS])
        item = day * POOL + (np.arange(size) if in_step else rng.permutation(POOL)[:size])
        took = rng.lognormal(4, 0.02 if in_step else 0.4, size).round()
        late = np.linspace(-0.5, 0.5, size)
        lean = merit[item] + (0.3 + shift * late) * gap[item] + rng.normal(size=size)
        choice = np.where(lean > 0, "a", "b").astype(object)
        if grade_shift is not None:
            strong = np.abs(lean) + grade_shift * late * gap[item] * np.sign(lean) > 1
            choice += np.where(strong, " is much better", " is slightly better")
        opened = 86_400 * day + (0 if in_step else rng.uniform(0, 20_000))
        columns = {"rater": f"r{rater}", "item": item, "choice": choice, "duration": took}
        columns |= {"time": START + seconds(opened + took.cumsum()), "day": day, "stress": rng.normal()}
        sessions.append(pd.DataFrame(columns).assign(authenticity_a=gap[item], authenticity_b=0.0))
    return pd.concat(sessions, ignore_index=True)


def synced(log):
    delay = np.random.default_rng(1).uniform(0, 3600, len(log))
    return log.assign(time=START + seconds(86_400 * log["day"] + 50_000 + delay))


def in_groups(log, size):
    return log.groupby(log.index // size)


WRONG_CLOCKS = {
    "updated": (lambda log: log.assign(time=log.groupby("item")["time"].transform("max")), "times_of_items"),
    "created": (lambda log: log.assign(time=START + seconds(20 * log["item"])), "times_of_items"),
    "synced": (synced, "unrelated_times"),
}
RIGHT_CLOCKS = {
    "as it is": lambda log: log,
    "times of opening": lambda log: log.assign(time=log["time"] - seconds(log["duration"])),
    "constant durations": lambda log: log.assign(duration=60),
    "pages": lambda log: log.assign(
        time=in_groups(log, 5)["time"].transform("max"),
        duration=in_groups(log, 5)["duration"].transform("sum"),
    ),
    "two tabs": lambda log: log.assign(duration=log["duration"] + log["duration"].shift(fill_value=0)),
    "opened at once": lambda log: log.assign(duration=in_groups(log, 25)["duration"].cumsum()),
    "uploads": lambda log: log.assign(
        time=in_groups(log, 10)["time"].transform("max") + seconds(log.index % 10)
    ),
    "whole minutes": lambda log: log.assign(time=log["time"].dt.floor("min")),
}


def warns_of_times(log):
    return any("time of the item" in warning for warning in log.warnings)


@pytest.mark.parametrize("name", WRONG_CLOCKS)
def test_a_wrong_clock_rules_nothing_out(name):
    change, code = WRONG_CLOCKS[name]
    log = ah.load(change(work(shift=-0.3)), smallest_effect=15)
    result = ah.audit(log)
    along_session = [result.predictions[key] for key in ("P1", "P2", "P4", "P5")]
    assert along_session[0].reason.code == code
    assert {found.verdict for found in along_session} <= {"inconclusive", "not_testable"}
    assert warns_of_times(log) == (code == "times_of_items")
    said = " ".join(map(str, [*along_session, result.conclusion, ah.views.summary(result)]))
    assert not [words for words in ("rules out", "is under", "large enough to matter") if words in said]
    assert "refuted" not in {member.verdict for member in result.predictions["P1"].by_hour}


@pytest.mark.parametrize("name", RIGHT_CLOCKS)
def test_a_right_clock_has_no_blind_spot(name):
    log = ah.load(RIGHT_CLOCKS[name](work()))
    assert (ah.estimate_shift(log, []).design.blind_spot, warns_of_times(log)) == (None, False)


@pytest.mark.parametrize("tick", ["min", "5min", "h", "D"])
def test_raters_in_step_may_share_coarse_times(tick):
    table = work(in_step=True)
    assert not warns_of_times(ah.load(table.assign(time=table["time"].dt.floor(tick))))


@pytest.mark.parametrize(("grade_shift", "verdict"), [(0, "refuted"), (-2, "inconclusive")])
def test_a_taste_that_shifts_in_the_grades_is_not_refuted(grade_shift, verdict):
    log = ah.load(work(grade_shift=grade_shift), smallest_effect=10)
    finding = ah.judge(log, "P2")
    assert finding.verdict == ah.find_changes(log, "authenticity").members[0].verdict == verdict
    assert "which response wins" in finding.summary
    assert ("grades show a fall" in finding.summary) == bool(grade_shift)


@pytest.fixture(scope="module")
def clean():
    return ah.audit(ah.load(work(), smallest_effect=10), ["P1", "P2", "P3"])


def test_the_conclusion_rules_out_what_p2_does(clean):
    style = clean.predictions["P2"]
    assert style.verdict == "refuted"
    assert style.summary in str(clean.conclusion)


def test_a_shape_is_something_seen_and_not_something_untested(clean):
    shape = Reason("shape", "It departs from a straight line.")
    style = replace(clean.predictions["P2"], verdict=Verdict.INCONCLUSIVE, reason=shape)
    conclusion = replace(clean, predictions={**clean.predictions, "P2": style}).conclusion
    assert [question for question, answer in conclusion.answers if "straight" in answer] == [
        "Is there a shift?"
    ]
    assert "not level either" in conclusion.headline
