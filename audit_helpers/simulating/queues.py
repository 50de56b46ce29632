"""Simulated queues: who gets which item, in what order, and what they see with it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.simulating.world import GAPS, ITEM_LABELS, Workflow, clock

_GO_WITH_THE_ITEM = ["item", "pair", "swapped", "vote", "skipped_before", *GAPS, *ITEM_LABELS]


def _moment(work: pd.DataFrame) -> np.ndarray:
    """When each judgment began, in minutes from the start of the first working day."""
    return (work["day"] * 1440 + work["start"] + work["minutes"]).to_numpy()


def _copy_items(work: pd.DataFrame, source: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    """Give the rows at the places in `target` the items, and any votes, of those in `source`."""
    work = work.copy()
    for name in work.columns.intersection(_GO_WITH_THE_ITEM):
        values = work[name].to_numpy(copy=True)
        values[target] = values[source]
        work[name] = values
    return work


def _session_order(work: pd.DataFrame, key: np.ndarray | pd.Series) -> np.ndarray:
    """The rows' places, with each session's in rising order of `key`."""
    run = (work["session"].diff() != 0).cumsum()
    return np.lexsort((np.asarray(key), run))


def _in_groups(
    work: pd.DataFrame, order: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Item numbers for runs of `sizes` rows along `order`, with no rater twice in a run."""
    run = np.repeat(np.arange(len(sizes)), sizes)[: len(work)]
    rater = work["rater"].to_numpy()
    order = order.copy()

    def met_before() -> np.ndarray:
        return pd.Index(run * (rater.max() + 1) + rater[order]).duplicated()

    for _ in range(8):
        for place in np.flatnonzero(met_before()):
            earlier = max(int(place - rng.integers(1, 30)), 0)
            order[place], order[earlier] = order[earlier], order[place]
    item = np.empty(len(work), dtype=int)
    # What cannot be placed becomes an item of its own.
    item[order] = np.where(met_before(), len(sizes) + np.arange(len(work)), run)
    return item


def _by_date(work: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return work["day"].to_numpy() + rng.random(len(work))


def _sorted(work: pd.DataFrame, key: np.ndarray | pd.Series) -> pd.DataFrame:
    return _copy_items(work, _session_order(work, key), np.arange(len(work)))


class SameDay(Workflow):
    """An item's raters all judge it on one day."""

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _in_groups(work, np.argsort(_by_date(work, rng)), np.bincount(item), rng)


class SameMinute(Workflow):
    """Everyone works through one queue, so an item's raters reach it at nearly the same minute of their sessions."""

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        place = work["minutes"].rank(pct=True).to_numpy() + rng.normal(0, 0.12, len(work))
        return _in_groups(work, np.argsort(place), np.bincount(item), rng)


class ThinOverlap(Workflow):
    """One rater an item, and a second on this share of them."""

    share = 0.1

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _in_groups(work, rng.permutation(len(work)), 1 + (rng.random(len(work)) < self.share), rng)


class NamedModels(Workflow):
    """The log names the model behind each response. The models account for half of the variance in merit."""

    count = 8

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        strength = np.linspace(-1, 1, self.count)
        a = rng.integers(self.count, size=len(items))
        b = (a + rng.integers(1, self.count, len(items))) % self.count
        lead = strength[a] - strength[b]
        quality = (items["quality"] + lead / lead.std() * items["quality"].std()) / np.sqrt(2)
        names = np.array([f"sim-model-{number}" for number in range(self.count)], dtype=object)
        return items.assign(quality=quality, model_a=names[a], model_b=names[b])


@dataclass(frozen=True)
class GoldPairs(Workflow):
    """A share of the work is a few easy pairs with known answers, which every rater meets."""

    share: float = 0.05
    first: bool = False
    """Served as each session opens."""

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        key = work["position"].to_numpy() * self.first + rng.random(len(work))
        gold = key < np.quantile(key, self.share)
        turn = pd.Series(rng.random(gold.sum())).groupby(work["rater"].to_numpy()[gold]).rank()
        item = item.copy()
        item[gold] = item.max() + turn.to_numpy(dtype=int)
        return item

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        looks = np.bincount(work["item"])
        gold = looks > max(work["rater"].nunique() / 4, np.median(looks))
        quality = items["quality"].mask(gold, 2 * np.sign(items["quality"]))
        answer = pd.Series(np.where(quality > 0, "a", "b"), dtype=object)
        return items.assign(quality=quality, gold=answer.where(gold))


@dataclass(frozen=True)
class SortedBatches(Workflow):
    """Each session's batch is sorted on something that the log does not record."""

    by: Literal["hidden merit", "ease"] = "hidden merit"

    def arrange(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        if self.by == "ease":
            return _sorted(work, -work["quality"].abs() + rng.normal(0, 0.7, len(work)))
        warm_but_useless = -np.sign(work["authenticity"]) * work["quality"]
        return _sorted(work, warm_but_useless + rng.normal(0, 9, len(work)))


class CategoryBlocks(Workflow):
    """Sessions mostly take the categories in one order, and authenticity is worth less in the later ones."""

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        block = rng.integers(3, size=len(items))
        names = np.array(["advice", "billing", "coding"], dtype=object)
        quality = items["quality"] - 0.25 * (block - 1) * items["authenticity"]
        return items.assign(quality=quality, category=names[block])

    def arrange(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        block = pd.factorize(work["category"], sort=True)[0]
        place = np.arange(3) + rng.normal(0, 0.8, (work["session"].max() + 1, 3))
        return _sorted(work, place[work["session"], block])


@dataclass(frozen=True)
class ExtraLook(Workflow):
    """Every item gets `looks` raters on one day. Some get one more look on a later day."""

    after: Literal["disagreement", "a tie", "a surprise", "nothing"] = "disagreement"
    """A surprise is a choice of the less helpful response, as a model that checks the labels would flag."""
    looks: int = 2
    share: float = 0.2
    """Of all judgments, those set aside for extra looks."""
    first: bool = True
    """Served as each session opens, or else at random."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        size = work.groupby("session")["position"].transform("size")
        draw = work["position"] / size if self.first else rng.random(len(work))
        return work.assign(spare=(draw < self.share) & (work["day"] > 0))

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        spare = work["spare"].to_numpy()
        order = np.lexsort((_by_date(work, rng), spare))
        sizes = np.concatenate([np.full((~spare).sum() // self.looks, self.looks), np.ones(len(work), int)])
        return _in_groups(work, order, sizes, rng)

    def follow_up(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        rows = work.assign(at=_moment(work), place=np.arange(len(work)))
        regular = rows[~rows["spare"]]
        by_item = regular.groupby("item")
        waiting = by_item.agg(done=("at", "max"), place=("place", "first"), raters=("rater", set))
        waiting = waiting[self._calls_for_a_look(regular, rng)].sort_values("done")
        queue = list(waiting.itertuples())
        sources, targets = [], []
        for slot in rows[rows["spare"]].sort_values("at").itertuples():
            for number, case in enumerate(queue):
                if case.done >= slot.at:
                    break
                if slot.rater not in case.raters:
                    sources.append(queue.pop(number).place)
                    targets.append(slot.place)
                    break
        work = _copy_items(work, np.array(sources, dtype=int), np.array(targets, dtype=int))
        return work.assign(vote=work["vote"].mask(rows["place"].isin(targets)))

    def _calls_for_a_look(self, regular: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
        vote = regular["vote"] * np.where(regular["swapped"], -1, 1)
        if self.after == "disagreement":
            return vote.groupby(regular["item"]).nunique() > 1
        if self.after == "a tie":
            return (vote == 0).groupby(regular["item"]).any()
        if self.after == "a surprise":
            return (regular["vote"] * regular["quality"] < 0).groupby(regular["item"]).any()
        items = regular["item"].unique()
        return pd.Series(rng.random(len(items)) < 0.5, np.sort(items))


@dataclass(frozen=True)
class Replacement(ExtraLook):
    """An outvoted answer is rejected and leaves the log. Another rater redoes the item on a later day."""

    looks: int = 3
    share: float = 0.12

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        regular = work[~work["spare"]]
        majority = np.sign(regular.groupby("item")["vote"].transform("sum"))
        redone = regular["item"].isin(work.loc[work["spare"], "item"])
        return work.drop(regular[redone & (regular["vote"] != majority)].drop_duplicates("item").index)


class FlaggedFirst(Workflow):
    """Every item gets all of its looks, but a choice of the less authentic response brings the last one forward.

    Among a session's last looks at items from earlier days, the flagged ones are served first.
    """

    def follow_up(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        item = work["item"]
        on_last_day = work["day"] == work["day"].groupby(item).transform("max")
        last = on_last_day & (on_last_day.groupby(item).transform("sum") == 1) & item.duplicated(keep=False)
        flagged = (~last & (work["vote"] * work["authenticity"] < 0)).groupby(item).transform("any")
        slots = np.flatnonzero(last)
        order = _session_order(work.iloc[slots], ~flagged.iloc[slots])
        work = _copy_items(work, slots[order], slots)
        return work.assign(vote=work["vote"].mask(last))


class Rework(Workflow):
    """Raters open a session by redoing earlier items on which they were outvoted, and mostly give way."""

    a_session = 8

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        slot = (work["position"] < self.a_session) & (work["career"] > work["position"])
        majority = np.sign(work["vote"].mask(slot, 0).groupby(work["item"]).transform("sum")).to_numpy()
        outvoted = (work["vote"] != majority) & (majority != 0) & ~slot
        rows = work.assign(place=np.arange(len(work)))
        sent_back = rows[outvoted].assign(session=rows["session"] + 1)
        sent_back["position"] = sent_back.groupby("session").cumcount()
        matched = sent_back.merge(rows[slot], on=["rater", "session", "position"])
        source, target = matched["place_x"].to_numpy(), matched["place_y"].to_numpy()
        work = _copy_items(work, source, target)
        vote = work["vote"].to_numpy(copy=True)
        vote[target] = np.where(rng.random(len(target)) < 0.85, majority[source], vote[target])
        return work.assign(vote=vote)


@dataclass(frozen=True)
class Reviewers(Workflow):
    """Later looks at an item see its first label, and mostly accept it."""

    accepted: float = 0.8
    reviewers: float = 0.5
    """The share of raters who do nothing else. With none, raters review each other."""

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.reviewers:
            return item
        reviews = self._reviews(work)
        return pd.Series(_moment(work)).groupby(reviews).rank(method="first").to_numpy(dtype=int)

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        return work.assign(day=work["day"] + 5 * self._reviews(work))

    def _reviews(self, work: pd.DataFrame) -> np.ndarray:
        return (work["rater"] < self.reviewers * work["rater"].nunique()).to_numpy()

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        first = work["vote"].iloc[np.argsort(_moment(work))].groupby(work["item"]).transform("first")
        return work.assign(vote=work["vote"].mask(rng.random(len(work)) < self.accepted, first))


class Prefilled(Workflow):
    """A model's answer is filled in already, and raters often leave it."""

    accepted = 0.5

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        suggested = np.sign(work["quality"] + 0.5 * work["length"]).astype(int)
        return work.assign(vote=work["vote"].mask(rng.random(len(work)) < self.accepted, suggested))


@dataclass(frozen=True)
class PutOff(Workflow):
    """Raters leave their close calls to the end of the session. The log may show that they skipped them."""

    logged: bool = False

    def add_rows(self, plain: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """A tool logs a skip as a row of its own, earlier in the session."""
        if not self.logged:
            return plain
        skipped = work["skipped_before"]
        skips = plain[skipped].assign(choice="skip", duration=2.0, time=clock(work[skipped], 1))
        return pd.concat([plain, skips], ignore_index=True).drop(columns="skipped_before")

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        close = np.where(work["vote"] == 0, 0.6, 0.3 * (work["quality"].abs() < 0.5))
        put_off = rng.random(len(work)) < close
        return _sorted(work.assign(skipped_before=put_off) if self.logged else work, put_off)
