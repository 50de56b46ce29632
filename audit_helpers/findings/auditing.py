"""The whole audit, without a notebook."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.findings.answers import answer_questions
from audit_helpers.findings.changes import Changes, find_changes
from audit_helpers.findings.conclusion import Conclusion, Findings, conclude
from audit_helpers.findings.finding import CLAIMS, DIRECT, Finding, Hypothesis, plain
from audit_helpers.findings.pipeline import find
from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.log.measures import Kind, measures_for
from audit_helpers.quality.figures import Quality, measure_quality
from audit_helpers.quality.judges import JudgeAudit, audit_judges

SCHEMA = 1


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """All that was found in a log: `predictions`, `changes` and the `conclusion`. `audit` returns one.

    Examples
    --------
    >>> ah.audit(log, ["P2"]).predictions["P2"].measure
    'authenticity'
    """

    log: Log
    predictions: Findings
    by_dimension: Mapping[str, Findings]
    """The other dimensions' findings, each as if it were the primary one."""
    saved_changes: Changes | None = None
    """A notebook's own table of changes, in place of the default one."""

    @property
    def changes(self) -> Changes:
        """Every measure that the log allows, fresh against late, over everyone and in each group."""
        return self.saved_changes or _default_changes(self.log, True)

    @cached_property
    def changes_by_dimension(self) -> dict[str, Changes]:
        """The table of changes of each dimension, the primary one first."""
        others = {name: _default_changes(self.log.along(name), False) for name in self.by_dimension}
        return {self.log.dimension: self.changes, **others}

    @cached_property
    def conclusion(self) -> Conclusion:
        """What was found, how firmly, in which dimension and group, and what to do about it."""
        findings = {self.log.dimension: self.predictions, **self.by_dimension}
        decided = conclude(findings, self.changes_by_dimension)
        return replace(decided, answers=answer_questions(self.log, decided, self.predictions))

    @property
    def quality(self) -> Quality:
        """Gold, agreement, answers overturned and careless raters, in the primary dimension."""
        return measure_quality(self.log)

    @property
    def judges(self) -> tuple[JudgeAudit, ...]:
        """The audit of each model that judged items."""
        return audit_judges(self.log)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(line, quote=False)}</p>" for line in repr(self).splitlines())

    def __repr__(self) -> str:
        whole = len(self.predictions) == len(CLAIMS)
        return str(self.conclusion) if whole else "\n".join(map(str, self.predictions.values()))

    def to_dict(self) -> dict[str, Any]:
        """As in results.json. It has a `conclusion` only if P1 to P3 were all tested."""

        def results(log: Log, findings: Findings) -> dict[str, Any]:
            predictions = {name: finding.to_dict() for name, finding in findings.items()}
            changes = self.changes_by_dimension[log.dimension].to_list()
            return {"data": log.describe(), "predictions": predictions, "changes": changes}

        found = {
            "schema": SCHEMA,
            **results(self.log, self.predictions),
            "quality": plain(self.quality.to_dict()),
            "quality_basis": plain(self.quality.basis()),
            "judges": plain([judge.to_dict() for judge in self.judges]),
            "by_dimension": {name: results(self.log.along(name), f) for name, f in self.by_dimension.items()},
        }
        if set(DIRECT) <= set(self.predictions):  # A conclusion from fewer could miss a shift.
            found["conclusion"] = self.conclusion.to_dict()
        return found

    def tables(self) -> dict[str, pd.DataFrame]:
        """`findings` has a row a dimension and prediction; `effects` a row for each member of their families,
        and `changes` a row a measure and group."""
        findings, effects = [], []
        for dimension, found in {self.log.dimension: self.predictions, **self.by_dimension}.items():
            for name, finding in found.items():
                key = {"dimension": dimension, "prediction": name, "simulated": bool(self.log.simulated)}
                findings.append(key | _figures(finding) | {"summary": finding.summary})
                effects += [key | _figures(member) for member in (*finding.members, *finding.by_hour)]
        of_effects = pd.DataFrame(effects, columns=list(findings[0])[:-1])
        return {"findings": pd.DataFrame(findings), "effects": of_effects, "changes": self.changes.table()}


def _figures(judged: Finding | Hypothesis) -> dict[str, object]:
    low, high = judged.ci or (None, None)
    named = {name: getattr(judged, name) for name in ("measure", "state", "verdict", "estimate")}
    return named | {"low": low, "high": high, "p": judged.p, "design": judged.design}


def audit(log: Log, predictions: Iterable[str] | None = None) -> Audit:
    """Run the whole audit on a log, in each of its dimensions, with no notebook.

    Parameters
    ----------
    log : Log
    predictions : str or list of str, optional
        Some of P1 to P5. They give the same numbers as the whole, and the whole the same as `rater-audit run`.

    Returns
    -------
    Audit
        `to_dict()` is as results.json, and `tables()` as the tables of findings, effects and changes.

    Examples
    --------
    >>> ah.audit(log, "P2").to_dict()["predictions"]["P2"]["design"]
    'within_item'
    """
    require_log(log)
    predictions = CLAIMS if predictions is None else predictions
    names = [predictions] if isinstance(predictions, str) else list(predictions)
    if not names or set(names) - set(CLAIMS):
        raise InputError(f"predictions is {names}.", f"Choose one or more of {', '.join(CLAIMS)}.")
    return Audit(log, find(log, names), find_in_other_dimensions(log, names))


_find_once = once_per_log(find)


def find_in_other_dimensions(log: Log, names: Iterable[str] = CLAIMS) -> dict[str, Findings]:
    others = [other for other in log.dimensions if other != log.dimension]
    return {other: _find_once(log.along(other), tuple(names)) for other in others}


@once_per_log
def _default_changes(log: Log, is_primary: bool) -> Changes:
    """Effort is spent on a whole task, so only the primary dimension's table has it."""
    names = [name for name, each in measures_for(log).items() if is_primary or each.kind is not Kind.EFFORT]
    return find_changes(log, names)
