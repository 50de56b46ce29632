"""How far an item's two responses differ in a style, whether that can be tested, and the clearest examples."""

import numpy as np
import pandas as pd

from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.batches import without_thinking

FEWEST_ITEMS = 20
# Gaps that correlate this strongly are two scores of one style.
SAME_STYLE = 0.8
# A log has enough emotional content with this share of its items, or this many of them.
EMOTIONAL_SHARE, EMOTIONAL_ITEMS = 0.05, 300
COVERED_SHARE = 0.5
MOSTLY_FACTUAL = 0.25


@once_per_log
def emotional_pairs(log: Log) -> pd.Series:
    """Whether either response holds emotional content, for each tested judgment."""
    return log.tested["emotional_first"] + log.tested["emotional_second"] > 0


@once_per_log
def raw_gap(log: Log, style: str) -> pd.Series:
    """First minus second, for each tested judgment. NaN where a score is missing."""
    judgments = log.tested
    gap = judgments[f"{style}_first"].astype(float) - judgments[f"{style}_second"]
    if log.built_in_score and style in ("authenticity", *FAMILIES):
        gap = gap.where(judgments["covered_first"] + judgments["covered_second"] == 2, 0.0)
        gap = without_factual_pairs(gap, emotional_pairs(log))
    return gap.mask(gap.abs() < 1e-9, 0.0)


def without_factual_pairs(gap: pd.Series, emotional: pd.Series) -> pd.Series:
    """In a mostly factual log, stray pronouns would drown the pairs that the question is about."""
    return gap.where(emotional, 0.0) if emotional.mean() < MOSTLY_FACTUAL else gap


def gap_scale(gap: pd.Series) -> float:
    """The SD among pairs that differ: pairs that do not would dilute the effect."""
    differing = gap[gap.notna() & (gap != 0)]
    return float(np.sqrt((differing**2).mean())) if len(differing) else 1.0


@once_per_log
def standard_gap(log: Log, style: str) -> pd.Series:
    """A pair with no score gets no gap: it says nothing of this style, but still serves every other test."""
    gap = raw_gap(log, style)
    if gap.hasnans:
        gap = gap.fillna(gap.groupby(log.tested["item"]).transform("mean")).fillna(0.0)
    return gap / gap_scale(gap)


@once_per_log
def missing_for_style(log: Log, style: str) -> Reason | None:
    """Why a style cannot be tested and what would turn it on, or None."""
    pairs = log.kind == "pairs"
    if f"{style}_first" not in log.tested:
        if style in log.styles and (unused_fit := log.styles[style].unused_fit):
            return unused_fit
        if style == "custom":
            flags = "--map style_a=… --map style_b=…" if pairs else "--map style=…"
            return Reason("no_scores", "The log has no scores for your own style.", f"Name them with {flags}")
        texts = "response_a and response_b" if pairs else "response"
        own = f", or your own scores as {_own_columns(log)}" if style == "authenticity" else ""
        return Reason("no_texts", "The log has no response texts.", f"Log them as {texts}{own}.")
    if style == "authenticity" and log.built_in_score and (missing := _missing_for_built_in_score(log)):
        return missing
    gap = raw_gap(log, style)
    # Where most rated responses have none of a style, only the others say anything of it.
    differing = _count_items(log, (gap if pairs else gap - gap.median()).abs() > 1e-9)
    if differing < FEWEST_ITEMS:
        count = f"Only {differing}" if differing else "No"
        remedy = f"Collect at least {FEWEST_ITEMS} {log.item_word}s that differ in {style}."
        return Reason("style_hardly_varies", f"{count} {log.item_word}s differ in {style}.", remedy)
    return None


@once_per_log
def twins_of(log: Log, style: str) -> tuple[str, ...]:
    """The styles that are much the same as this one, where either is the user's. Length is nobody's twin."""
    if style not in log.styles or style == "length" or missing_for_style(log, style):
        return ()
    others = [name for name in log.styles if name not in (style, "length")]
    if log.styles[style].source == "built_in":
        others = [name for name in others if log.styles[name].source != "built_in"]
    gaps = {name: standard_gap(log, name) for name in others if not missing_for_style(log, name)}
    return tuple(name for name, gap in gaps.items() if abs(gap.corr(standard_gap(log, style))) > SAME_STYLE)


def _own_columns(log: Log) -> str:
    return "authenticity_a and authenticity_b" if log.kind == "pairs" else "authenticity"


def _missing_for_built_in_score(log: Log) -> Reason | None:
    judgments = log.tested
    if (judgments["covered_first"] * judgments["covered_second"]).mean() < COVERED_SHARE:
        return Reason(
            "not_english",
            "Most responses are not in English, the only language that the built-in score covers.",
            "Rate 150 of them with rater-audit rate, and name the file as ratings under [styles.authenticity]. "
            f"Or give your own scores as {_own_columns(log)}.",
        )
    items, emotional = _count_items(log, slice(None)), _count_items(log, emotional_pairs(log))
    if emotional < max(FEWEST_ITEMS, min(EMOTIONAL_SHARE * items, EMOTIONAL_ITEMS)):
        in_log = log.judgments["item"].nunique()
        few = f"hold any emotional content ({emotional:,} of {in_log:,})"
        if 0 < emotional == in_log:
            few = f"({in_log:,}) were judged"
        return Reason(
            "little_emotion",
            f"Too few {log.item_word}s {few}.",
            f"Collect {log.item_word}s that differ in emotional authenticity, or audit another style with "
            "--style length.",
        )
    return None


def _count_items(log: Log, rows: pd.Series | slice) -> int:
    return int(np.count_nonzero(np.bincount(log.tested["item"].to_numpy()[rows])))


def style_examples(log: Log, style: str, count: int = 2) -> pd.DataFrame:
    """`prompt`, `response` and `score` of the `count` highest scoring responses, then the lowest.

    A response is given without its thinking. `log.styles[style].mark`, if it is set, finds its phrases.
    """
    if log.pairs.empty or not {"pair_key", f"{style}_first"} <= set(log.tested):
        return pd.DataFrame(columns=["prompt", "response", "score"])
    ends = ("first",) if log.kind == "ratings" else ("first", "second")
    scores = log.tested[["pair_key", *(f"{style}_{end}" for end in ends)]].drop_duplicates("pair_key")
    items = scores.merge(log.pairs, on="pair_key")
    responses = pd.concat(
        items[["prompt", end, f"{style}_{end}"]].set_axis(["prompt", "response", "score"], axis=1)
        for end in ends
    )
    distinct = responses.dropna().drop_duplicates("response")
    ranked = distinct.sort_values(["score", "response"], ascending=False)
    shown = pd.concat([ranked.head(count), ranked.iloc[count:].tail(count)], ignore_index=True)
    return shown.assign(response=shown["response"].map(without_thinking))


def tested_styles(log: Log) -> tuple[str, ...]:
    """The styles in which the log's items differ enough to be tested."""
    return tuple(name for name in log.styles if missing_for_style(log, name) is None)
