"""Audits that have been run, by any release, as their results.json gives them."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.findings.auditing import SCHEMA
from audit_helpers.findings.conclusion import Remedy, Standing, conclude
from audit_helpers.findings.finding import DIRECT, Finding, Member, restore
from audit_helpers.log.states import ALONG_SESSION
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
        self.changes: dict[tuple[str, str, str, str | None, str | None], Member] = {}
        """By dimension, measure, state, column and group. An estimate that can carry no verdict is left out."""
        for dimension, own in {self.data["dimension"]: results, **results["by_dimension"]}.items():
            findings = {key: Finding.from_dict(found) for key, found in own["predictions"].items()}
            self.by_dimension[dimension] = findings
            members = [
                restore(Member, row | {"level": row["fresh"]} | _ALONG) for row in own.get("changes", ())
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
            dimension: restore(Member, member) for dimension, member in said.get("clearest", {}).items()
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
