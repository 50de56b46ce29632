"""Where each of several audited datasets stands, once their number is allowed for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import pandas as pd

from audit_helpers.findings import wording
from audit_helpers.findings.changes import COLUMNS as CHANGE_COLUMNS
from audit_helpers.findings.conclusion import Findings, conclude
from audit_helpers.findings.finding import Finding, Member, Verdict, plain, restore
from audit_helpers.findings.verdict import ALPHA, holm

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
    changes: Sequence[Mapping[str, Any]] = ()
    clearest: Mapping[str, Member] | None = None
    """Each dimension's clearest effect, among the predictions and the changes. Release 0.1.0 did not store it."""

    @classmethod
    def from_results(cls, name: str, link: str, results: Mapping[str, Any]) -> "Audited":
        stored = {results["data"]["dimension"]: results, **results["by_dimension"]}
        findings = {
            dimension: {key: Finding.from_dict(found) for key, found in own["predictions"].items()}
            for dimension, own in stored.items()
        }
        conclusion = results["conclusion"]
        clearest = {own: restore(Member, member) for own, member in conclusion.get("clearest", {}).items()}
        return cls(
            name=name,
            link=link,
            data=results["data"],
            by_dimension=findings,
            headline=conclusion["headline"],
            own_shift=conclusion["shift"],
            changes=results.get("changes", ()),
            clearest=clearest or None,
        )

    @property
    def is_ratings(self) -> bool:
        return self.data.get("kind") == "ratings"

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
            untested = f" {wording.listed(open_ones)} could not be tested." if open_ones else ""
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
                    "kind": "ratings" if audited.is_ratings else "pairs",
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
            one.shown(member).to_dict()
            | {"dataset": one.audited.name, "dimension": dimension, "prediction": key}
            | {"low": member.ci[0], "high": member.ci[1], "simulated": one.audited.data["simulated"]}
            for one in self.datasets
            for dimension, findings in one.audited.by_dimension.items()
            for key in _DIRECT
            for member in (*findings[key].members, *findings[key].by_hour)
        ]
        return pd.DataFrame(rows, columns=_EFFECT_COLUMNS)

    def changes(self) -> pd.DataFrame:
        """Each dataset's table of changes. Nothing is supported in a dataset whose shift is unconfirmed."""
        rows = []
        for one in self.datasets:
            for change in one.audited.changes:
                row = {**change, "low": change["ci"][0], "high": change["ci"][1]}
                if one.standing is Standing.UNCONFIRMED and row["verdict"] == Verdict.SUPPORTED:
                    row["verdict"] = Verdict.INCONCLUSIVE
                rows.append(row | {"dataset": one.audited.name, "simulated": one.audited.data["simulated"]})
        return pd.DataFrame(rows, columns=["dataset", *CHANGE_COLUMNS, "simulated"])

    def to_dict(self) -> dict[str, Any]:
        table = self.table().astype(object)
        title = f"{counted(len(table), 'dataset')} compared"
        lines = [f"{one.label}: {wording.listed(names)}." for one in Standing if (names := self.named(one))]
        if self.simulated:
            title += " (some simulated)"
            lines.append(f"Simulated: {wording.listed(self.simulated)}.")
        found = bool(self.named(Standing.SHIFT))
        conclusion = {"shift": found, "found": found, "headline": self.headline, "lines": lines}
        datasets = table.where(table.notna(), None).to_dict("records")
        return plain({"schema": SCHEMA, "title": title, "conclusion": conclusion, "datasets": datasets})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


_COUNTS = ("judgments", "raters", "items")
_COLUMNS = [
    *("dataset", "standing", *_COUNTS, "dimension", "measure", "state", "estimate", "low", "high", "p"),
    *("P1", "P2", "P3", "P4", "P5", "summary", "report", "simulated", "kind"),
]
_EFFECT_COLUMNS = [
    *("dataset", "dimension", "prediction", "measure", "state", "verdict", "estimate", "low", "high", "p"),
    *("design", "fresh", "late", "simulated"),
]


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
        It has a `headline`, and the DataFrames `table()`, `effects()` and `changes()`.

    Examples
    --------
    >>> ah.compare.compare_datasets([], {"north": "It has no rater column."}).headline
    'No dataset could be audited.'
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
    clearest = audited.clearest or conclude(audited.by_dimension).clearest
    usable = [(dimension, member) for dimension, member in clearest.items() if member.obstacle is None]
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
