"""Follow each shift that was found to a vote and a reward model, and to the labels that it changed.

More ties, weaker grades and lower accuracy favour no response. They take information out of the labels:

- Ties. With x more ties and d decided judgments, a trainer that drops ties loses x / (d + x) of its pairs.
- Grades. With x fewer of the strongest grade and s left, x / (s + x) of the strong preferences are gone.
- Accuracy. A fall of f from a fresh level a, where a guess scores c, is what a share g = f / (a − c) of blind
  guesses would give. That shrinks every reward gap by g, which takes 1 / (1 − g)² times the labels to make up.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.corrections.bias import Course, course_of, is_decided, measure_bias
from audit_helpers.corrections.labels import normalise
from audit_helpers.corrections.scope import Scope, choose_scopes, said_of
from audit_helpers.design.shift import estimate_shift, separate_from_hour
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import aggregate_shift
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.findings.finding import Finding, Hypothesis, possible_interval
from audit_helpers.findings.reward import train_reward_models
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, measure_named
from audit_helpers.log.states import StateKind, state_named
from audit_helpers.model.effect import Effect
from audit_helpers.quality.relabel import FAR_OFF, Relabelling, list_to_redo

# Past this the formula for accuracy says only that the labels are noise.
MOST_GUESSES = 0.9


@dataclass(frozen=True)
class Consequence:
    """What one shift does to a model, and what can be done about the labels that you have."""

    shift: ConcludedShift
    action: Literal["correct", "relabel", "none"]
    sentence: str
    labels_changed: int | None
    vote: Effect | None
    """For a taste: the shift in a panel's majority label, or mean rating."""
    model: Effect | None
    """For a taste: the shift in a reward model's taste."""
    lost: float | None
    """For a rate: the percentage of decided pairs, strongest grades or spread lost, or of labels as if guessed."""

    def to_dict(self) -> dict[str, object]:
        """As in results.json."""
        entry = {name: getattr(self.shift.member, name) for name in ("measure", "state", "by", "group")}
        entry |= {"dimension": self.shift.dimension, **vars(self)}
        for name, effect in (("vote", self.vote), ("model", self.model)):
            entry[name] = effect and {"estimate": effect.estimate, "ci": possible_interval(effect, 0.95)}
        del entry["shift"]
        return entry


def consequences(result: Audit) -> tuple[Consequence, ...]:
    """Say what each shift that was found does to a vote and to a reward model.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    tuple of Consequence
        One for each measure whose shift harms the labels, in each dimension and group. The primary
        dimension comes first. Each has a `sentence`, and an `action`: correct, relabel or none.

    Examples
    --------
    >>> found = ah.corrections.consequences(ah.audit(log))
    >>> all(each.sentence.endswith(".") for each in found)
    True
    """
    findings = {result.log.dimension: result.predictions, **result.by_dimension}
    followed = {}
    for scope in choose_scopes(result):
        for shift in scope.needing(Remedy.CORRECT, Remedy.REDO):
            # A measure that also follows a second state is told once.
            key = shift.dimension, shift.member.measure, shift.member.group
            if key not in followed:
                followed[key] = _follow(scope, shift, findings[shift.dimension])
    return tuple(followed.values())


def redo_list(result: Audit) -> Relabelling:
    """Make the one list of labels to redo, from all that is known of them and from the shifts that were found.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    Relabelling
        `items` is the list, as long as the `budget` setting says, and `gain` says what to expect of it.

    Examples
    --------
    >>> ah.corrections.redo_list(ah.audit(log)).items["doubt"].is_monotonic_decreasing
    True
    """
    harmful = [shift for scope in choose_scopes(result) for shift in scope.to_correct + scope.to_redo]
    return _redo_list(result.log, tuple(filter(may_be_listed, harmful)))


def labels_to_redo(result: Audit) -> pd.DataFrame:
    """List the labels worth redoing, as in tables/relabel.csv.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    DataFrame
        The `items` of `redo_list`. They lead back to raters, so keep the table as private as the log.

    Examples
    --------
    >>> list(ah.corrections.labels_to_redo(ah.audit(log)))[:3]
    ['item', 'file', 'row']
    """
    return redo_list(result).items


def may_be_listed(shift: ConcludedShift) -> bool:
    """A list of judgments made under stress would show who reported it."""
    return state_named(shift.member.state).kind is not StateKind.REPORTED


@once_per_log
def _redo_list(whole: Log, shifts: tuple[ConcludedShift, ...]) -> Relabelling:
    changed = []  # For each tested judgment, the chance that one of the shifts changed it.
    for dimension in dict.fromkeys(shift.dimension for shift in shifts):
        log = whole.along(dimension)
        own = [shift for shift in shifts if shift.dimension == dimension]
        moved = (log.tested["first"] - normalise(measure_bias(log, own)).first).abs()
        kept = 1 - (moved if log.kind == "pairs" else moved / FAR_OFF).clip(upper=1)
        for shift in own:
            if shift.remedy is Remedy.REDO:
                kept *= 1 - _assess_damage(log, course_of(log, shift))[0]
        changed.append(1 - kept)
    return list_to_redo(whole, pd.concat(changed) if changed else None)


def _assess_damage(log: Log, course: Course) -> tuple[np.ndarray, float]:
    """The chance that a shift in a rate changed each tested judgment, and the share lost, as in `Consequence`."""
    measure = measure_named(log, course.member.measure)
    values = measure.values(log).to_numpy(dtype=float)
    harm = (course.exposure * abs(course.size) / 100).clip(0, 1)
    mean_harm = harm[course.inside].mean()
    level = np.nanmean(values[course.inside])
    # Where nothing checks a judgment, such as a pair with no gold answer, any could be a guess.
    unchecked = np.isnan(values) & (measure.name in ("agreement", "gold", "overturned"))
    if course.size > 0:
        fresh = 1 - level + min(mean_harm, level)
        suspect = unchecked | (values == 1)
    elif measure.kind is Kind.SCALE:
        fresh = level + mean_harm
        suspect = is_decided(log) & (values < level)
    else:
        fresh = level + mean_harm - _by_chance(log, measure.name)
        suspect = unchecked | (values < level)
    suspect_anyway = max(suspect[course.inside].mean() - mean_harm, 1e-9)
    lost = float(np.clip(mean_harm / max(fresh, 1e-9), 0, MOST_GUESSES))
    return suspect * harm / (suspect_anyway + harm), lost


def _by_chance(log: Log, measure: str) -> float:
    """What a rater would score who gave the log's own answers, but without looking."""
    answers = log.tested["first"]
    if measure == "consistency":
        return 0.5
    if measure == "agreement" and log.kind == "ratings":
        # One less Gini's mean difference.
        ordered, count = np.sort(answers), len(answers)
        return float(1 - 2 * (2 * np.arange(count) - count + 1) @ ordered / count**2)
    if measure == "gold" and log.kind == "pairs":
        return float((answers != 0.5).mean() / 2)
    return float((answers.value_counts(normalize=True) ** 2).sum())


def _follow(scope: Scope, shift: ConcludedShift, findings: Mapping[str, Finding]) -> Consequence:
    log, member = scope.log, shift.member
    course = course_of(log, shift)
    vote = model = lost = None
    # The conclusion's own count, so that one thing has one number.
    count = member.labels_changed[0] if course.straight else course.mean_size * len(log.tested) / 100
    changed = int(float(f"{count:.2g}"))
    if shift.remedy is Remedy.REDO:
        lost = _assess_damage(log, replace(course, size=shift.size))[1]
        sentence = _cost(course, changed, lost)
        if member.measure == "agreement" and any(other.member.measure == "ties" for other in scope.to_redo):
            sentence += " Part of this may be the rise in ties, seen again."
    elif member.kind is Kind.TASTE:
        # Both compare fresh with late, which says little of a warm-up or a slump.
        if course.straight:
            effects = _vote_and_model(log, member, findings)
            vote, model = (effect if effect and not effect.obstacle else None for effect in effects)
        sentence = _about_a_taste(log, course, vote, model)
    elif log.kind == "pairs":
        sentence = (
            f"The drift toward one side decided about {changed:,} labels. A reward model cannot see the side, so "
            "they are noise to it, unless one kind of response is usually shown there."
        )
    else:
        sentence = (
            f"A reward model trained on these ratings scores whatever was rated {course.when} about "
            f"{abs(shift.size):.1f} points too {'high' if shift.size > 0 else 'low'}, whatever its merit."
        )
    places = [log.dimension] if len(log.dimensions) > 1 and not member.spans_dimensions else []
    if member.by is not None:
        places.append(f"{member.by} {member.group}")
    return Consequence(
        shift,
        action="relabel" if shift.remedy is Remedy.REDO else "none" if scope.protected else "correct",
        sentence=said_of(places, sentence),
        labels_changed=None if log.kind == "ratings" else changed,
        vote=vote,
        model=model,
        lost=None if lost is None else 100 * lost,
    )


def _vote_and_model(log: Log, member: Hypothesis, findings: Mapping[str, Finding]) -> list[Effect | None]:
    """Where P4 and P5 asked the same question, their answers, so that one thing has one number."""
    p2, p4, p5 = (findings.get(name) for name in ("P2", "P4", "P5"))
    if p2 and p4 and p5 and member.by is None and (p2.measure, p2.state) == (member.measure, member.state):
        return [finding.lead.effect if finding.lead else None for finding in (p4, p5)]
    return _estimate_vote_and_model(log, member)


@once_per_log
def _estimate_vote_and_model(log: Log, member: Hypothesis) -> list[Effect | None]:
    if member.by is not None:
        log = log.keeping((log.groups(member.by) == member.group) & (log.judgments["left_out"] == ""))
    shift = estimate_shift(log, [member.measure], member.state)
    if member.state != "hour":
        shift = separate_from_hour(log, shift)
    return [follow(log, shift, member.measure).effect for follow in (aggregate_shift, train_reward_models)]


def _about_a_taste(log: Log, course: Course, vote: Effect | None, model: Effect | None) -> str:
    def confirms(effect: Effect) -> bool:
        return all(end * course.size > 0 for end in effect.interval())

    style, pairs = log.styles[course.member.measure], log.kind == "pairs"
    labels = f"{'labels' if pairs else 'ratings'} given {course.when}"
    more, higher = ("more", "higher") if course.size > 0 else ("less", "lower")
    if model and confirms(model):
        points = f"{abs(model.estimate):.1f} points"
        learnt = f"scores {style.more} {points} {higher}"
        if pairs:
            learnt = f"expects {style.more} to win {points} {more} often"
        first = f"A reward model trained on {labels} {learnt}."
    else:
        unconfirmed = ", though models trained on this log do not confirm it" if model else ""
        first = f"The {labels} teach a reward model to value {style.noun} {more}{unconfirmed}."
    combined = "A majority vote" if pairs else "A mean of several raters"
    if vote and confirms(vote):
        return f"{first} {combined} would keep the change, at {abs(vote.estimate):.1f} points."
    if course.member.group is not None:  # The other groups' votes may outweigh it.
        return first
    return f"{first} {combined} cannot remove a change that raters share."


def _cost(course: Course, changed: int, lost: float) -> str:
    costs = {
        "ties": f"About {changed:,} judgments became ties, so a reward model loses {lost:.0%} of its training pairs.",
        "strength": f"About {changed:,} judgments lost the strongest grade, {lost:.0%} of all that would have had it. "
        "A reward model that uses grades as margins learns gaps that are too small.",
        "spread": f"Ratings are {lost:.0%} closer together than fresh ones, so a reward model learns smaller gaps.",
        "prelabel": f"About {changed:,} answers repeat a pre-label that a fresh rater would have changed, so a reward "
        "model learns the pre-label's tastes and mistakes.",
        "overturned": f"Reviewers overturned more of the answers given {course.when}. Where nobody reviewed such "
        "answers, the extra mistakes reach a reward model.",
    }
    return costs.get(course.member.measure) or (
        f"The fall in {wording.label(course.member)} is as if {lost:.0%} of the labels were guesses, so a "
        f"reward model needs about {(1 - lost) ** -2 - 1:.0%} more labels to learn as much."
    )
