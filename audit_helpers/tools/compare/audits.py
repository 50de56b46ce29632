"""Audits that have been run, by any release, as their results.json gives them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import SCHEMA
from audit_helpers.findings.conclusion import Findings, Remedy, conclude
from audit_helpers.findings.conclusion import Standing as OwnStanding
from audit_helpers.findings.finding import DIRECT, Finding, Member, Verdict, restore
from audit_helpers.log.states import ALONG_SESSION, SESSION
from audit_helpers.quality.figures import Quality
from audit_helpers.report.publishing import REPORT
from audit_helpers.storage.addresses import Place, place
from audit_helpers.storage.results import RESULTS


@dataclass(frozen=True, kw_only=True)
class Change:
    """One measure from fresh to late, from a run's table of changes or from its predictions."""

    dimension: str
    measure: str
    state: str = SESSION
    by: str | None = None
    group: str | None = None
    unit: str
    fresh: float | None
    estimate: float
    ci: tuple[float, float]
    verdict: Verdict

    @property
    def sentence(self) -> str:
        when = wording.when_late("minutes" if self.state == SESSION else self.state)
        where = "" if self.group is None else f"where {self.by} is {self.group}, "
        low, high = sorted(end if self.estimate > 0 else -end for end in self.ci)
        size = f"{abs(self.estimate):.1f} {wording.unit_of_change(self.unit)}".strip()
        detail = f"{size}; 95% interval {low:z.1f} to {high:z.1f}".replace("-", "−")
        if self.unit == "%":
            what = f"raters {wording.behaviour(self.measure)} {'more' if self.estimate > 0 else 'less'} often"
        else:
            what = f"{wording.measure_name(self.measure)} {'rose' if self.estimate > 0 else 'fell'}"
        ends = (
            []
            if self.fresh is None
            else [wording.amount(self.fresh + by, self.unit) for by in (0, self.estimate)]
        )
        levels = f": from {ends[0]} to {ends[1]}" if ends else ""
        return wording.capitalised(f"{where}{what} {when}{levels} ({detail}).")


@dataclass(frozen=True, kw_only=True)
class Audited:
    """One dataset's results.json."""

    name: str
    link: str
    data: Mapping[str, Any]
    by_dimension: Mapping[str, Findings]
    """The primary dimension comes first."""
    standing: OwnStanding
    headline: str
    clearest: Mapping[str, Member]
    """Each dimension's clearest effect, with its p adjusted for all that was asked of the log."""
    found: Mapping[str, Remedy | None]
    """The measures in which a shift was found. Earlier releases stored no remedy."""
    changes: Sequence[Change]
    table_of_changes: Sequence[Mapping[str, Any]]
    quality: Quality
    to_redo: str
    """What its list of labels to redo should gain."""

    @classmethod
    def from_results(cls, name: str, link: str, results: Mapping[str, Any]) -> "Audited":
        stored = {results["data"]["dimension"]: results, **results["by_dimension"]}
        findings = {
            dimension: {key: Finding.from_dict(found) for key, found in own["predictions"].items()}
            for dimension, own in stored.items()
        }
        tested = {key: {p: f for p, f in own.items() if f.members} for key, own in findings.items()}
        said, again = results["conclusion"], conclude(tested)
        clearest = {own: restore(Member, member) for own, member in said.get("clearest", {}).items()}
        clearest = clearest or dict(again.clearest)
        found: dict[str, Remedy | None]
        if "standing" in said:
            standing = OwnStanding(said["standing"])
            found = {shift["measure"]: Remedy(shift["remedy"]) for shift in said["shifts"] if shift["found"]}
        else:  # An earlier release's word on a shift holds. It stored none on a log without one.
            is_found = said.get("found", again.found)
            standing = (
                OwnStanding.FOUND if is_found else OwnStanding.SIGNS if said["shift"] else again.standing
            )
            found = {member.measure: None for member in clearest.values() if is_found and member.supported}
        return cls(
            name=name,
            link=link,
            data=results["data"],
            by_dimension=findings,
            standing=standing,
            headline=said["headline"],
            clearest=clearest,
            found=found,
            changes=[change for key, own in stored.items() for change in _changes(key, own, findings[key])],
            table_of_changes=results.get("changes", ()),
            quality=_quality(results),
            to_redo=results.get("relabel", {}).get("gain", ""),
        )

    @property
    def kind(self) -> str:
        return self.data.get("kind", "pairs")

    @property
    def findings(self) -> Findings:
        return self.by_dimension[self.data["dimension"]]

    @property
    def testable(self) -> bool:
        return self.standing not in (OwnStanding.NO_VERDICT, OwnStanding.NOT_TESTABLE)


def _changes(dimension: str, results: Mapping[str, Any], findings: Findings) -> list[Change]:
    """Each measure, state and group once. An estimate that can carry no verdict is left out."""
    members = [member for key in DIRECT for member in (*findings[key].members, *findings[key].by_hour)]
    rows = [*results.get("changes", ())]
    for member in members:
        state = SESSION if member.state in ALONG_SESSION else member.state
        rows.append(member.to_dict() | {"state": state, "ci": member.interval})
        rows[-1]["fresh"] = rows[-1]["level"]
    changes = [restore(Change, row | {"dimension": dimension}) for row in rows if not row.get("obstacle")]
    return list({(each.measure, each.state, each.by, each.group): each for each in changes}.values())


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
    return [_read(file, link) for file, link in zip(files, links, strict=True)]


def _read(file: Place, link: str) -> Audited:
    try:
        stored = json.loads(file.read_bytes())
        if stored["schema"] == SCHEMA:
            return Audited.from_results(file.parent.name, link, stored)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} cannot be read as the results of an audit.", "Run that audit again."
        ) from None
    cause = f"schema is {stored['schema']!r}, but this version reads {SCHEMA}."
    raise InputError(cause, "Upgrade rater-audit.", file=str(file))
