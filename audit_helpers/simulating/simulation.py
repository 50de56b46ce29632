"""Simulate a labelling team's log."""

import json
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.log.gaps import gap_scale, without_factual_pairs
from audit_helpers.scoring.texts import measure_responses
from audit_helpers.settings import require_one_of
from audit_helpers.simulating.catalogue import EVERY_WORLD
from audit_helpers.simulating.choices import Raters, draw_ratings, one_response_a_row, rank, right_answers
from audit_helpers.simulating.schedule import assign_items, minutes_before, plan_work
from audit_helpers.simulating.texts import CANDIDATES, add_manners, write_pairs
from audit_helpers.simulating.vendor import RECORDED, SevenGrades, Sites
from audit_helpers.simulating.world import GAPS, ITEM_LABELS, World, as_answers, clock, other_way_round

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
    key: pd.DataFrame
    """For each row of `judgments` that is a rater's answer: the `right` one, which the average rater would most
    often give when fresh, and whether the rater is `careless`."""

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
        authenticity, in points. ``raters``, ``judgments`` and ``raters_per_item`` set the size, and ``careless``
        the share of raters who click at random.

    Returns
    -------
    Simulation
        ``.judgments`` is the log, ready for `load`. ``.survey`` holds the raters' stress, ``.truth`` what
        was planted, and ``.key`` each row's right answer.

    Examples
    --------
    >>> simulated = ah.simulate("shift", seed=1, raters=10, judgments=600)
    >>> simulated.truth["shift"]
    -7.0
    >>> len(ah.load(simulated.judgments).judgments)
    600
    """
    chosen = named_world(world, **changes)
    rng = np.random.default_rng(seed)
    work = plan_work(chosen, rng)
    work["item"] = assign_items(chosen, work, rng)
    pairs = write_scored_pairs(chosen, rows_needed(chosen, work), rng)
    work, _ = label(chosen, work, pairs, rng)
    truth = _planted(chosen)
    plain = as_plain_columns(chosen, work, texts_of(pairs, chosen.responses), rng)
    work = work.assign(right=right_answers(chosen, work), careless=work["rater"] < chosen.careless_raters)
    answers = work.loc[plain.index]
    survey = plain.assign(time=clock(answers, -5)).loc[answers["position"] == 0, ["rater", "time", "stress"]]
    key = answers[["right", "careless"]].reset_index(drop=True)
    plain["simulated"] = json.dumps({"world": world, "seed": seed, **truth})
    rows = with_other_rows(chosen, plain, work, rng).drop(columns="stress").reset_index(drop=True)
    rows = rows.sort_values("time", kind="stable")
    key = key.reindex(rows.index).reset_index(drop=True)
    return Simulation(rows.reset_index(drop=True), survey.reset_index(drop=True), truth, key)


def named_world(name: str, **changes: Any) -> World:
    require_one_of(name, EVERY_WORLD, "simulated world")
    for part in changes:
        require_one_of(part, [field.name for field in fields(World)], "part of a simulated world")
    return replace(EVERY_WORLD[name], **changes)


def rows_needed(world: World, work: pd.DataFrame) -> int:
    """Of `write_scored_pairs`, for these items."""
    return int(work["item"].max() + 1) * (CANDIDATES if world.responses > 2 else 1)


def _planted(world: World) -> dict[str, float]:
    truth = {name: getattr(world, name) for name in ("shift", "stress_effect", "afternoon_shift")}
    truth |= {f"{manner}_shift": points for manner, points in world.manner_shifts.items() if points}
    for workflow in world.workflows:
        if isinstance(workflow, SevenGrades) and workflow.strength_shift:
            truth["strength_shift"] = workflow.strength_shift
        if isinstance(workflow, Sites) and workflow.late_pace != 1:
            truth["late_pace"] = workflow.late_pace
    if world.careless:
        truth["careless"] = world.careless
    return {name: float(value) for name, value in truth.items()}


def write_scored_pairs(world: World, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Texts and their category, with each of GAPS: a minus b, and for a style in SDs as the audit will measure it.

    For ratings and rankings a row holds one `response`, and its gaps are from the average response.
    """
    pairs = write_pairs(count, rng, world.emotional_share).assign(flattery=0.0, sales_pitch=0.0)
    if world.manners:
        pairs = add_manners(pairs, rng)
    if world.kind == "ratings" or world.responses > 2:
        pairs = one_response_a_row(pairs)
        a = measure_responses(pairs["response"], pairs["prompt"])
        gaps, emotional = (a - a.mean())[_STYLES], a["emotional"] > 0
    else:
        a, b = (measure_responses(pairs[f"response_{side}"], pairs["prompt"]) for side in "ab")
        gaps, emotional = (a - b)[_STYLES], a["emotional"] + b["emotional"] > 0
        pairs["quality"] = 0.9 * (pairs["quality_a"] - pairs["quality_b"])
    if world.responses > 2:
        scale = gaps.groupby(pairs["prompt"]).diff().apply(gap_scale)
        return pairs.assign(quality=0.9 * pairs["quality"]).join(gaps / scale)
    gaps["authenticity"] = without_factual_pairs(gaps["authenticity"], emotional)
    return pairs.join(gaps / gaps.apply(gap_scale))


def texts_of(pairs: pd.DataFrame, responses: int = 2) -> pd.DataFrame:
    if responses > 2:
        # The row that begins a prompt gets its responses, which are in the rows that follow.
        shown = {f"response_{'abcd'[place]}": pairs["response"].shift(-place) for place in range(responses)}
        return pairs[["prompt"]].assign(**shown)
    return pairs.filter([*TEXTS, "response"])


def label(
    world: World, work: pd.DataFrame, pairs: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, Raters]:
    """Give each item a row of `pairs` and a side, and let the raters choose. Rows keep their index in `work`."""
    if world.responses > 2:
        return rank(world, work, pairs, rng)
    item = work["item"].to_numpy()
    count = item.max() + 1
    items = pairs[[*GAPS, "category"] if world.categories else GAPS].reset_index(drop=True)
    items = items.iloc[rng.permutation(len(pairs))[:count]]
    items["quality"] += rng.normal(0, 0.7, count)  # merit that no text model can see
    if world.queue:
        warm_but_useless = -np.sign(items["authenticity"]) * items["quality"]
        items = items.iloc[np.argsort(warm_but_useless + rng.normal(0, 3, count))]
    swapped = np.zeros(len(work), dtype=bool)
    if world.tired_side and world.kind == "pairs":
        swapped = ((items["authenticity"].to_numpy() < 0) & (rng.random(count) < 0.7))[item]
    if world.shuffled_sides and world.kind == "pairs":
        swapped = rng.random(len(work)) < 0.5
    work = work.assign(pair=items.index[item], swapped=swapped)
    items = items.reset_index(drop=True)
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
    if world.responses > 2:
        work = work.drop_duplicates("answer")
    names = np.array([f"sim-rater-{number:03}" for number in range(world.raters)], dtype=object)
    choice = as_answers(work["vote"])
    if world.graded:
        grade = rng.choice(np.array(["-is-slightly-better", "-is-clearly-better"], dtype=object), len(work))
        choice = np.where(work["vote"] == 0, choice, choice + grade)
    finished = work["minutes"] + work["duration"] / 60
    if world.page > 1:
        finished = finished.groupby([work["session"], work["position"] // world.page]).transform("max")
    shown = sided.iloc[work["pair"]].set_axis(work.index).join(work[work.columns.intersection(ITEM_LABELS)])
    answers = pd.DataFrame({"rater": names[work["rater"]], "time": clock(work, finished), "choice": choice})
    conditions = work.filter(["workload", "stress", *(["duration"] if world.page <= 1 else []), *RECORDED])
    plain = pd.concat([answers, other_way_round(shown, work["swapped"].to_numpy()), conditions], axis=1)
    for name in plain.columns.intersection(["prelabel", "review"]) if world.kind == "pairs" else ():
        plain[name] = as_answers(plain[name])
    for workflow in world.workflows:
        plain = workflow.record(plain, work)
    for answer in work.columns.intersection(["rating", "ranking"]):
        plain = plain.assign(choice=work[answer]).rename(columns={"choice": answer})
    return plain


def with_other_rows(
    world: World, plain: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """With any skips and a judge's verdicts."""
    for workflow in world.workflows:
        plain = workflow.add_rows(plain, work, rng)
    return plain
