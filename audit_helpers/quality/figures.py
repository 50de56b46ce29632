"""A log's quality in five figures, and in the sentences of the first screen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.log.measures import MEASURES
from audit_helpers.quality.consensus import screen_raters
from audit_helpers.quality.reliability import (
    FEWEST_SHARED,
    GOLD,
    OTHERS,
    matches,
    measure_reliability,
    shareable_mean,
    tasks_of,
    variance_of_sum,
)

FIGURES = ("gold", "alpha", "overturned", "careless_raters", "careless_labels")
# The exact share of the labels that under five raters made could give away who they are.
COARSE_SHARE = 5


@dataclass(frozen=True, kw_only=True)
class Quality:
    """How good the primary dimension's labels are. Shares are in percent, and None where the log cannot give them."""

    gold: float | None = None
    """Judgments that gave the gold answer."""
    alpha: float | None = None
    """Krippendorff's: 0 is chance, and 1 is perfect agreement."""
    overturned: float | None = None
    """Reviewed answers that the reviewer changed."""
    careless_raters: int | None = None
    """Raters who are no better than chance."""
    careless_labels: float | None = None
    """The judgments that they made."""
    prelabel: float | None = None
    """Judgments that gave the pre-label's answer. Raters who copy one model agree without being right."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """What lies behind the figures: `gold` judgments, `shared` items, `reviewed` answers, `raters`, those who were
    `checked` often enough to tell from chance, and the `dissenting` ones."""
    errors: Mapping[str, float] = field(default_factory=dict)
    """The standard errors of `gold`, `alpha` and `overturned`."""
    items: Mapping[str, float | str] = field(default_factory=dict)
    """What the items are like, since harder ones lower every figure."""

    def to_dict(self) -> dict[str, float | None]:
        """The `quality` object of results.json."""
        return {name: getattr(self, name) for name in FIGURES}

    def basis(self) -> dict[str, object]:
        """The `quality_basis` object of results.json, which `compare` needs to weigh a difference."""
        return {name: getattr(self, name) for name in ("prelabel", "counts", "errors", "items")}

    @property
    def sentences(self) -> list[str]:
        """Who is careless, the other figures, and what cannot be known."""
        counts = self.counts
        if not counts:
            return []
        said = [self._carelessness()]
        if self.gold is not None:
            said.append(f"Raters gave the gold answer in {self.gold:.0f}% of {counts['gold']:,} checks.")
        if self.alpha is not None:
            alpha = f"{self.alpha:z.2f}"
            said.append(f"Raters' agreement (alpha) is {alpha}, where 0 is chance and 1 is perfect.")
            if counts["shared"] < FEWEST_SHARED:
                said.append(f"That is from only {counts['shared']:,} items, so it says little.")
        if self.overturned is not None:
            said.append(f"Reviewers overturned {self.overturned:.0f}% of {counts['reviewed']:,} answers.")
        if self.prelabel is not None:
            said.append(f"{self.prelabel:.0f}% of answers are the same as the pre-label that the rater saw.")
        return said

    def _carelessness(self) -> str:
        if not any(self.counts[name] for name in ("gold", "shared", "reviewed", "checked")):
            return (
                "How good the labels are cannot be known: each task has one rater, and none has a gold answer or a "
                "review. Give 50 tasks of each rater a second rater, or 25 a gold answer."
            )
        if self.careless_raters is None:
            return "The checks are too few, or too unclear, to tell a careless rater from chance."
        among = f"the {self.counts['checked']:,} raters"
        if self.counts["checked"] < self.counts["raters"]:
            among += " who were checked often enough"
        if not self.careless_raters:
            return f"None of {among} was found to answer at random."
        made = f"made about {self.careless_labels:.0f}% of the labels"
        return f"Of {among}, {self.careless_raters:,} did no better than chance, and {made}."

    def __repr__(self) -> str:
        return " ".join(self.sentences)


@once_per_log
def measure_quality(log: Log) -> Quality:
    """Measure gold, agreement and answers overturned, and count the raters who are no better than chance.

    Parameters
    ----------
    log : Log

    Returns
    -------
    Quality
        It prints as sentences, and `to_dict()` gives the five figures. It names nobody.

    Examples
    --------
    >>> ah.quality.measure_quality(log).to_dict()["careless_raters"]
    0
    """
    if log.tested.empty:
        return Quality()
    found, raters = measure_reliability(log), screen_raters(log)
    careless = int(raters["careless"].sum())
    share = float(100 * log.tested["rater"].isin(_careless(log)).mean())
    if 0 < careless < SMALLEST_GROUP:
        share = max(COARSE_SHARE * round(share / COARSE_SHARE), 1.0)
    checked = int(raters["checked"].sum())
    can_tell = careless or checked >= min(SMALLEST_GROUP, max(len(raters) / 2, 1))
    values = {"gold": matches(log, GOLD), "overturned": _overturned(log)}
    if not MEASURES["prelabel"].lacks(log):
        values["prelabel"] = MEASURES["prelabel"].values(log).dropna()
    means = {name: shareable_mean(log, each) for name, each in values.items()}
    rates = {name: 100 * mean for name, mean in means.items() if mean is not None}
    errors = {name: 100 * _error(log, values[name]) for name in rates if name != "prelabel"}
    if found.alpha is not None and found.agreement is not None and found.shared_pairs >= FEWEST_SHARED:
        per_disagreement = (1 - found.alpha) / max(1 - found.agreement, 1e-9)
        errors["alpha"] = per_disagreement * _error(log, matches(log, OTHERS), raters_each=2)
    return Quality(
        **rates,
        alpha=found.alpha,
        careless_raters=careless if can_tell else None,
        careless_labels=float(share) if can_tell else None,
        counts={
            "gold": found.gold_judgments,
            "shared": found.shared_pairs,
            "reviewed": len(values["overturned"]),
            "raters": int(log.judgments["rater"].nunique()),
            "checked": checked,
            "dissenting": int(raters["dissenting"].sum()),
        },
        errors=errors,
        items=_describe_items(log),
    )


def _careless(log: Log) -> pd.Index:
    return screen_raters(log).query("careless").index if len(log.tested) else pd.Index([])


def _overturned(log: Log) -> pd.Series:
    """For each reviewed answer, whether the reviewer changed any part of it. Its first pair stands for a ranking."""
    if "review" not in log.judgments:
        return pd.Series(dtype=float)
    rows = log.ordinary().judgments.dropna(subset="review")
    changed = ((rows["review"] - rows["first"]).abs() > 1e-9).astype(float)
    return changed.groupby(rows["answer"]).transform("max")[~rows["answer"].duplicated()]


def _error(log: Log, values: pd.Series, raters_each: int = 1) -> float:
    """Of a mean. Other tasks would give another, and so would other attentive raters; the careless are no accident.

    A value that takes two raters moves twice as far with each. A share of 0 or 100% has no spread, but is no surer
    than one answer in as many.
    """
    rater = log.judgments["rater"]
    attentive = values[~rater[values.index].isin(_careless(log))]
    by_raters = variance_of_sum(attentive, rater) - ((attentive - attentive.mean()) ** 2).sum()
    variance = variance_of_sum(values, tasks_of(log.judgments)) + raters_each**2 * by_raters
    return float(np.sqrt(max(variance, 1)) / len(values))


def _describe_items(log: Log) -> dict[str, float | str]:
    items = log.tested.drop_duplicates("item")
    fingerprint = f"{np.bitwise_xor.reduce(items['item_key'].to_numpy()):016x}"
    raters = float((~log.tested["repeat"]).sum() / max(len(items), 1))
    described: dict[str, float | str] = {"fingerprint": fingerprint, "raters": raters}
    if "length_first" in items and log.styles["length"].source == "built_in":
        described["words"] = float(np.expm1(items[["length_first", "length_second"]].stack().median()))
    if log.built_in_score:
        emotional = items["emotional_first"] + items["emotional_second"] > 0
        described["emotional"] = float(100 * emotional.mean())
    return described


def careless_raters(log: Log) -> pd.DataFrame:
    """Name the raters who are no better than chance. Keep the table as private as the log.

    Parameters
    ----------
    log : Log

    Returns
    -------
    DataFrame
        A row a careless rater: your `rater` id, their `judgments`, and the percentage in which they match `gold`
        and the `others`. It is a reason to look at their work, and no proof of bad faith.

    Examples
    --------
    >>> ah.quality.careless_raters(log).columns.tolist()
    ['rater', 'judgments', 'gold', 'others']
    """
    require_log(log)
    rater, named = log.judgments["rater"], _careless(log)
    table = pd.DataFrame({"rater": [log.rater_ids[number] for number in named]}, named)
    table["judgments"] = rater.value_counts().reindex(named)
    for name, basis in (("gold", GOLD), ("others", OTHERS)):
        table[name] = 100 * matches(log, basis).groupby(rater).mean().reindex(named)
    return table.round(1).reset_index(drop=True)
