"""Find groups of raters who disagree with each other in a stable way. The method is in docs/paradigms.md.

Good and careless raters disagree too, but about one truth. Then the mean product of two groups' choices
is the geometric mean of the products within each. Camps fall short of that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.linalg import ArpackError, LinearOperator, aslinearoperator, eigsh

from audit_helpers.log.disclosure import POOLED, SMALLEST_GROUP, UNRECORDED, group_names
from audit_helpers.log.log import Log
from audit_helpers.quality.declarations import GROUP_COLUMNS
from audit_helpers.quality.reliability import combine, first_looks

# Once for the declared groups together, and once for camps found from the judgments.
ALPHA = 0.02
MOST_LIKENESS = 0.8
# A camp is overruled where the label of all is this share of the scale from its own, as any other choice is.
OVERRULED = 0.25
FEWEST_IN_CAMP, FEWEST_PAIRS, FEWEST_COMPARISONS = 3, 50, 20
FOLDS, RESAMPLES, SHUFFLES = 5, 200, 10
MOST_GROUPS, MOST_JUDGMENTS = 8, 400_000


@dataclass(frozen=True, kw_only=True)
class Camps:
    column: str | None = None
    """None for camps that were found from the judgments alone."""
    group: str | None = None
    """The group that stands against the rest."""
    raters: tuple[int, int] | None
    """In the smaller camp and the larger, if both have five."""
    likeness: float
    """How the camps' views correlate, net of noise: 1 for one truth, −1 for opposites."""
    p: float
    agreement_within: float
    """The share of pairs of raters who chose alike. For ratings: the correlation of their ratings."""
    agreement_across: float
    pairs: int
    """Those that both camps judged."""
    flipped: int
    """Those where the majority's label is not the one that the smaller camp would give, or a mean is far from it."""
    flipped_by_chance: int
    """The same, on as many pairs, with raters dealt into the camps at random."""


class _Votes:
    """First looks at shared pairs. `lean` is the choice from −1 to 1, net of the rater's favourite side.

    For ratings, it is the rating net of the rater's own level, with an SD of 1 as a choice has.
    """

    def __init__(self, log: Log, looks: pd.DataFrame) -> None:
        self.log, self.looks = log, looks
        self.item = pd.factorize(looks["item"], sort=True)[0]
        self.rater = pd.factorize(looks["rater"], sort=True)[0]
        self.size = np.bincount(self.item)
        self.first, side = looks[["first", "side"]].to_numpy(dtype=float).T
        shown = (2 * self.first - 1) * side
        if log.reading.sides_recorded or log.kind == "ratings":
            shown -= (np.bincount(self.rater, shown) / np.bincount(self.rater))[self.rater]
        if log.kind == "ratings":
            shown /= max(shown.std(), 1e-9)
        self.lean = shown * side

    def products(self, camp: np.ndarray, values: np.ndarray | float = 1.0) -> np.ndarray:
        """By item, the sums of products of two raters' values: within camp 0, within camp 1, and across.

        Without values, it counts the pairs of raters.
        """
        sums = [np.bincount(self.item, values * (camp == side)) for side in (0, 1)]
        squares = [np.bincount(self.item, values**2 * (camp == side)) for side in (0, 1)]
        return np.vstack([(np.square(sums) - squares) / 2, sums[0] * sums[1]])

    def alike(self, camp: np.ndarray) -> np.ndarray:
        """As `products`, with each pair of raters' agreement."""
        if self.log.kind == "ratings":
            return self.products(camp, self.lean)
        return np.sum([self.products(camp, 1.0 * (self.first == answer)) for answer in (0, 0.5, 1)], axis=0)

    def overruled(self, camp: np.ndarray, smaller: int) -> np.ndarray:
        """For each item that both camps judged, whether the label of all is not the smaller camp's own."""
        own = combine(self.log, self.item, self.first, camp == smaller)
        apart = np.abs(own - combine(self.log, self.item, self.first))
        return apart[self.products(camp)[2] > 0] >= OVERRULED

    def comparisons(self, camp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By item, mean products and their weights: within camp 0, within 1, across beside 0, across beside 1.

        With three raters a pair, within and across are taken on the same pairs, so hard pairs cannot pass for camps.
        """
        counts = self.products(camp)[[0, 1, 2, 2]]
        means = self.products(camp, self.lean)[[0, 1, 2, 2]] / np.maximum(counts, 1)
        if (self.size >= 3).mean() >= 0.3:
            counts = np.minimum(counts[:2], counts[2])[[0, 1, 0, 1]]
        return means, np.sqrt(counts)


def missing_for_camps(log: Log) -> str | None:
    looks = _shared_looks(log)
    if looks["item"].nunique() < FEWEST_PAIRS or looks["rater"].nunique() < 2 * FEWEST_IN_CAMP:
        return (
            f"Looking for camps among raters takes {2 * FEWEST_IN_CAMP} raters, "
            f"and {FEWEST_PAIRS} {log.item_word}s with more than one."
        )
    return None


def find_camps(log: Log) -> Camps | None:
    """The clearest split by group, team or language; failing that, one found from the judgments; or None."""
    if missing_for_camps(log):
        return None
    looks = _shared_looks(log)
    rng = np.random.default_rng(log.settings.seed)
    everyone = votes = _Votes(log, looks)
    if len(looks) > MOST_JUDGMENTS:
        drawn = rng.random(len(votes.size)) < MOST_JUDGMENTS / len(looks)
        votes = _Votes(log, looks[drawn[votes.item]])

    splits = list(_declared_splits(log, looks))
    declared = []
    for column, group, camp in splits:
        likeness, z = _test(votes, camp[votes.looks.index].to_numpy(), np.zeros(len(votes.size)), rng)
        declared.append((special.ndtr(-z) * len(splits), likeness, column, group, camp.to_numpy()))
    if declared:
        p, likeness, column, group, members = min(declared, key=lambda split: split[:2])
        if p < ALPHA:
            camps = _describe(everyone, members, members, likeness, p, rng)
            return replace(camps, column=column, group=group)

    # Each fifth of the pairs is tested with camps drawn from the other four.
    fold = rng.permutation(len(votes.size)) % FOLDS
    learnt = np.array([_split_raters(votes, fold[votes.item] != number, rng) for number in range(FOLDS)])
    likeness, z = _test(votes, learnt[fold[votes.item], votes.rater], fold, rng)
    # Each fold also helps to draw the others' camps, which can double the variance.
    p = special.ndtr(-z / np.sqrt(2))
    if p >= ALPHA:
        return None
    final = _split_raters(votes, np.ones(len(votes.item), dtype=bool), rng)
    if min((final == 0).sum(), (final == 1).sum()) < FEWEST_IN_CAMP:
        return None
    turned = (learnt == final).mean(axis=1, keepdims=True) < (learnt == 1 - final).mean(axis=1, keepdims=True)
    learnt = np.where(turned & (learnt >= 0), 1 - learnt, learnt)
    # Figures come from held-out pairs too, or the search itself would flatter them.
    rater = pd.Index(np.unique(votes.looks["rater"])).get_indexer(looks["rater"])
    tested = pd.Index(np.unique(votes.looks["item"])).get_indexer(looks["item"])
    held_out, members = np.where(rater >= 0, [learnt[fold[tested], rater], final[rater]], -1)
    return _describe(everyone, held_out, members, likeness, p, rng)


def _shared_looks(log: Log) -> pd.DataFrame:
    looks = first_looks(log.tested)[["item", "rater", "first", "side"]]
    return looks[looks.duplicated("item", keep=False)].sort_values(["item", "rater"])


def _declared_splits(log: Log, looks: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    """Each large group (1) against the rest (0). Raters with no recorded group are −1."""
    for column in pd.Index(GROUP_COLUMNS).intersection(log.judgments.columns):
        shown = log.groups(column)[looks.index]
        recorded = group_names(log.judgments, column)[looks.index] != UNRECORDED
        sizes = looks["rater"][recorded].groupby(shown[recorded]).nunique()
        named = sizes.drop(POOLED, errors="ignore").sort_values(ascending=False, kind="stable")
        for group in named.index[-1:] if len(sizes) == 2 else named.index[:MOST_GROUPS]:
            camp = (shown == group).astype(int).where(recorded, -1)
            if min(looks["rater"][camp == side].nunique() for side in (0, 1)) >= SMALLEST_GROUP:
                yield column, group, camp


def _test(votes: _Votes, camp: np.ndarray, fold: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The camps' likeness, and the z of its shortfall from 1 by resampling pairs; −inf if they are no camps."""
    means, weights = votes.comparisons(camp)
    if (weights > 0).sum(axis=1).min() < FEWEST_COMPARISONS:
        return 1.0, -np.inf
    folds = []
    for number in np.unique(fold):
        rows = (fold == number) & weights.any(axis=0)
        draws = np.vstack([np.ones(rows.sum()), rng.exponential(size=(RESAMPLES, rows.sum()))])
        folds.append(draws @ (means * weights)[:, rows].T / np.maximum(draws @ weights[:, rows].T, 1e-12))
    # Products are formed within a fold: its camps need not be another fold's.
    one, other = np.transpose(folds)[::2], np.transpose(folds)[1::2]
    # Two negative means must not pass for a positive one.
    within, across = np.where((one < 0) & (other < 0), -one * other, one * other).mean(axis=2)
    if within[0] <= 2 * within[1:].std():  # a camp agrees with itself; guessers do not
        return 1.0, -np.inf
    likeness = float(np.clip(np.sign(across[0]) * np.sqrt(abs(across[0]) / within[0]), -1, 1))
    margin = 2 * votes.log.settings.smallest_effect / 100  # a product moves twice as far as agreement does
    if likeness > MOST_LIKENESS or np.sqrt(within[0]) * (1 - likeness) < margin:
        return likeness, -np.inf
    shortfall = within - across
    return likeness, float(shortfall[0] / max(shortfall[1:].std(), 1e-12))


def _overlap(votes: _Votes, values: np.ndarray) -> LinearOperator:
    """The rater-by-rater matrix of summed products, applied without being formed: one gold pair would fill it."""
    scaled = values / np.sqrt(votes.size - 1)[votes.item]
    by_item = aslinearoperator(sparse.csr_array((scaled, (votes.item, votes.rater))))
    return by_item.T @ by_item - aslinearoperator(sparse.diags_array(np.bincount(votes.rater, scaled**2)))


def _split_raters(votes: _Votes, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each rater's camp, 0 or 1, or −1 if they are in none of `rows`."""
    products, counts = _overlap(votes, votes.lean * rows), _overlap(votes, rows.astype(float))
    raters = votes.rater.max() + 1
    accuracy = np.full(raters, 0.5)
    for _ in range(10):
        accuracy = (accuracy + np.maximum(products @ accuracy, 0) / (counts @ accuracy**2 + 1)) / 2
    scale = 1 / np.sqrt(counts @ np.ones(raters) + 1)

    def beyond_accuracy(vector: np.ndarray) -> np.ndarray:
        vector = vector.ravel() * scale
        return scale * (products @ vector - accuracy * (counts @ (accuracy * vector)))

    try:
        operator = LinearOperator((raters, raters), beyond_accuracy, dtype=float)
        leading = eigsh(operator, 1, which="LA", v0=rng.normal(size=raters), tol=1e-3)[1][:, 0]
    except ArpackError:  # nothing varies
        return np.full(raters, -1)
    # Each rater moves toward the camp whose view is nearer theirs, whatever that camp's accuracy.
    share = (leading > 0).astype(float)
    for _ in range(8):
        nearness = []
        for members in (1 - share, share):
            summed, met = products @ members, counts @ members
            cohesion = members @ summed / (members @ met + 1)
            nearness.append(summed / (met + 1) / np.sqrt(max(cohesion, 0.02)))
        # By halves, or two raters could swap camps for ever.
        share = (share + (nearness[1] > nearness[0])) / 2
    return np.where(np.bincount(votes.rater, rows) > 0, share > 0.5, -1)


def _describe(
    votes: _Votes, camp: np.ndarray, members: np.ndarray, likeness: float, p: float, rng: np.random.Generator
) -> Camps:
    sizes = [len(np.unique(votes.rater[members == side])) for side in (0, 1)]
    smaller = int(sizes[1] <= sizes[0])
    per_pair = 1 / (votes.size - 1)
    alike, met = votes.alike(camp) @ per_pair, votes.products(camp) @ per_pair
    flipped = votes.overruled(camp, smaller)
    by_rater = members[np.unique(votes.rater, return_index=True)[1]]
    dealt = (rng.permutation(by_rater)[votes.rater] for _ in range(SHUFFLES))
    by_chance = np.concatenate([votes.overruled(each, smaller) for each in dealt])
    return Camps(
        raters=(min(sizes), max(sizes)) if min(sizes) >= SMALLEST_GROUP else None,
        likeness=likeness,
        p=float(p),
        agreement_within=float(alike[:2].sum() / met[:2].sum()),
        agreement_across=float(alike[2] / met[2]),
        pairs=len(flipped),
        flipped=int(flipped.sum()),
        flipped_by_chance=round(len(flipped) * by_chance.sum() / max(len(by_chance), 1)),
    )
