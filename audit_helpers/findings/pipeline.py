"""From a log to each prediction's finding. The notebooks, `audit` and the calibration all go through here."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import Model, Shift, estimate_shift, separate_from_hour
from audit_helpers.errors import InputError, Reason
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation, aggregate_shift
from audit_helpers.findings.answers import with_cheapest_way
from audit_helpers.findings.finding import CLAIMS, Check, Finding, Hypothesis, Prediction, Verdict
from audit_helpers.findings.reward import RewardModels, train_reward_models
from audit_helpers.findings.sentinels import judge_sentinels
from audit_helpers.findings.verdict import ALPHA, as_finding, family_measures, judge_family, not_testable
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.states import SESSION
from audit_helpers.model.effect import Effect
from audit_helpers.parallel import on_threads
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.settings import require_one_of

FOLLOWING_P2 = ("P4", "P5")
OTHER_GAPS = (10, 60)
LONGEST_WARM_UP = 10
# A sample has at least this many judgments, and enough for the effect to be this many standard errors.
SAMPLED_JUDGMENTS, PLAIN_IN_ERRORS = 100_000, 8
SAMPLED = " (sample)"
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


def judge(
    log: Log,
    prediction: Prediction,
    *,
    style: str | None = None,
    holding: str | Collection[str] | None = None,
    smallest_effect: float | None = None,
    following: Finding | None = None,
    using: Aggregation | RewardModels | None = None,
    robustness: bool = True,
) -> Finding:
    """Test one prediction, and give its verdict.

    Parameters
    ----------
    log : Log
    prediction : {"P1", "P2", "P3", "P4", "P5"}
    style : str, optional
        The audited style. By default, the log's setting.
    holding : list of str, optional
        The controls, as for `estimate_shift`. The hour of day joins them for a measure that changes with it.
    smallest_effect : float, optional
        The smallest shift that matters, in points. By default, the log's setting.
    following : Finding, optional
        For P4 and P5, the finding of P2. They take its style and controls, and its threshold unless given one.
    using : optional
        For P4 the result of `aggregate_shift`, and for P5 that of `train_reward_models`, if you have it already.
    robustness : bool
        Whether a supported P1, P2 or P3 is refitted under other reasonable choices.

    Returns
    -------
    Finding

    Examples
    --------
    >>> p2 = ah.judge(log, "P2", smallest_effect=25)
    >>> ah.judge(log, "P4", following=p2).smallest_effect
    25
    """
    require_log(log)
    require_one_of(prediction, CLAIMS, "prediction")
    style = style or log.settings.style
    if style not in FAMILIES and f"{style}_first" not in log.judgments:
        require_one_of(style, log.styles, "style of this log (log.with_style adds one)")
    smallest = log.settings.smallest_effect if smallest_effect is None else smallest_effect
    if isinstance(smallest, bool) or not (isinstance(smallest, int | float) and 0 < smallest < 100):
        raise InputError(f"smallest_effect is {smallest!r}.", "Give a number of points between 0 and 100.")
    if prediction in FOLLOWING_P2:
        p2 = following or judge(
            log, "P2", style=style, holding=holding, robustness=False, smallest_effect=smallest
        )
        return _judge_after_p2(log, prediction, p2, smallest_effect or p2.smallest_effect or smallest, using)
    if prediction == "P2" and log.sentinel_key and log.sentinel_key.style == style:
        return with_cheapest_way(log, judge_sentinels(log, style, smallest))

    measures = [style] if prediction == "P2" else list(dict.fromkeys([*family_measures(log), style]))
    states = _stress_measures(log) if prediction == "P3" else [SESSION]
    shifts = [_estimate(log, measures, state, holding) for state in states]
    if prediction == "P1":
        finding = _judge_session(log, shifts[0], estimate_shift(log, measures, "hour", holding), smallest)
    elif prediction == "P2":
        finding = _judge_style(log, shifts[0], style, smallest)
    else:
        finding = _judge_stress(log, shifts, smallest)
    return with_cheapest_way(log, _with_robustness(log, finding, shifts) if robustness else finding)


def _judge_after_p2(
    log: Log, prediction: str, p2: Finding, smallest_effect: float, using: Aggregation | RewardModels | None
) -> Finding:
    style = p2.style or log.settings.style
    if p2.prediction != "P2":
        raise InputError(f"{prediction} follows from P2, not from {p2.prediction}.")
    if using is not None and using.style != style:
        cause = f"{prediction} was worked out for {using.style}, but P2 is about {style}."
        raise InputError(cause, "Use P2's style.")
    if prediction == "P4":
        if not isinstance(using, Aggregation):
            using = aggregate_shift(log, shift_behind(log, p2), style)
        finding = _judge_panels(log, p2, smallest_effect, using)
    else:
        if not isinstance(using, RewardModels):
            using = train_reward_models(log, shift_behind(log, p2), style)
        finding = _judge_models(log, p2, smallest_effect, using)
    return replace(finding, style=p2.style, holding=p2.holding, smallest_effect=smallest_effect)


def says_nothing(finding: Finding) -> bool:
    """Whether its section would only repeat why there is no verdict. P1's and P2's rough estimates are worth a look."""
    is_rough = all(member.obstacle for member in finding.members)
    return not finding.members or (is_rough and finding.prediction not in ("P1", "P2"))


def shift_behind(log: Log, finding: Finding) -> Shift:
    """The estimate that a finding was judged from: its measure along its state, with its controls.

    Parameters
    ----------
    log : Log
    finding : Finding
        Of P1, P2 or P3.

    Returns
    -------
    Shift

    Examples
    --------
    >>> p2 = ah.judge(log, "P2", holding=["raters", "length"])
    >>> ah.shift_behind(log, p2).effects["authenticity"].estimate == p2.estimate
    True
    """
    measure = finding.measure or finding.style or log.settings.style
    return _estimate(log, [measure], finding.state or SESSION, finding.holding)


def _estimate(log: Log, measures: Sequence[str], state: str, holding: str | Collection[str] | None) -> Shift:
    return separate_from_hour(log, estimate_shift(log, measures, state, holding))


def find(log: Log, names: Iterable[str] = CLAIMS, robustness: bool = True) -> dict[str, Finding]:
    """The named predictions with their default arguments, for the log's primary dimension."""
    wanted = set(names)
    found: dict[str, Finding] = {}
    for name in get_args(Prediction):
        if name in wanted:
            found[name] = judge(log, name, following=found.get("P2"), robustness=robustness)
    return found


def _judge_session(log: Log, shift: Shift, by_hour: Shift, smallest_effect: float) -> Finding:
    """P1. `by_hour` is the second view: it is judged apart, at half the level, and leaves the verdict alone."""
    if not shift.effects:
        return replace(not_testable("P1", next(iter(shift.missing.values())), log), holding=shift.holding)
    finding, style = _along_session("P1", log, shift.effects, smallest_effect), log.settings.style
    own = next((member for member in finding.members if member.measure == style), None)
    if own and not own.supported and judge_family(log, [own.effect], smallest_effect)[0].supported:
        # One effect has one verdict, and this one's is P2's. Taking that over would double P1's false alarms.
        others = {name: effect for name, effect in shift.effects.items() if name != style}
        finding = _along_session("P1", log, others, smallest_effect)
        finding = replace(finding, verdict=Verdict.SUPPORTED if finding.supported else Verdict.INCONCLUSIVE)
        finding = finding.adding(f"That leaves out {own.label}, which P2 is about.")
    return replace(
        finding,
        holding=shift.holding,
        by_hour=judge_family(log, list(by_hour.effects.values()), smallest_effect, looks=2),
        not_tested=tuple((name, reason.cause) for name, reason in shift.missing.items()),
    )


def _along_session(prediction: str, log: Log, effects: Mapping[str, Effect], smallest: float) -> Finding:
    """Judge a shift through a session, and say so where practice could be its cause."""
    subject = wording.listed([measure_named(log, name).label for name in effects], "or")
    finding = as_finding(prediction, log, list(effects.values()), smallest, subject)
    if not (finding.supported and practice_is_inseparable(log)):
        return finding
    return finding.adding(
        "The log marks no sessions, so all of a rater's work counts as one, and practice could be the cause."
        if log.sessions_unmarked
        else "Most raters worked one session, so practice could be the cause as well as time on task."
    )


def _judge_style(log: Log, shift: Shift, style: str, smallest_effect: float) -> Finding:
    """P2, where `shift` is that of the style along the session."""
    if shift.effects:
        finding = _along_session("P2", log, shift.effects, smallest_effect)
    else:
        # That the style is absent says more than that there are few judgments.
        absent = measure_named(log, style).lacks(log) if log.session_state and len(log.tested) else None
        finding = not_testable("P2", absent or shift.missing[style], log)
    return replace(finding, style=style, holding=shift.holding, smallest_effect=smallest_effect)


def _stress_measures(log: Log) -> list[str]:
    """Those that the log gives for enough people to hide in, else the proxy from its timestamps."""
    if not log.state_measures:
        return [PROXY] if PROXY in log.tested else []
    raters = {name: log.tested["rater"][log.tested[name].notna()].nunique() for name in log.state_measures}
    return [name for name, count in raters.items() if count >= SMALLEST_GROUP]


def _judge_stress(log: Log, shifts: Sequence[Shift], smallest_effect: float) -> Finding:
    """P3, from a shift along each stress measure."""
    effects = [effect for shift in shifts for effect in shift.effects.values()]
    missing = {shift.state or "": next(iter(shift.missing.values())) for shift in shifts if not shift.effects}
    if not effects:
        reason = next(iter(missing.values()), _FEW_PEOPLE) if log.state_measures else _NO_MEASURE
        return not_testable("P3", reason, log)
    if effects[0].state == PROXY:
        effects = [replace(effect, obstacle=_ONLY_A_PROXY) for effect in effects]
    states = dict.fromkeys(wording.state_name(effect.state) for effect in effects if not effect.obstacle)
    subject = f"preferences with {wording.listed(list(states), 'or')}"
    finding = as_finding("P3", log, effects, smallest_effect, subject)
    not_tested = tuple((wording.state_name(state), reason.cause) for state, reason in missing.items())
    return replace(finding, not_tested=not_tested, holding=shifts[0].holding)


def _following(
    log: Log,
    result: Aggregation | RewardModels,
    p2: Finding,
    smallest_effect: float,
    subject: str,
    sentence: Callable[[Hypothesis], str],
) -> Finding:
    """P4 or P5, neither of which can be supported without P2."""
    prediction, effect = "P4" if isinstance(result, Aggregation) else "P5", result.effect
    if effect is None:
        reason = (p2.reason if p2.verdict is Verdict.NOT_TESTABLE else None) or result.missing
        assert reason is not None
        return not_testable(prediction, reason, log)
    finding = as_finding(prediction, log, [effect], smallest_effect, subject, p2.next_step, sentence)
    if not finding.supported and finding.reason is None and p2.reason is not None:
        # Whatever may hide a shift from P2 hides it here too.
        finding = replace(finding, reason=p2.reason, caveats=p2.caveats)
        return _withheld(finding, p2.summary, p2.next_step)
    if finding.supported and not (p2.supported and (p2.estimate or 0) * effect.estimate > 0):
        summary = (
            f"The estimate for {subject} is {wording.signed(effect.estimate)} points, but no matching shift in "
            f"{wording.measure_name(effect.measure)} was established, so it cannot be put down to one."
        )
        return _withheld(finding, summary, p2.next_step)
    return finding


def _withheld(finding: Finding, summary: str, step: str | None) -> Finding:
    members = tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members)
    return replace(finding, verdict=Verdict.INCONCLUSIVE, members=members, summary=summary, next_step=step)


def _judge_panels(log: Log, p2: Finding, smallest_effect: float, combined: Aggregation) -> Finding:
    raters, panels = combined.raters, combined.panels
    if log.kind == "pairs":
        subject, rule, verb = "the majority label", "majority", "chose" if panels else "would choose"
    else:
        subject, rule, verb = "the mean rating", "mean", "put" if panels else "would put"

    def sentence(member: Hypothesis) -> str:
        return (
            f"Combining raters does not remove the shift: the {rule} of {raters} late raters {verb} "
            f"{wording.response_with_more(member.measure)} {_by_how_much(log, member)} than that of {raters} "
            f"fresh ones ({wording.interval_of_size(member)})"
        )

    finding = _following(log, combined, p2, smallest_effect, subject, sentence)
    if finding.estimate is None or finding.obstacle:
        return finding
    if panels:
        return finding.adding(f"This is measured on {panels:,} real panels.")
    why = "since too few real panels could be compared"
    return finding.adding(f"This is projected from the shift in one rater, {why}.")


def _judge_models(log: Log, p2: Finding, smallest_effect: float, models: RewardModels) -> Finding:
    """P5. Like P4 it needs P2: two models can differ for many reasons, and only P2 rules the others out.

    It is not supported either if two models trained on fresh labels clearly differ, and by as much.
    """
    labels, learnt = ("labels", "expects {} to win") if log.kind == "pairs" else ("ratings", "scores {}")
    same = f"of the same {log.item_word}s" if models.same_items else "by the same raters"

    def sentence(member: Hypothesis) -> str:
        return (
            f"A reward model trained on late {labels} {learnt.format(wording.response_with_more(member.measure))} "
            f"{_by_how_much(log, member)} than one trained on fresh {labels} {same} "
            f"({wording.interval_of_size(member)})"
        )

    finding = _following(log, models, p2, smallest_effect, "a reward model's taste", sentence)
    effect, placebo = models.effect, models.placebo
    if not (finding.supported and effect and placebo):
        return finding
    if placebo.p < ALPHA and abs(placebo.estimate) >= abs(effect.estimate):
        summary = (
            f"Models trained on late and on fresh labels differ by {_points(effect)}, but two trained "
            f"on fresh labels alone differ by as much: {_points(placebo)}."
        )
        return _withheld(finding, summary, "Train on more labels.")
    if text_only := models.text_only:
        finding = finding.adding(f"For models that see only the text the change is {_points(text_only)}.")
    return finding.adding(f"A placebo, fresh against fresh, gives {_points(placebo)}.")


def _by_how_much(log: Log, member: Hypothesis) -> str:
    up, down = ("more often", "less often") if log.kind == "pairs" else ("higher", "lower")
    return f"{abs(member.estimate):.1f} points {up if member.estimate > 0 else down}"


def _points(effect: Effect) -> str:
    low, high = map(wording.signed, effect.interval())
    return f"{wording.signed(effect.estimate)} points ({low} to {high})"


def _with_robustness(log: Log, finding: Finding, shifts: Sequence[Shift]) -> Finding:
    """Adds the checks to a supported finding, and any failure to its sentence. Others pass through."""
    if not finding.supported or finding.measure is None or finding.state is None:
        return finding
    measure = finding.measure
    model = next(shift.models[measure] for shift in shifts if shift.state == finding.state)
    checks = _checks(log, model, measure, finding.state)
    failed = [check.check for check in checks if not check.survives]
    finding = replace(finding, robustness=tuple(checks))
    which = wording.listed(failed, "or")
    if len(failed) > 3:
        which = f"{len(failed)} of {len(checks)} changes to the analysis, such as {failed[0]}"
    return finding.adding(f"It does not survive {which}.") if failed else finding


class _Refit(NamedTuple):
    """Another reasonable way to make an estimate."""

    name: str
    session_gap: float | None = None
    keep: pd.Series | None = None
    state: str | None = None
    without: str | None = None


@once_per_log
def _checks(log: Log, model: Model, measure: str, state: str) -> list[Check]:
    reported = model.effects[measure]

    def check(part: Log, refit: _Refit) -> Check:
        name = refit.name if part is log else refit.name + SAMPLED
        if refit.session_gap:
            regrouped = log.with_session_gap(refit.session_gap)
            part = regrouped if part is log else regrouped.keeping(in_sample)
        if refit.keep is not None:
            part = part.keeping(refit.keep)
        holding = [control for control in model.holding if control != refit.without]
        effect = estimate_shift(part, measure, refit.state or state, holding).effects.get(measure)
        if effect is None:
            return Check(refit.name, None, None, False)
        survives = effect.p < ALPHA and effect.estimate * reported.estimate > 0 and not effect.obstacle
        return Check(name, effect.estimate, effect.interval(), bool(survives))

    refits = list(_refits(log, model, measure, state))
    # Of a large log's pairs, the share in which this effect would still be plain.
    plain = (PLAIN_IN_ERRORS * reported.uncertainty.se / reported.estimate) ** 2
    share = max(plain, SAMPLED_JUDGMENTS / reported.judgments)
    if share >= 0.5:
        return [check(log, refit) for refit in refits]
    item = log.judgments["item"]
    drawn = np.random.default_rng(log.settings.seed).random(item.max() + 1) < share
    in_sample = pd.Series(drawn[item], item.index)
    sample = log.keeping(in_sample)
    sampled = on_threads(partial(check, sample), refits, len(log.tested))
    # Only the whole log can fail a check.
    return [each if each.survives else check(log, refit) for each, refit in zip(sampled, refits, strict=True)]


def _refits(log: Log, model: Model, measure: str, state: str) -> Iterator[_Refit]:
    judgments = log.judgments
    for gap in OTHER_GAPS:
        if log.session_state == "minutes" and gap != log.settings.session_gap:
            yield _Refit(f"a session gap of {gap} minutes", session_gap=gap)
    if state == "minutes":
        yield _Refit("counting position in place of minutes", state="position")
    if log.session_state is not None:
        warm_up = min(math.ceil(judgments["position"].quantile(0.9) / 10) or 1, LONGEST_WARM_UP)
        yield _Refit("dropping each session's warm-up", keep=judgments["position"] >= warm_up)
    for control in model.holding:
        if control != measure:
            yield _Refit(f"dropping the control for {wording.control_name(control)}", without=control)
    toward_effect = model.influence[measure] * np.sign(model.effects[measure].estimate)
    for unit in ("rater", "day"):
        if unit in judgments and judgments[unit].nunique() > 1:
            strongest = toward_effect.groupby(judgments[unit]).sum().idxmax()
            yield _Refit(f"dropping the most influential {unit}", keep=judgments[unit] != strongest)
