"""Simulate a labelling team's log."""

import json
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from audit_helpers.log.gaps import gap_scale, without_factual_pairs
from audit_helpers.scoring.texts import measure_responses
from audit_helpers.settings import require_one_of
from audit_helpers.simulating.catalogue import EVERY_WORLD
from audit_helpers.simulating.choices import Raters
from audit_helpers.simulating.manners import add_manners
from audit_helpers.simulating.ratings import draw_ratings, one_response_a_row
from audit_helpers.simulating.schedule import assign_items, minutes_before, plan_work
from audit_helpers.simulating.texts import write_pairs
from audit_helpers.simulating.vendor import SevenGrades, Sites
from audit_helpers.simulating.workflow import GAPS, ITEM_LABELS
from audit_helpers.simulating.world import World

FIRST_DAY = pd.Timestamp("2026-03-02", tz="UTC")
TEXTS = ["prompt", "response_a", "response_b"]
_STYLES = ["authenticity", "length", "formatting"]


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    judgments: pd.DataFrame
    """Plain columns, with `workload`, and a `simulated` column that tells the report what was planted."""
    survey: pd.DataFrame
    """rater, time, stress: answered as each session starts. Fit for `--state`."""
    truth: dict[str, float]
    """The planted shift, stress_effect and afternoon_shift, in points. Where they are planted, also flattery_shift,
    sales_pitch_shift and strength_shift, and one site's late_pace as a share of its fresh pace."""

    def __repr__(self) -> str:
        return f"<Simulation of {len(self.judgments):,} judgments, planted: {self.truth}>"


def simulate(world: str = "shift", *, seed: int = 0, **changes: Any) -> Simulation:
    """Simulate a support-chat labelling team whose truth is known.

    Parameters
    ----------
    world : str
        What is really going on, such as ``"clean"``, ``"shift"``, ``"vendor"`` or ``"ratings-shift"``.
        docs/simulator.md lists them all.
    seed : int
        The same seed gives the same log.
    **changes
        Alter the world. ``shift``, ``stress_effect`` and ``afternoon_shift`` plant a change in the taste for
        authenticity, in points. ``raters``, ``judgments`` and ``raters_per_item`` set the size.

    Returns
    -------
    Simulation
        ``.judgments`` is the log, ready for `load`. ``.survey`` holds the raters' stress, and ``.truth`` what
        was planted.

    Examples
    --------
    >>> simulated = ah.simulate("shift", seed=1, raters=10, judgments=600)
    >>> simulated.truth["shift"]
    -7.0
    >>> len(ah.load(simulated.judgments).judgments)
    600
    """
    require_one_of(world, EVERY_WORLD, "simulated world")
    for name in changes:
        require_one_of(name, [part.name for part in fields(World)], "part of a simulated world")
    chosen, rng = replace(EVERY_WORLD[world], **changes), np.random.default_rng(seed)
    work = plan_work(chosen, rng)
    work["item"] = assign_items(chosen, work, rng)
    pairs = write_scored_pairs(
        work["item"].max() + 1, chosen.emotional_share, rng, manners=chosen.manners, kind=chosen.kind
    )
    work, _ = label(chosen, work, pairs, rng)
    truth = _planted(chosen)
    plain = as_plain_columns(chosen, work, texts_of(pairs), rng)
    opening = work["position"] == 0
    survey = plain.loc[opening, ["rater", "stress"]].assign(time=_clock(work[opening], -5))
    plain["simulated"] = json.dumps({"world": world, "seed": seed, **truth})
    judgments = (
        _with_skips(plain, work).drop(columns="stress").sort_values("time", kind="stable", ignore_index=True)
    )
    return Simulation(judgments, survey[["rater", "time", "stress"]].reset_index(drop=True), truth)


def _planted(world: World) -> dict[str, float]:
    truth = {name: getattr(world, name) for name in ("shift", "stress_effect", "afternoon_shift")}
    truth |= {f"{manner}_shift": points for manner, points in world.manner_shifts.items() if points}
    for workflow in world.workflows:
        if isinstance(workflow, SevenGrades) and workflow.strength_shift:
            truth["strength_shift"] = workflow.strength_shift
        if isinstance(workflow, Sites) and workflow.late_pace != 1:
            truth["late_pace"] = workflow.late_pace
    return {name: float(value) for name, value in truth.items()}


def write_scored_pairs(
    count: int,
    emotional_share: float,
    rng: np.random.Generator,
    manners: bool = False,
    kind: Literal["pairs", "ratings"] = "pairs",
) -> pd.DataFrame:
    """Texts and their category, with each of GAPS: a minus b, and for a style in SDs as the audit will measure it.

    For ratings a row holds one `response`, and its gaps are from the average response.
    """
    pairs = write_pairs(count, rng, emotional_share).assign(flattery=0.0, sales_pitch=0.0)
    if manners:
        pairs = add_manners(pairs, rng)
    if kind == "ratings":
        pairs = one_response_a_row(pairs)
        a = measure_responses(pairs["response"], pairs["prompt"])
        gaps, emotional = (a - a.mean())[_STYLES], a["emotional"] > 0
    else:
        a, b = (measure_responses(pairs[f"response_{side}"], pairs["prompt"]) for side in "ab")
        gaps, emotional = (a - b)[_STYLES], a["emotional"] + b["emotional"] > 0
        pairs["quality"] = 0.9 * (pairs["quality_a"] - pairs["quality_b"])
    gaps["authenticity"] = without_factual_pairs(gaps["authenticity"], emotional)
    return pairs.join(gaps / gaps.apply(gap_scale))


def texts_of(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[TEXTS] if "response_b" in pairs else pairs[["prompt", "response"]]


def label(
    world: World, work: pd.DataFrame, pairs: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, Raters]:
    """Give each item a row of `pairs` and a side, and let the raters choose. Rows keep their index in `work`."""
    item, count = work["item"].to_numpy(), work["item"].max() + 1
    chosen = rng.permutation(len(pairs))[:count]
    gaps = pairs[GAPS].to_numpy()[chosen]
    gaps[:, 3] += rng.normal(0, 0.7, count)  # merit that no text model can see
    if world.queue:
        order = np.argsort(-np.sign(gaps[:, 0]) * gaps[:, 3] + rng.normal(0, 3, count))
        chosen, gaps = chosen[order], gaps[order]
    swapped = np.zeros(len(work), dtype=bool)
    if world.tired_side and world.kind == "pairs":
        swapped = ((gaps[:, 0] < 0) & (rng.random(count) < 0.7))[item]
    if world.shuffled_sides and world.kind == "pairs":
        swapped = rng.random(len(work)) < 0.5
    work = work.assign(pair=chosen[item], swapped=swapped)
    items = pd.DataFrame(gaps, columns=GAPS)
    if world.categories:
        items["category"] = pairs["category"].to_numpy()[chosen]
    for workflow in world.workflows:
        items = workflow.describe(items, work, rng)
    work[GAPS] = items[GAPS].to_numpy()[item] * np.where(swapped, -1, 1)[:, None]
    for name in items.columns.intersection(ITEM_LABELS):
        work[name] = items[name].to_numpy()[item]
    work, raters = _vote(world, work, rng)
    against = work["vote"] * work["authenticity"] < -0.5
    if world.slow_choices:
        work["duration"] = (work["duration"] * np.where(against, 4, 0.5)).clip(upper=1500).round()
        work["minutes"] = minutes_before(work)
    if world.quitting:
        quits = against & (rng.random(len(work)) < 0.04)
        work = work[quits.groupby(work["session"]).cumsum() - quits == 0]
    return work, raters


def _vote(world: World, work: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, Raters]:
    """Adds `vote`: 1 for a, 0 for a tie and -1 for b. A log of ratings also gets `rating`."""

    def draw(raters: Raters) -> np.ndarray:
        return 1 - (rng.random((len(work), 1)) > raters.chances().cumsum(axis=1)[:, :2]).sum(axis=1)

    for workflow in world.workflows:
        work = workflow.arrange(work, rng)
    same_traits = deepcopy(rng)
    raters = Raters(world, work, rng)
    work = work.assign(vote=draw(raters))
    for workflow in world.workflows:
        work = workflow.follow_up(work, rng)
    if work["vote"].hasnans:
        raters = Raters(world, work, same_traits)
        work["vote"] = np.where(work["vote"].isna(), draw(raters), work["vote"]).astype(int)
    if world.kind == "ratings":
        work["rating"] = draw_ratings(raters.chances(), rng)
    for workflow in world.workflows:
        work = workflow.revise(work, rng)
    return work, raters


def as_plain_columns(
    world: World, work: pd.DataFrame, sided: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """`sided` has a row a pair. Its columns are carried over, and those ending in _a and _b follow the sides."""
    names = np.array([f"sim-rater-{number:03}" for number in range(world.raters)], dtype=object)
    choice = np.array(["b", "tie", "a"], dtype=object)[work["vote"] + 1]
    if world.graded:
        grade = rng.choice(np.array(["-is-slightly-better", "-is-clearly-better"], dtype=object), len(work))
        choice = np.where(work["vote"] == 0, choice, choice + grade)
    finished = work["minutes"] + work["duration"] / 60
    plain = work[["workload", "stress"]].assign(rater=names[work["rater"]], choice=choice)
    if world.page > 1:
        finished = finished.groupby([work["session"], work["position"] // world.page]).transform("max")
    else:
        plain["duration"] = work["duration"]
    plain["time"] = _clock(work, finished)
    shown = sided.iloc[work["pair"]].set_axis(work.index).join(work[work.columns.intersection(ITEM_LABELS)])
    partner = {
        name: name[:-1] + {"a": "b", "b": "a"}[name[-1]] for name in shown if name[-2:] in ("_a", "_b")
    }
    swapped = work["swapped"].to_numpy()
    shown = shown.assign(
        **{name: np.where(swapped, shown[other], shown[name]) for name, other in partner.items()}
    )
    if "gold" in shown:
        shown["gold"] = shown["gold"].mask(swapped, shown["gold"].map({"a": "b", "b": "a"}))
    if "skipped_before" in work:
        plain["skipped_before"] = work["skipped_before"]
    plain = pd.concat(
        [plain[["rater", "time", "choice"]], shown, plain.drop(columns=["rater", "time", "choice"])], axis=1
    )
    for workflow in world.workflows:
        plain = workflow.record(plain, work)
    if world.kind == "ratings":
        return plain.assign(choice=work["rating"]).rename(columns={"choice": "rating"})
    return plain


def _with_skips(plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
    """A tool logs a skip as a row of its own, earlier in the session."""
    if "skipped_before" not in plain:
        return plain
    skipped = plain["skipped_before"]
    skips = plain[skipped].assign(choice="skip", duration=2.0, time=_clock(work[skipped], 1))
    return pd.concat([plain, skips]).drop(columns="skipped_before")


def _clock(work: pd.DataFrame, minutes: pd.Series | float) -> pd.Series:
    calendar_day = work["day"] + 2 * (work["day"] // 5)
    seconds = (calendar_day * 1440 + work["start"].round() + minutes) * 60
    return FIRST_DAY + pd.to_timedelta(seconds.round().astype("int64"), unit="s")
