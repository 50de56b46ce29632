"""Where each of several audited datasets stands, once their number is allowed for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from audit_helpers.findings import wording
from audit_helpers.findings.changes import COLUMNS as CHANGE_COLUMNS
from audit_helpers.findings.conclusion import Remedy
from audit_helpers.findings.conclusion import Standing as OwnStanding
from audit_helpers.findings.finding import CLAIMS, DIRECT, Hypothesis, Verdict, plain
from audit_helpers.findings.verdict import ALPHA, holm
from audit_helpers.findings.wording import counted
from audit_helpers.log.measures import Kind, described
from audit_helpers.quality.figures import FIGURES
from audit_helpers.storage.addresses import place
from audit_helpers.storage.results import ResultsFolder
from audit_helpers.tools.compare.audits import (
    Audited,
    Contrast,
    contrast_drift,
    contrast_items,
    contrast_quality,
)

SCHEMA = 1
_COUNTS = ("judgments", "raters", "items")
_EFFECT = ("estimate", "low", "high", "p")


class Standing(StrEnum):
    SHIFT = "shift"
    """Found in its own report, and still clear once the number of datasets is allowed for."""
    UNCONFIRMED = "unconfirmed"
    """Its own report has a shift or signs of one, but among so many tests chance could give it."""
    INCONCLUSIVE = "inconclusive"
    RULED_OUT = "ruled_out"
    NOT_TESTABLE = "not_testable"
    FAILED = "failed"

    @property
    def label(self) -> str:
        return "Shift found" if self is Standing.SHIFT else self.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Compared:
    audited: Audited
    standing: Standing
    dimension: str | None
    clearest: Hypothesis | None
    """Its clearest effect that could carry a verdict. Its p allows for all the datasets."""

    @property
    def sentences(self) -> list[str]:
        """One for each supported change, with what it amounts to."""
        audited, sentences = self.audited, []
        for (dimension, *_), change in audited.changes.items():
            if not change.supported:
                continue
            said = wording.capitalised(wording.habit(change))
            if not math.isnan(change.effect.level):
                said += ": from {} to {}".format(*wording.levels(change))
            size = f"{abs(change.estimate):.1f} {wording.unit_of_change(change.unit)}".strip()
            said += f" ({size}; {wording.interval_of_size(change)})."
            if (measure := described(change.measure)) and measure.kind is Kind.EFFORT:
                sentences.append(f"{said} That is a change of effort, and no shift.")
            else:
                where = f"In {dimension}: " if len(audited.by_dimension) > 1 else ""
                stands = self.standing is Standing.SHIFT and change.measure in audited.found
                sentences.append(f"{where}{said}{'' if stands else ' That could be chance.'}")
        return sentences

    def row(self, stored: Mapping[str, Any]) -> dict[str, object]:
        """An effect as results.json has it, as a row of a table."""
        whose = {"dataset": self.audited.name, "simulated": self.audited.data["simulated"]}
        return {**stored, **whose, "low": stored["ci"][0], "high": stored["ci"][1]}

    def shown(self, member: Hypothesis) -> Hypothesis:
        """A member is supported on the index only if its dataset's shift stands."""
        lost = member.supported and self.standing is not Standing.SHIFT
        return replace(member, verdict=Verdict.INCONCLUSIVE) if lost else member


@dataclass(frozen=True)
class Comparison:
    datasets: tuple[Compared, ...]
    failures: Mapping[str, str]
    """Each dataset that could not be audited, with the cause."""

    @property
    def audits(self) -> list[Audited]:
        return [one.audited for one in self.datasets]

    @property
    def simulated(self) -> list[str]:
        return [one.name for one in self.audits if one.data["simulated"]]

    def named(self, standing: Standing) -> list[str]:
        if standing is Standing.FAILED:
            return list(self.failures)
        return [one.audited.name for one in self.datasets if one.standing is standing]

    @property
    def headline(self) -> str:
        """A dataset that was not audited never counts among those in which nothing was found."""
        total = len(self.datasets) + len(self.failures)
        unaudited = len(self.failures) + len(self.named(Standing.NOT_TESTABLE))
        audited = total - unaudited
        if not total:
            return "There is nothing to compare. Run rater-audit compare, or name some results."
        if not audited:
            return "No dataset could be audited."
        these = counted(audited, "dataset")
        if found := self.named(Standing.SHIFT):
            result = f"A shift was found in {len(found)} of {these}."
        elif signs := self.named(Standing.UNCONFIRMED):
            result = f"There are signs of a shift in {len(signs)} of {these}, which chance could explain."
        elif open_ones := self.named(Standing.INCONCLUSIVE):
            result = f"No shift was found, but one cannot be ruled out in {len(open_ones)} of {these}."
        else:
            result = f"No shift large enough to matter was found in {these}, in what could be tested."
        return f"{result} Another {unaudited} could not be audited." if unaudited else result

    @cached_property
    def quality(self) -> Contrast:
        return contrast_quality(self.audits)

    @cached_property
    def drift(self) -> Contrast:
        shifted = [one.audited for one in self.datasets if one.standing is Standing.SHIFT]
        return contrast_drift(self.audits, shifted)

    @property
    def choice(self) -> str:
        """Which to keep. Quality comes first, since wrong labels must be bought again and many shifts need not be."""
        if not (better := self.quality.better or self.drift.better):
            return "Nothing here shows one dataset to be better than another."
        kept = [one for one in self.datasets if one.audited.name in better]
        names = wording.listed(better, "or")
        careless = any(one.audited.quality.careless_raters for one in kept)
        if not self.quality.better and (careless or not self.quality.complete):
            but = "come partly from careless raters" if careless else "their quality could not be compared"
            return f"The labels of {names} are steadier, but {but}, so this does not settle which to keep."
        if not self.quality.better:
            return f"Prefer {names}, for steadier labels. Their quality was not shown to differ."
        shifted = [one.audited for one in kept if one.standing is Standing.SHIFT]
        remedies = {remedy for one in shifted for remedy in one.found.values()}
        mend = " Take its shift out with rater-audit correct." if remedies == {Remedy.CORRECT} else ""
        mend = mend or (" Deal with its shift first, as its report says." if remedies else "")
        return f"Keep {names}, for better labels.{mend}"

    @property
    def answers(self) -> dict[str, str]:
        """The buyer's questions, where there are two datasets or more."""
        answers = {
            "Which to keep": self.choice,
            "Quality": " ".join(self.quality.sentences),
            "Drift": " ".join(self.drift.sentences),
            "Their items": " ".join(contrast_items(self.audits)),
        }
        return {topic: answer for topic, answer in answers.items() if answer and len(self.datasets) > 1}

    def table(self) -> pd.DataFrame:
        """A row for each dataset. Counts are of its primary dimension; the effect is its clearest."""
        rows = []
        for one in self.datasets:
            audited = one.audited
            row = one.row(one.clearest.to_dict()) if one.clearest else {}
            row |= {**audited.data, **audited.quality.to_dict(), "dimension": one.dimension}
            row |= {name: str(found.verdict) for name, found in audited.findings.items()}
            row |= {"standing": one.standing.value, "summary": audited.headline, "report": audited.link}
            rows.append(row | {"dataset": audited.name, "kind": audited.kind})
        failed = {"standing": Standing.FAILED.value}
        rows += [failed | {"dataset": name, "summary": cause} for name, cause in self.failures.items()]
        columns = ["dataset", "standing", *_COUNTS, "dimension", "measure", "state", *_EFFECT, *CLAIMS]
        table = pd.DataFrame(rows, columns=[*columns, "summary", "report", "simulated", "kind", *FIGURES])
        return table.astype(dict.fromkeys((*_COUNTS, "careless_raters"), "Int64"))

    def effects(self) -> pd.DataFrame:
        """A row for each dataset, dimension and member of P1 to P3, with the p of its own report."""
        rows = [
            one.row(one.shown(member).to_dict()) | {"dimension": dimension, "prediction": key}
            for one in self.datasets
            for dimension, findings in one.audited.by_dimension.items()
            for key in DIRECT
            for member in (*findings[key].members, *findings[key].by_hour)
        ]
        columns = ["dataset", "dimension", "prediction", "measure", "state", "verdict", *_EFFECT]
        return pd.DataFrame(rows, columns=[*columns, "design", "fresh", "late", "simulated"])

    def changes(self) -> pd.DataFrame:
        """Each dataset's table of changes. Nothing is supported in a dataset whose shift is unconfirmed."""
        rows = [one.row(row) for one in self.datasets for row in one.audited.results.get("changes", ())]
        table = pd.DataFrame(rows, columns=["dataset", *CHANGE_COLUMNS, "simulated"])
        unconfirmed = table["dataset"].isin(self.named(Standing.UNCONFIRMED))
        table.loc[unconfirmed & (table["verdict"] == Verdict.SUPPORTED), "verdict"] = Verdict.INCONCLUSIVE
        return table

    def to_dict(self) -> dict[str, object]:
        table = self.table().astype(object)
        title = f"{counted(len(table), 'dataset')} compared"
        lines = [f"{topic}: {answer}" for topic, answer in self.answers.items()]
        lines += [f"{one.label}: {wording.listed(names)}." for one in Standing if (names := self.named(one))]
        if self.simulated:
            title += " (some simulated)"
            lines.append(f"Simulated: {wording.listed(self.simulated)}.")
        found, testable = bool(self.named(Standing.SHIFT)), all(one.testable for one in self.audits)
        conclusion = {"shift": found, "found": found, "testable": testable, "headline": self.headline}
        results = {"schema": SCHEMA, "title": title, "conclusion": conclusion | {"lines": lines}}
        results |= {"quality": asdict(self.quality), "drift": asdict(self.drift)}
        return plain(results | {"datasets": table.where(table.notna(), None).to_dict("records")})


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
    leads = {}
    for audited in audits:
        if usable := [(name, member) for name, member in audited.clearest.items() if not member.obstacle]:
            leads[audited] = min(usable, key=lambda pair: (not pair[1].supported, pair[1].p))
    adjusted = iter(holm([leads[audited][1].p for audited in audits if audited in leads]))
    compared = []
    for audited in audits:
        dimension, member = leads.get(audited, (None, None))
        member = member and replace(member, p=next(adjusted))
        compared.append(Compared(audited, _standing(audited, member), dimension, member))
    compared.sort(key=lambda one: list(Standing).index(one.standing))
    return Comparison(tuple(compared), dict(failures or {}))


def _standing(audited: Audited, clearest: Hypothesis | None) -> Standing:
    if audited.standing is OwnStanding.FOUND and clearest is not None and clearest.p < ALPHA:
        return Standing.SHIFT
    if audited.standing in (OwnStanding.FOUND, OwnStanding.SIGNS):
        return Standing.UNCONFIRMED
    return Standing.INCONCLUSIVE if audited.standing is OwnStanding.NO_VERDICT else Standing(audited.standing)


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
    out = ResultsFolder(Path(str(place(folder or "out/notebooks"))))
    out.write_table("datasets", comparison.table())
    out.write_table("effects", comparison.effects())
    out.write_table("changes", comparison.changes())
    out.write_json(comparison.to_dict())
