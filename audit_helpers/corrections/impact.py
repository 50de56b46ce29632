"""Follow each supported shift to a vote and a reward model, in a sentence for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.corrections.bias import exposure_to, in_group, size_of
from audit_helpers.corrections.damage import Damage, assess_damage, is_harmful
from audit_helpers.corrections.scope import Scope, reported_scopes
from audit_helpers.design.shift import estimate_shift, separate_from_hour
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import aggregate_shift
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.finding import Finding, Member
from audit_helpers.findings.sensitivity import train_reward_models
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, measure_named
from audit_helpers.model.effect import Effect

Action = Literal["correct", "relabel", "none"]


@dataclass(frozen=True)
class Estimate:
    """In points, with its 95% interval."""

    estimate: float
    ci: tuple[float, float]

    def confirms(self, size: float) -> bool:
        """Whether the whole interval lies on the same side of zero as `size`."""
        return all(end * size > 0 for end in self.ci)


@dataclass(frozen=True, kw_only=True)
class Consequence:
    """What one supported shift does to a model, and what can be done about the labels that you have."""

    dimension: str
    measure: str
    state: str
    by: str | None
    group: str | None
    action: Action
    sentence: str
    labels_changed: int | None = None
    vote: Estimate | None = None
    """For a taste: the shift in a panel's majority label, or mean rating."""
    model: Estimate | None = None
    """For a taste: the shift in a reward model's taste."""
    lost: float | None = None
    """For a rate: the percentage of decided pairs, strongest grades or spread lost, or of labels as if guessed."""
    labels_to_redo: int = 0
    remedy: str = ""
    """For a rate: which labels to redo, in a sentence."""


def consequences(result: Audit) -> tuple[Consequence, ...]:
    """Say what each supported shift does to a vote and to a reward model.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    tuple of Consequence
        One for each measure that shifted in each dimension, or in each group where groups differ. The primary
        dimension comes first. Each has a `sentence`, and an `action`: correct, relabel or none.

    Examples
    --------
    >>> found = ah.corrections.consequences(ah.audit(log))
    >>> all(each.sentence.endswith(".") for each in found)
    True
    """
    findings = {result.log.dimension: result.predictions, **result.by_dimension}
    return tuple(
        _follow(scope, member, findings[scope.log.dimension])
        for scope in reported_scopes(result)
        for member in scope.one_for_each_measure
    )


def labels_to_redo(result: Audit) -> pd.DataFrame:
    """List the judgments worth redoing where ties rose, grades weakened or accuracy fell.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    DataFrame
        A row a judgment: its `dimension`, the `measure` that puts it in doubt, and the `file`, `row` (from 0) and
        `item` to find it by. These lead back to raters, so keep the table as private as the log.

    Examples
    --------
    >>> list(ah.corrections.labels_to_redo(ah.audit(log)))[:2]
    ['dimension', 'measure']
    """
    lists = []
    for scope in reported_scopes(result):
        log = scope.log
        places = log.given.filter(["file", "row"])
        for member in scope.to_relabel:
            rows = log.tested.loc[assess_damage(log, member).redo]
            listed = pd.DataFrame({"dimension": log.dimension, "measure": member.measure}, rows.index)
            lists.append(
                listed.join(places).join(rows.filter(["item_name"]).rename(columns={"item_name": "item"}))
            )
    if not lists:
        return pd.DataFrame(columns=["dimension", "measure"])
    table = pd.concat(lists)
    return table[~table.index.duplicated()].sort_index().reset_index(drop=True)


def _follow(scope: Scope, member: Member, findings: Mapping[str, Finding]) -> Consequence:
    log, measure = scope.log, measure_named(scope.log, member.measure)
    action: Action = "none"
    vote = model = damage = changed = None
    remedy = ""
    if measure.is_slope:
        action = "none" if scope.protected else "correct"
        moved = exposure_to(log, member) * measure.values(log).fillna(0).to_numpy() * size_of(member) / 100
        changed = float(np.abs(moved).clip(max=1).sum())
        if measure.kind is Kind.TASTE:
            vote, model = _vote_and_model(log, member, findings)
            sentence = _about_a_taste(log, member, vote, model)
        else:
            sentence = _about_the_side(changed) if log.kind == "pairs" else _about_the_level(member)
    elif is_harmful(log, member):
        damage = assess_damage(log, member)
        action, changed = "relabel" if len(damage.redo) else "none", damage.labels
        sentence, remedy = _cost(log, member, damage), _what_to_redo(member, damage)
        if member.measure == "agreement" and any(other.measure == "ties" for other in scope.harmful):
            sentence += " Part of this may be the rise in ties, seen again."
    else:
        sentence = _about_the_rest(member)
    places = [log.dimension] if len(log.dimensions) > 1 else []
    if member.by is not None:
        places.append(f"{member.by} {member.group}")
    return Consequence(
        remedy=remedy,
        dimension=log.dimension,
        measure=member.measure,
        state=member.state,
        by=member.by,
        group=member.group,
        action=action,
        sentence=f"In {', '.join(places)}: {sentence[0].lower()}{sentence[1:]}" if places else sentence,
        labels_changed=None if changed is None or log.kind == "ratings" else _rounded(changed),
        vote=vote,
        model=model,
        lost=100 * damage.lost if damage else None,
        labels_to_redo=len(damage.redo) if damage else 0,
    )


def _rounded(count: float) -> int:
    """To two figures."""
    return int(float(f"{count:.2g}"))


def _vote_and_model(
    log: Log, member: Member, findings: Mapping[str, Finding]
) -> tuple[Estimate | None, Estimate | None]:
    """Where P4 and P5 asked the same question, their answers, so that one thing has one number."""
    if member.shape is not None:  # Both compare fresh with late, which says little of a warm-up or a slump.
        return None, None
    p2, p4, p5 = (findings.get(name) for name in ("P2", "P4", "P5"))
    if p2 and p4 and p5 and member.by is None and (p2.measure, p2.state) == (member.measure, member.state):
        return _from_finding(p4), _from_finding(p5)
    return _estimate_vote_and_model(log, member)


def _from_finding(finding: Finding) -> Estimate | None:
    member = finding.lead
    if member is None or member.obstacle:
        return None
    return Estimate(member.estimate, member.interval or member.ci)


def _from_effect(effect: Effect | None) -> Estimate | None:
    if effect is None or effect.obstacle:
        return None
    return Estimate(effect.estimate, effect.interval())


@once_per_log
def _estimate_vote_and_model(log: Log, member: Member) -> tuple[Estimate | None, Estimate | None]:
    if member.by is not None:
        log = log.keeping(log.judgments.index.to_series().isin(log.tested.index[in_group(log, member)]))
    shift = estimate_shift(log, [member.measure], member.state)
    if member.state != "hour":
        shift = separate_from_hour(log, shift)
    vote = aggregate_shift(log, shift, member.measure).effect
    model = train_reward_models(log, shift, member.measure).effect
    return _from_effect(vote), _from_effect(model)


def _about_a_taste(log: Log, member: Member, vote: Estimate | None, model: Estimate | None) -> str:
    size, style, pairs = size_of(member), log.styles[member.measure], log.kind == "pairs"
    labels = f"{'labels' if pairs else 'ratings'} given {_when(member)}"
    direction = "more" if size > 0 else "less"
    if model and model.confirms(size):
        points = f"{abs(model.estimate):.1f} points"
        if pairs:
            learnt = f"expects {style.more} to win {points} {direction} often"
        else:
            learnt = f"scores {style.more} {points} {'higher' if size > 0 else 'lower'}"
        first = f"A reward model trained on {labels} {learnt}."
    else:
        unconfirmed = ", though models trained on this log do not confirm it" if model else ""
        first = f"The {labels} teach a reward model to value {style.noun} {direction}{unconfirmed}."
    combined = "A majority vote" if pairs else "A mean of several raters"
    if vote and vote.confirms(size):
        return f"{first} {combined} would keep the change, at {abs(vote.estimate):.1f} points."
    if member.group is not None:  # The other groups' votes may outweigh it.
        return first
    return f"{first} {combined} cannot remove a change that raters share."


def _about_the_side(changed: float) -> str:
    return (
        f"The drift toward one side decided about {_rounded(changed):,} labels. A reward model cannot see the side, so "
        "they are noise to it, unless one kind of response is usually shown there."
    )


def _about_the_level(member: Member) -> str:
    return (
        f"A reward model trained on these ratings scores whatever was rated {_when(member)} about "
        f"{abs(size_of(member)):.1f} points too {'high' if size_of(member) > 0 else 'low'}, whatever its merit."
    )


def _cost(log: Log, member: Member, damage: Damage) -> str:
    changed, lost = f"{_rounded(damage.labels):,}", f"{damage.lost:.0%}"
    if member.measure == "ties":
        return (
            f"About {changed} judgments became ties, so a reward model loses {lost} of its training pairs, or learns "
            "reward gaps that much smaller if it counts a tie as half a vote."
        )
    if member.measure == "strength":
        return (
            f"About {changed} judgments lost the strongest grade, {lost} of all that would have had it. A reward "
            "model that uses grades as margins learns gaps that are too small."
        )
    if member.measure == "spread":
        return f"Ratings are {lost} closer together than fresh ones, so a reward model learns gaps that much smaller."
    return (
        f"The fall in {measure_named(log, member.measure).label} is as if {lost} of the labels were guesses, so a "
        f"reward model needs about {(1 - damage.lost) ** -2 - 1:.0%} more labels to learn as much."
    )


def _what_to_redo(member: Member, damage: Damage) -> str:
    if not len(damage.redo):
        return "No labels are listed to redo, since that would show who reported what."
    which = {"ties": "ties", "strength": "milder grades", "spread": "middling ratings"}
    return (
        f"Redoing the {len(damage.redo):,} {which.get(member.measure, 'doubtful labels')} given {_when(member)} "
        f"would repair about {damage.covered:.0%} of it."
    )


def _when(member: Member) -> str:
    return wording.when_late(member.state) if member.shape is None else member.shape.words


def _about_the_rest(member: Member) -> str:
    kind, name = member.kind, wording.label(member)
    if kind is Kind.EFFORT:
        return f"The change in {name} says how raters worked, not which labels are wrong, so it is never corrected."
    if member.measure == "ties":
        return f"Raters called fewer ties {_when(member)}, so close calls reach a reward model as firm preferences."
    if kind is Kind.ACCURACY:
        return f"{wording.capitalised(name)} rose, as when raters warm up, so the earlier labels are the noisier ones."
    return (
        f"Answers were more extreme {_when(member)}, so a reward model that learns from their size gives those "
        "labels too much weight."
    )
