"""Advice on caps, breaks and hours, in logs where the right answer is known."""

from dataclasses import replace

import pytest

import audit_helpers as ah


@pytest.fixture
def shift_of(tired_scope):
    """A shift that is known precisely. Sessions run evenly from minute 0 to 78."""

    def known(estimate, kind=None, fresh=7.0, late=71.0, **others):
        shift = tired_scope.to_correct[0]
        precise = replace(shift.effect.uncertainty, se=0.01)
        effect = replace(
            shift.effect, estimate=estimate, uncertainty=precise, fresh=fresh, late=late, **others
        )
        return replace(shift, member=replace(shift.member, effect=effect, kind=kind or shift.member.kind))

    return known


def test_the_cap_and_its_cost_follow_from_the_sessions(tired_scope, shift_of):
    sessions = ah.corrections.plan_schedule(tired_scope.log, [shift_of(-3.9)]).sessions
    # The shift is too small to matter up to 60 minutes. Minutes 60 to 78 then start again from 0.
    assert sessions.step == "Try a 10-minute break every 60 minutes"
    assert sessions.removes == pytest.approx(100 * 60 * (10 / 40) / 39, abs=0.5)
    assert sessions.cost == pytest.approx(100 * 10 / 78, abs=0.5)


def test_a_break_is_at_most_a_fifth_of_the_work_before_it(tired_scope, shift_of):
    sessions = ah.corrections.plan_schedule(tired_scope.log, [shift_of(-25)]).sessions
    assert sessions.step == "Try a 10-minute break every 50 minutes"


def test_a_cap_prevents_none_of_what_stress_does(tired_scope, shift_of):
    along_session, with_stress = shift_of(-10), shift_of(-10, state="stress", fresh=1.0, late=9.0)
    alone, beside = (
        ah.corrections.plan_schedule(tired_scope.log, shifts).sessions.removes
        for shifts in ([along_session], [along_session, with_stress])
    )
    assert beside / alone == pytest.approx((39 / 64) / (39 / 64 + 4 / 8), abs=0.03)


def test_without_a_clock_the_cap_is_in_judgments(textless, scope_of):
    scope = scope_of(
        textless.assign(order=textless.index % 40, session=textless.index // 40).drop(columns="time")
    )
    advice = ah.corrections.plan_schedule(scope.log, scope.supported).sessions.step
    assert "judgments" in advice
    assert "minute" not in advice


@pytest.mark.parametrize(("clock", "works"), [("since_pause", True), ("minutes", False)])
def test_a_break_is_said_to_work_only_if_the_log_s_pauses_show_it(make_log, shift_of, clock, works):
    log = ah.load(make_log(along=lambda work: -0.03 * work[clock], raters=40, pauses=10)[0])
    said = repr(ah.corrections.views.rescheduling(log, ah.corrections.plan_schedule(log, [shift_of(-25)])))
    assert ("took back over half" in said, "does not show how long" in said) == (works, not works)


def test_hours_to_avoid_start_at_the_step(after_lunch):
    schedule = ah.corrections.plan_schedule(after_lunch.log, after_lunch.supported)
    assert (schedule.sessions, schedule.hours.start, schedule.hours.removes) == (None, 13, 100)
    assert "from 13:00 on" in schedule.hours.step


def test_no_cap_is_advised_for_stress_or_for_warming_up(tired_scope, shift_of):
    accuracy = ah.find_changes(tired_scope.log, "agreement").members[0].kind
    shifts = [shift_of(-8, state="stress"), shift_of(8, accuracy, measure="agreement")]
    schedule = ah.corrections.plan_schedule(tired_scope.log, shifts)
    assert (schedule.sessions, schedule.conditions) == (None, ("stress",))
