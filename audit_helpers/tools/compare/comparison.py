"""Where each of several audited datasets stands, and which is better in quality and in drift."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import get_args

import pandas as pd
from scipy import special

from audit_helpers.findings import wording
from audit_helpers.findings.changes import COLUMNS as CHANGE_COLUMNS
from audit_helpers.findings.conclusion import Remedy
from audit_helpers.findings.finding import CLAIMS, DIRECT, Hypothesis, Verdict, plain
from audit_helpers.findings.verdict import ALPHA, holm
from audit_helpers.findings.wording import counted, listed
from audit_helpers.quality.figures import FIGURES
from audit_helpers.storage.results import ResultsFolder
from audit_helpers.tools.compare.audits import Audited, ChangeKey, IndexStanding, Stored

SCHEMA = 1
STANDINGS: tuple[IndexStanding, ...] = get_args(IndexStanding)
_COUNTS = ("judgments", "raters", "items")
_EFFECT = ("estimate", "low", "high", "p")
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
    sentences: list[str]
    complete: bool = False
    """Whether every dataset could be compared."""


@dataclass(frozen=True)
class Comparison:
    datasets: tuple[Audited, ...]
    failures: Mapping[str, str]
    """Each dataset that could not be audited, with the cause."""

    @property
    def simulated(self) -> list[str]:
        return [one.name for one in self.datasets if one.data["simulated"]]

    def named(self, standing: IndexStanding) -> list[str]:
        if standing == "failed":
            return list(self.failures)
        return [one.name for one in self.datasets if one.standing == standing]

    @property
    def headline(self) -> str:
        """A dataset that was not audited never counts among those in which nothing was found."""
        total = len(self.datasets) + len(self.failures)
        unaudited = len(self.failures) + len(self.named("not_testable"))
        if not total:
            return "There is nothing to compare. Run rater-audit compare, or name some results."
        if unaudited == total:
            return "No dataset could be audited."
        these = counted(total - unaudited, "dataset")
        if found := self.named("shift"):
            result = f"A shift was found in {len(found)} of {these}."
        elif signs := self.named("unconfirmed"):
            result = f"There are signs of a shift in {len(signs)} of {these}, which chance could explain."
        elif open_ones := self.named("inconclusive"):
            result = f"No shift was found, but one cannot be ruled out in {len(open_ones)} of {these}."
        else:
            result = f"No shift large enough to matter was found in {these}, in what could be tested."
        return f"{result} Another {unaudited} could not be audited." if unaudited else result

    @cached_property
    def quality(self) -> Contrast:
        return _contrast_quality(self.datasets)

    @cached_property
    def drift(self) -> Contrast:
        return _contrast_drift(self.datasets)

    @property
    def choice(self) -> str:
        """Which to keep. Quality comes first, since wrong labels must be bought again and many shifts need not be."""
        better = self.quality.better or self.drift.better
        if not better:
            return "Nothing here shows one dataset to be better than another."
        kept = [one for one in self.datasets if one.name in better]
        names = listed(better, "or")
        if self.quality.better:
            keep = f"Keep {names}, for better labels."
            remedies = {remedy for one in kept if one.has_shift for remedy in one.found.values()}
            if remedies == {Remedy.CORRECT}:
                return f"{keep} Take its shift out with rater-audit correct."
            return f"{keep} Deal with its shift first, as its report says." if remedies else keep
        if any(one.quality.careless_raters for one in kept):
            doubt = "come partly from careless raters"
        elif not self.quality.complete:
            doubt = "their quality could not be compared"
        else:
            return f"Prefer {names}, for steadier labels. Their quality was not shown to differ."
        return f"The labels of {names} are steadier, but {doubt}, so this does not settle which to keep."

    @property
    def answers(self) -> dict[str, str]:
        """The buyer's questions, where there are two datasets or more."""
        if len(self.datasets) < 2:
            return {}
        answers = {
            "Which to keep": self.choice,
            "Quality": " ".join(self.quality.sentences),
            "Drift": " ".join(self.drift.sentences),
        }
        if all(one.quality.items for one in self.datasets):
            answers["Their items"] = " ".join(_contrast_items(self.datasets))
        return answers

    def table(self) -> pd.DataFrame:
        """A row for each dataset. Counts are of its primary dimension; the effect is its clearest."""
        rows = []
        for one in self.datasets:
            row = _row(one, one.clearest.to_dict()) if one.clearest else {}
            row |= {**one.data, **one.quality.to_dict()}
            row |= {key: str(finding.verdict) for key, finding in one.findings.items()}
            row |= {"dataset": one.name, "standing": one.standing, "dimension": one.dimension}
            row |= {"summary": one.results["conclusion"]["headline"], "report": one.link, "kind": one.kind}
            rows.append(row)
        for name, cause in self.failures.items():
            rows.append({"dataset": name, "standing": "failed", "summary": cause})
        columns = ["dataset", "standing", *_COUNTS, "dimension", "measure", "state", *_EFFECT, *CLAIMS]
        table = pd.DataFrame(rows, columns=[*columns, "summary", "report", "simulated", "kind", *FIGURES])
        return table.astype(dict.fromkeys((*_COUNTS, "careless_raters"), "Int64"))

    def effects(self) -> pd.DataFrame:
        """A row for each dataset, dimension and member of P1 to P3, with the p of its own report."""
        rows = []
        for one in self.datasets:
            for dimension, findings in one.by_dimension.items():
                for key, finding in findings.items():
                    where = {"dimension": dimension, "prediction": key}
                    members = finding.members + finding.by_hour if key in DIRECT else ()
                    rows += [_row(one, one.shown(member).to_dict()) | where for member in members]
        columns = ["dataset", "dimension", "prediction", "measure", "state", "verdict", *_EFFECT]
        return pd.DataFrame(rows, columns=[*columns, "design", "fresh", "late", "simulated"])

    def changes(self) -> pd.DataFrame:
        """Each dataset's table of changes. Nothing is supported in a dataset whose shift is unconfirmed."""
        rows = [_row(one, row) for one in self.datasets for row in one.results.get("changes", ())]
        table = pd.DataFrame(rows, columns=["dataset", *CHANGE_COLUMNS, "simulated"])
        unconfirmed = table["dataset"].isin(self.named("unconfirmed"))
        table.loc[unconfirmed & (table["verdict"] == Verdict.SUPPORTED), "verdict"] = Verdict.INCONCLUSIVE
        return table

    def to_dict(self) -> dict[str, object]:
        table = self.table().astype(object)
        title = f"{counted(len(table), 'dataset')} compared"
        lines = [f"{topic}: {answer}" for topic, answer in self.answers.items()]
        for standing in STANDINGS:
            if names := self.named(standing):
                lines.append(f"{label_of(standing)}: {listed(names)}.")
        if self.simulated:
            title += " (some simulated)"
            lines.append(f"Simulated: {listed(self.simulated)}.")
        found = bool(self.named("shift"))
        results = {
            "schema": SCHEMA,
            "title": title,
            "conclusion": {
                "shift": found,
                "found": found,
                "testable": all(one.testable for one in self.datasets),
                "headline": self.headline,
                "lines": lines,
            },
            "quality": asdict(self.quality),
            "drift": asdict(self.drift),
            "datasets": table.where(table.notna(), None).to_dict("records"),
        }
        return plain(results)


def label_of(standing: IndexStanding) -> str:
    return "Shift found" if standing == "shift" else standing.replace("_", " ").capitalize()


def _row(one: Audited, effect: Stored) -> dict[str, object]:
    low, high = effect["ci"]
    return {**effect, "dataset": one.name, "simulated": one.data["simulated"], "low": low, "high": high}


def compare_datasets(audits: Sequence[Audited], failures: Mapping[str, str] | None = None) -> Comparison:
    """Say where each dataset stands, once their number is allowed for.

    Holm's adjustment is applied across the datasets, to each one's p for its clearest effect. That p already allows
    for the dataset's own dimensions and families.

    Parameters
    ----------
    audits : list of Audited
        From `read_audits`.
    failures : dict, optional
        Each dataset that could not be audited, with the cause.

    Returns
    -------
    Comparison
        It has a `headline`, and `answers` on which to keep, and the DataFrames `table()`, `effects()` and `changes()`.

    Examples
    --------
    >>> ah.compare.compare_datasets([], {"north": "It has no rater column."}).headline
    'No dataset could be audited.'
    """
    adjusted = iter(holm([one.clearest.p for one in audits if one.clearest]))
    datasets = []
    for one in audits:
        if one.clearest:
            one = replace(one, clearest=replace(one.clearest, p=next(adjusted)))
        if one.has_shift and not (one.clearest and one.clearest.p < ALPHA):
            one = replace(one, standing="unconfirmed")
        datasets.append(one)
    datasets.sort(key=lambda one: STANDINGS.index(one.standing))
    return Comparison(tuple(datasets), dict(failures or {}))


def save_comparison(comparison: Comparison, folder: str | Path | None = None) -> None:
    """Write results.json, and the tables of datasets, effects and changes.

    Parameters
    ----------
    comparison : Comparison
    folder : str, optional
        `out/notebooks` by default.

    Examples
    --------
    >>> ah.compare.save_comparison(ah.compare.compare_datasets([]), out_dir)
    """
    out = ResultsFolder(Path(folder or "out/notebooks").expanduser())
    out.write_table("datasets", comparison.table())
    out.write_table("effects", comparison.effects())
    out.write_table("changes", comparison.changes())
    out.write_json(comparison.to_dict())


def _z(tests: int = 1) -> float:
    """What a gap must pass, in standard errors, with Bonferroni's allowance."""
    return -special.ndtri(ALPHA / 2 / tests)


def _contrast(
    datasets: Sequence[Audited], compared: Sequence[Audited], beaten: set[Audited], sentences: list[str]
) -> Contrast:
    better = tuple(one.name for one in compared if beaten and one not in beaten)
    return Contrast(better, sentences, complete=len(compared) == len(datasets))


def _contrast_quality(datasets: Sequence[Audited]) -> Contrast:
    """One beats another if some figure says so and none says otherwise."""
    pairs = [pair for pair in permutations(datasets, 2) if _shared_figures(*pair)]
    if not pairs:
        why = "no two of them have gold, a second rater or reviews"
        if not all(one.quality.counts for one in datasets):
            why = "an audit holds no people's labels, or is from an earlier release and must be run again"
        return Contrast((), [f"Their quality cannot be compared: {why}."])
    tests = sum(len(_shared_figures(*pair)) for pair in pairs) // 2
    leads = {(one, other): list(_leads(one, other, tests)) for one, other in pairs}
    beaten, sentences = set(), []
    for one, other in sorted(filter(leads.get, pairs), key=lambda pair: -len(leads[pair])):
        ahead = "; ".join(leads[one, other])
        if leads[other, one]:
            sentences.append(f"{one.name} is ahead of {other.name} only in part: {ahead}.")
        elif other not in beaten:
            beaten.add(other)
            sentences.append(f"{one.name} has better labels than {other.name}: {ahead}.")
    if not sentences:
        sentences = ["In quality they cannot be told apart: any difference is small, or could be chance."]
    measured = list(dict.fromkeys(one for one, _ in pairs))
    if unknown := [one.name for one in datasets if one not in measured]:
        sentences.append(f"The quality of {listed(unknown)} cannot be compared with the others'.")
    return _contrast(datasets, measured, beaten, sentences)


def _shared_figures(one: Audited, other: Audited) -> list[str]:
    if one.kind != other.kind:
        return []
    shared = one.quality.errors.keys() & other.quality.errors.keys()
    # Raters who rubber-stamp a pre-label agree with each other, so their alpha is no sign of quality.
    one_has_prelabels = (one.quality.prelabel is None) != (other.quality.prelabel is None)
    if one_has_prelabels or "prelabel" in one.found | other.found:
        shared.discard("alpha")
    return [name for name in _FIGURES if name in shared]


def _leads(one: Audited, other: Audited, tests: int) -> Iterator[str]:
    for name in _shared_figures(one, other):
        label, written, direction, smallest = _FIGURES[name]
        ours, theirs = getattr(one.quality, name), getattr(other.quality, name)
        lead = direction * (ours - theirs)
        error = math.hypot(one.quality.errors[name], other.quality.errors[name])
        if lead > max(smallest, _z(tests) * error):
            gap = " ± ".join(map(written.removesuffix("%").format, (lead, _z() * error)))
            yield f"{label} {written.format(ours)} against {written.format(theirs)} (a gap of {gap})"


def _contrast_drift(datasets: Sequence[Audited]) -> Contrast:
    """Hold each shift that stands against the same measure in the dataset where that is steadiest."""
    testable = [one for one in datasets if one.testable]
    shifted = [one for one in datasets if one.has_shift]
    beaten, sentences = set(), []
    for one in shifted:
        for key, change in one.changes.items():
            rivals = _same_change_in(testable, one, key)
            if not (rivals and change.supported and change.measure in one.found):
                continue
            name = min(rivals, key=lambda name: abs(rivals[name].estimate) + _error(rivals[name]))
            steadiest = abs(rivals[name].estimate)
            gap = abs(change.estimate) - steadiest
            if gap < 0:
                continue
            error = math.hypot(_error(change), _error(rivals[name]))
            where = f"{one.name} ({change.group})" if change.group else one.name
            sizes = (
                f"{wording.measure_name(change.measure)} moves {wording.size(change)} in {where} "
                f"and {steadiest:.1f} in {name} (a gap of {gap:.0f} ± {_z() * error:.0f})"
            )
            if gap > _z(len(rivals)) * error:
                beaten.add(one)
                sentences.append(f"{name} is steadier than {one.name}: {sizes}.")
            else:
                sentences.append(f"In drift, {one.name} and {name} cannot be told apart: {sizes}.")
            break
    if len(testable) > 1 and not shifted:
        sentences.append("In drift they cannot be told apart: no shift stands in any.")
    if blind := [one.name for one in datasets if not one.testable]:
        sentences.append(f"Drift could not be tested in {listed(blind)}, which is not the same as steady.")
    unlike = "No shift has a like measure in another dataset to be held against."
    return _contrast(datasets, testable, beaten, sentences or [unlike])


def _same_change_in(others: Sequence[Audited], one: Audited, key: ChangeKey) -> dict[str, Hypothesis]:
    """Each other's change over everyone, in the same dimension if it has one, else in its primary one."""
    changes = {}
    for other in others:
        dimension = key.dimension if key.dimension in other.by_dimension else other.data["dimension"]
        same = other.changes.get(ChangeKey(dimension, key.measure, key.state))
        if same and other is not one and other.kind == one.kind:
            changes[other.name] = same
    return changes


def _error(change: Hypothesis) -> float:
    low, high = change.interval
    return (high - low) / 2 / _z()


def _contrast_items(datasets: Sequence[Audited]) -> list[str]:
    """What differs in the work that they were given."""
    items = {one.name: one.quality.items for one in datasets}
    if len({traits["fingerprint"] for traits in items.values()}) == 1:
        return ["They labelled the same items."]
    sentences = []
    if len({one.kind for one in datasets}) > 1:
        sentences.append("Some hold pairs and some ratings, whose figures are not compared.")
    for trait, (label, ratio) in _TRAITS.items():
        known = [(float(traits[trait]), name) for name, traits in items.items() if trait in traits]
        if known:
            (least, lowest), (most, highest) = min(known), max(known)
            if most > ratio * max(least, 1):
                sentences.append(f"The {label}: {least:.3g} in {lowest} and {most:.3g} in {highest}.")
    if not sentences and all("words" in traits for traits in items.values()):
        sentences.append("In length, emotional content and raters an item, theirs are alike.")
    return ["They labelled different items, and harder items lower every figure.", *sentences]
