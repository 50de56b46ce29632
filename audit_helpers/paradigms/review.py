"""Review each dimension under its declared paradigm."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from audit_helpers.measuring.log import Log
from audit_helpers.paradigms import summary
from audit_helpers.paradigms.camps import Camps, find_camps, missing_for_camps
from audit_helpers.paradigms.combining import combine_labels, count_differences, label_table
from audit_helpers.paradigms.declarations import Declaration
from audit_helpers.paradigms.flags import MEASURED, Sign, find_signs
from audit_helpers.paradigms.reliability import (
    Reliability,
    measure_reliability,
    quality_basis,
    rater_reliability,
    reliability_bands,
)
from audit_helpers.paradigms.representation import Representation, measure_representation


@dataclass(frozen=True, eq=False)
class Review:
    log: Log
    """With the reviewed dimension as its primary one."""
    declaration: Declaration
    signs: tuple[Sign, ...]
    camps: Camps | None
    representation: Representation | None
    reliability: Reliability
    basis: str | None
    """What each rater's reliability is measured against."""
    bands: pd.DataFrame
    labels: pd.DataFrame

    @property
    def flags(self) -> list[str]:
        return [flag for flag in summary.MEANINGS if any(sign.flag == flag for sign in self.signs)]

    def to_dict(self) -> dict[str, Any]:
        """The dimension's entry under `paradigms` in results.json."""
        return {
            "paradigm": self.declaration.paradigm,
            "reason": self.declaration.reason or None,
            "aggregation": self.declaration.aggregation,
            "flags": self.flags,
            "evidence": [asdict(sign) for sign in self.signs if sign.flag],
            "remarks": [sign.text for sign in self.signs if not sign.flag],
            "camps": asdict(self.camps) if self.camps else None,
            "reliability": asdict(self.reliability),
            "labels": count_differences(self.labels),
        }


def review_dimension(log: Log, dimension: str, declaration: Declaration) -> Review:
    log = log if dimension == log.dimension else log.along(dimension)
    votes = declaration.paradigm in ("authority", None)
    representation = measure_representation(log, declaration) if votes else None
    camps = find_camps(log)
    signs = find_signs(log, declaration, camps, representation)
    if missing := missing_for_camps(log):
        signs += (Sign(None, MEASURED, missing),)
    basis = quality_basis(log, declaration.paradigm)
    bands = reliability_bands(rater_reliability(log, basis) if basis else pd.Series(dtype=float))
    labels = combine_labels(log, declaration, representation.weights if representation else None)
    if "gold" in log.judgments:
        with_gold = log.judgments.dropna(subset="gold")["item"].nunique()
        if unused := with_gold - labels["gold"].count():
            text = (
                f"Gold contradicts itself on {unused:,} of its {with_gold:,} pairs, and decides no label there. "
                "Gold must name the side as it was shown in that row."
            )
            signs += (Sign(None, MEASURED, text),)
    return Review(
        log, declaration, signs, camps, representation, measure_reliability(log), basis, bands, labels
    )


def combined_labels(reviews: Mapping[str, Review]) -> pd.DataFrame:
    """A row a dimension and pair. The columns are in docs/paradigms.md."""
    tables = [label_table(r.log, r.labels, r.declaration.paradigm) for r in reviews.values()]
    return pd.concat(tables, ignore_index=True)


def reliability_table(reviews: Mapping[str, Review]) -> pd.DataFrame:
    return pd.DataFrame(
        {"dimension": name, "paradigm": review.declaration.paradigm, **asdict(review.reliability)}
        for name, review in reviews.items()
    )


def band_table(reviews: Mapping[str, Review]) -> pd.DataFrame:
    tables = [r.bands.assign(dimension=name, measured_against=r.basis) for name, r in reviews.items()]
    return pd.concat(tables)[["dimension", "measured_against", "band", "raters", "reliability"]]
