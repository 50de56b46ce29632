"""How each of the five predictions is judged from its estimates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import Shift
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.sensitivity import RewardModels
from audit_helpers.findings.verdict import ALPHA, judge, judge_family, not_testable
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measure_named
from audit_helpers.model.effect import Effect


def judge_session_shift(log: Log, shift: Shift, by_hour: Shift, smallest_effect: float) -> Finding:
    """P1. `by_hour` is the second view: it is judged apart, at half the level, and leaves the verdict alone."""
    if not shift.effects:
        return replace(not_testable("P1", next(iter(shift.missing.values())), log), holding=shift.holding)

    def judge_all(effects: Mapping[str, Effect]) -> Finding:
        subject = wording.listed([measure_named(log, name).label for name in effects], "or")
        return judge_along_session("P1", log, list(effects.values()), smallest_effect, subject)

    finding, style = judge_all(shift.effects), log.settings.style
    own = next((member for member in finding.members if member.measure == style), None)
    if own and not own.supported and judge_family(log, [own.effect], smallest_effect)[0].supported:
        # One effect has one verdict, and this one's is P2's. Taking that over would double P1's false alarms.
        finding = judge_all({name: effect for name, effect in shift.effects.items() if name != style})
        finding = replace(
            finding,
            verdict=Verdict.SUPPORTED if finding.supported else Verdict.INCONCLUSIVE,
            summary=f"{finding.summary} That leaves out {own.label}, which P2 is about.",
        )
    return replace(
        finding,
        holding=shift.holding,
        by_hour=judge_family(log, list(by_hour.effects.values()), smallest_effect, looks=2),
        not_tested=tuple((name, reason.cause) for name, reason in shift.missing.items()),
    )


def judge_along_session(
    prediction: str, log: Log, effects: Sequence[Effect], smallest_effect: float, subject: str
) -> Finding:
    """Judge a shift through a session, and say so where practice could be its cause."""
    finding = judge(prediction, log, effects, smallest_effect, subject)
    caveat = ""
    if finding.supported and practice_is_inseparable(log):
        caveat = " Most raters worked one session, so practice could be the cause as well as time on task."
        if log.sessions_unmarked:
            caveat = (
                " The log marks no sessions, so all of a rater's work counts as one, and practice could be "
                "the cause."
            )
    return replace(finding, summary=finding.summary + caveat)


def judge_style_shift(log: Log, shift: Shift, smallest_effect: float) -> Finding:
    """The finding of P2, where `shift` is that of one style along the session."""
    style = next(iter([*shift.effects, *shift.missing]))
    measure = measure_named(log, style)
    if shift.effects:
        finding = judge_along_session("P2", log, list(shift.effects.values()), smallest_effect, measure.label)
    else:
        # That the style is absent says more than that there are few judgments.
        can_look = log.session_state is not None and len(log.tested)
        finding = not_testable("P2", (measure.lacks(log) if can_look else None) or shift.missing[style], log)
    return replace(finding, style=style, holding=shift.holding, smallest_effect=smallest_effect)


PROXY = "earlier_work"
_SURVEY = "Log workload, or a short stress survey in each session, and pass it with --state."
_NO_MEASURE = Reason("no_state", "The log has no measure of workload or stress.", _SURVEY)
_ONLY_A_PROXY = Reason(
    "proxy_state",
    "The log has no measure of workload or stress, only a proxy: work done in the previous 24 hours.",
    _SURVEY,
)
_FEW_PEOPLE = Reason(
    "few_people",
    f"Fewer than {SMALLEST_GROUP} raters have a state measure, so a result could identify them.",
    "Collect state measures from more raters.",
)


def stress_measures(log: Log) -> list[str]:
    """Those that the log gives for enough people to hide in, else the proxy from its timestamps."""
    if not log.state_measures:
        return [PROXY] if PROXY in log.tested else []
    return [
        name
        for name in log.state_measures
        if log.tested.loc[log.tested[name].notna(), "rater"].nunique() >= SMALLEST_GROUP
    ]


def judge_stress(log: Log, shifts: Sequence[Shift], smallest_effect: float) -> Finding:
    """The finding of P3, from a shift along each stress measure."""
    effects = [effect for shift in shifts for effect in shift.effects.values()]
    if not effects:
        if not log.state_measures:
            return not_testable("P3", _NO_MEASURE, log)
        return not_testable("P3", next(iter(shifts[0].missing.values())) if shifts else _FEW_PEOPLE, log)
    if effects[0].state == PROXY:
        effects = [replace(effect, obstacle=_ONLY_A_PROXY) for effect in effects]
    states = dict.fromkeys(wording.state_name(effect.state) for effect in effects if not effect.obstacle)
    finding = judge(
        "P3", log, effects, smallest_effect, f"preferences with {wording.listed(list(states), 'or')}"
    )
    not_tested = [
        (wording.state_name(shift.state or ""), next(iter(shift.missing.values())).cause)
        for shift in shifts
        if not shift.effects
    ]
    return replace(finding, not_tested=tuple(not_tested), holding=shifts[0].holding)


def judge_following(
    prediction: str,
    log: Log,
    result: Aggregation | RewardModels,
    style_shift: Finding,
    smallest_effect: float,
    subject: str,
    sentence: Callable[[Member], str],
) -> Finding:
    """It takes its style and controls from `style_shift`, the finding of P2, and needs that to be supported."""
    effect: Effect | None = result.effect
    if effect is None:
        untested = style_shift.verdict is Verdict.NOT_TESTABLE
        finding = not_testable(
            prediction, (style_shift.reason if untested else None) or result.missing or "", log
        )
        return replace(
            finding, style=style_shift.style, holding=style_shift.holding, smallest_effect=smallest_effect
        )
    finding = judge(prediction, log, [effect], smallest_effect, subject, style_shift.next_step, sentence)
    finding = replace(finding, style=style_shift.style, holding=style_shift.holding)
    if not finding.supported and finding.reason is None and style_shift.reason is not None:
        # Whatever may hide a shift from P2 hides it here too.
        members = tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members)
        doubts = {
            name: getattr(style_shift, name)
            for name in ("summary", "reason", "obstacle", "next_step", "caveats")
        }
        return replace(finding, verdict=Verdict.INCONCLUSIVE, members=members, **doubts)
    follows = style_shift.supported and (style_shift.estimate or 0) * effect.estimate > 0
    if finding.supported and not follows:
        summary = (
            f"The estimate for {subject} is {wording.signed(effect.estimate)} points, but no matching shift in "
            f"{wording.measure_name(effect.measure)} was established, so it cannot be put down to one."
        )
        members = tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members)
        return replace(
            finding,
            verdict=Verdict.INCONCLUSIVE,
            summary=summary,
            members=members,
            next_step=style_shift.next_step,
        )
    return finding


def judge_aggregation(
    log: Log, aggregation: Aggregation, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P4. It follows from `style_shift`, the finding of P2, and cannot be supported without it."""
    pairs, raters, measured = log.kind == "pairs", aggregation.raters, aggregation.basis == "measured"

    def sentence(member: Member) -> str:
        response = wording.response_with_more(member.measure)
        if pairs:
            verb = "chose" if measured else "would choose"
            what = f"the majority of {raters} late raters {verb} {response} {wording.points_more_or_less(member)}"
        else:
            size = f"{abs(member.estimate):.1f} points {'higher' if member.estimate > 0 else 'lower'}"
            what = f"the mean of {raters} late raters {'put' if measured else 'would put'} {response} {size}"
        return (
            f"Combining raters does not remove the shift: {what} than that of {raters} fresh ones "
            f"({wording.interval_of_size(member)})"
        )

    subject = "the majority label" if pairs else "the mean rating"
    finding = judge_following("P4", log, aggregation, style_shift, smallest_effect, subject, sentence)
    if finding.estimate is None or finding.obstacle:
        return finding
    if measured:
        basis = f"This is measured on {aggregation.panels:,} real panels."
    else:
        basis = "This is projected from the shift in one rater, since too few real panels could be compared."
    return replace(finding, summary=f"{finding.summary} {basis}")


def judge_reward_models(
    log: Log, models: RewardModels, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P5. Like P4 it needs P2: two models can differ for many reasons, and only P2 rules the others out.

    It is not supported either if two models trained on fresh labels clearly differ, and by as much.
    """

    def sentence(member: Member) -> str:
        response, labels = wording.response_with_more(member.measure), "labels"
        learnt = f"expects {response} to win {wording.points_more_or_less(member)}"
        if log.kind == "ratings":
            size = f"{abs(member.estimate):.1f} points {'higher' if member.estimate > 0 else 'lower'}"
            learnt, labels = f"scores {response} {size}", "ratings"
        same = f"of the same {log.item_word}s" if models.same_items else "by the same raters"
        return (
            f"A reward model trained on late {labels} {learnt} than one trained on fresh {labels} {same} "
            f"({wording.interval_of_size(member)})"
        )

    finding = judge_following(
        "P5", log, models, style_shift, smallest_effect, "a reward model's taste", sentence
    )
    placebo = models.placebo
    if not (finding.supported and models.effect and placebo):
        return finding
    if placebo.p < ALPHA and abs(placebo.estimate) >= abs(models.effect.estimate):
        return replace(
            finding,
            verdict=Verdict.INCONCLUSIVE,
            summary=f"Models trained on late and on fresh labels differ by {_points(models.effect)}, but two trained "
            f"on fresh labels alone differ by as much: {_points(placebo)}.",
            members=tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members),
            next_step="Train on more labels.",
        )
    checks = f"A placebo, fresh against fresh, gives {_points(placebo)}."
    if models.text_only:
        checks = f"For models that see only the text the change is {_points(models.text_only)}. {checks}"
    return replace(finding, summary=f"{finding.summary} {checks}")


def _points(effect: Effect) -> str:
    low, high = map(wording.signed, effect.interval())
    return f"{wording.signed(effect.estimate)} points ({low} to {high})"
