"""The one list of labels to redo, most doubtful first."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.errors import InputError
from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.quality.consensus import against_own_scores, find_consensus, screen_raters
from audit_helpers.quality.declarations import declaration_of
from audit_helpers.quality.reliability import (
    FEWEST_SHARED,
    combine,
    first_looks,
    gold_by_item,
    shrunk_means,
    tasks_of,
)

# A rating is wrong if it is this share of the scale from the right one: most of a step from 1 to 5.
FAR_OFF = 0.2
# The chance that a reviewer who overturned an answer was right.
REVIEWER_IS_RIGHT = 0.9
# A shift or a pre-label mostly sways close calls, where the fresh answer is not always right either.
CHANGED_IS_WRONG = 2 / 3
# A lower chance of a change is not given as a label's reason.
WORTH_SAYING = 0.05
UNCONFIRMED, SPOT_CHECK = "little confirms it", "spot check"


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Labels to redo, and what redoing them should gain."""

    items: pd.DataFrame
    """A row a task, most doubtful first: `item`, `file`, `row` (from 0), `dimension`, `judgments`, `doubt` (the
    chance that its label is wrong), `why`, and with `quote` its `prompt`. Keep it as private as the log."""
    tasks: int
    """How many the log has."""
    wrong: float | None
    """The expected number of wrong labels among those listed. None if nothing in the log checks its labels."""
    wrong_in_log: float | None
    has_one_right_answer: bool = True
    changed: float = 0.0
    """The expected number of labels that a found shift changed."""
    covered: float = 0.0
    """How many of those the list holds."""

    @property
    def gain(self) -> str:
        """What the list is worth, in a sentence or two."""
        if not (count := len(self.items)):
            return ""
        listed = f"tables/relabel.csv lists {count:,} of the {self.tasks:,} tasks to redo."
        if self.wrong is not None and self.wrong_in_log is not None:
            at_random = self.wrong_in_log * count / max(self.tasks, 1)
            return (
                f"{listed} Expect about {self.wrong:,.0f} of them to be wrong, against {at_random:,.0f} "
                "of as many picked at random."
            )
        blind = int((self.items["why"] == SPOT_CHECK).sum())
        if self.covered >= 1:
            listed += f" Expect the shift to have changed about {self.covered:,.0f} of them."
        if blind:
            listed += f" {'All' if blind == count else f'{blind:,}'} are picked at random, as a spot check."
        if not self.has_one_right_answer:
            return f"{listed} Disagreement is not counted as error, since these labels are raters' own views."
        return f"{listed} Too few labels are checked to say how many are wrong."

    def to_dict(self) -> dict[str, object]:
        """The `relabel` object of results.json. It names no task."""
        return {
            "listed": len(self.items),
            "tasks": self.tasks,
            "wrong": self.wrong,
            "wrong_in_log": self.wrong_in_log,
            "why": {str(why): int(count) for why, count in self.items["why"].value_counts().items()},
            "gain": self.gain,
        }

    def __repr__(self) -> str:
        return self.gain


def list_to_redo(log: Log, changed: pd.Series | None = None, budget: int | str | None = None) -> Relabelling:
    """List the tasks whose labels are most likely wrong, from all that the log knows of them.

    That is each rater's reliability, the other raters, gold, reviews, judges, the rater's own scores and grades,
    and raters who accept the pre-label more than the rest. A task's label is its raters' plain majority, or mean.

    Parameters
    ----------
    log : Log
    changed : Series, optional
        The chance that a found shift changed each judgment, indexed as `log.every_dimension` is. Judgments that it
        leaves out have none. Only this brings in a dimension other than the primary one.
    budget : int or str, optional
        How many tasks to list: a count, or a share such as "5%". By default, the log's `budget` setting.

    Returns
    -------
    Relabelling
        `items` is the list, and `gain` says what to expect of it.

    Examples
    --------
    >>> redo = ah.quality.list_to_redo(log, budget=20)
    >>> len(redo.items), redo.items["doubt"].is_monotonic_decreasing
    (20, True)
    """
    require_log(log)
    changed = pd.Series(dtype=float) if changed is None else changed[changed > 0].clip(upper=1)
    touched = log.every_dimension.loc[changed.index, "dimension"].unique()
    others = [log.along(name) for name in touched if name != log.dimension]
    by_dimension = [_by_task(each, changed, primary=each is log) for each in (log, *others)]
    # Tasks are numbered by a hash of their content, so the order among equals is as good as random.
    tasks = pd.concat(by_dimension).sort_values(["doubt", "task"], ascending=[False, True])
    tasks = tasks.drop_duplicates("task")
    chosen = tasks.head(_length(log.settings.budget if budget is None else budget, len(tasks)))
    checked = len(tasks) and _is_checked(log)
    return Relabelling(
        items=_in_users_terms(log, chosen),
        tasks=len(tasks),
        wrong=float(chosen["doubt"].sum()) if checked else None,
        wrong_in_log=float(tasks["doubt"].sum()) if checked else None,
        has_one_right_answer=declaration_of(log).has_one_right_answer,
        changed=float(tasks["changed"].sum()),
        covered=float(chosen["changed"].sum()),
    )


def _length(budget: int | str, tasks: int) -> int:
    text = str(budget).strip()
    try:
        length = float(text[:-1]) * tasks / 100 if text.endswith("%") else int(text)
        if length >= 0:
            return math.ceil(round(length, 6))
    except (ValueError, OverflowError):
        pass
    raise InputError(f"budget is {budget!r}.", 'Give a whole number of tasks, or a share such as "5%".')


def _is_checked(log: Log) -> bool:
    """Whether there is one right answer, and raters' skill at it is measured against other voters, not assumed."""
    met = find_consensus(log).votes["others"].abs() > 1e-9
    return declaration_of(log).has_one_right_answer and met.sum() >= 2 * FEWEST_SHARED


def _by_task(log: Log, changed: pd.Series, primary: bool) -> pd.DataFrame:
    """A row a task: its `doubt` and `why`, and the `judgment` that stands for it."""
    looks = first_looks(log.tested)[["item", "rater"]].rename_axis("judgment")
    looks = looks.assign(doubt=0.0, why=SPOT_CHECK, backs=True)
    if primary and len(looks):
        looks = looks.assign(**_doubts(log))
    own = changed.reindex(looks.index, fill_value=0.0)
    backing = _mean_of_backers(own, looks["backs"], looks["item"])
    shifted = (backing >= WORTH_SAYING) & looks["why"].isin([UNCONFIRMED, SPOT_CHECK])
    looks = looks.assign(
        task=tasks_of(log.every_dimension).loc[looks.index],
        doubt=_with_change(looks["doubt"], backing).round(6),
        why=looks["why"].mask(shifted, "a shift may have changed it"),
        own=own,
        changed=backing,
    )
    tasks = looks.groupby("task").agg({"doubt": "mean", "changed": "mean", "rater": "nunique"})
    ranked = looks.sort_values(["doubt", "backs", "own"], ascending=False, kind="stable").reset_index()
    leads = ranked.drop_duplicates("task")[["task", "judgment", "why"]]
    return leads.join(tasks.rename(columns={"rater": "judgments"}), on="task")


def _mean_of_backers(values: pd.Series, backs: pd.Series, item: pd.Series) -> pd.Series:
    """A fault in one judgment matters if its item's label rests on it."""
    return values.astype(float).where(backs).groupby(item).transform("mean").fillna(0.0)


@once_per_log
def _doubts(log: Log) -> dict[str, pd.Series]:
    """For each tested first look: its item's `doubt` and `why`, and whether the look `backs` the item's label."""
    looks = first_looks(log.tested)
    item, first = looks["item"], looks["first"]
    rated = log.kind == "ratings"
    label = pd.Series(combine(log, item.to_numpy(), first.to_numpy())[item], looks.index)
    backs = (first == label) | (label == 0.5) | rated

    def differs(answers: pd.Series) -> pd.Series:
        return (answers - label).abs() > (FAR_OFF if rated else 0.25)

    careless = _mean_of_backers(looks["rater"].map(screen_raters(log)["careless"]), backs, item)
    slipped = _mean_of_backers(against_own_scores(looks), backs, item)
    stamped = _mean_of_backers(_stamped(looks), backs, item)
    judged = item.map(log.judges.groupby("item")["first"].mean()).astype(float)
    has_one_answer = declaration_of(log).has_one_right_answer
    split = differs(first).groupby(item).transform("any") & has_one_answer
    disputed = differs(judged) & ((judged != 0.5) | rated) & has_one_answer
    # A guess and a slip are right half the time. This is all that counts where raters may rightly differ.
    doubt = np.maximum(careless, slipped) / 2
    chance_of_error = _chance_of_error(log, looks, label, split, careless)
    doubt = doubt.mask(split | disputed | _is_checked(log), chance_of_error)
    doubt = _with_change(doubt, stamped)

    gold = item.map(gold_by_item(log)).astype(float)
    review = looks["review"].groupby(item).transform("mean") if "review" in looks else gold * np.nan
    doubt = doubt.mask(differs(review), np.maximum(doubt, REVIEWER_IS_RIGHT))
    doubt = doubt.mask(gold.notna(), differs(gold).astype(float))
    reasons = [
        (differs(gold), "gold says otherwise"),
        (differs(review), "a reviewer overturned it"),
        (careless > 0, "a careless rater gave it"),
        (slipped > 0, "the rater's own scores say otherwise"),
        (split, "its raters disagree"),
        (disputed, "a judge says otherwise"),
        (stamped >= WORTH_SAYING, "its rater rubber-stamps the pre-label"),
    ]
    why = pd.Series(UNCONFIRMED if _is_checked(log) else SPOT_CHECK, looks.index).case_when(reasons)
    return {"doubt": doubt, "why": why, "backs": backs}


def _with_change(doubt: pd.Series, changed: pd.Series) -> pd.Series:
    return doubt + changed * (CHANGED_IS_WRONG - doubt).clip(lower=0)


def _chance_of_error(
    log: Log, looks: pd.DataFrame, label: pd.Series, split: pd.Series, careless: pd.Series
) -> pd.Series:
    merit = find_consensus(log).items.loc[looks["item"]].set_axis(looks.index)
    if log.kind == "ratings":
        off = merit["mean"] - (2 * label - 1)
        return sum(special.ndtr((sign * off - 2 * FAR_OFF) / merit["sd"]) for sign in (1, -1))
    against = special.ndtr(np.sign(0.5 - label) * merit["mean"] / merit["sd"])
    # Level votes leave a coin to choose. A tie that raters called is an answer, and as good as they are.
    decided = (looks["first"] != 0.5).groupby(looks["item"]).transform("mean")
    return against.mask(label == 0.5, np.where(split & (decided >= 2 / 3), 0.5, careless / 2))


def _stamped(looks: pd.DataFrame) -> pd.Series:
    """For each look: the chance that it accepts a pre-label which the typical rater would have changed."""
    if "prelabel" not in looks or not looks["prelabel"].count():
        return pd.Series(0.0, looks.index)
    accepts = (looks["first"] == looks["prelabel"]).astype(float)[looks["prelabel"].notna()]
    rates = shrunk_means(accepts, looks["rater"][accepts.index])
    excess = (1 - rates.median() / rates.clip(lower=1e-9)).clip(lower=0)
    return (accepts * looks["rater"].map(excess)).fillna(0.0)


def _in_users_terms(log: Log, chosen: pd.DataFrame) -> pd.DataFrame:
    rows = log.every_dimension.loc[chosen["judgment"]]
    table = log.given.reindex(index=rows.index, columns=["file", "row"])
    table.insert(0, "item", rows.get("item_name"))
    table["dimension"] = rows["dimension"]
    table = table.assign(**{name: chosen[name].to_numpy() for name in ("judgments", "doubt", "why")})
    table["doubt"] = table["doubt"].round(3).mask(table["why"] == SPOT_CHECK)
    if log.settings.quote and "pair_key" in rows and len(log.pairs):
        table["prompt"] = rows["pair_key"].map(log.pairs.set_index("pair_key")["prompt"])
    return table.reset_index(drop=True)
