"""Advice on caps, breaks and hours, in logs where the right answer is known."""

from dataclasses import replace

import pytest

from audit_helpers import load
from audit_helpers.corrections.schedule import advise, find_break, plan_schedule


def altered(member, **changes):
    return replace(member, effect=replace(member.effect, **changes))


def rescheduling_advice(log, members):
    return advise(log, plan_schedule(log, members))


def test_the_cap_and_its_cost_follow_from_the_sessions(tired_bias):
    # Sessions run evenly from minute 0 to 78, so a cap of 40 leaves 32 minutes from fresh to late.
    member = altered(tired_bias.members[0], estimate=-5.5, fresh=7.0, late=71.0)
    sessions = plan_schedule(tired_bias.log, [member]).sessions
    assert sessions.cap == 40
    assert sessions.chosen["bias_saved"] == pytest.approx(100 * (1 - 19 / 39), abs=0.5)
    assert sessions.chosen["more_time"] == pytest.approx(100 * 30 / 78, abs=0.5)
    assert sessions.rest.works is None
    assert rescheduling_advice(tired_bias.log, [member]).startswith(
        "Cap sessions at 40 minutes with a break of 30"
    )


def test_a_cap_never_more_than_doubles_the_time(tired_bias):
    sessions = plan_schedule(tired_bias.log, [altered(tired_bias.members[0], estimate=-25)]).sessions
    assert (sessions.cap, round(sessions.chosen["more_time"])) == (30, 77)


def test_without_a_clock_the_cap_is_in_judgments(tired, bias_of):
    frame = tired[0].assign(order=tired[0].index % 40, session=tired[0].index // 40).drop(columns="time")
    bias = bias_of(frame)
    advice = rescheduling_advice(bias.log, bias.members)
    assert "judgments" in advice
    assert "minutes" not in advice


@pytest.mark.parametrize(("clock", "works"), [("since_pause", True), ("minutes", None)])
def test_a_short_break_is_advised_only_if_it_works(make_log, tired_bias, clock, works):
    frame, _ = make_log(along=lambda work: -0.03 * work[clock], raters=40, pauses=10)
    rest = find_break(load(frame), altered(tired_bias.members[0], estimate=-25, fresh=7.0, late=71.0))
    assert (rest.works, rest.minutes) == (works, 10 if works else 30)


def test_hours_to_avoid_start_at_the_step(make_log, bias_of):
    bias = bias_of(make_log(along=lambda work: -0.9 * (work["hour"] >= 13))[0])
    schedule = plan_schedule(bias.log, bias.members)
    assert (schedule.sessions, schedule.hours.start, schedule.hours.bias_saved) == (None, 13, 100)
    assert "from 13:00 on" in rescheduling_advice(bias.log, bias.members)


def test_no_cap_is_advised_for_stress_or_for_warming_up(tired_bias):
    member = tired_bias.members[0]
    members = [altered(member, state="stress"), altered(member, measure="agreement", estimate=8.0)]
    assert rescheduling_advice(tired_bias.log, members) == ""
    assert plan_schedule(tired_bias.log, members).conditions == ("stress",)
