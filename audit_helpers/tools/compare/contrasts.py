"""Which dataset is better in quality and in drift, by how much, and what differs in their items."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from scipy import special

from audit_helpers.findings import wording
from audit_helpers.model.effect import ALPHA
from audit_helpers.tools.compare.audits import Audited, Change

_Z = float(-special.ndtri(ALPHA / 2))
# For each figure: its name, how it is written, 1 if more is better, and the smallest difference that matters.
_FIGURES = {
    "gold": ("accuracy on gold", "{:z.0f}%", 1, 3.0),
    "alpha": ("agreement (alpha)", "{:z.2f}", 1, 0.05),
    "overturned": ("answers overturned", "{:z.0f}%", -1, 3.0),
}
# For each trait of the items: its name, and the ratio at which two datasets are said to differ.
_TRAITS = {
    "words": ("words in a typical response", 1.25),
    "emotional": ("percent of items with emotional content", 1.5),
    "raters": ("raters an item", 1.25),
}


@dataclass(frozen=True)
class Contrast:
    """The answer on one topic."""

    better: tuple[str, ...]
    """The datasets that none beats. Empty if they cannot be told apart."""
    sentences: tuple[str, ...]
    complete: bool = False
    """Whether every dataset could be compared."""


def _contrast(audits: Sequence[Audited], total: int, beaten: set[str], sentences: list[str]) -> Contrast:
    better = tuple(one.name for one in audits if beaten and one.name not in beaten)
    return Contrast(better, tuple(sentences), complete=len(audits) == total)


def contrast_quality(audits: Sequence[Audited]) -> Contrast:
    """One beats another if some figure says so and none says otherwise, with Bonferroni's allowance for them all."""
    tests = sum(len(_shared_figures(*pair)) for pair in permutations(audits, 2)) // 2
    if not tests:
        why = "no two of them have gold, a second rater or reviews"
        if not all(one.quality.counts for one in audits):
            why = "an audit holds no people's labels, or is from an earlier release and must be run again"
        return Contrast((), (f"Their quality cannot be compared: {why}.",))
    leads = {(a.name, b.name): list(_leads(a, b, tests)) for a, b in permutations(audits, 2)}
    beaten, sentences = set(), []
    for (one, other), ahead in sorted(leads.items(), key=lambda entry: -len(entry[1])):
        if ahead and not leads[other, one] and other not in beaten:
            beaten.add(other)
            sentences.append(f"{one} has better labels than {other}: {'; '.join(ahead)}.")
        elif ahead and leads[other, one]:
            sentences.append(f"{one} is ahead of {other} only in part: {'; '.join(ahead)}.")
    measured = [
        one for one in audits if any(_shared_figures(one, other) for other in audits if other is not one)
    ]
    if unknown := [one.name for one in audits if one not in measured]:
        sentences.append(f"The quality of {wording.listed(unknown)} cannot be compared with the others'.")
    same = "In quality they cannot be told apart: any difference is small, or could be chance."
    return _contrast(measured, len(audits), beaten, sentences if any(leads.values()) else [same, *sentences])


def _shared_figures(one: Audited, other: Audited) -> list[str]:
    """Raters who rubber-stamp a pre-label agree with each other, so their alpha is no sign of quality."""
    shared = [name for name in _FIGURES if name in one.quality.errors and name in other.quality.errors]
    stamped = "prelabel" in {*one.found, *other.found} or (one.quality.prelabel is None) != (
        other.quality.prelabel is None
    )
    return [name for name in shared if one.kind == other.kind and not (stamped and name == "alpha")]


def _leads(one: Audited, other: Audited, tests: int) -> Iterator[str]:
    for name in _shared_figures(one, other):
        label, written, direction, smallest = _FIGURES[name]
        ours, theirs = getattr(one.quality, name), getattr(other.quality, name)
        lead, error = (
            direction * (ours - theirs),
            math.hypot(one.quality.errors[name], other.quality.errors[name]),
        )
        if lead > max(smallest, -special.ndtri(ALPHA / 2 / tests) * error):
            gap = " ± ".join(written.format(part).removesuffix("%") for part in (lead, _Z * error))
            yield f"{label} {written.format(ours)} against {written.format(theirs)} (a gap of {gap})"


def contrast_drift(audits: Sequence[Audited], shifted: Sequence[Audited]) -> Contrast:
    """Hold each shift that stands against the same measure in the dataset where that is steadiest."""
    testable = [one for one in audits if one.testable]
    beaten, sentences = set(), []
    for one in shifted:
        for change in (
            each for each in one.changes if each.measure in one.found and each.verdict == "supported"
        ):
            rivals = [(other, same) for other in testable if (same := _same_change(change, one, other))]
            if not rivals:
                continue
            other, same = min(rivals, key=lambda rival: abs(rival[1].estimate) + _error(rival[1]))
            gap, error = abs(change.estimate) - abs(same.estimate), math.hypot(_error(change), _error(same))
            part = f" ({change.group})" if change.group else ""
            sizes = (
                f"{wording.measure_name(change.measure)} moves {abs(change.estimate):.1f} "
                f"{wording.unit_of_change(change.unit)} in {one.name}{part} "
                f"and {abs(same.estimate):.1f} in {other.name} (a gap of {gap:z.0f} ± {_Z * error:.0f})"
            )
            if gap > -special.ndtri(ALPHA / 2 / len(rivals)) * error:
                beaten.add(one.name)
                sentences.append(f"{other.name} is steadier than {one.name}: {sizes}.")
                break
            if gap >= 0:
                sentences.append(f"In drift, {one.name} and {other.name} cannot be told apart: {sizes}.")
                break
    if len(testable) > 1 and not shifted:
        sentences.append("In drift they cannot be told apart: no shift stands in any.")
    if blind := [one.name for one in audits if not one.testable]:
        sentences.append(
            f"Drift could not be tested in {wording.listed(blind)}, which is not the same as steady."
        )
    return _contrast(
        testable,
        len(audits),
        beaten,
        sentences or ["No shift has a like measure in another dataset to be held against."],
    )


def _same_change(change: Change, one: Audited, other: Audited) -> Change | None:
    """The other dataset's change over everyone, in the same dimension if it has one, else in its primary one."""
    dimension = change.dimension if change.dimension in other.by_dimension else other.data["dimension"]
    wanted = dimension, change.measure, change.state, None
    if other is one or other.kind != one.kind:
        return None
    return next((c for c in other.changes if (c.dimension, c.measure, c.state, c.group) == wanted), None)


def _error(change: Change) -> float:
    return (change.ci[1] - change.ci[0]) / 2 / _Z


def contrast_items(audits: Sequence[Audited]) -> list[str]:
    """What differs in the work that they were given."""
    items = [one.quality.items for one in audits]
    if not all(items):
        return []
    if len({each["fingerprint"] for each in items}) == 1:
        return ["They labelled the same items."]
    sentences = ["They labelled different items, and harder items lower every figure."]
    if len({one.kind for one in audits}) > 1:
        sentences.append("Some hold pairs and some ratings, whose figures are not compared.")
    for trait, (label, ratio) in _TRAITS.items():
        known = sorted(
            (float(one.quality.items[trait]), one.name) for one in audits if trait in one.quality.items
        )
        if known and known[-1][0] > ratio * max(known[0][0], 1):
            ends = " and ".join(f"{value:.3g} in {name}" for value, name in (known[0], known[-1]))
            sentences.append(f"The {label}: {ends}.")
    if len(sentences) == 1 and all("words" in each for each in items):
        sentences.append("In length, emotional content and raters an item, theirs are alike.")
    return sentences
