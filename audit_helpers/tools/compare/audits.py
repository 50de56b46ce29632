"""Audits that have been run, as any release stored them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from audit_helpers.errors import InputError
from audit_helpers.findings.auditing import SCHEMA
from audit_helpers.findings.conclusion import Remedy, Standing, conclude
from audit_helpers.findings.finding import DIRECT, Finding, Hypothesis, Verdict, restore
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.quality.figures import Quality
from audit_helpers.storage.addresses import Place, place
from audit_helpers.storage.log_folders import REPORT
from audit_helpers.storage.results import RESULTS
from audit_helpers.storage.whole_files import newer_format

Stored = Mapping[str, Any]
"""A part of results.json. Its keys differ between releases."""
# A row of the table of changes is along the session, and does not say which part of it is fresh and which late.
_ALONG = {"state": "minutes", "fresh": math.nan, "late": math.nan, "obstacle": None}
IndexStanding = Literal["shift", "unconfirmed", "inconclusive", "ruled_out", "not_testable", "failed"]
"""A shift that a dataset's own report found is unconfirmed, unless it is still clear among so many datasets."""
_ON_THE_INDEX: dict[Standing, IndexStanding] = {
    Standing.FOUND: "shift",
    Standing.SIGNS: "unconfirmed",
    Standing.INCONCLUSIVE: "inconclusive",
    Standing.NO_VERDICT: "inconclusive",
    Standing.RULED_OUT: "ruled_out",
    Standing.NOT_TESTABLE: "not_testable",
}


class ChangeKey(NamedTuple):
    dimension: str
    measure: str
    state: str
    by: str | None = None
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Audited:
    """One dataset. `compare_datasets` adjusts its `standing`, and the p of `clearest`, for the others."""

    name: str
    link: str
    results: Stored
    quality: Quality
    by_dimension: dict[str, dict[str, Finding]]
    changes: dict[ChangeKey, Hypothesis]
    """Those that can carry a verdict."""
    standing: IndexStanding
    testable: bool
    found: dict[str, Remedy | None]
    """The measures in which its own report found a shift. Earlier releases stored no remedy."""
    clearest: Hypothesis | None
    dimension: str | None
    """That of `clearest`."""

    @property
    def data(self) -> Stored:
        return self.results["data"]

    @property
    def kind(self) -> str:
        return self.data.get("kind", "pairs")

    @property
    def findings(self) -> dict[str, Finding]:
        return self.by_dimension[self.data["dimension"]]

    @property
    def has_shift(self) -> bool:
        return self.standing == "shift"

    def shown(self, member: Hypothesis) -> Hypothesis:
        """A member is supported on the index only if its dataset's shift stands."""
        if member.supported and not self.has_shift:
            return replace(member, verdict=Verdict.INCONCLUSIVE)
        return member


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
        results = sorted(map(str, Path("out/compare/datasets").glob(f"*/{RESULTS}")))
    elif isinstance(results, str | Path):
        results = [str(results)]
    files = list(map(_results_file, results))
    folders = [file.parent.name for file in files]
    audits = []
    for at, (file, folder) in enumerate(zip(files, folders, strict=True)):
        name = folder if folders.count(folder) == 1 else f"{folder} ({at + 1})"
        audits.append(_read(file, name, links[at] if links else f"../{folder}/{REPORT}"))
    return audits


def _results_file(given: str) -> Place:
    path = place(given)
    if isinstance(path, Path):
        path = path.absolute()
    return path / RESULTS if path.is_dir() else path


def _read(file: Place, name: str, link: str) -> Audited:
    try:
        results = json.loads(file.read_bytes())
        if results["schema"] == SCHEMA:
            return _audited(name, link, results)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{file} cannot be read as the results of an audit.", "Run it again.") from None
    raise newer_format(file, results["schema"], SCHEMA)


def _audited(name: str, link: str, results: Stored) -> Audited:
    by_dimension, changes = {}, {}
    for dimension, own in {results["data"]["dimension"]: results, **results["by_dimension"]}.items():
        findings = by_dimension[dimension] = restore(dict[str, Finding], own["predictions"])
        rows = own.get("changes", ())
        members = [restore(Hypothesis, row | _ALONG | {"level": row["fresh"]}) for row in rows]
        for finding in findings.values():
            if finding.prediction in DIRECT:
                members += finding.members + finding.by_hour
        for member in members:
            state = "minutes" if member.state in ALONG_SESSION else member.state
            if not member.obstacle:
                changes[ChangeKey(dimension, member.measure, state, member.by, member.group)] = member

    standing, found, clearest = _conclusion(results["conclusion"], by_dimension)
    usable = [dimension for dimension, member in clearest.items() if not member.obstacle]
    lead = min(usable, key=lambda own: (not clearest[own].supported, clearest[own].p), default=None)
    return Audited(
        name,
        link,
        results,
        _quality(results),
        by_dimension,
        changes,
        standing=_ON_THE_INDEX[standing],
        testable=standing not in (Standing.NO_VERDICT, Standing.NOT_TESTABLE),
        found=found,
        clearest=clearest[lead] if lead else None,
        dimension=lead,
    )


def _conclusion(
    said: Stored, by_dimension: dict[str, dict[str, Finding]]
) -> tuple[Standing, dict[str, Remedy | None], Mapping[str, Hypothesis]]:
    """Its standing, the measures with a shift, and each dimension's clearest effect."""
    clearest = restore(dict[str, Hypothesis], said.get("clearest", {}))
    if "standing" in said:
        found = [shift for shift in said["shifts"] if shift["found"]]
        return Standing(said["standing"]), {one["measure"]: Remedy(one["remedy"]) for one in found}, clearest

    # An earlier release's word on a shift holds, and the rest follows from its findings.
    estimated = {}
    for dimension, findings in by_dimension.items():
        estimated[dimension] = {key: finding for key, finding in findings.items() if finding.members}
    again = conclude(estimated)
    clearest = clearest or dict(again.clearest)
    if said.get("found", again.found):
        return Standing.FOUND, {one.measure: None for one in clearest.values() if one.supported}, clearest
    return Standing.SIGNS if said["shift"] else again.standing, {}, clearest


def _quality(results: Stored) -> Quality:
    if "quality" in results:
        return restore(Quality, results["quality"] | results.get("quality_basis", {}))
    # Earlier releases kept two of the figures, without their errors.
    paradigm = results.get("paradigms", {}).get(results["data"]["dimension"], {})
    kept = paradigm.get("reliability", {})
    gold = kept.get("gold_accuracy")
    return Quality(gold=None if gold is None else 100 * gold, alpha=kept.get("alpha"))
