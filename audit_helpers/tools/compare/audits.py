"""Audits that have been run, by any release, and which of them is better in quality and in drift."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from scipy import special

from audit_helpers.errors import InputError
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import SCHEMA
from audit_helpers.findings.conclusion import Remedy, Standing, conclude
from audit_helpers.findings.finding import DIRECT, Finding, Hypothesis, restore
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.model.effect import ALPHA
from audit_helpers.quality.figures import Quality
from audit_helpers.report.publishing import REPORT
from audit_helpers.storage.addresses import Place, place
from audit_helpers.storage.results import RESULTS

# A row of the table of changes is along the session, and does not say which part of it is fresh and which late.
_ALONG = {"state": "minutes", "fresh": math.nan, "late": math.nan, "obstacle": None}


class Audited:
    """One dataset's results.json."""

    def __init__(self, name: str, link: str, results: Mapping[str, Any]) -> None:
        self.name, self.link, self.results, self.data = name, link, results, results["data"]
        self.kind: str = self.data.get("kind", "pairs")
        self.quality = _quality(results)
        self.by_dimension: dict[str, dict[str, Finding]] = {}
        """The primary dimension comes first."""
        self.changes: dict[tuple[str, str, str, str | None, str | None], Hypothesis] = {}
        """By dimension, measure, state, column and group. An estimate that can carry no verdict is left out."""
        for dimension, own in {self.data["dimension"]: results, **results["by_dimension"]}.items():
            findings = {key: Finding.from_dict(found) for key, found in own["predictions"].items()}
            self.by_dimension[dimension] = findings
            members = [
                restore(Hypothesis, row | {"level": row["fresh"]} | _ALONG) for row in own.get("changes", ())
            ]
            members += [
                member for key in DIRECT for member in (*findings[key].members, *findings[key].by_hour)
            ]
            for member in (member for member in members if not member.obstacle):
                state = "minutes" if member.state in ALONG_SESSION else member.state
                self.changes[dimension, member.measure, state, member.by, member.group] = member
        self.findings = self.by_dimension[self.data["dimension"]]

        said = results["conclusion"]
        self.headline: str = said["headline"]
        again = conclude(
            {key: {p: f for p, f in own.items() if f.members} for key, own in self.by_dimension.items()}
        )
        stored = {
            dimension: restore(Hypothesis, member) for dimension, member in said.get("clearest", {}).items()
        }
        self.clearest = stored or again.clearest
        """Each dimension's clearest effect, with its p adjusted for all that was asked of the log."""
        self.found: dict[str, Remedy | None] = {}
        """The measures in which a shift was found. Earlier releases stored no remedy."""
        if "standing" in said:
            self.standing = Standing(said["standing"])
            self.found = {
                shift["measure"]: Remedy(shift["remedy"]) for shift in said["shifts"] if shift["found"]
            }
        elif said.get("found", again.found):  # An earlier release's word on a shift holds.
            self.standing = Standing.FOUND
            self.found = {member.measure: None for member in self.clearest.values() if member.supported}
        else:  # It stored no standing for a log without one.
            self.standing = Standing.SIGNS if said["shift"] else again.standing
        self.testable = self.standing not in (Standing.NO_VERDICT, Standing.NOT_TESTABLE)


def _quality(results: Mapping[str, Any]) -> Quality:
    if "quality" in results:
        return restore(Quality, results["quality"] | results.get("quality_basis", {}))
    # Earlier releases kept two of the figures, without their errors.
    kept = results.get("paradigms", {}).get(results["data"]["dimension"], {}).get("reliability", {})
    gold = kept.get("gold_accuracy")
    return Quality(gold=None if gold is None else 100 * gold, alpha=kept.get("alpha"))


def read_audits(
    results: str | Path | Sequence[str] | None, links: Sequence[str] | None = None
) -> list[Audited]:
    """Read the results of audits that have been run, by this release or an earlier one.

    Parameters
    ----------
    results : str or list of str or None
        Each dataset's results.json, or its folder, after which it is called. None takes all in out/compare/datasets.
    links : list of str, optional
        Each one's report, as seen from the index. By default, in a folder beside the index's.

    Returns
    -------
    list of Audited
        For `compare_datasets`.

    Examples
    --------
    >>> ah.compare.read_audits([])
    []
    """
    if results is None:
        results = [str(path) for path in sorted(Path("out", "compare", "datasets").glob(f"*/{RESULTS}"))]
    given = [place(path) for path in ([results] if isinstance(results, str | Path) else results)]
    given = [path.absolute() if isinstance(path, Path) else path for path in given]
    files = [path / RESULTS if path.is_dir() else path for path in given]
    links = links or [f"../{file.parent.name}/{REPORT}" for file in files]
    names = [file.parent.name for file in files]
    names = [name if names.count(name) == 1 else f"{name} ({at})" for at, name in enumerate(names, 1)]
    return [_read(*each) for each in zip(files, names, links, strict=True)]


def _read(file: Place, name: str, link: str) -> Audited:
    try:
        stored = json.loads(file.read_bytes())
        if stored["schema"] == SCHEMA:
            return Audited(name, link, stored)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{file} cannot be read as the results of an audit.", "Run it again.") from None
    cause = f"schema is {stored['schema']!r}, but this version reads {SCHEMA}."
    raise InputError(cause, "Upgrade rater-audit.", file=str(file))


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


def _contrast(compared: Sequence[Audited], total: int, beaten: set[str], sentences: list[str]) -> Contrast:
    better = tuple(one.name for one in compared if beaten and one.name not in beaten)
    return Contrast(better, tuple(sentences), complete=len(compared) == total)


def contrast_quality(audits: Sequence[Audited]) -> Contrast:
    """One beats another if some figure says so and none says otherwise, with Bonferroni's allowance for them all."""
    shared = {pair: names for pair in permutations(audits, 2) if (names := _shared_figures(*pair))}
    tests = sum(map(len, shared.values())) // 2
    if not tests:
        why = "no two of them have gold, a second rater or reviews"
        if not all(one.quality.counts for one in audits):
            why = "an audit holds no people's labels, or is from an earlier release and must be run again"
        return Contrast((), (f"Their quality cannot be compared: {why}.",))
    leads = {(a.name, b.name): list(_leads(a, b, names, tests)) for (a, b), names in shared.items()}
    beaten, sentences = set(), []
    for (one, other), ahead in sorted(leads.items(), key=lambda entry: -len(entry[1])):
        if ahead and not leads[other, one] and other not in beaten:
            beaten.add(other)
            sentences.append(f"{one} has better labels than {other}: {'; '.join(ahead)}.")
        elif ahead and leads[other, one]:
            sentences.append(f"{one} is ahead of {other} only in part: {'; '.join(ahead)}.")
    measured = list(dict.fromkeys(one for one, _ in shared))
    if unknown := [one.name for one in audits if one not in measured]:
        sentences.append(f"The quality of {wording.listed(unknown)} cannot be compared with the others'.")
    same = "In quality they cannot be told apart: any difference is small, or could be chance."
    return _contrast(measured, len(audits), beaten, sentences if any(leads.values()) else [same, *sentences])


def _shared_figures(one: Audited, other: Audited) -> list[str]:
    """Raters who rubber-stamp a pre-label agree with each other, so their alpha is no sign of quality."""
    shared = [name for name in _FIGURES if name in one.quality.errors and name in other.quality.errors]
    one_has_prelabels = (one.quality.prelabel is None) != (other.quality.prelabel is None)
    stamped = one_has_prelabels or "prelabel" in {*one.found, *other.found}
    return [name for name in shared if one.kind == other.kind and not (stamped and name == "alpha")]


def _leads(one: Audited, other: Audited, figures: list[str], tests: int) -> Iterator[str]:
    for name in figures:
        label, written, direction, smallest = _FIGURES[name]
        ours, theirs = getattr(one.quality, name), getattr(other.quality, name)
        lead = direction * (ours - theirs)
        error = math.hypot(one.quality.errors[name], other.quality.errors[name])
        if lead > max(smallest, -special.ndtri(ALPHA / 2 / tests) * error):
            gap = " ± ".join(written.format(part).removesuffix("%") for part in (lead, _Z * error))
            yield f"{label} {written.format(ours)} against {written.format(theirs)} (a gap of {gap})"


def contrast_drift(audits: Sequence[Audited], shifted: Sequence[Audited]) -> Contrast:
    """Hold each shift that stands against the same measure in the dataset where that is steadiest."""
    testable = [one for one in audits if one.testable]
    beaten, sentences = set(), []
    for one in shifted:
        peers = [other for other in testable if other is not one and other.kind == one.kind]
        for (dimension, measure, state, *_), change in one.changes.items():
            # Another's change over everyone, in the same dimension if it has one, else in its primary one.
            rivals = {}
            for other in peers:
                own = dimension if dimension in other.by_dimension else other.data["dimension"]
                if same := other.changes.get((own, measure, state, None, None)):
                    rivals[other.name] = same
            if not (rivals and change.supported and measure in one.found):
                continue
            name, same = min(rivals.items(), key=lambda rival: abs(rival[1].estimate) + _error(rival[1]))
            gap, error = abs(change.estimate) - abs(same.estimate), math.hypot(_error(change), _error(same))
            part = f" ({change.group})" if change.group else ""
            sizes = (
                f"{wording.measure_name(measure)} moves {abs(change.estimate):.1f} "
                f"{wording.unit_of_change(change.unit)} in {one.name}{part} "
                f"and {abs(same.estimate):.1f} in {name} (a gap of {gap:z.0f} ± {_Z * error:.0f})"
            )
            if gap > -special.ndtri(ALPHA / 2 / len(rivals)) * error:
                beaten.add(one.name)
                sentences.append(f"{name} is steadier than {one.name}: {sizes}.")
                break
            if gap >= 0:
                sentences.append(f"In drift, {one.name} and {name} cannot be told apart: {sizes}.")
                break
    if len(testable) > 1 and not shifted:
        sentences.append("In drift they cannot be told apart: no shift stands in any.")
    if blind := wording.listed([one.name for one in audits if not one.testable]):
        sentences.append(f"Drift could not be tested in {blind}, which is not the same as steady.")
    unlike = "No shift has a like measure in another dataset to be held against."
    return _contrast(testable, len(audits), beaten, sentences or [unlike])


def _error(change: Hypothesis) -> float:
    return (change.interval[1] - change.interval[0]) / 2 / _Z


def contrast_items(audits: Sequence[Audited]) -> list[str]:
    """What differs in the work that they were given."""
    items = {one.name: one.quality.items for one in audits}
    if not all(items.values()):
        return []
    if len({each["fingerprint"] for each in items.values()}) == 1:
        return ["They labelled the same items."]
    sentences = ["They labelled different items, and harder items lower every figure."]
    if len({one.kind for one in audits}) > 1:
        sentences.append("Some hold pairs and some ratings, whose figures are not compared.")
    for trait, (label, ratio) in _TRAITS.items():
        known = sorted((float(each[trait]), name) for name, each in items.items() if trait in each)
        if known and known[-1][0] > ratio * max(known[0][0], 1):
            ends = " and ".join(f"{value:.3g} in {name}" for value, name in (known[0], known[-1]))
            sentences.append(f"The {label}: {ends}.")
    if len(sentences) == 1 and all("words" in each for each in items.values()):
        sentences.append("In length, emotional content and raters an item, theirs are alike.")
    return sentences
