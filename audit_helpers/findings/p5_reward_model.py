"""P5: reward models learn it."""

from dataclasses import replace

from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.following import judge_following
from audit_helpers.findings.sensitivity import RewardModels
from audit_helpers.findings.verdict import ALPHA
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect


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
