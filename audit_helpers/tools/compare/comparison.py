"""Where each of several audited datasets stands, once their number is allowed for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import pandas as pd

from audit_helpers.predictions import wording
from audit_helpers.predictions.conclusion import Findings, across_dimensions
from audit_helpers.predictions.finding import Finding, Member, Verdict, plain
from audit_helpers.predictions.verdict import ALPHA, holm

SCHEMA = 1
_DIRECT = ("P1", "P2", "P3")


class Standing(StrEnum):
    SHIFT = "shift"
    """Supported, after allowing for every dataset, dimension and family that was tested."""
    UNCONFIRMED = "unconfirmed"
    """Its own report finds a shift, but among so many tests chance could give it."""
    INCONCLUSIVE = "inconclusive"
    RULED_OUT = "ruled_out"
    NOT_TESTABLE = "not_testable"
    FAILED = "failed"

    @property
    def label(self) -> str:
        return "Shift found" if self is Standing.SHIFT else self.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Audited:
    """One dataset's results.json."""

    name: str
    link: str
    data: Mapping[str, Any]
    by_dimension: Mapping[str, Findings]
    """The primary dimension comes first."""
    headline: str
    own_shift: bool

    @classmethod
    def from_results(cls, name: str, link: str, results: Mapping[str, Any]) -> "Audited":
        stored = {results["data"]["dimension"]: results, **results["by_dimension"]}
        findings = {
            dimension: {key: Finding.from_dict(found) for key, found in own["predictions"].items()}
            for dimension, own in stored.items()
        }
        conclusion = results["conclusion"]
        return cls(name, link, results["data"], findings, conclusion["headline"], conclusion["shift"])

    @property
    def findings(self) -> Findings:
        return next(iter(self.by_dimension.values()))


@dataclass(frozen=True)
class Compared:
    audited: Audited
    standing: Standing
    dimension: str | None
    clearest: Member | None
    """Its clearest effect that could carry a verdict. Its p allows for all the datasets."""

    @property
    def summary(self) -> str:
        """Its own headline speaks only of the primary dimension, unless there is a shift."""
        if self.audited.own_shift or self.standing is Standing.NOT_TESTABLE:
            return self.audited.headline
        if self.standing is Standing.RULED_OUT:
            open_ones = [key for key in _DIRECT if self.audited.findings[key].verdict is not Verdict.REFUTED]
            untested = f" {wording.listed(open_ones)} could not be tested." * bool(open_ones)
            return f"No shift large enough to matter was found, in what this log can test.{untested}"
        if self.clearest is None:
            return "This log cannot show whether there is a shift."
        return "No shift was found, but this log cannot rule one out."

    def shown(self, member: Member) -> Member:
        """A member is supported on the index only if its dataset's shift stands."""
        lost = member.verdict is Verdict.SUPPORTED and self.standing is not Standing.SHIFT
        return replace(member, verdict=Verdict.INCONCLUSIVE) if lost else member


@dataclass(frozen=True)
class Comparison:
    datasets: tuple[Compared, ...]
    failures: Mapping[str, str]
    """Each dataset that could not be audited, with the cause."""

    @property
    def tested(self) -> int:
        """The datasets that could have been flagged: the size of Holm's family."""
        return sum(one.clearest is not None for one in self.datasets)

    @property
    def simulated(self) -> list[str]:
        return [one.audited.name for one in self.datasets if one.audited.data["simulated"]]

    def named(self, standing: Standing) -> list[str]:
        if standing is Standing.FAILED:
            return list(self.failures)
        return [one.audited.name for one in self.datasets if one.standing is standing]

    @property
    def headline(self) -> str:
        total = len(self.datasets) + len(self.failures)
        of_all = f"of {total} dataset{'s' * (total > 1)}"
        if not total:
            return "There is nothing to compare. Run rater-audit compare, or name some results."
        if not self.datasets:
            return "No dataset could be audited."
        if found := self.named(Standing.SHIFT):
            return f"A shift was found in {len(found)} {of_all}."
        if signs := self.named(Standing.UNCONFIRMED):
            return f"There are signs of a shift in {len(signs)} {of_all}, which chance could explain."
        if (open_ones := total - len(self.named(Standing.RULED_OUT))) > 0:
            return f"No shift was found, but one cannot be ruled out in {open_ones} {of_all}."
        return "No shift large enough to matter was found, in what these datasets can test."

    def table(self) -> pd.DataFrame:
        """A row for each dataset. Counts are of its primary dimension; the effect is its clearest."""
        rows: list[dict[str, Any]] = []
        for one in self.datasets:
            audited = one.audited
            row: dict[str, Any] = {}
            if member := one.clearest:
                row = {"dimension": one.dimension, "measure": member.measure, "state": member.state}
                row |= {"estimate": member.estimate, "low": member.ci[0], "high": member.ci[1], "p": member.p}
            row |= {name: audited.data[name] for name in (*_COUNTS, "simulated")}
            row |= {name: str(found.verdict) for name, found in audited.findings.items()}
            rows.append(
                row
                | {
                    "dataset": audited.name,
                    "standing": one.standing.value,
                    "summary": one.summary,
                    "report": audited.link,
                }
            )
        rows += [
            {"dataset": name, "standing": Standing.FAILED.value, "summary": cause}
            for name, cause in self.failures.items()
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COUNTS, "Int64"))

    def effects(self) -> pd.DataFrame:
        """A row for each dataset, dimension and member of P1 to P3, with the p of its own report."""
        rows = [
            (
                one.audited.name,
                dimension,
                key,
                m.measure,
                m.state,
                one.shown(m).verdict,
                m.estimate,
                *m.ci,
                m.p,
                m.design,
                m.fresh,
                m.late,
                one.audited.data["simulated"],
            )
            for one in self.datasets
            for dimension, findings in one.audited.by_dimension.items()
            for key in _DIRECT
            for m in (*findings[key].members, *findings[key].by_hour)
        ]
        return pd.DataFrame(rows, columns=_EFFECT_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        table = self.table().astype(object)
        lines = [
            f"{standing.label}: {wording.listed(names)}."
            for standing in Standing
            if (names := self.named(standing))
        ]
        total = len(table)
        return plain(
            {
                "schema": SCHEMA,
                "title": f"{total} dataset{'s' * (total > 1)} compared"
                + " (some simulated)" * bool(self.simulated),
                "conclusion": {
                    "shift": bool(self.named(Standing.SHIFT)),
                    "headline": self.headline,
                    "lines": lines + [f"Simulated: {wording.listed(self.simulated)}."] * bool(self.simulated),
                },
                "datasets": table.where(table.notna(), None).to_dict("records"),
            }
        )


_COUNTS = ("judgments", "raters", "items")
_COLUMNS = [
    *("dataset", "standing", *_COUNTS, "dimension", "measure", "state", "estimate", "low", "high", "p"),
    *("P1", "P2", "P3", "P4", "P5", "summary", "report", "simulated"),
]
_EFFECT_COLUMNS = [
    *("dataset", "dimension", "prediction", "measure", "state", "verdict", "estimate", "low", "high", "p"),
    *("design", "fresh", "late", "simulated"),
]


def compare_datasets(audits: Sequence[Audited], failures: Mapping[str, str] | None = None) -> Comparison:
    """Holm's adjustment across the datasets, of each one's p for its clearest effect.

    That p already allows for the dataset's own dimensions and families.
    """
    leads = {place: lead for place, audited in enumerate(audits) if (lead := _clearest(audited))}
    adjusted = dict(zip(leads, holm([member.p for _, member in leads.values()]), strict=True))
    compared = []
    for place, audited in enumerate(audits):
        dimension, member = leads.get(place, (None, None))
        member = member and replace(member, p=adjusted[place])
        compared.append(Compared(audited, _standing(audited, member), dimension, member))
    order = list(Standing)
    return Comparison(
        tuple(sorted(compared, key=lambda one: order.index(one.standing))), dict(failures or {})
    )


def _clearest(audited: Audited) -> tuple[str, Member] | None:
    usable = [pair for pair in across_dimensions(audited.by_dimension).items() if pair[1].obstacle is None]
    return min(usable, key=lambda pair: (pair[1].verdict is not Verdict.SUPPORTED, pair[1].p), default=None)


def _standing(audited: Audited, clearest: Member | None) -> Standing:
    if audited.own_shift:
        stands = clearest is not None and clearest.verdict is Verdict.SUPPORTED and clearest.p < ALPHA
        return Standing.SHIFT if stands else Standing.UNCONFIRMED
    direct = [findings[key] for findings in audited.by_dimension.values() for key in _DIRECT]
    if all(found.verdict is Verdict.NOT_TESTABLE for found in direct):
        return Standing.NOT_TESTABLE
    verdicts = {found.verdict for found in direct if not found.obstacle} - {Verdict.NOT_TESTABLE}
    return Standing.RULED_OUT if verdicts == {Verdict.REFUTED} else Standing.INCONCLUSIVE
